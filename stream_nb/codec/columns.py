"""The fast path from records to columns: yyjson parses each record, and compiled code puts each value in its column.

It accepts only what is surely valid, and leaves every other record to validation.py. Numbers go into arrays. Other
values go into MessagePack streams, from which msgspec makes Python objects.
"""

import threading
from typing import NamedTuple

import msgspec
import numpy as np

from stream_nb.codec import fallback, yyjson
from stream_nb.codec.mapping import Mapping
from stream_nb.codec.notices import warn_once
from stream_nb.codec.paths import (
    DESCEND,
    FEATURE,
    HOLDS_FEATURES,
    MEANING,
    NUMBER_COLUMN,
    ROLE,
    SEEN_IN,
    STREAM,
    SYMBOL_COLUMN,
    TOO_LONG,
    PathIndex,
    path_of_index,
    path_of_key,
)
from stream_nb.codec.streams import (
    ARRAY32,
    FALSE_TAG,
    FLOAT64,
    HEADER_BYTES,
    INT64,
    NIL,
    STR32,
    TRUE_TAG,
    UINT64,
    distinct,
)
from stream_nb.codec.yyjson import ARRAY, BIG_NUMBER, FALSE, NULL, OBJECT, REAL, SIGNED, STRING, TRUE, UNSIGNED, kind_of
from stream_nb.data.arrays import Bytes, Floats, Ints, compiled, copy_bytes, inlined, put_big_endian
from stream_nb.data.batch import Batch
from stream_nb.data.events import MAX_NESTING, MAX_RECORD_BYTES
from stream_nb.data.pair_table import Buckets
from stream_nb.data.records import Blobs
from stream_nb.data.rows import NamedRows
from stream_nb.data.text import Documents
from stream_nb.data.values import MAX_MAGNITUDE

_LONGEST_KEY = 1024
_LONG_DIGITS = 2000  # pydantic refuses a number of over twice as many
_NUMBERS, _SYMBOLS = 0, 1
_SKIPPED = -1  # in place of a path, inside a container whose contents are not used


class Columns(NamedTuple):
    rows: Ints  # of the records that were accepted
    features: Batch
    streamed: list[memoryview]  # a MessagePack array of each field's values, valid until the next read


class ColumnReader(threading.local):
    """Reads the features, and the values of the dotted names in `streamed`. Each thread has buffers of its own."""

    def __init__(self, mapping: Mapping, streamed: list[str]) -> None:
        self._mapping, self._streamed = mapping, streamed
        self._paths, self._records_read = PathIndex(mapping, streamed), 0
        self._reserve(0)

    def read(self, blobs: Blobs) -> Columns:
        if (size := int(blobs.lengths.sum()) + 6 * len(blobs)) > self._room:
            self._reserve(size + min(size, MAX_RECORD_BYTES))
        if self._paths.is_full:
            self._paths = PathIndex(self._mapping, self._streamed)
        rows, spans = np.empty(len(blobs), np.int64), np.empty((2, len(blobs), 3), np.int64)
        taken, numbers, symbols, *widths = self._run(blobs, rows, spans)
        features = Batch(self._named_rows(_NUMBERS, widths, spans[_NUMBERS, :taken], self._values[:numbers].copy()))
        streams = [stream[:end] for stream, end in zip(self._stream_views, self._ends[0].tolist(), strict=True)]
        if symbols:
            values, positions = distinct(streams[0])
            features.documents = Documents(msgspec.msgpack.decode(values))
            features.symbols = self._named_rows(_SYMBOLS, widths, spans[_SYMBOLS, :taken], positions.astype(np.float64))
        return Columns(rows[:taken], features, streams[1:])

    def _run(self, blobs: Blobs, rows: Ints, spans: Ints) -> list[int]:
        """If the records hold new paths, look up what those mean and read the records again."""
        if not yyjson.AVAILABLE:
            warn_once(fallback.NOTICE)
            blobs = fallback.as_msgpack(blobs)
        paths, table, pool = self._paths, self._paths.table, self._pool
        while True:
            table.size, *counts = _read_records(
                blobs.data, blobs.starts, blobs.lengths, yyjson.AVAILABLE,
                self._records_read, bool(self._mapping.place_of_features), pool, self._text, self._reals,
                table.buckets, table.pairs, table.size, paths.plans,
                rows, spans, self._columns, self._names, self._values, self._streams, self._ends, self._stack,
            )  # fmt: skip
            self._records_read += len(blobs)
            if table.size == len(paths.places):
                return counts
            paths.plan()

    def _named_rows(self, part: int, widths: list[int], spans: Ints, values: Floats) -> NamedRows:
        names = self._paths.features(self._names[part, : widths[part]].tobytes())
        if _is_dense(spans, columns := self._columns[part, : len(values)], len(names)):
            return NamedRows.dense(names, values.reshape(len(spans), len(names)))
        return NamedRows(names, spans, columns.copy(), values)

    def _reserve(self, size: int) -> None:
        """Allocate buffers for any records of `size` bytes in all. Pages that stay unused cost no memory."""
        self._room, most = size, size // 2 + 1
        self._pool = yyjson.new_pool(min(size, MAX_RECORD_BYTES))
        self._text, self._reals = self._pool.view(np.uint8), self._pool.view(np.float64)
        self._columns, self._names = np.empty((2, 2, most), np.int64)
        self._values, self._streams = np.empty(most), np.empty((len(self._streamed) + 1, 2 * size + 8), np.uint8)
        self._stream_views = [stream.data for stream in self._streams]
        self._ends, self._stack = np.zeros((2, len(self._streams)), np.int64), np.empty((MAX_NESTING, 3), np.int64)


