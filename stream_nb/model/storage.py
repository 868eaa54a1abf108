"""The byte format of models and snapshots: data only, versioned and checksummed.

4 bytes  what it is
2 bytes  format version, big-endian
4 bytes  CRC-32 of the version and the body, big-endian
body     MessagePack in one Zstandard frame, with arrays as little-endian bytes
"""

import struct
import zlib
from typing import Any, Self, TypeVar

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from stream_nb.arrays import Floats, Ints
from stream_nb.model.moments import MEAN
from stream_nb.model.statistics import Statistics
from stream_nb.model.values import Label

FORMAT_VERSION = 1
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


class StoredStatistics(msgspec.Struct):
    classes: list[Label]
    features: list[str]
    weights: bytes  # float64 per class
    moment_pairs: bytes  # int64 (feature, class)
    moments: bytes  # float64 (count, mean, sum of squared deviations)

    @classmethod
    def of(cls, statistics: Statistics) -> Self:
        pairs, moments = statistics.moments.table.items()
        return cls(
            list(statistics.classes), list(statistics.features), *map(_bytes, (statistics.weights, pairs, moments))
        )

    def restore(self) -> Statistics:
        """Kernels trust their indexes, so everything is checked here."""
        statistics = Statistics()
        statistics.classes.add(self.classes)
        statistics.features.add(self.features)
        statistics.weights = _floats(self.weights, 1).ravel()
        _require(len(statistics.classes) == len(self.classes) == len(statistics.weights), "class")
        _require(len(statistics.features) == len(self.features), "feature")
        _require(bool((statistics.weights >= 0).all()), "weight")
        pairs, moments = _indexes(self.moment_pairs, len(self.features), len(self.classes)), _floats(self.moments, 3)
        _require(len(pairs) == len(moments) and bool((np.delete(moments, MEAN, axis=1) >= 0).all()), "moment")
        statistics.moments.absorb(pairs[:, 0], pairs[:, 1], moments)
        return statistics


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
