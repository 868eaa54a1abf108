"""The likelihoods of categories and of texts. Scoring looks up only what a document holds."""

from collections.abc import Iterator

import numpy as np

from stream_nb.arrays import Floats, Ints
from stream_nb.model.counts import Counts
from stream_nb.model.likelihoods.view import Evidence, View
from stream_nb.model.statistics import TEXTS, distinct_tokens
from stream_nb.model.table import ABSENT
from stream_nb.model.text import Documents, Tokens


class Categorical:
    def __init__(self, view: View) -> None:
        self._view = view

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        counts = self._view.statistics.categories
        owners, _, terms = _known(counts, features, documents.categories, values)
        yield Evidence(owners, self._view.log_shares(*_tables(self._view, counts, features, owners, terms)))


class Multinomial:
    """A text as a bag of words (McCallum and Nigam 1998)."""

    def __init__(self, view: View) -> None:
        self._view = view

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        counts = self._view.statistics.words
        owners, tokens, terms = _known(counts, features, documents.words, values)
        yield Evidence(owners, self._weigh(*_tables(self._view, counts, features, owners, terms)), tokens)

    def _weigh(self, counts: Floats, totals: Floats, distinct: Ints) -> Floats:
        return self._view.log_shares(counts, totals, distinct)


class Complement(Multinomial):
    """A word speaks for a class by being rare in the others (Rennie and others 2003). Weights are not normalised."""

    def _weigh(self, counts: Floats, totals: Floats, distinct: Ints) -> Floats:
        rest, rest_totals = (np.maximum(table.sum(axis=1, keepdims=True) - table, 0) for table in (counts, totals))
        return np.minimum(-self._view.log_shares(rest, rest_totals, distinct), 700.0)  # infinite if alpha = 0


class Bernoulli:
    """A text as the set of words that it has and lacks (McCallum and Nigam 1998).

    The evidence of lacking every word is worked out once for each state of the model; a text then only corrects it.
    """

    def __init__(self, view: View) -> None:
        self._view = view
        self._lacking_all: dict[int, Floats] = {}

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        counts = self._view.statistics.words
        owners, tokens, terms = _known(counts, features, documents.words, values, once=True)
        has, lacks = self._logs(features[owners], terms)
        yield Evidence(owners, has - lacks, tokens)
        distinct, positions = np.unique(features, return_inverse=True)
        for feature in set(distinct.tolist()) - self._lacking_all.keys():
            terms = counts.terms_of(feature)
            self._lacking_all[feature] = self._logs(np.full(len(terms), feature), terms)[1].sum(axis=0)
        yield Evidence(np.arange(len(features)), np.array([self._lacking_all[f] for f in distinct.tolist()])[positions])

    def _logs(self, features: Ints, terms: Ints) -> tuple[Floats, Floats]:
        view, two = self._view, np.full(len(terms), 2)
        having = view.statistics.words.by_term(terms, view.classes)
        texts = np.ascontiguousarray(view.statistics.notes.gather(features, view.classes)[:, :, TEXTS])
        lacking = view.log_shares(np.maximum(texts - having, 0), texts, two)
        return view.log_shares(having, texts, two), np.maximum(lacking, -700.0)  # kept finite, to be taken back


def _known(
    counts: Counts, features: Ints, tokens: Tokens, values: Floats, once: bool = False
) -> tuple[Ints, Ints, Ints]:
    """The owner, number and term of each token that some class has seen."""
    owners, numbers = tokens.of(values.astype(np.int64))
    if once:
        owners, numbers = distinct_tokens(owners, numbers, tokens.keys, np.ones(len(values), bool))
    terms = counts.terms(features[owners], tokens.keys[numbers])
    known = terms != ABSENT
    return owners[known], numbers[known], terms[known]


def _tables(view: View, counts: Counts, features: Ints, owners: Ints, terms: Ints) -> tuple[Floats, Floats, Ints]:
    totals = counts.by_feature(features, view.classes)[owners]
    return counts.by_term(terms, view.classes), totals, counts.distinct[features][owners]
