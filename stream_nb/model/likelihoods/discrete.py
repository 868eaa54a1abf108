"""The likelihoods of categories and of texts. Scoring looks up only what a document holds."""

from collections.abc import Callable, Iterator

import numpy as np

from stream_nb.arrays import Floats, Ints
from stream_nb.model.counts import Counts
from stream_nb.model.likelihoods.view import Evidence, View
from stream_nb.model.statistics import TEXTS
from stream_nb.model.table import Table
from stream_nb.model.text import Documents, Tokens

_FEW_TOKENS = 256

Weigh = Callable[[Ints, Floats, Floats], Floats]  # from each key's feature, its weights and its feature's


class Categorical:
    def __init__(self, view: View) -> None:
        self._view, self._counts = view, view.statistics.categories

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        owners, logs, _ = _of_tokens(self._view, self._counts, features, values, documents.categories, self._weigh)
        yield Evidence(owners, logs)

    def _weigh(self, features: Ints, counts: Floats, totals: Floats) -> Floats:
        return self._view.log_shares(counts, totals, self._counts.distinct[features])


class Multinomial:
    """A text as a bag of words (McCallum and Nigam 1998)."""

    def __init__(self, view: View) -> None:
        self._view, self._counts = view, view.statistics.words

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        yield _of_tokens(self._view, self._counts, features, values, documents.words, self._weigh)

    def _weigh(self, features: Ints, counts: Floats, totals: Floats) -> Floats:
        return self._view.log_shares(counts, totals, self._counts.distinct[features])


class Complement(Multinomial):
    """A word speaks for a class by being rare in the others (Rennie and others 2003). Weights are not normalised."""

    def _weigh(self, features: Ints, counts: Floats, totals: Floats) -> Floats:
        rest, rest_totals = (np.maximum(table.sum(axis=1, keepdims=True) - table, 0) for table in (counts, totals))
        return np.minimum(-super()._weigh(features, rest, rest_totals), 700.0)  # infinite if alpha = 0


class Bernoulli:
    """A text as the set of words that it has and lacks (McCallum and Nigam 1998).

    The evidence of lacking every word is worked out once for each state of the model; a text then only corrects it.
    """

    def __init__(self, view: View) -> None:
        self._view, self._counts = view, view.statistics.words
        self._lacking_all: dict[int, Floats] = {}

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        yield _of_tokens(self._view, self._counts, features, values, documents.distinct_words, self._weigh)
        distinct, positions = np.unique(features, return_inverse=True)
        for feature in set(distinct.tolist()) - self._lacking_all.keys():
            having = self._counts.by_term(self._counts.terms_of(feature), self._view.classes)
            texts = self._texts(np.array([feature])).repeat(len(having), axis=0)
            self._lacking_all[feature] = self._lacking(having, texts).sum(axis=0)
        yield Evidence(np.arange(len(features)), np.array([self._lacking_all[f] for f in distinct.tolist()])[positions])

    def _weigh(self, features: Ints, having: Floats, _: Floats) -> Floats:
        texts = self._texts(features)
        return self._view.log_shares(having, texts, np.full(len(texts), 2)) - self._lacking(having, texts)

    def _lacking(self, having: Floats, texts: Floats) -> Floats:
        logs = self._view.log_shares(np.maximum(texts - having, 0), texts, np.full(len(texts), 2))
        return np.maximum(logs, -700.0)  # kept finite, to be taken back

    def _texts(self, features: Ints) -> Floats:
        return np.ascontiguousarray(self._view.statistics.notes.gather(features, self._view.classes)[:, :, TEXTS])


def _of_tokens(view: View, counts: Counts, features: Ints, values: Floats, tokens: Tokens, weigh: Weigh) -> Evidence:
    """A piece for each token that some class has seen. Among many, one that is repeated is weighed only once."""
    found, same = tokens.of(values), None
    features, keys = features[found[0]], tokens.keys[found[1]]
    if len(keys) > _FEW_TOKENS:
        same = (distinct := Table(0)).rows(features, keys)
        features, keys = distinct.items()[0].T.copy()
    weights, totals, known = counts.look_up(features, keys, view.classes)
    kept = (known if same is None else known[same]).nonzero()[0]
    logs = weigh(features, weights, totals).take(kept if same is None else same[kept], axis=0)
    return Evidence(found[0][kept], logs, (tokens, found[1][kept]))