@inlined
def _put_value(pool: Ints, text: Bytes, at: int, out: Bytes, end: int) -> int:
    """Write a single value as MessagePack."""
    kind, length, payload = kind_of(pool[at]), pool[at] >> 8, pool[at + 1]
    if kind == STRING:
        end = put_big_endian(STR32, length, 4, out, end)
        return copy_bytes(text, payload - np.int64(pool.ctypes.data), length, out, end)
    if kind in (REAL, SIGNED, UNSIGNED):
        return put_big_endian(FLOAT64 if kind == REAL else INT64 if kind == SIGNED else UINT64, payload, 8, out, end)
    out[end] = TRUE_TAG if kind == TRUE else FALSE_TAG if kind == FALSE else NIL
    return end + 1


@inlined
def _are_strings(pool: Ints, at: int, end: int) -> bool:
    while at < end and kind_of(pool[at]) == STRING:
        at += 2
    return at == end


@inlined
def _is_strict(data: Bytes, start: int, end: int) -> bool:
    """False if yyjson may have accepted what pydantic refuses: `nan`, `-NaN`, or a number of thousands of digits."""
    digits = 0
    for at in range(start + 1, end - 2):
        byte = data[np.uint64(at)]
        digits = digits + 1 if 0x30 <= byte <= 0x39 else 0
        if digits > _LONG_DIGITS:
            return False
        if byte | 0x20 == 0x6E and data[at + 1] | 0x20 == 0x61 and data[at + 2] | 0x20 == 0x6E:
            before, exact = data[at - 1], byte == 0x4E and data[at + 1] == 0x61 and data[at + 2] == 0x4E
            if before == 0x2D or (not exact and (before <= 0x20 or before in (0x2C, 0x3A, 0x5B))):  # - , : [
                return False
    return True


