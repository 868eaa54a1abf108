"""Counts of categories. A feature with too many values keeps only repeated ones, so unique ids take little space."""

from typing import Any

import numpy as np

from stream_nb.data.arrays import Floats, Ints, Mask, Rows, also_compiled, compiled
from stream_nb.data.pair_table import PairTable
from stream_nb.model.stats.counts import Counts, Spell

DROPPED_KEY = 0  # the key that collects the weight of all dropped values, so that class totals stay correct
SIGHTINGS = 1  # a column of the vocabulary: how many events had the value, whatever their weights
COMMON_SIGHTINGS = 10
KEY_VALUES = 500
REPEATED, COMMON, DROPPED = range(3)  # columns of `census`: values seen twice or more, seen often, and dropped

_LEAST_ROOM = 4096
_FEWEST_VALUES, _SHARE_SEEN_ONCE = 95, 0.95


@also_compiled
def mostly_once(seen: Any, repeated: Any, least: int = _FEWEST_VALUES, share: float = _SHARE_SEEN_ONCE) -> Any:
    """Whether `least` or more values were `seen`, and at least `share` of them only once. Takes numbers or arrays."""
    return (seen >= least) & (seen - repeated >= share * seen)


@also_compiled
def are_keys(repeated: Any) -> Any:
    """Whether so many values repeat that they name individuals, such as customers. Takes numbers or arrays."""
    return repeated >= KEY_VALUES


class Categories(Counts):
    """Counts are exact up to the cap. Which values are dropped beyond the cap depends on the order of events."""

    def __init__(self, cap: int) -> None:
        super().__init__(cap)
        self.vocabulary = PairTable(2)
        self.census: Ints = np.zeros((0, 3), np.int64)  # for each feature
        self.room: Ints = np.zeros(0, np.int64)  # each feature's limit on values after a first drop; 0 means the cap

    def widen(self, feature_count: int) -> None:
        super().widen(feature_count)
        if (more := feature_count - len(self.census)) > 0:
            self.census = np.concatenate([self.census, np.zeros((more, 3), np.int64)])
            self.room = np.pad(self.room, (0, more))

    def learn(self, features: Ints, keys: Ints, classes: Ints, weights: Floats, spell: Spell | None = None) -> None:
        """Values are dropped at the exact event that passes the limit, so batch boundaries do not affect the result."""
        first = 0
        while first < len(keys):
            known = self.vocabulary.size
            terms = self._add(features, keys, classes, weights, spell, first, self.room)
            _count_sightings(terms, self.vocabulary.pairs, self.vocabulary.values, self.census)
            first += len(terms)
            last = features[first - 1]
            if self.vocabulary.size > known and self.distinct[last] > (self.room[last] or self.cap):
                self._drop_rarest(last)

    def absorb(self, other: Counts, features: Ints, classes: Ints, factor: float, kept: Mask) -> None:
        """Merging drops no values, because each part is already bounded."""
        assert isinstance(other, Categories)
        self._merge(other, features, classes, factor, kept)
        if not kept.any():
            return
        used = np.bincount(other.weights.items()[0][kept, 0]).nonzero()[0]
        theirs, keys = other.vocabulary.pairs[used].T
        terms = self.terms(features[theirs], keys << other.shifts[theirs])
        np.add.at(self.vocabulary.values[:, SIGHTINGS], terms, other.vocabulary.values[used, SIGHTINGS])
        self.room[features[theirs]] = np.maximum(self.room[features[theirs]], other.room[theirs])
        self.take_census()

    def take_census(self) -> None:
        (features, keys), sightings = self.vocabulary.items()[0].T, self.vocabulary.items()[1][:, SIGHTINGS]
        named = keys != DROPPED_KEY
        for column, amounts in [
            (REPEATED, named & (sightings >= 2)),
            (COMMON, named & (sightings >= COMMON_SIGHTINGS)),
            (DROPPED, ~named * sightings),
        ]:
            self.census[:, column] = np.bincount(features, amounts, len(self.census))

    def values_seen(self, features: Rows) -> Ints:
        """About how many distinct values each feature has had, the dropped ones included."""
        return self.distinct[features] + self.census[features, DROPPED]

    def hardly_repeat(self, features: Rows, least: int = _FEWEST_VALUES, share: float = _SHARE_SEEN_ONCE) -> Mask:
        found: Mask = mostly_once(self.values_seen(features), self.census[features, REPEATED], least, share)
        return found

    def are_swamped(self) -> Mask:
        """Which features have real categories, but many more values that came only once, as after a burst of ids."""
        return _are_swamped(self.distinct, self.census)

    def _drop_rarest(self, feature: int) -> None:
        """Drop the values seen once, and then those of least weight, until at most half the cap remain."""
        terms = self.terms_of(feature)
        terms = terms[self.vocabulary.pairs[terms, 1] != DROPPED_KEY]
        pairs, weights = self.weights.items()
        repeated = terms[self.vocabulary.values[terms, SIGHTINGS] >= 2]
        totals = np.bincount(pairs[:, 0], weights[:, 0], self.vocabulary.size)[repeated]
        survivors = repeated[np.lexsort((self.vocabulary.pairs[repeated, 1], -totals))[: self.cap // 2]]
        dropped = np.setdiff1d(terms, survivors, assume_unique=True)

        # Give the dropped values one key, so that `_rebuild` merges them into one term.
        self.vocabulary.pairs[dropped, 1], self.vocabulary.values[dropped, SIGHTINGS] = DROPPED_KEY, 1
        for term in dropped.tolist():
            self.spellings[term] = None
        self._rebuild(self.shifts)
        # A larger table costs more to rebuild, so leave it more room before the next drop.
        self.room[feature] = min(max(_LEAST_ROOM + 3 * len(survivors), self.weights.size // 2), self.cap)


@compiled
def _count_sightings(terms: Ints, pairs: Ints, values: Floats, census: Ints) -> None:
    for term in terms:
        values[term, SIGHTINGS] += 1
        census[pairs[term, 0], REPEATED] += values[term, SIGHTINGS] == 2
        census[pairs[term, 0], COMMON] += values[term, SIGHTINGS] == COMMON_SIGHTINGS


@compiled
def _are_swamped(distinct: Ints, census: Ints) -> Mask:
    swamped = np.empty(len(distinct), np.bool_)
    for f in range(len(distinct)):
        swamped[f] = mostly_once(distinct[f] + census[f, DROPPED], census[f, REPEATED]) and census[f, COMMON] > 0
    return swamped
