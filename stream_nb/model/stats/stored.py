"""The statistics as they are stored, with arrays as little-endian bytes. Restoring them checks every index."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.data.arrays import Floats, Ints
from stream_nb.data.pair_table import PairTable
from stream_nb.data.values import Label
from stream_nb.model.stats.categories import SIGHTINGS, Categories
from stream_nb.model.stats.clusters import COUNT, LOW, SLOTS, SQUARES
from stream_nb.model.stats.counts import SPELLED, Counts
from stream_nb.model.stats.moments import Moments
from stream_nb.model.stats.spellings import Spellings, forget_personal_details, public_spellings
from stream_nb.model.stats.statistics import Statistics

_STORED_NAMES = {"profile_pairs": "note_pairs", "profile": "notes", "profile_columns": "note_columns"}


class Damaged(ValueError):
    """Stored bytes are corrupt, or describe an impossible model."""


class _StoredCounts(msgspec.Struct, omit_defaults=True):
    shifts: bytes  # int64 per feature
    features: bytes  # int64 per term
    keys: bytes  # int64 per term
    spellings: Spellings
    pairs: bytes  # int64 (term, class)
    weights: bytes  # float64 per pair
    sightings: bytes = b""  # categories only, since format 3: float64 per term
    room: bytes = b""  # categories only, since format 3: int64 per feature

    @classmethod
    def of(cls, counts: Counts, spellings: Spellings) -> Self | None:
        (terms, values), (pairs, weights) = counts.vocabulary.items(), counts.weights.items()
        if not len(terms):
            return None
        shifts, features, keys = map(array_bytes, (counts.shifts, *terms.T))
        stored = cls(shifts, features, keys, spellings, array_bytes(pairs), array_bytes(weights))
        if isinstance(counts, Categories):
            stored.sightings, stored.room = array_bytes(values[:, SIGHTINGS]), array_bytes(counts.room)
        return stored

    def restore(self, counts: Counts, statistics: Statistics) -> None:
        shifts, features = _indexes(self.shifts, 64).ravel(), _indexes(self.features, len(counts.shifts)).ravel()
        require(len(shifts) == len(counts.shifts) and len(self.keys) == len(self.features), "vocabulary")
        require(len(self.spellings) == len(features) * (counts is not statistics.bins), "spelling")
        terms, classes = _indexes(self.pairs, len(features), len(statistics.classes)).T
        weights = floats_of(self.weights, 1).ravel()
        require(len(terms) == len(weights) and bool((weights >= 0).all()), "count")
        keys = np.frombuffer(self.keys, "<i8").astype(np.int64)
        counts.shifts, counts.spellings = shifts, self.spellings
        counts.distinct = np.bincount(features, minlength=len(shifts))
        counts.vocabulary.rows(features, keys)
        require(counts.vocabulary.size == len(keys), "vocabulary")
        counts.vocabulary.values[: len(self.spellings), SPELLED] = [text is not None for text in self.spellings]
        counts.weights.add(terms, classes, 0, weights)
        counts.totals.add(features[terms], classes, 0, weights)
        if isinstance(counts, Categories):
            by_weight = np.maximum(np.round(np.bincount(terms, weights, len(keys)) * statistics.unit), 1)
            sightings = floats_of(self.sightings, 1).ravel() if self.sightings else by_weight
            counts.room = _indexes(self.room, 2**62).ravel() if self.room else counts.room
            require(len(sightings) == len(keys) and len(counts.room) == len(shifts), "category")
            counts.vocabulary.values[: len(keys), SIGHTINGS] = np.clip(sightings, 0, 1e15)
            counts.take_census()


class _StoredTable(msgspec.Struct, array_like=True):
    pairs: bytes  # int64 (feature, class or slot)
    values: bytes  # float64, in the table's columns

    @classmethod
    def of(cls, table: PairTable) -> Self | None:
        return cls(*map(array_bytes, table.items())) if table.size else None

    def restore(self, table: PairTable, bounds: tuple[int, int], first_column: int = 0, width: int = 0) -> None:
        pairs, values = _indexes(self.pairs, *bounds), floats_of(self.values, width or table.values.shape[1])
        require(len(pairs) == len(values), "table")
        rows = table.rows(pairs[:, 0], pairs[:, 1])
        table.values[rows, first_column : first_column + values.shape[1]] = values


class StoredStatistics(msgspec.Struct, omit_defaults=True, rename=_STORED_NAMES):
    """Format 1 had only the fields without defaults, and format 2 those up to `unit`."""

    classes: list[Label]
    features: list[str]
    weights: bytes  # float64 per class
    moment_pairs: bytes  # int64 (feature, class)
    moments: bytes  # float64 (count, mean, sum of squared deviations)
    profile_pairs: bytes = b""  # int64 (feature, class)
    profile: bytes = b""  # float64, in the columns that statistics.py names
    categories: _StoredCounts | None = None
    words: _StoredCounts | None = None
    bins: _StoredCounts | None = None
    unit: Annotated[float, msgspec.Meta(gt=0, le=1e300)] = 1.0
    profile_columns: Annotated[int, msgspec.Meta(gt=0)] = 6
    extremes: bytes | None = None  # float64: the other three columns of the moments
    clusters: _StoredTable | None = None
    amounts: _StoredTable | None = None

    @classmethod
    def of(cls, statistics: Statistics, spelled: Literal["model", "shard", "nothing"]) -> Self:
        (pairs, moments), profile = statistics.moments.table.items(), statistics.profile.items()
        if spelled == "nothing":
            spellings: Iterable[Spellings] = ([None] * len(each.spellings) for each in statistics.all_counts)
        else:
            spellings = *public_spellings(statistics, shard=spelled == "shard"), []
        fields: list[Any] = [
            *map(array_bytes, (statistics.weights, pairs, moments[:, :LOW], *profile)),
            *map(_StoredCounts.of, statistics.all_counts, spellings, strict=True),
            *(statistics.unit, profile[1].shape[1], array_bytes(moments[:, LOW:])),
            *map(_StoredTable.of, (statistics.moments.clusters, statistics.amounts)),
        ]
        return cls(list(statistics.classes), list(statistics.features), *fields)

    def restore(self) -> Statistics:
        """Compiled code does not check bounds, so every index and length is checked here."""
        statistics, sizes = Statistics(), (len(self.features), len(self.classes))
        statistics.classes.add(self.classes)
        statistics.add_features(self.features)
        statistics.weights, statistics.unit = floats_of(self.weights, 1).ravel(), self.unit
        require(len(statistics.classes) == len(self.classes) == len(statistics.weights), "class")
        require(len(statistics.features) == len(self.features), "feature")
        require(bool((statistics.weights >= 0).all()), "weight")
        self._restore_moments(statistics.moments, sizes)
        require(self.profile_columns <= statistics.profile.values.shape[1], "profile")
        _StoredTable(self.profile_pairs, self.profile).restore(statistics.profile, sizes, width=self.profile_columns)
        if self.amounts:
            self.amounts.restore(statistics.amounts, sizes)
            require(bool((statistics.amounts.values >= 0).all()), "count")
        for stored, counts in zip((self.categories, self.words, self.bins), statistics.all_counts, strict=True):
            if stored:
                stored.restore(counts, statistics)
        if self.extremes is None:
            forget_personal_details(statistics)
        return statistics

    def _restore_moments(self, moments: Moments, sizes: tuple[int, int]) -> None:
        pairs, values = _indexes(self.moment_pairs, *sizes), floats_of(self.moments, 3)
        require(len(pairs) == len(values) and bool((values[:, [COUNT, SQUARES]] >= 0).all()), "moment")
        moments.assume(pairs[:, 0], pairs[:, 1], values)
        if self.extremes is not None:
            _StoredTable(self.moment_pairs, self.extremes).restore(moments.table, sizes, LOW, width=3)
        if self.clusters:
            self.clusters.restore(moments.clusters, (sizes[0], sizes[1] * SLOTS))
            require(bool((moments.owners_of_clusters() >= 0).all()), "cluster")
            require(bool((moments.clusters.values[:, [COUNT, SQUARES]] >= 0).all()), "cluster")


def array_bytes(array: NDArray[Any]) -> bytes:
    return array.astype(array.dtype.newbyteorder("<")).tobytes()


def floats_of(data: bytes, width: int) -> Floats:
    require(len(data) % (8 * width) == 0, "array length")
    array = np.frombuffer(data, "<f8").astype(np.float64).reshape(-1, width)
    require(bool(np.isfinite(array).all()), "number")
    return array


def _indexes(data: bytes, *bounds: int) -> Ints:
    require(len(data) % (8 * len(bounds)) == 0, "array length")
    array = np.frombuffer(data, "<i8").astype(np.int64).reshape(-1, len(bounds))
    require(bool(((array >= 0) & (array < bounds)).all()), "index")
    return array


def require(holds: bool, what: str) -> None:
    if not holds:
        raise Damaged(f"it holds an impossible {what}")
