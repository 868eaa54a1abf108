"""Kafka's record batches (magic 2), read whole: https://kafka.apache.org/documentation/#recordbatch"""

from collections.abc import Iterator, Sequence
from compression.zstd import ZstdFile
from gzip import GzipFile
from io import BytesIO
from typing import Any

import cramjam
import crc32c
import numpy as np
from kafka import codec
from numpy.typing import NDArray

from stream_nb.data.arrays import Bytes, Ints, Mask, compiled, get_big_endian, inlined
from stream_nb.data.records import ADDRESSEE_HEADER, NULL, TIMING_HEADER, Blobs, Records
from stream_nb.errors import Refusal

HEADER = np.dtype(
    [
        ("base_offset", ">i8"), ("length", ">i4"), ("leader_epoch", ">i4"), ("magic", "i1"), ("crc", ">u4"),
        ("attributes", ">i2"), ("last_delta", ">i4"), ("base_time", ">i8"), ("max_time", ">i8"),
        ("producer", ">i8"), ("producer_epoch", ">i2"), ("sequence", ">i4"), ("count", ">i4"),
    ]
)  # fmt: skip
HEADER_BYTES = 61
MAX_INFLATED_BYTES = 64 << 20  # for one decompressed batch; producers' batches are usually 1 MiB at most
_LENGTH_END, _MAGIC_AT, _CHECKED_FROM, _SMALLEST_RECORD = 12, 16, 21, 7
_CODEC, _APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_PLAIN, _GZIP, _SNAPPY, _LZ4, _ZSTD = range(5)
ADDRESSEE = np.frombuffer(ADDRESSEE_HEADER, np.uint8)
TIMING = np.frombuffer(TIMING_HEADER, np.uint8)
_PIECE_BYTES = 2 << 20  # decompress about this much at a time


class BadBatch(ValueError):
    pass


