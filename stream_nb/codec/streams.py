"""Reads the MessagePack streams of `ColumnReader` without making a Python object for each value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from stream_nb.codec.paths import path_of_key
from stream_nb.data.arrays import Bytes, Ints, compiled, copy_bytes, get_big_endian, inlined, put_big_endian
from stream_nb.data.pair_table import ABSENT

NIL, FALSE_TAG, TRUE_TAG, FLOAT64, UINT64, INT64, STR32, ARRAY32 = 0xC0, 0xC2, 0xC3, 0xCB, 0xCF, 0xD3, 0xDB, 0xDD
HEADER_BYTES = 5  # of an array or a string: its tag and its length
_QUOTE, _BACKSLASH, _LINE_FEED = b'"\\\n'


@dataclass
class JsonLines(Sequence[Any]):
    """Values that are seldom looked at, such as ids, kept as the text that predictions repeat."""

    text: bytes
    size: int

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __getitem__(self, rows: Any) -> Any:
        return self._values[rows]

    @cached_property
    def _values(self) -> list[Any]:
        return msgspec.json.Decoder().decode_lines(self.text)


def plain_strings(stream: memoryview, longest: int) -> JsonLines | None:
    """None unless every value is a string of at most `longest` bytes that JSON need not escape."""
    out = np.empty(len(stream), np.uint8)
    size, count = _plain_strings(np.frombuffer(stream, np.uint8), longest, out)
    return JsonLines(out[:size].tobytes(), count) if count else None


def distinct(stream: memoryview) -> tuple[memoryview, Ints]:
    """A stream of the distinct values, and each value's position in that."""
    padded, out = np.empty((2, len(stream) + 8), np.uint8)  # keys are read 8 bytes at a time
    padded.data[: len(stream)] = stream
    size, codes = _distinct(padded, out)
    return out[:size].data, codes


@inlined
def _length(stream: Bytes, at: int) -> int:
    return get_big_endian(stream, at + 1, 4)


@inlined
def _after(stream: Bytes, at: int) -> int:
    """Where the value ends. An array holds only strings."""
    if stream[at] not in (ARRAY32, STR32):
        return at + (1 if stream[at] <= TRUE_TAG else 9)
    strings, at = (_length(stream, at), at + HEADER_BYTES) if stream[at] == ARRAY32 else (1, at)
    for _ in range(strings):
        at += HEADER_BYTES + _length(stream, at)
    return at


@compiled
def _plain_strings(stream: Bytes, longest: int, out: Bytes) -> tuple[int, int]:
    """Returns the size of the lines and their count, or zeros."""
    at, written, escapes = HEADER_BYTES, 0, 0
    while at < len(stream):
        if stream[at] != STR32 or _length(stream, at) > longest:
            return 0, 0
        first, at = at + HEADER_BYTES, _after(stream, at)
        out[written], written = _QUOTE, written + 1
        for k in range(first, at):
            byte = stream[np.uint64(k)]
            escapes += (byte < 0x20) | (byte == _QUOTE) | (byte == _BACKSLASH)
            out[np.uint64(written)], written = byte, written + 1
        out[written], out[written + 1], written = _QUOTE, _LINE_FEED, written + 2
    return (0, 0) if escapes else (written, _length(stream, 0))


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
