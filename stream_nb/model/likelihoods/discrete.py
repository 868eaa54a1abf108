"""The likelihoods of categories and of texts. Scoring looks up only what a document holds."""

import math
from collections.abc import Iterator

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled
from stream_nb.data.pair_table import PairTable
from stream_nb.data.text import Documents, Tokens
from stream_nb.model.likelihoods.estimates import Estimates, Evidence, Smoothing, smoothed
from stream_nb.model.stats.categories import REPEATED, SIGHTINGS
from stream_nb.model.stats.statistics import TEXTS

LONG_TEXT = 1000  # tokens. In a longer text, each distinct word is scored once and multiplied by its count.
_FEW_TOKENS, _LANES = 256, 128
_LEAST_SHARE = math.exp(-700)  # of texts that lack a word. It is above 0, so that having the word can take it back.
_LOGS_AT_A_TIME, _MOST_TABULATED = 1 << 20, 1 << 21


class Multinomial:
    """A text as a bag of words (McCallum and Nigam 1998). The other likelihoods of tokens are variations on it."""

    _asked = 0
    _table: Floats | None = None  # (terms, classes)

    def __init__(self, estimates: Estimates) -> None:
        self._estimates, self._counts = estimates, estimates.statistics.words
        self._distinct = self._counts.distinct

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        words = documents.words
        if len(words.keys) > LONG_TEXT and np.diff(words.bounds).max() > LONG_TEXT:
            words = documents.distinct_words
        return self._of_tokens(features, values, words)

    def token_logs(self, features: Ints, counts: Floats, totals: Floats) -> Floats:
        """Log likelihoods from each token's counts and its feature's totals. All three are (tokens, classes)."""
        return self._estimates.log_shares(counts, totals, self._distinct[features])

    def _of_tokens(self, features: Ints, values: Floats, tokens: Tokens) -> Iterator[Evidence]:
        """One piece for each token that some class has seen."""
        known = self._counts.known_terms(features, values, tokens)
        step = max(_LOGS_AT_A_TIME // len(self._estimates.classes), 1)
        for first in range(0, known.shape[1], step):
            some = slice(first, first + step)
            positions, logs = known[1, some], self._logs_of(known[2, some])
            if tokens.repeats is not None:
                logs *= tokens.repeats[positions, None]
            yield Evidence(known[0, some], logs, (tokens, positions))

    def _logs_of(self, terms: Ints) -> Floats:
        """Once as many terms have been asked for as there are, derive them all, if they fit."""
        self._asked, size = self._asked + len(terms), self._counts.vocabulary.size
        if self._table is None and size <= self._asked and size * len(self._estimates.classes) <= _MOST_TABULATED:
            self._table = self._derive(np.arange(size))
        if self._table is not None:
            return self._table.take(terms, axis=0)
        if len(terms) <= _FEW_TOKENS:
            return self._derive(terms)
        same = (distinct := PairTable(0)).rows(terms, terms)
        return self._derive(distinct.items()[0][:, 0].copy()).take(same, axis=0)

    def _derive(self, terms: Ints) -> Floats:
        return self.token_logs(*self._counts.look_up(terms, self._estimates.classes))


class Categorical(Multinomial):
    """A whole value as one token. If one-off ids swamp a feature, only its repeated values give evidence."""

    def __init__(self, estimates: Estimates) -> None:
        categories = estimates.statistics.categories
        self._estimates, self._counts, self._distinct, self._swamped = estimates, categories, categories.distinct, None
        if estimates.uses_heuristics and np.count_nonzero(swamped := categories.are_swamped()):
            self._distinct, self._swamped = np.where(swamped, categories.census[:, REPEATED], self._distinct), swamped

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        tokens, counted = documents.categories, None
        if self._swamped is not None:
            terms = self._counts.terms(features, tokens.keys[values.astype(np.int64)])
            counted = np.flatnonzero(~self._swamped[features] | (self._counts.vocabulary.values[terms, SIGHTINGS] >= 2))
            features, values = features[counted], values[counted]
        for owners, logs, _ in self._of_tokens(features, values, tokens):
            yield Evidence(owners if counted is None else counted[owners], logs)


class Complement(Multinomial):
    """A word favours a class by being rare in the others (Rennie and others 2003). Weights are not normalised."""

    def token_logs(self, features: Ints, counts: Floats, totals: Floats) -> Floats:
        rest, rest_totals = (np.maximum(table.sum(axis=1, keepdims=True) - table, 0) for table in (counts, totals))
        return np.minimum(-super().token_logs(features, rest, rest_totals), 700.0)  # capped, as alpha = 0 gives inf


class Bernoulli(Multinomial):
    """A text as the set of words that it has and lacks (McCallum and Nigam 1998).

    The evidence of a text with no words is computed once for each model state. Each word of a real text adjusts it.
    """

    def __init__(self, estimates: Estimates) -> None:
        super().__init__(estimates)
        self._lacking_all: dict[int, Floats] = {}

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        yield from self._of_tokens(features, values, documents.distinct_words._replace(repeats=None))
        for feature in set(features.tolist()) - self._lacking_all.keys():
            having = self._counts.by_class(self._counts.terms_of(feature), self._estimates.classes)
            texts = self._texts(np.array([feature]))[0]
            self._lacking_all[feature] = _logs_of_lacking_all(having, texts, self._estimates.smoothing)
        yield Evidence(np.arange(len(features)), np.array([*map(self._lacking_all.__getitem__, features.tolist())]))

    def token_logs(self, features: Ints, counts: Floats, totals: Floats) -> Floats:
        texts, two = self._texts(features), np.full(len(features), 2)
        lacking = self._estimates.log_shares(np.maximum(texts - counts, 0), texts, two)
        return self._estimates.log_shares(counts, texts, two) - np.maximum(lacking, math.log(_LEAST_SHARE))

    def _texts(self, features: Ints) -> Floats:
        return self._estimates.statistics.profile.gather(features, self._estimates.classes)[:, :, TEXTS].copy()


class Amounts:
    """Numbers that count things, as one multinomial over all such features."""

    def __init__(self, estimates: Estimates) -> None:
        self._estimates, self._amounts = estimates, estimates.statistics.amounts
        pairs, amounts = self._amounts.items()
        # The extra total of 0 is at index -1, for a class that a short memory lacks.
        totals = np.bincount(pairs[:, 1], amounts[:, 0], len(estimates.statistics.classes) + 1)
        self._totals = totals[estimates.classes].astype(np.float64)
        self._distinct = np.count_nonzero(np.bincount(pairs[:, 0]))

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        estimates, owners = self._estimates, values.nonzero()[0]
        distinct, same = np.unique(features[owners], return_inverse=True)
        counts = np.ascontiguousarray(self._amounts.gather(distinct, estimates.classes)[:, :, 0])
        if estimates.pooled or not estimates.alpha:
            totals = np.tile(self._totals, (len(counts), 1))
            logs = estimates.log_shares(counts, totals, np.full(len(counts), self._distinct))
        else:  # as in scikit-learn, a column that has always been 0 still gives evidence
            logs = np.log((counts + estimates.alpha) / (self._totals + estimates.alpha * self._distinct))
        yield Evidence(owners, logs[same] * values[owners, None])


@compiled
def _logs_of_lacking_all(having: Floats, texts: Floats, smoothing: Smoothing) -> Floats:
    """From the weight of the texts that have each word, (classes, words).

    A log costs more than all the rest, so shares are multiplied, side by side, until a product nears underflow.
    """
    logs, overall, products = np.zeros(len(texts)), np.zeros(having.shape[1]), np.ones(_LANES)
    for c in range(len(texts)):
        row, total = having[c], texts[c]
        for word in range(len(row)):
            overall[word] += total - row[word] if total > row[word] else 0.0
    overall /= texts.sum()
    for c in range(len(texts)):
        for first in range(0, len(overall), _LANES):
            row, shares, total, low = having[c, first : first + _LANES], overall[first : first + _LANES], texts[c], 0
            for k in range(len(row)):
                share = smoothed(total - row[k] if total > row[k] else 0.0, total, shares[k], 2, smoothing)
                products[k] *= share if share > _LEAST_SHARE else _LEAST_SHARE
                low += products[k] < 1e-3
            if low or first + _LANES >= len(overall):
                for k in range(_LANES):
                    logs[c], products[k] = logs[c] + np.log(products[k]), 1.0
    return logs