class Fetch:
    """One partition's batches from a fetch response. If the broker truncated the last batch, that one is ignored."""

    def __init__(self, data: bytes | memoryview, first_offset: int, aborted: Sequence[tuple[int, int]] = ()) -> None:
        """`aborted` holds the first offset and the producer id of each aborted transaction."""
        self._view, self._first_offset, self._aborted = memoryview(data), first_offset, aborted
        self.size = len(data)
        self._data = np.frombuffer(data, np.uint8)
        bounds = np.zeros(len(data) // HEADER_BYTES + 1, np.int64)
        count = _find_batches(self._data, bounds)
        if count < 0:
            raise BadBatch("a batch is damaged, or in the message format of Kafka before 0.11")
        self._starts, self._ends = bounds[:count], bounds[1 : count + 1]
        self._headers: NDArray[Any] = self._data[self._starts[:, None] + np.arange(HEADER_BYTES)].view(HEADER).ravel()
        self.next_offset, self.leader_epoch = first_offset, -1
        if count:
            last = self._headers[-1]
            self.next_offset = max(int(last["base_offset"]) + int(last["last_delta"]) + 1, first_offset)
            self.leader_epoch = int(last["leader_epoch"])

    def records(self, topic: str, partition: int) -> Iterator[Records]:
        """The committed records, in pieces of bounded size. The last piece, even if empty, ends at `next_offset`."""
        self._check_sums()
        wanted = np.flatnonzero(self._committed())
        starts, ends = self._starts[wanted] + HEADER_BYTES, self._ends[wanted]
        headers = self._headers[wanted]
        codecs = headers["attributes"] & _CODEC
        if not codecs.any():
            yield self._piece(topic, partition, Blobs(self._data, starts, ends - starts), headers, self.next_offset)
            return
        bodies: list[bytes] = []
        size = 0
        for done, (start, end, kind) in enumerate(zip(starts.tolist(), ends.tolist(), codecs.tolist(), strict=True), 1):
            bodies.append(_decompress(kind, bytes(self._view[start:end])))
            if len(bodies[-1]) > MAX_INFLATED_BYTES:
                raise Refusal(
                    f"the batch at offset {headers[done - 1]['base_offset']} of {topic} partition {partition} inflates "
                    f"to more than {MAX_INFLATED_BYTES >> 20} MiB: send its events to a new topic in smaller batches"
                )
            size += len(bodies[-1])
            if size >= _PIECE_BYTES or done == len(headers):
                next_offset = int(headers[done]["base_offset"]) if done < len(headers) else self.next_offset
                yield self._piece(topic, partition, Blobs.of(bodies), headers[done - len(bodies) : done], next_offset)
                bodies, size = [], 0

    def _check_sums(self) -> None:
        view, checksum = self._view, crc32c.crc32c
        checked = zip((self._starts + _CHECKED_FROM).tolist(), self._ends.tolist(), strict=True)
        if [checksum(view[start:end]) for start, end in checked] != self._headers["crc"].tolist():
            raise BadBatch("a batch's checksum does not match")

    def _committed(self) -> Mask:
        """Which batches hold committed data. An aborted transaction runs from its first offset to its abort marker."""
        headers = self._headers
        data: Mask = headers["attributes"] & _CONTROL == 0
        pending, aborting = sorted(self._aborted, reverse=True), set()
        for i in np.flatnonzero(headers["attributes"] & _TRANSACTIONAL).tolist() if pending else ():
            while pending and pending[-1][0] <= int(headers[i]["base_offset"]) + int(headers[i]["last_delta"]):
                aborting.add(pending.pop()[1])
            producer = int(headers[i]["producer"])
            if producer in aborting and not data[i] and self._is_abort_marker(i):
                aborting.remove(producer)
            elif producer in aborting:
                data[i] = False
        return data

    def _is_abort_marker(self, i: int) -> bool:
        """A marker's key is a version and a type, 0 for abort. Compaction may leave the batch empty."""
        start = self._starts[i : i + 1] + HEADER_BYTES
        keys = _parse(Blobs(self._data, start, self._ends[i] - start), self._headers[i : i + 1])[2]
        return len(keys) > 0 and (keys.item(0) or b"")[2:4] == b"\0\0"

    def _piece(self, topic: str, partition: int, bodies: Blobs, headers: NDArray[Any], next_offset: int) -> Records:
        offsets, times, keys, values, addressees, timings = _parse(bodies, headers)
        next_offset = max(next_offset, self._first_offset)
        records = Records(topic, partition, offsets, times, keys, values, next_offset, addressees, timings)
        return records.between(int(np.searchsorted(records.offsets, self._first_offset)), len(records))


def _decompress(kind: int, body: bytes) -> bytes:
    """Stops soon after the output exceeds MAX_INFLATED_BYTES, so the caller must check the length."""
    try:
        if kind == _PLAIN:
            return body
        if kind == _GZIP:
            return _read_bounded(GzipFile(fileobj=BytesIO(body)))
        if kind == _SNAPPY:
            return bytes(codec.snappy_decode(body))  # Snappy cannot expand data more than 22 times
        if kind == _LZ4:
            return _decompress_lz4(body)
        if kind == _ZSTD:
            return _read_bounded(ZstdFile(BytesIO(body)))
    except Exception as error:  # each codec's library has errors of its own
        raise BadBatch(f"a batch cannot be decompressed ({error!r})") from None
    raise BadBatch(f"a batch has the unknown codec {kind}")


def _decompress_lz4(body: bytes) -> bytes:
    out = np.empty(min(256 * len(body), MAX_INFLATED_BYTES + 1), np.uint8)  # the format inflates 255 times at most
    try:
        return out[: cramjam.lz4.decompress_into(body, out.data)].tobytes()
    except cramjam.DecompressionError as error:
        if "whole buffer" not in str(error):  # its only sign of a full buffer
            raise
        return out.tobytes()


def _read_bounded(stream: GzipFile | ZstdFile) -> bytes:
    out = BytesIO()
    while out.tell() <= MAX_INFLATED_BYTES and (part := stream.read(64 << 10)):
        out.write(part)
    return out.getvalue()


def _parse(bodies: Blobs, headers: NDArray[Any]) -> tuple[Ints, Ints, Blobs, Blobs, Blobs | None, Ints | None]:
    counts = headers["count"].astype(np.int64)
    if ((counts < 0) | (counts * _SMALLEST_RECORD > bodies.lengths)).any():
        raise BadBatch("a batch claims more records than it has room for")
    fields = np.empty((10, int(counts.sum())), np.int64)
    if not _read(bodies.data, bodies.starts, bodies.lengths, counts, fields):
        raise BadBatch("a record runs past its end")
    time_deltas, offset_deltas, key_starts, key_lengths, value_starts, value_lengths = fields[:6]
    by_broker = headers["attributes"] & _APPEND_TIME != 0
    times = np.repeat(np.where(by_broker, headers["max_time"], headers["base_time"]), counts)
    return (
        np.repeat(headers["base_offset"].astype(np.int64), counts) + offset_deltas,
        times + time_deltas * np.repeat(~by_broker, counts),
        Blobs(bodies.data, key_starts, key_lengths),
        Blobs(bodies.data, value_starts, value_lengths),
        Blobs(bodies.data, fields[6], fields[7]) if (fields[7] != NULL).any() else None,
        fields[8:].T if (fields[8] != NULL).any() else None,
    )


@compiled
def _find_batches(data: Bytes, bounds: Ints) -> int:
    """Fills in where each whole batch ends. Returns the number of batches, or -1 if one is damaged."""
    count = at = 0
    while at + _MAGIC_AT < len(data):
        length = get_big_endian(data, at + _LENGTH_END - 4, 4)
        if data[at + _MAGIC_AT] != 2 or _LENGTH_END + length < HEADER_BYTES:
            return -1
        at += _LENGTH_END + length
        if at > len(data):
            break
        count += 1
        bounds[count] = at
    return count


@inlined
def _get_varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A zigzag varint and the position after it, which is past `end` if it does not fit."""
    value = shift = 0
    while at < end and shift < 64:
        byte = int(data[np.uint64(at)])
        value |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return ((value >> 1) & 0x7FFFFFFFFFFFFFFF) ^ -(value & 1), at
    return 0, end + 1


@inlined
def _header(data: Bytes, at: int, end: int, name: Bytes) -> tuple[int, int]:
    """The start and length of the first header's value, if it has this name. No others are read."""
    count, at = _get_varint(data, at, end)
    length, at = _get_varint(data, at, end)
    if count <= 0 or length != len(name) or length > end - at:
        return 0, NULL
    for k in range(length):
        if data[at + k] != name[k]:
            return 0, NULL
    length, at = _get_varint(data, at + length, end)
    return (at, length) if 0 <= length <= end - at else (0, NULL)


@inlined
def _timing(data: Bytes, at: int, end: int) -> tuple[int, int]:
    at, length = _header(data, at, end, TIMING)
    if length != 16:
        return NULL, NULL
    first, second = get_big_endian(data, at, 8), get_big_endian(data, at + 8, 8)
    return (first, second) if min(first, second) >= 0 else (NULL, NULL)


@compiled
def _read(data: Bytes, starts: Ints, lengths: Ints, counts: Ints, fields: Ints) -> bool:
    n = 0
    for batch in range(len(starts)):
        at, batch_end = starts[batch], starts[batch] + lengths[batch]
        for _ in range(counts[batch]):
            length, at = _get_varint(data, at, batch_end)
            if length < 0 or length > batch_end - at:
                return False
            end = at + length
            fields[0, n], at = _get_varint(data, at + 1, end)  # after one unused byte of attributes
            fields[1, n], at = _get_varint(data, at, end)
            for field in range(2, 6, 2):  # the key, then the value
                length, at = _get_varint(data, at, end)
                if length < NULL or max(length, 0) > end - at:
                    return False
                fields[field, n], fields[field + 1, n] = at, length
                at += max(length, 0)
            fields[6, n], fields[7, n], fields[8, n], fields[9, n] = 0, NULL, NULL, NULL
            if end - at > 1:  # the record has headers
                fields[6, n], fields[7, n] = _header(data, at, end, ADDRESSEE)
                fields[8, n], fields[9, n] = _timing(data, at, end)
            at, n = end, n + 1
    return True
