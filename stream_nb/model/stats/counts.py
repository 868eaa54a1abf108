"""Weights by feature, key and class: the statistic of categories, of words, and of a number's histogram.

A feature's counts are exact up to a cap on its distinct keys. Beyond the cap, its keys lose the fewest low bits that
bring their number under it. The result does not depend on the order of events. Hashed words may then share a
count, and a histogram's bins become wider.
"""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from typing import Any, Self

import numpy as np

from stream_nb.data.arrays import Floats, Ints, Mask, compiled, inlined
from stream_nb.data.pair_table import ABSENT, Buckets, PairTable, find, insert
from stream_nb.data.text import Tokens

Spell = Callable[[Ints], Sequence[str | None]]  # positions of keys -> their text, or None for a personal detail
SPELLED = 0  # a column of the vocabulary: whether the term's text is known

_KEYS_AT_A_TIME = 1 << 16
_MAGNITUDE_BITS = (1 << 63) - 1
_NO_LIMITS = np.zeros(0, np.int64)


class Counts:
    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.vocabulary = PairTable(1)  # (feature, key without its low bits); a row of this table is called a term
        self.spellings: list[str | None] = []  # of each term, for display; none for histograms
        self.weights = PairTable(1)  # (term, class)
        self.totals = PairTable(1)  # (feature, class)
        self.shifts: Ints = np.zeros(0, np.int64)  # for each feature, the bits that its keys have lost
        self.distinct: Ints = np.zeros(0, np.int64)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """`deepcopy` would visit each spelling, which takes longer than copying all the arrays."""
        copied, memo[id(self.spellings)] = copy(self), [*self.spellings]
        vars(copied).update(deepcopy(vars(self), memo))
        return copied

    def widen(self, feature_count: int) -> None:
        if (more := feature_count - len(self.shifts)) > 0:
            self.shifts, self.distinct = np.pad(self.shifts, (0, more)), np.pad(self.distinct, (0, more))

    def learn(self, features: Ints, keys: Ints, classes: Ints, weights: Floats, spell: Spell | None = None) -> None:
        """Meeting the cap rebuilds every feature's counts, so within a batch it waits until the terms have doubled."""
        known = self.vocabulary.size
        for first in range(0, len(keys), _KEYS_AT_A_TIME):
            self._add(features, keys, classes, weights, spell, first)
            is_last = first + _KEYS_AT_A_TIME >= len(keys)
            if self.vocabulary.size > (known if is_last else 2 * known + 4 * _KEYS_AT_A_TIME):
                self._keep_to_cap()
                known = self.vocabulary.size

    def absorb(self, other: Counts, features: Ints, classes: Ints, factor: float, kept: Mask) -> None:
        """Add `other`'s `kept` weights, times `factor`. `features` and `classes` map its numbering to ours."""
        self._merge(other, features, classes, factor, kept)
        self._keep_to_cap()

    def terms(self, features: Ints, keys: Ints) -> Ints:
        """The term of each key, or ABSENT if no class has seen the key."""
        return self.vocabulary.find(features, keys >> self.shifts[features])

    def known_terms(self, features: Ints, documents: Floats, tokens: Tokens) -> Ints:
        """(3, tokens), for each token of `documents` that some class has seen: its owner, its number and its term."""
        table = self.vocabulary
        return _known_terms(table.buckets, table.pairs, self.shifts, features, documents, tokens.bounds, tokens.keys)

    def look_up(self, terms: Ints, classes: Ints) -> tuple[Ints, Floats, Floats]:
        """These terms' features; and the weights of the terms and of their features, both (terms, classes)."""
        features, found = np.empty(len(terms), np.int64), np.empty((2, len(terms), len(classes)))
        cells, totals = self.weights, self.totals
        _look_up(
            cells.buckets, cells.pairs, cells.values, totals.buckets, totals.pairs, totals.values,
            self.vocabulary.pairs, terms, classes, features, found,
        )  # fmt: skip
        return features, found[0], found[1]

    def by_class(self, terms: Ints, classes: Ints) -> Floats:
        """(classes, terms), for distinct or ABSENT terms. For many, one pass is quicker than looking each up."""
        if len(terms) <= self.vocabulary.size // 8 or not self.weights.size:
            return self.weights.gather(terms, classes)[:, :, 0].T.copy()
        return _by_class(*self.weights.items(), self.vocabulary.size, terms, classes)

    def by_feature(self, features: Ints, classes: Ints) -> Floats:
        """(features, classes)"""
        return self.totals.gather(features, classes)[:, :, 0]

    def terms_of(self, feature: int) -> Ints:
        return np.flatnonzero(self.vocabulary.items()[0][:, 0] == feature)

    def _add(
        self, features: Ints, keys: Ints, classes: Ints, weights: Floats, spell: Spell | None,
        first: int, limits: Ints = _NO_LIMITS,
    ) -> Ints:  # fmt: skip
        """Count the next run of keys, starting at `first`, and return their terms.

        With `limits`, stop as soon as a feature has more terms than its limit. A limit of 0 means the cap.
        """
        vocabulary, cells, totals = self.vocabulary, self.weights, self.totals
        count = min(len(keys) - first, _KEYS_AT_A_TIME)
        terms, unspelled = np.empty(count, np.int64), np.empty(count, np.int64)
        for table in (vocabulary, cells, totals):
            table.reserve(count)
        vocabulary.size, cells.size, totals.size, counted, asked = _add(
            vocabulary.buckets, vocabulary.pairs, vocabulary.values, vocabulary.size,
            cells.buckets, cells.pairs, cells.values, cells.size,
            totals.buckets, totals.pairs, totals.values, totals.size,
            self.shifts, self.distinct, limits, self.cap, features, keys, classes, weights, first, terms, unspelled,
        )  # fmt: skip
        if spell and asked:
            # A word that was first met inside an e-mail address is spelled once it turns up outside one.
            spellings, at = self.spellings, unspelled[:asked]
            spellings += [None] * (vocabulary.size - len(spellings))
            for term, text in zip(terms[at].tolist(), spell(at + first), strict=True):
                spellings[term] = text
                if text is None:
                    vocabulary.values[term, SPELLED] = False
        return terms[:counted]

    def _merge(self, other: Counts, features: Ints, classes: Ints, factor: float, kept: Mask) -> None:
        pairs, weights = (each.compress(kept, axis=0) for each in other.weights.items())
        if not len(pairs):
            return
        theirs, keys = other.vocabulary.pairs.take(pairs[:, 0], axis=0).T.copy()
        shifts, used = self.shifts.copy(), np.bincount(theirs).nonzero()[0]
        shifts[features[used]] = np.maximum(shifts[features[used]], other.shifts[used])
        if (shifts != self.shifts).any():
            self._rebuild(shifts)

        def spell(at: Ints) -> list[str | None]:
            return [*map(other.spellings.__getitem__, pairs[at, 0].tolist())]

        cells = features[theirs], keys << other.shifts[theirs], classes[pairs[:, 1]], weights[:, 0] * factor
        for first in range(0, len(pairs), _KEYS_AT_A_TIME):
            self._add(*cells, spell if other.spellings else None, first)

    def _keep_to_cap(self) -> None:
        if self.vocabulary.size > self.cap and self.distinct.max() > self.cap:
            if self.spellings:  # when terms merge, the first one's spelling is kept, so put the heaviest first
                pairs, weights = self.weights.items()
                order = np.argsort(-weights[:, 0], kind="stable")
                pairs[:], weights[:] = pairs[order], weights[order]
            self._rebuild(self._least_shifts())

    def _least_shifts(self) -> Ints:
        pairs, shifts = self.vocabulary.items()[0], self.shifts.copy()
        pairs = pairs.compress(self.distinct[pairs[:, 0]] > self.cap, axis=0)
        pairs = pairs.take(pairs[:, 0].argsort(), axis=0)
        for group in np.split(pairs, np.flatnonzero(np.diff(pairs[:, 0])) + 1):
            keys = np.sort(
                group[:, 1]
            )  # two adjacent ones stay distinct as long as their highest differing bit is kept
            differences = np.sort((keys[1:] ^ keys[:-1]).view(np.uint64))
            shifts[group[0, 0]] += int(differences[-self.cap]).bit_length()
        return shifts

    def _rebuild(self, shifts: Ints) -> None:
        """Copy the counts into new tables, where keys that have become equal are one term."""
        rebuilt, pairs = type(self)(self.cap), self.weights.items()[0]
        rebuilt.widen(len(shifts))
        rebuilt.shifts = shifts
        rebuilt.weights.reserve(len(pairs))
        rebuilt.absorb(self, np.arange(len(shifts)), np.arange(pairs[:, 1].max(initial=0) + 1), 1.0, pairs[:, 0] >= 0)
        vars(self).update(vars(rebuilt))


