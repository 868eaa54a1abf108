"""The parsers of record batches and frames, on bytes that are sound, cut short and damaged."""

import os
import random
import socket
import struct
import subprocess
import sys
import tracemalloc

import crc32c
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import codec
from kafka.record.memory_records import MemoryRecords
from kafka.record.util import encode_varint

from stream_nb.data.records import NULL, Messages
from stream_nb.errors import Refusal
from stream_nb.transport.kafka import batch_writing, batches
from stream_nb.transport.kafka.batches import BadBatch, Fetch
from stream_nb.transport.kafka.frames import MAX_FRAME_BYTES, FrameReader

COMPRESS = {0: bytes, 1: codec.gzip_encode, 2: codec.snappy_encode, 3: codec.lz4_encode, 4: codec.zstd_encode}
TRANSACTIONAL, CONTROL = 0x10, 0x30
PAIRS = [(None, b"one"), (b"key", None), (b"", b"three" * 30), (b"k", b"")]


def varint(number):
    out = bytearray()
    encode_varint(number, out.append)
    return bytes(out)


def record(delta, key, value):
    fields = b"".join(varint(-1) if blob is None else varint(len(blob)) + blob for blob in (key, value))
    body = b"\0" + varint(0) + varint(delta) + fields + varint(0)
    return varint(len(body)) + body


def section(pairs):
    return b"".join(record(i, *pair) for i, pair in enumerate(pairs))


def batch(base, body, count, attributes=0, last_delta=None, producer=-1):
    last_delta = count - 1 if last_delta is None else last_delta
    return sealed(base, struct.pack(">hiqqqhii", attributes, last_delta, 0, 0, producer, 0, 0, count) + body)


def sealed(base, checked):
    return struct.pack(">qiibI", base, len(checked) + 9, 0, 2, crc32c.crc32c(checked)) + checked


def sound(base, kind=0):
    return batch(base, COMPRESS[kind](section(PAIRS)), len(PAIRS), kind)


def marker(base, producer, commit):
    return batch(base, record(0, struct.pack(">hh", 0, commit), bytes(6)), 1, CONTROL, producer=producer)


def read(data, first=0, aborted=()):
    """The offset, key and value of each record, and the offset to go on from."""
    rows = []
    for piece in Fetch(data, first, aborted).records("t", 0):
        for blobs in (piece.keys, piece.values):
            assert (blobs.starts >= 0).all() and (blobs.lengths >= NULL).all()
            assert (blobs.lengths <= len(blobs.data) - blobs.starts).all()
        rows += zip(piece.offsets.tolist(), piece.keys.tolist(), piece.values.tolist(), strict=True)
    return rows, piece.next_offset


def numbered(pairs):
    return [(offset, *pair) for offset, pair in enumerate(pairs)]


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1])
        extreme = varint(rng.choice([-1, 1]) * (2 ** rng.choice([1, 7, 31, 62, 63]) - 1))
        data[at : at + rng.choice([1, 1, 1, 4, len(data)])] = rng.choice([flipped, flipped, b"", b"\xff" * 11, extreme])
    return bytes(data)


def read_damaged_fetches():
    """Damage at each depth: what the checksum sees, what the codec sees, and what only the record parser sees."""
    rng = random.Random(0)
    for kind, compress in COMPRESS.items():
        outcomes = set()
        for _ in range(400):
            for last in (
                damaged(rng, sound(4, kind)),
                sealed(4, damaged(rng, sound(4, kind)[21:])),
                batch(4, compress(damaged(rng, section(PAIRS))), rng.choice([4, 4, 5]), kind),
                sealed(4, damaged(rng, marker(4, 7, False)[21:])),
            ):
                try:
                    rows, _ = read(sound(0, kind) + last, aborted=[(0, 7)])
                    outcomes.add("read" if len(rows) > len(PAIRS) else "cut")
                except BadBatch as error:
                    outcomes.add(str(error))
        assert {"read", "cut", "a record runs past its end", "a batch's checksum does not match"} <= outcomes


def test_damage_gives_records_or_an_error_and_no_read_out_of_bounds(tmp_path, pytestconfig):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    program = "from tests.transport.kafka.test_batches import read_damaged_fetches; read_damaged_fetches()"
    subprocess.run([sys.executable, "-c", program], env=checked, cwd=pytestconfig.rootpath, check=True)


@pytest.mark.parametrize("kind", COMPRESS)
def test_any_flipped_bit_that_the_checksum_covers_is_noticed(kind):
    data = sound(0, kind)
    for at in range(16, len(data)):
        with pytest.raises(BadBatch):
            read(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])


