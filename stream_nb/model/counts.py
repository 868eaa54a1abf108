"""Weights by feature, key and class: the statistic of categories, of words, and of a number's histogram.

A feature's counts are exact up to a cap on its distinct keys. Past it, all its keys lose as few low bits as brings
them under the cap, which depends only on the keys seen and not on their order. For hashes that makes some share a
count; for the ordered bits of a float it widens the bins.
"""

from collections.abc import Callable

import numpy as np

from stream_nb.arrays import Floats, Ints, Mask, kernel
from stream_nb.model.table import ABSENT, Buckets, Table, find, insert

Spell = Callable[[Ints], list[str]]

_KEYS_AT_A_TIME = 1 << 16


class Counts:
    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.vocabulary = Table(0)  # (feature, key less its low bits); a row of it is a term
        self.spellings: list[str] = []  # of each term, for display; none for histograms
        self.weights = Table(1)  # (term, class)
        self.totals = Table(1)  # (feature, class)
        self.shifts: Ints = np.zeros(0, np.int64)  # for each feature, the bits that its keys have lost
        self.distinct: Ints = np.zeros(0, np.int64)

    def widen(self, feature_count: int) -> None:
        if (more := feature_count - len(self.shifts)) > 0:
            self.shifts, self.distinct = np.pad(self.shifts, (0, more)), np.pad(self.distinct, (0, more))

    def learn(self, features: Ints, keys: Ints, classes: Ints, weights: Floats, spell: Spell | None = None) -> None:
        """`spell` gives the text of the keys at some positions."""
        for first in range(0, len(keys), _KEYS_AT_A_TIME):
            part = slice(first, first + _KEYS_AT_A_TIME)
            new = self._add(features[part], keys[part], classes[part], weights[part])
            if len(new):
                self.spellings += spell(new + first) if spell else []
                if self.vocabulary.size > self.cap and self.distinct.max() > self.cap:
                    self._coarsen(self._least_shifts())

    def absorb(self, other: "Counts", features: Ints, classes: Ints, factor: float, kept: Mask | None = None) -> None:
        """Merge in `other`'s weights, or those that are `kept`, times `factor`. The two arrays renumber its own."""
        pairs, weights = other.weights.items()
        if kept is not None:
            pairs, weights = pairs[kept], weights[kept]
        if not len(pairs):
            return
        theirs, keys = other.vocabulary.pairs[pairs[:, 0]].T
        shifts, used = self.shifts.copy(), np.unique(theirs)
        shifts[features[used]] = np.maximum(shifts[features[used]], other.shifts[used])
        if (shifts != self.shifts).any():
            self._coarsen(shifts)

        def spell(at: Ints) -> list[str]:
            return [other.spellings[term] for term in pairs[at, 0].tolist()]

        keys, weights = keys << other.shifts[theirs], weights[:, 0] * factor
        self.learn(features[theirs], keys, classes[pairs[:, 1]], weights, spell if other.spellings else None)

    def terms(self, features: Ints, keys: Ints) -> Ints:
        """ABSENT for a key that no class has seen."""
        return self.vocabulary.find(features, keys >> self.shifts[features])

    def look_up(self, features: Ints, keys: Ints, classes: Ints) -> tuple[Floats, Floats, Mask]:
        """The weights of these keys and of their features, both (keys, classes); and which keys some class has seen."""
        found, known = np.empty((2, len(keys), len(classes))), np.empty(len(keys), bool)
        vocabulary, cells, totals = self.vocabulary, self.weights, self.totals
        _look_up(
            vocabulary.buckets, vocabulary.pairs, cells.buckets, cells.pairs, cells.values,
            totals.buckets, totals.pairs, totals.values, self.shifts, features, keys, classes, found, known,
        )  # fmt: skip
        return found[0], found[1], known

    def by_term(self, terms: Ints, classes: Ints) -> Floats:
        """(terms, classes)"""
        return self.weights.gather(terms, classes)[:, :, 0]

    def by_feature(self, features: Ints, classes: Ints) -> Floats:
        """(features, classes)"""
        return self.totals.gather(features, classes)[:, :, 0]

    def terms_of(self, feature: int) -> Ints:
        return np.flatnonzero(self.vocabulary.items()[0][:, 0] == feature)

    def _add(self, features: Ints, keys: Ints, classes: Ints, weights: Floats) -> Ints:
        """Returns the positions of the keys that became new terms."""
        vocabulary, cells, totals = self.vocabulary, self.weights, self.totals
        for table in (vocabulary, cells, totals):
            table.reserve(len(keys))
        new, known = np.empty(len(keys), np.int64), vocabulary.size
        vocabulary.size, cells.size, totals.size = _add(
            vocabulary.buckets, vocabulary.pairs, vocabulary.size,
            cells.buckets, cells.pairs, cells.values, cells.size,
            totals.buckets, totals.pairs, totals.values, totals.size,
            self.shifts, self.distinct, features, keys, classes, weights, new,
        )  # fmt: skip
        return new[: vocabulary.size - known]

    def _least_shifts(self) -> Ints:
        pairs, shifts = self.vocabulary.items()[0], self.shifts.copy()
        pairs = pairs[self.distinct[pairs[:, 0]] > self.cap]
        pairs = pairs[np.lexsort((pairs[:, 1], pairs[:, 0]))]
        for group in np.split(pairs, np.flatnonzero(np.diff(pairs[:, 0])) + 1):
            # Neighbours stay apart for as long as their highest differing bit is kept.
            differences = np.sort((group[1:, 1] ^ group[:-1, 1]).view(np.uint64))
            shifts[group[0, 0]] += int(differences[-self.cap]).bit_length()
        return shifts

    def _coarsen(self, shifts: Ints) -> None:
        coarse = Counts(self.cap)
        coarse.shifts, coarse.distinct = shifts, np.zeros_like(shifts)
        pairs, weights = self.weights.items()
        if self.spellings:  # the heaviest go first, and so lend their spellings
            order = np.argsort(-weights[:, 0], kind="stable")
            pairs[:], weights[:] = pairs[order], weights[order]
        coarse.absorb(self, np.arange(len(shifts)), np.arange(pairs[:, 1].max(initial=0) + 1), 1.0)
        vars(self).update(vars(coarse))