def float_keys(values: Floats) -> Ints:
    """Integers that sort as the floats do. Dropping low bits gives bins whose width grows with the values' magnitude,
    so heavy tails, far outliers and large offsets all keep their detail.
    """
    bits = (values + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & _MAGNITUDE_BITS)


@inlined
def key_float(key: int) -> float:
    return np.int64(key ^ ((key >> 63) & _MAGNITUDE_BITS)).view(np.float64)


@compiled
def _add(
    term_buckets: Buckets, term_pairs: Ints, marks: Floats, term_count: int,
    cell_buckets: Buckets, cells: Ints, cell_weights: Floats, cell_count: int,
    total_buckets: Buckets, totals: Ints, total_weights: Floats, total_count: int,
    shifts: Ints, distinct: Ints, limits: Ints, cap: int,
    features: Ints, keys: Ints, classes: Ints, weights: Floats, first: int, terms: Ints, unspelled: Ints,
) -> tuple[int, int, int, int, int]:  # fmt: skip
    """Returns the three tables' sizes, how many keys were counted, and how many of those still need a spelling."""
    # Short loops, one for each table, let the processor wait for many cache misses at once.
    asked, total, counted = 0, 0, len(terms)
    for n in range(len(terms)):
        feature, before = features[first + n], term_count
        terms[n], term_count = insert(term_buckets, term_pairs, term_count, feature, keys[first + n] >> shifts[feature])
        if term_count > before:
            distinct[feature] += 1
            if len(limits) and distinct[feature] > (limits[feature] or cap):
                counted = n + 1
                break
    for n in range(counted):
        cell, cell_count = insert(cell_buckets, cells, cell_count, terms[n], classes[first + n])
        cell_weights[np.uint64(cell), 0] += weights[first + n]
    for i in range(first, first + counted):
        if not marks[terms[i - first], SPELLED]:
            marks[terms[i - first], SPELLED], unspelled[asked], asked = True, i - first, asked + 1
        if i == first or features[i - 1] != features[i] or classes[i - 1] != classes[i]:
            total, total_count = insert(total_buckets, totals, total_count, features[i], classes[i])
        total_weights[total, 0] += weights[i]
    return term_count, cell_count, total_count, counted, asked


