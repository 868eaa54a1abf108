"""The byte format of models and snapshots: data only, versioned and checksummed.

4 bytes  what it is
2 bytes  format version, big-endian
4 bytes  CRC-32 of the version and the body, big-endian
body     MessagePack in one Zstandard frame, with arrays as little-endian bytes
"""

import struct
import zlib
from typing import Annotated, Any, Self, TypeVar

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from stream_nb.arrays import Floats, Ints
from stream_nb.model.counts import Counts
from stream_nb.model.moments import MEAN
from stream_nb.model.state import State
from stream_nb.model.statistics import Statistics
from stream_nb.model.trust import MEMORIES
from stream_nb.model.values import Label

FORMAT_VERSION = 2
_HEADER = struct.Struct(">4sHI")

T = TypeVar("T")


class Damaged(ValueError):
    """These are not the bytes that were written."""


class NewerFormat(ValueError):
    """A later release wrote these bytes."""


def seal(magic: bytes, content: object, version: int = FORMAT_VERSION) -> bytes:
    body = zstandard.compress(msgspec.msgpack.encode(content), 1)
    return _HEADER.pack(magic, version, zlib.crc32(body, version)) + body


def unseal(magic: bytes, data: bytes, content: type[T]) -> T:
    if len(data) < _HEADER.size or data[:4] != magic:
        raise Damaged("it does not start as stream-nb writes it")
    _, version, checksum = _HEADER.unpack_from(data)
    body = data[_HEADER.size :]
    if zlib.crc32(body, version) != checksum:
        raise Damaged("its checksum does not match")
    if version > FORMAT_VERSION:
        raise NewerFormat(f"it has format {version} and this release reads up to {FORMAT_VERSION}: upgrade stream-nb")
    try:
        return msgspec.msgpack.decode(zstandard.ZstdDecompressor().decompressobj().decompress(body), type=content)
    except (zstandard.ZstdError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Damaged(f"its content is unreadable ({error})") from None


class _StoredCounts(msgspec.Struct):
    shifts: bytes  # int64 per feature
    features: bytes  # int64 per term
    keys: bytes  # int64 per term
    spellings: list[str]
    pairs: bytes  # int64 (term, class)
    weights: bytes  # float64 per pair

    @classmethod
    def of(cls, counts: Counts) -> Self | None:
        terms, (pairs, weights) = counts.vocabulary.items()[0], counts.weights.items()
        if not len(terms):
            return None
        features, keys = terms.T
        return cls(
            _bytes(counts.shifts), _bytes(features), _bytes(keys), counts.spellings, _bytes(pairs), _bytes(weights)
        )

    def restore(self, counts: Counts, class_count: int, spelled: bool) -> None:
        shifts, features = _indexes(self.shifts, 64).ravel(), _indexes(self.features, len(counts.shifts)).ravel()
        _require(len(shifts) == len(counts.shifts) and len(self.keys) == len(self.features), "vocabulary")
        _require(len(self.spellings) == len(features) * spelled, "spelling")
        (terms, classes), weights = _indexes(self.pairs, len(features), class_count).T, _floats(self.weights, 1).ravel()
        _require(len(terms) == len(weights) and bool((weights >= 0).all()), "count")
        keys = np.frombuffer(self.keys, "<i8").astype(np.int64)
        counts.shifts, counts.spellings = shifts, self.spellings
        counts.distinct = np.bincount(features, minlength=len(shifts))
        counts.vocabulary.rows(features, keys)
        _require(counts.vocabulary.size == len(keys), "vocabulary")
        counts.weights.add(terms, classes, 0, weights)
        counts.totals.add(features[terms], classes, 0, weights)


class StoredStatistics(msgspec.Struct, omit_defaults=True):
    """Format 1 had only the fields without defaults."""

    classes: list[Label]
    features: list[str]
    weights: bytes  # float64 per class
    moment_pairs: bytes  # int64 (feature, class)
    moments: bytes  # float64 (count, mean, sum of squared deviations)
    note_pairs: bytes = b""  # int64 (feature, class)
    notes: bytes = b""  # float64, in the columns that statistics.py names
    categories: _StoredCounts | None = None
    words: _StoredCounts | None = None
    bins: _StoredCounts | None = None
    unit: Annotated[float, msgspec.Meta(gt=0, le=1e300)] = 1.0

    @classmethod
    def of(cls, statistics: Statistics) -> Self:
        arrays = map(_bytes, (statistics.weights, *statistics.moments.table.items(), *statistics.notes.items()))
        fields: list[Any] = [*arrays, *map(_StoredCounts.of, statistics.all_counts), statistics.unit]
        return cls(list(statistics.classes), list(statistics.features), *fields)

    def restore(self) -> Statistics:
        """Kernels trust their indexes, so everything is checked here."""
        statistics, sizes = Statistics(), (len(self.features), len(self.classes))
        statistics.classes.add(self.classes)
        statistics.add_features(self.features)
        statistics.weights, statistics.unit = _floats(self.weights, 1).ravel(), self.unit
        _require(len(statistics.classes) == len(self.classes) == len(statistics.weights), "class")
        _require(len(statistics.features) == len(self.features), "feature")
        _require(bool((statistics.weights >= 0).all()), "weight")
        pairs, moments = _indexes(self.moment_pairs, *sizes), _floats(self.moments, 3)
        _require(len(pairs) == len(moments) and bool((np.delete(moments, MEAN, axis=1) >= 0).all()), "moment")
        statistics.moments.absorb(pairs[:, 0], pairs[:, 1], moments)
        pairs, notes = _indexes(self.note_pairs, *sizes), _floats(self.notes, statistics.notes.values.shape[1])
        _require(len(pairs) == len(notes), "note")
        rows = statistics.notes.rows(pairs[:, 0], pairs[:, 1])
        statistics.notes.values[rows] = notes
        for stored, counts in zip((self.categories, self.words, self.bins), statistics.all_counts, strict=True):
            if stored:
                stored.restore(counts, len(self.classes), spelled=counts is not statistics.bins)
        return statistics


class StoredDynamics(msgspec.Struct):
    """A state but for its longest memory."""

    events: Annotated[int, msgspec.Meta(ge=0)] = 0
    tick: Annotated[float, msgspec.Meta(ge=0, le=1e300)] = 0.0
    time_ms: Annotated[float, msgspec.Meta(ge=0, le=1e300)] = 0.0
    memories: list[StoredStatistics] = []
    trusted_features: list[str] = []
    trusted_classes: list[Label] = []
    weights: bytes = b""  # float64 (1 + features, 2, memories)
    biases: bytes = b""  # float64 (classes, 2)

    @classmethod
    def of(cls, state: State) -> Self:
        stored, trust = (
            cls(state.events, state.tick, state.time_ms, list(map(StoredStatistics.of, state.memories[1:]))),
            state.trust,
        )
        if trust.classes:
            stored.trusted_features, stored.trusted_classes = list(trust.features), list(trust.classes)
            stored.weights, stored.biases = _bytes(trust.weights), _bytes(trust.biases)
        return stored

    def restore(self, longest: StoredStatistics) -> State:
        _require(len(self.memories) in (0, MEMORIES - 1), "number of memories")
        state = State([each.restore() for each in (longest, *self.memories)], self.events, self.tick, self.time_ms)
        if self.trusted_classes:
            trust = state.trust
            trust.features.add(self.trusted_features)
            trust.classes.add(self.trusted_classes)
            trust.weights, trust.biases = (
                _floats(self.weights, 2 * MEMORIES).reshape(-1, 2, MEMORIES),
                _floats(self.biases, 2),
            )
            _require((len(trust.weights), len(trust.biases)) == (len(trust.features) + 1, len(trust.classes)), "trust")
        return state


def _bytes(array: NDArray[Any]) -> bytes:
    return array.astype(array.dtype.newbyteorder("<")).tobytes()


def _floats(data: bytes, width: int) -> Floats:
    _require(len(data) % (8 * width) == 0, "array length")
    array = np.frombuffer(data, "<f8").astype(np.float64).reshape(-1, width)
    _require(bool(np.isfinite(array).all()), "number")
    return array


def _indexes(data: bytes, *bounds: int) -> Ints:
    _require(len(data) % (8 * len(bounds)) == 0, "array length")
    array = np.frombuffer(data, "<i8").astype(np.int64).reshape(-1, len(bounds))
    _require(bool(((array >= 0) & (array < bounds)).all()), "index")
    return array


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise Damaged(f"it holds an impossible {what}")
