"""Kafka records by the batch: a few arrays, and no Python object per record."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import msgspec
import numpy as np

from stream_nb.data.arrays import Bytes, Ints, Rows, compiled, copy_bytes, put_big_endian

NULL = -1
ADDRESSEE_HEADER = b"stream-nb.resent-for"
TIMING_HEADER = b"stream-nb.timing"  # of a joined event: two integers of 8 bytes, big-endian
DELAY_MS, SENT_MS = range(2)  # how long after its own time it was labelled, and its unlabelled record's timestamp


@dataclass(slots=True)
class Blobs:
    """Byte strings that share one read-only buffer. A length of NULL stands for None."""

    data: Bytes
    starts: Ints
    lengths: Ints

    @classmethod
    def of(cls, items: Sequence[bytes | None]) -> Self:
        sizes = [len(item) if item else 0 for item in items]
        lengths = [NULL if item is None else len(item) for item in items] if None in items else sizes
        starts = np.fromiter(accumulate(sizes, initial=0), np.int64, len(sizes))
        return cls(np.frombuffer(b"".join(filter(None, items)), np.uint8), starts, np.array(lengths, np.int64))

    @classmethod
    def lines(cls, text: bytes) -> Self:
        """The lines of `text`, each of which ends in a line feed."""
        data = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        lengths = np.diff(ends, prepend=-1) - 1
        return cls(data, ends - lengths, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(self.data, self.starts[rows], self.lengths[rows])

    def item(self, row: int) -> bytes | None:
        start, length = self.starts[row], self.lengths[row]
        return None if length == NULL else self.data[start : start + length].tobytes()

    def tolist(self) -> list[bytes | None]:
        if len(self) == 1:
            return [self.item(0)]
        # msgspec cuts a MessagePack array into bytes objects three times as fast as a loop of slices.
        items: list[bytes | None] = msgspec.msgpack.decode(self.packed().data.data)
        return items

    def packed(self) -> Self:
        """A copy that does not keep the rest of the buffer alive. Its own buffer is a MessagePack array."""
        data, starts = np.empty(int(self.lengths.sum()) + 6 * len(self) + 5, np.uint8), np.empty(len(self), np.int64)
        size = _pack(self.data, self.starts, self.lengths, data, starts)
        data.flags.writeable = False
        return type(self)(data[:size], starts, self.lengths)


@dataclass(frozen=True, slots=True)
class Records:
    """Consecutive committed records of one partition. There may be none: a transaction's marker takes an offset."""

    topic: str
    partition: int
    offsets: Ints
    timestamps_ms: Ints
    keys: Blobs
    values: Blobs
    next_offset: int
    addressees: Blobs | None = None  # for each resent record, the reader it is meant for; see `Messages`
    timings: Ints | None = None  # (records, 2), and NULL for a record that `join` did not write

    def __len__(self) -> int:
        return len(self.offsets)

    def between(self, first: int, stop: int) -> Self:
        """Rows `first` up to `stop`."""
        next_offset = int(self.offsets[stop]) if stop < len(self) else self.next_offset
        return self._take(slice(first, stop), next_offset)

    def before(self, offset: int) -> Self:
        return self.between(0, int(np.searchsorted(self.offsets, offset)))

    def addressed_to(self, *addresses: bytes) -> Self:
        """Without the records that were sent again for another reader."""
        if self.addressees is None:
            return self
        wanted = np.array([each in (None, *addresses) for each in self.addressees.tolist()], bool)
        return self._take(wanted, self.next_offset)

    def _take(self, rows: Rows, next_offset: int) -> Self:
        columns = self.offsets[rows], self.timestamps_ms[rows], self.keys[rows], self.values[rows]
        addressees = None if self.addressees is None else self.addressees[rows]
        timings = None if self.timings is None else self.timings[rows]
        return type(self)(self.topic, self.partition, *columns, next_offset, addressees, timings)


@dataclass(frozen=True, slots=True)
class Messages:
    """Records to be sent."""

    keys: Blobs
    values: Blobs
    addressee: bytes = b""  # if set, only this model reads the records; on Kafka it is a header
    timings: Ints | None = None  # (records, 2), from `join`; a header too, and never beside an addressee

    @classmethod
    def of(cls, pairs: Sequence[tuple[bytes | None, bytes | None]], addressee: bytes = b"") -> Self:
        return cls(Blobs.of([key for key, _ in pairs]), Blobs.of([value for _, value in pairs]), addressee)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Rows) -> Self:
        timings = None if self.timings is None else self.timings[rows]
        return type(self)(self.keys[rows], self.values[rows], self.addressee, timings)

    def sizes(self) -> Ints:
        header = len(ADDRESSEE_HEADER) + len(self.addressee) + 4 if self.addressee else 0
        header += 0 if self.timings is None else len(TIMING_HEADER) + 18
        sizes: Ints = np.maximum(self.keys.lengths, 0) + np.maximum(self.values.lengths, 0) + header
        return sizes


@compiled
def _pack(data: Bytes, starts: Ints, lengths: Ints, out: Bytes, new_starts: Ints) -> int:
    array32, bin32, nil = 0xDD, 0xC6, 0xC0
    at = put_big_endian(array32, len(starts), 4, out, 0)
    for i in range(len(starts)):
        if lengths[i] == NULL:
            out[at], new_starts[i], at = nil, at, at + 1
        else:
            new_starts[i] = put_big_endian(bin32, lengths[i], 4, out, at)
            at = copy_bytes(data, starts[i], lengths[i], out, new_starts[i])
    return at
