"""Writes the records of one of Kafka's record batches whole. batches.py reads them."""

import numpy as np

from stream_nb.data.arrays import Bytes, Ints, compiled, copy_bytes, inlined
from stream_nb.data.records import Messages
from stream_nb.transport.kafka.batches import ADDRESSEE, TIMING

RECORD_OVERHEAD = 24  # the most that our framing adds to a key and a value


def encode(messages: Messages) -> Bytes:
    """The records section of one batch. Every record takes the batch's timestamp."""
    keys, values, addressee = messages.keys, messages.values, np.frombuffer(messages.addressee, np.uint8)
    out = np.empty(int(messages.sizes().sum()) + RECORD_OVERHEAD * len(messages), np.uint8)
    timings = np.empty((0, 2), np.int64) if messages.timings is None else np.ascontiguousarray(messages.timings)
    columns = keys.data, keys.starts, keys.lengths, values.data, values.starts, values.lengths
    size = _write(*columns, addressee, timings, out)
    return out[:size]


@inlined
def _put_varint(value: int, out: Bytes, at: int) -> int:
    value = (value << 1) ^ (value >> 63)
    while value >= 0x80:
        out[at] = value & 0x7F | 0x80
        value, at = value >> 7, at + 1
    out[at] = value
    return at + 1


@inlined
def _put_headers(addressee: Bytes, timings: Ints, row: int, out: Bytes, at: int) -> int:
    if len(timings):
        at = copy_bytes(TIMING, 0, len(TIMING), out, _put_varint(len(TIMING), out, _put_varint(1, out, at)))
        at = _put_varint(16, out, at)
        for k in range(16):
            out[at + k] = timings[row, k // 8] >> 8 * (7 - k % 8) & 0xFF
        return at + 16
    at = _put_varint(min(len(addressee), 1), out, at)
    if len(addressee):
        at = copy_bytes(ADDRESSEE, 0, len(ADDRESSEE), out, _put_varint(len(ADDRESSEE), out, at))
        at = copy_bytes(addressee, 0, len(addressee), out, _put_varint(len(addressee), out, at))
    return at


@compiled
def _write(
    keys: Bytes, key_starts: Ints, key_lengths: Ints, values: Bytes, value_starts: Ints, value_lengths: Ints,
    addressee: Bytes, timings: Ints, out: Bytes,
) -> int:  # fmt: skip
    # The sizes of the headers and varints are measured by writing them once, at a place that is then overwritten.
    at, headers = 0, _put_headers(addressee, timings, 0, out, 0) if len(key_starts) else 0
    for i in range(len(key_starts)):
        key, value = key_lengths[i], value_lengths[i]
        varints = _put_varint(value, out, _put_varint(key, out, _put_varint(i, out, at))) - at
        at = _put_varint(2 + varints + max(key, 0) + max(value, 0) + headers, out, at)
        out[at] = out[at + 1] = 0  # attributes, timestamp delta
        at = _put_varint(i, out, at + 2)
        at = copy_bytes(keys, key_starts[i], max(key, 0), out, _put_varint(key, out, at))
        at = copy_bytes(values, value_starts[i], max(value, 0), out, _put_varint(value, out, at))
        at = _put_headers(addressee, timings, i, out, at)
    return at