@compiled
def _known_terms(
    buckets: Buckets, pairs: Ints, shifts: Ints, features: Ints, documents: Floats, bounds: Ints, keys: Ints
) -> Ints:
    most = n = 0
    for document in documents:
        most += bounds[int(document) + 1] - bounds[int(document)]
    found = np.empty((3, most), np.int64)
    for i in range(len(documents)):
        for token in range(bounds[int(documents[i])], bounds[int(documents[i]) + 1]):
            term = find(buckets, pairs, features[i], keys[token] >> shifts[features[i]])
            found[0, n], found[1, n], found[2, n], n = i, token, term, n + (term != ABSENT)
    return found[:, :n]


@compiled
def _look_up(
    cell_buckets: Buckets, cells: Ints, cell_weights: Floats, total_buckets: Buckets, totals: Ints,
    total_weights: Floats, vocabulary: Ints, terms: Ints, classes: Ints, features: Ints, found: Floats,
) -> None:  # fmt: skip
    for i in range(len(terms)):  # a short loop, so that the processor waits for many cache misses at once
        features[i] = vocabulary[terms[i], 0]
        for c in range(len(classes)):
            cell = find(cell_buckets, cells, terms[i], classes[c])
            found[0, i, c] = 0.0 if cell == ABSENT else cell_weights[cell, 0]
    for i in range(len(terms)):
        for c in range(len(classes)):
            if i > 0 and features[i - 1] == features[i]:
                found[1, i, c] = found[1, i - 1, c]
            else:
                total = find(total_buckets, totals, features[i], classes[c])
                found[1, i, c] = 0.0 if total == ABSENT else total_weights[total, 0]


@compiled
def _by_class(cells: Ints, weights: Floats, term_count: int, terms: Ints, classes: Ints) -> Floats:
    class_count = classes.max() + 1 if len(classes) else 0
    rows, columns = np.full(class_count, ABSENT), np.full(term_count, ABSENT, np.int32)
    for i in range(len(classes)):
        if classes[i] >= 0:
            rows[classes[i]] = i
    for i in range(len(terms)):
        if terms[i] != ABSENT:
            columns[np.uint64(terms[i])] = i
    found = np.zeros((len(classes), len(terms)))
    for k in range(len(cells)):
        row = rows[np.uint64(cells[k, 1])] if cells[k, 1] < class_count else ABSENT
        column = columns[np.uint64(cells[k, 0])]
        if row != ABSENT and column != ABSENT:
            found[np.uint64(row), np.uint64(column)] = weights[k, 0]
    return found