@compiled
def _read_records(
    data: Bytes, starts: Ints, lengths: Ints, is_json: bool, records_read: int, needs_features: bool,
    pool: Ints, text: Bytes, reals: Floats, buckets: Buckets, pairs: Ints, size: int, plans: Ints,
    rows: Ints, spans: Ints, columns: Ints, names: Ints, values: Floats, streams: Bytes, ends: Ints, stack: Ints,
) -> tuple[int, int, int, int, int, int]:  # fmt: skip
    """Returns the size of the path table, and the counts of records, numbers, symbols, number names and symbol names.

    `ends[0]` is where each stream ends after the last accepted record, and `ends[1]` where it ends in the current one.
    A `break` from the loop over a record's values leaves that record to validation.py.
    """
    planned, taken, numbers, symbols, number_names, symbol_names = size, 0, 0, 0, 0, 0
    for k in range(len(streams)):
        ends[0, k] = HEADER_BYTES
    for i in range(len(starts)):
        if not 0 < lengths[i] <= MAX_RECORD_BYTES:
            continue
        if is_json:
            root = yyjson.parse(data, starts[i], lengths[i], pool)
        else:
            root = fallback.unpack(data, starts[i], lengths[i], pool, text, stack)
        if not root or kind_of(pool[root]) != OBJECT:
            continue
        for k in range(len(streams)):
            ends[1, k] = ends[0, k]
        n, s, has_features, doubtful = numbers, symbols, not needs_features, lengths[i] > 2 * _LONG_DIGITS
        # The container that we are in: where it ends, its path, and if it is an array the next index.
        at, end, parent, index = root + 2, root + (pool[root + 1] >> 3), 0, -1
        depth = row = 0
        while at < end or depth:
            if at >= end:
                depth -= 1
                end, parent, index = stack[depth, 0], stack[depth, 1], stack[depth, 2]
                continue

            # Which path is this?
            role = stream = meaning = 0
            if parent != _SKIPPED:
                length = pool[np.uint64(at)] >> 8 if index < 0 else 0
                if length > _LONGEST_KEY or size + length // 8 + 2 >= len(pairs):
                    break
                if index < 0:
                    key = pool[np.uint64(at + 1)] - np.int64(pool.ctypes.data)
                    row, size = path_of_key(buckets, pairs, size, row, parent, text, key, length)
                else:
                    row, size = path_of_index(buckets, pairs, size, parent, index)
                if row < planned:
                    plan = np.uint64(row)
                    meaning, role, stream = plans[plan, MEANING], plans[plan, ROLE], plans[plan, STREAM]
            at, index = (at + 2, index) if index < 0 else (at, index + 1)
            mark = np.uint64(meaning)
            if role or stream:
                if role & TOO_LONG or plans[mark, SEEN_IN] == records_read + i:
                    break
                plans[mark, SEEN_IN] = records_read + i

            # What is its value?
            kind, payload, number = kind_of(pool[np.uint64(at)]), pool[np.uint64(at + 1)], np.nan
            if kind == REAL:
                number = reals[np.uint64(at + 1)]
                doubtful |= np.isnan(number)
                if abs(number) > MAX_MAGNITUDE or (stream and np.isnan(number)):
                    break
            elif kind in (SIGNED, UNSIGNED):
                number = float(payload) if kind == SIGNED else float(np.uint64(payload))
            elif kind == BIG_NUMBER or (stream and kind in (ARRAY, OBJECT)):
                break
            after = at + (payload >> 3 if kind in (ARRAY, OBJECT) else 2)
            are_tokens = kind == ARRAY and _are_strings(pool, at + 2, after)
            if kind in (ARRAY, OBJECT) and depth + 2 > MAX_NESTING:
                break

            # Where does it go?
            if stream:
                ends[1, stream] = _put_value(pool, text, at, streams[stream], ends[1, stream])
            has_features |= role & HOLDS_FEATURES != 0 and kind == OBJECT
            if kind == OBJECT or (kind == ARRAY and not are_tokens):
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = end, parent, index
                depth, end, parent, index = depth + 1, after, row if role & DESCEND else _SKIPPED, -int(kind == OBJECT)
                after = at + 2
            elif role & FEATURE and not np.isnan(number):
                if plans[mark, NUMBER_COLUMN] < 0:
                    plans[mark, NUMBER_COLUMN], names[_NUMBERS, number_names] = number_names, meaning
                    number_names += 1
                columns[_NUMBERS, np.uint64(n)], values[np.uint64(n)], n = plans[mark, NUMBER_COLUMN], number, n + 1
            elif role & FEATURE and kind not in (NULL, REAL):
                if plans[mark, SYMBOL_COLUMN] < 0:
                    plans[mark, SYMBOL_COLUMN], names[_SYMBOLS, symbol_names] = symbol_names, meaning
                    symbol_names += 1
                columns[_SYMBOLS, s], s = plans[mark, SYMBOL_COLUMN], s + 1
                if are_tokens:
                    ends[1, 0] = put_big_endian(ARRAY32, pool[at] >> 8, 4, streams[0], ends[1, 0])
                for item in range(at + 2 * are_tokens, after, 2):
                    ends[1, 0] = _put_value(pool, text, item, streams[0], ends[1, 0])
            at = after
        else:
            if has_features and (not doubtful or not is_json or _is_strict(data, starts[i], starts[i] + lengths[i])):
                for k in range(len(streams)):
                    if k and ends[1, k] == ends[0, k]:
                        streams[k, ends[1, k]] = NIL
                        ends[1, k] += 1
                    ends[0, k] = ends[1, k]
                spans[_NUMBERS, taken, 0] = spans[_NUMBERS, taken, 1] = numbers
                spans[_SYMBOLS, taken, 0] = spans[_SYMBOLS, taken, 1] = symbols
                spans[_NUMBERS, taken, 2], spans[_SYMBOLS, taken, 2] = n - numbers, s - symbols
                rows[taken], taken, numbers, symbols = i, taken + 1, n, s

    for k in range(len(streams)):
        put_big_endian(ARRAY32, taken if k else symbols, 4, streams[k], 0)
    for k in range(number_names):
        plans[names[_NUMBERS, k], NUMBER_COLUMN] = -1
    for k in range(symbol_names):
        plans[names[_SYMBOLS, k], SYMBOL_COLUMN] = -1
    return size, taken, numbers, symbols, number_names, symbol_names


@compiled
def _is_dense(spans: Ints, columns: Ints, width: int) -> bool:
    """Whether every row has every name, in their order."""
    misplaced = 0
    for i in range(len(spans)):
        if spans[i, 2] != width:
            return False
        for k in range(width):
            misplaced += columns[np.uint64(spans[i, 1] + k)] != k
    return not misplaced