@pytest.mark.parametrize("kind", COMPRESS)
def test_a_last_batch_that_is_cut_short_is_left_for_the_next_fetch(kind):
    first, last = sound(0, kind), sound(4, kind)
    for size in range(len(last)):
        assert read(first + last[:size]) == (numbered(PAIRS), 4)
    assert read(first + last) == (numbered(PAIRS * 2), 8)


def test_an_unknown_codec():
    with pytest.raises(BadBatch, match="unknown codec 5"):
        read(batch(0, section(PAIRS), 4, 5))


def test_an_empty_control_batch_ends_no_transaction():
    empty = batch(4, b"", 0, CONTROL, last_delta=0, producer=7)
    aborted, committed = (batch(base, section(PAIRS[:1]), 1, TRANSACTIONAL, producer=7) for base in (5, 7))
    assert read(empty, 4, [(0, 7)]) == ([], 5)
    data = empty + aborted + marker(6, 7, False) + committed + marker(8, 7, True)
    assert read(data, 4, [(0, 7)]) == ([(7, *PAIRS[0])], 9)


@pytest.mark.parametrize("kind", COMPRESS)
def test_gaps_that_compaction_leaves(kind, monkeypatch):
    monkeypatch.setattr(batches, "_PIECE_BYTES", 1)
    body = COMPRESS[kind](record(2, b"a", b"1") + record(5, b"b", b"2"))
    data = batch(10, body, 2, kind, 7) + batch(30, body, 2, kind, 9) + batch(50, b"", 0, last_delta=4)
    rows = [(12, b"a", b"1"), (15, b"b", b"2"), (32, b"a", b"1"), (35, b"b", b"2")]
    for first in range(55):
        assert read(data, first) == ([row for row in rows if row[0] >= first], 55)


BLOBS = st.none() | st.binary(max_size=5) | st.sampled_from([57, 63, 64, 8191, 8192]).map(bytes)


@given(st.lists(st.tuples(BLOBS, BLOBS), min_size=1, max_size=8), st.sampled_from([1, 20]))
def test_what_is_encoded_is_read_back_by_us_and_by_the_client(pairs, times):
    pairs = pairs * times
    data = batch(0, batch_writing.encode(Messages.of(pairs)).tobytes(), len(pairs))
    assert read(data) == (numbered(pairs), len(pairs))
    assert [(r.offset, r.key, r.value) for r in MemoryRecords(data).next_batch()] == numbered(pairs)


@pytest.mark.parametrize("kind", [1, 2, 3, 4])
def test_a_batch_may_inflate_up_to_the_limit(kind, monkeypatch):
    body = record(0, None, bytes(1 << 20))
    data = batch(9, COMPRESS[kind](body), 1, kind)
    monkeypatch.setattr(batches, "MAX_INFLATED_BYTES", len(body))
    assert read(data) == ([(9, None, bytes(1 << 20))], 10)
    monkeypatch.setattr(batches, "MAX_INFLATED_BYTES", len(body) - 1)
    with pytest.raises(Refusal, match="offset 9 of t partition 0 inflates to more than 1 MiB"):
        read(data)


@pytest.mark.parametrize("kind", [1, 3, 4])
def test_inflating_stops_at_the_limit(kind, monkeypatch):
    monkeypatch.setattr(batches, "MAX_INFLATED_BYTES", 1 << 20)
    fetch = Fetch(batch(0, COMPRESS[kind](bytes(16 << 20)), 1, kind), 0)
    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match="inflates"):
            list(fetch.records("t", 0))
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def received(parts):
    """What a FrameReader makes of bytes that arrive in these parts. None closes the connection."""
    reader, frames = FrameReader(), []
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(False)
        for part in parts:
            theirs.close() if part is None else theirs.sendall(part)
            frames += reader.receive(ours)
    return [bytes(frame.read()) for frame in frames]


@given(st.lists(st.binary(min_size=1, max_size=12), max_size=5), st.sets(st.integers(0, 80)))
def test_frames_come_whole_however_their_bytes_are_split(bodies, cuts):
    data = b"".join(len(body).to_bytes(4) + body for body in bodies) + b"\0\0\0\5half"
    cuts = sorted(cuts)
    assert received(data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)) == bodies


@pytest.mark.parametrize(
    "parts", [[bytes(4)], [b"\xff" * 4], [(MAX_FRAME_BYTES + 1).to_bytes(4)], [b"\0\0\0\2a", None]]
)
def test_an_impossible_size_or_an_early_end_breaks_the_connection(parts):
    with pytest.raises(ConnectionError):
        received(parts)
