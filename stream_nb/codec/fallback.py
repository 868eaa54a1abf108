"""Parsing JSON without yyjson, which needs a C compiler to install and hides its C functions on Windows.

pydantic's parser reads each record, and msgspec writes the result as MessagePack. A compiled function then copies
those values into the array that yyjson would have filled, so the rest of decoding is the same.
"""

import msgspec
import numpy as np
from pydantic_core import from_json

from stream_nb.codec.validation import check_bytes
from stream_nb.codec.yyjson import ARRAY, FALSE, NULL, OBJECT, REAL, SIGNED, STRING, TRUE, UNSIGNED
from stream_nb.data.arrays import Bytes, Ints, compiled, copy_bytes, inlined
from stream_nb.data.events import MAX_NESTING, MAX_RECORD_BYTES
from stream_nb.data.records import Blobs

NOTICE = (
    "the yyjson parser is not available here, so JSON is read up to five times as slowly. "
    "For full speed, install it with a C compiler, on Linux or macOS"
)

# By a MessagePack value's first byte: its kind, and then either its number (a length, for strings and containers) or
# how many bytes of number follow. https://github.com/msgpack/msgpack/blob/master/spec.md#formats
_FORMATS = np.zeros((256, 3), np.int64)
for _first, _kind, _numbers in (
    (0x00, UNSIGNED, range(128)), (0x80, OBJECT, range(16)), (0x90, ARRAY, range(16)), (0xA0, STRING, range(32)),
    (0xC0, NULL, range(1)), (0xC2, FALSE, range(1)), (0xC3, TRUE, range(1)), (0xE0, SIGNED, range(-32, 0)),
):  # fmt: skip
    _FORMATS[_first : _first + len(_numbers)] = [(_kind, number, 0) for number in _numbers]
for _first, _kind, _widths in (
    (0xCB, REAL, [8]), (0xCC, UNSIGNED, [1, 2, 4, 8]), (0xD0, SIGNED, [1, 2, 4, 8]),
    (0xD9, STRING, [1, 2, 4]), (0xDC, ARRAY, [2, 4]), (0xDE, OBJECT, [2, 4]),
):  # fmt: skip
    _FORMATS[_first : _first + len(_widths)] = [(_kind, 0, width) for width in _widths]

_encode = msgspec.msgpack.Encoder().encode


def as_msgpack(records: Blobs) -> Blobs:
    """Each record as MessagePack. A record is null if it is not JSON, passes a limit, or holds too large an integer."""
    packed: list[bytes | None] = []
    # Depth is checked on the text, because the parser drops the first value of a repeated key.
    brackets = _count_brackets(records.data, records.starts, records.lengths)
    plain = (records.lengths <= MAX_RECORD_BYTES) & (brackets <= MAX_NESTING)
    for record, is_plain in zip(records.tolist(), plain.tolist(), strict=True):
        try:
            packed.append(_encode(from_json(record)) if record and (is_plain or not check_bytes(record)) else None)
        except ValueError, OverflowError:
            packed.append(None)
    return Blobs.of(packed)


@compiled
def _count_brackets(data: Bytes, starts: Ints, lengths: Ints) -> Ints:
    counts = np.zeros(len(starts), np.int64)
    for i in range(len(starts)):
        count = 0
        for k in range(lengths[i]):
            count += data[np.uint64(starts[i] + k)] | 0x20 == 0x7B  # [ or {
        counts[i] = count
    return counts


@inlined
def unpack(data: Bytes, start: int, length: int, pool: Ints, text: Bytes, stack: Ints) -> int:
    """Like `yyjson.parse`, for a record from `as_msgpack`. Returns 0 if the record nests deeper than the stack.

    `text` is the pool as bytes. The record is copied to its start, for the strings to point into.
    """
    copy_bytes(data, start, length, text, 0)
    root = at = length // 8 + 2
    position = depth = 0
    while position < length:
        kind, number, width = _FORMATS[text[position], 0], _FORMATS[text[position], 1], _FORMATS[text[position], 2]
        for k in range(width):
            number = number << 8 | np.int64(text[position + 1 + k])
        if kind == SIGNED and width:
            number = number << 64 - 8 * width >> 64 - 8 * width  # extends the sign
        position += 1 + width
        pool[at], pool[at + 1] = kind | (number << 8 if kind in (STRING, ARRAY, OBJECT) else 0), number
        if kind == STRING:
            pool[at + 1], position = np.int64(pool.ctypes.data) + position, position + number
        if depth:
            stack[depth - 1, 1] -= 1
        if kind in (ARRAY, OBJECT):
            if depth == len(stack):
                return 0
            # The stack holds each open container's position, and how many keys and values it still lacks.
            stack[depth, 0], stack[depth, 1], depth = at, number * (2 if kind == OBJECT else 1), depth + 1
        at += 2
        while depth and not stack[depth - 1, 1]:
            depth -= 1
            pool[stack[depth, 0] + 1] = 8 * (at - stack[depth, 0])
    return root
