"""A column of labels or categories holds few distinct values, so only those become Python objects."""

import numpy as np

from stream_nb.codec.paths import path_of_key
from stream_nb.data.arrays import Bytes, Ints, compiled, copy_bytes, inlined, put_big_endian
from stream_nb.data.pair_table import ABSENT

ARRAY32, STR32, NIL = 0xDD, 0xDB, 0xC0  # the tags of MessagePack
HEADER_BYTES = 5  # of an array or a string: its tag and its length
_TRUE = 0xC3  # the last of the tags that stand alone


def distinct(stream: memoryview) -> tuple[memoryview, Ints]:
    """Takes a stream of `ColumnReader`. Returns an array of its distinct values, and each value's position in that."""
    padded, out = np.empty((2, len(stream) + 8), np.uint8)  # keys are read 8 bytes at a time
    padded.data[: len(stream)] = stream
    size, codes = _distinct(padded, out)
    return out[:size].data, codes


@inlined
def _length(stream: Bytes, at: int) -> int:
    length = 0
    for k in range(1, HEADER_BYTES):
        length = length << 8 | np.int64(stream[np.uint64(at + k)])  # type: ignore[assignment]
    return length


@inlined
def _after(stream: Bytes, at: int) -> int:
    """Where the value ends. An array holds only strings."""
    if stream[at] not in (ARRAY32, STR32):
        return at + (1 if stream[at] <= _TRUE else 9)
    strings, at = (_length(stream, at), at + HEADER_BYTES) if stream[at] == ARRAY32 else (1, at)
    for _ in range(strings):
        at += HEADER_BYTES + _length(stream, at)
    return at


@compiled
def _distinct(stream: Bytes, out: Bytes) -> tuple[int, Ints]:
    """A value's bytes are numbered as a key's are, in a table with a row for every 8 of them."""
    codes, room = np.empty(_length(stream, 0), np.int64), 1
    while room <= len(codes) + len(stream) // 8:
        room *= 2
    buckets, pairs, code_of = (
        np.full(2 * room, ABSENT, np.int32),
        np.empty((room, 2), np.int64),
        np.empty(room, np.int64),
    )
    at, written, size, found = HEADER_BYTES, HEADER_BYTES, 0, 0
    for i in range(len(codes)):
        length, known = _after(stream, at) - at, size
        row, size = path_of_key(buckets, pairs, size, size, -1, stream, at, length)
        if size > known:
            code_of[row], found, written = found, found + 1, copy_bytes(stream, at, length, out, written)
        codes[i], at = code_of[row], at + length
    put_big_endian(ARRAY32, found, 4, out, 0)
    return written, codes