def float_keys(values: Floats) -> Ints:
    """Integers in the same order as the floats. Dropping their low bits makes bins as wide as floats are sparse,
    so heavy tails, far outliers and large offsets all keep their detail.
    """
    bits = (values + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)


def key_floats(keys: Ints) -> Floats:
    return (keys ^ ((keys >> 63) & np.iinfo(np.int64).max)).view(np.float64)


@kernel
def _add(
    term_buckets: Buckets, terms: Ints, term_count: int,
    cell_buckets: Buckets, cells: Ints, cell_weights: Floats, cell_count: int,
    total_buckets: Buckets, totals: Ints, total_weights: Floats, total_count: int,
    shifts: Ints, distinct: Ints, features: Ints, keys: Ints, classes: Ints, weights: Floats, new: Ints,
) -> tuple[int, int, int]:  # fmt: skip
    known, total = term_count, 0
    for i in range(len(keys)):
        feature, before = features[i], term_count
        term, term_count = insert(term_buckets, terms, term_count, feature, keys[i] >> shifts[feature])
        if term_count > before:
            new[before - known] = i
            distinct[feature] += 1
        cell, cell_count = insert(cell_buckets, cells, cell_count, term, classes[i])
        if not i or features[i - 1] != feature or classes[i - 1] != classes[i]:
            total, total_count = insert(total_buckets, totals, total_count, feature, classes[i])
        cell_weights[cell, 0] += weights[i]
        total_weights[total, 0] += weights[i]
    return term_count, cell_count, total_count


@kernel
def _look_up(
    term_buckets: Buckets, terms: Ints, cell_buckets: Buckets, cells: Ints, cell_weights: Floats,
    total_buckets: Buckets, totals: Ints, total_weights: Floats,
    shifts: Ints, features: Ints, keys: Ints, classes: Ints, found: Floats, known: Mask,
) -> None:  # fmt: skip
    for i in range(len(keys)):
        term = find(term_buckets, terms, features[i], keys[i] >> shifts[features[i]])
        known[i] = term != ABSENT
        for c in range(len(classes)):
            cell = find(cell_buckets, cells, term, classes[c])
            found[0, i, c] = 0.0 if cell == ABSENT else cell_weights[cell, 0]
            if i > 0 and features[i - 1] == features[i]:
                found[1, i, c] = found[1, i - 1, c]
            else:
                total = find(total_buckets, totals, features[i], classes[c])
                found[1, i, c] = 0.0 if total == ABSENT else total_weights[total, 0]
