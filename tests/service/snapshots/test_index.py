import itertools
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.data.records import Messages
from stream_nb.devtools.demo.sending import send
from stream_nb.service.follower import read_snapshots
from stream_nb.service.learner.shards import ShardUpdater
from stream_nb.service.snapshots.index import SnapshotIndex
from stream_nb.service.snapshots.shard import Shard
from stream_nb.settings import Settings
from stream_nb.transport import NewTopic
from tests.support.data import blobs, records_of


def shard_at(offset):
    shard = Shard(0, "topic", {}, 0, 0)
    ShardUpdater(Settings()).learn(shard, records_of(blobs(offset)))
    return shard


def pairs(messages):
    return list(zip(messages.keys.tolist(), messages.values.tolist(), strict=True))


def snapshot(offset, writer="w"):
    chunks = pairs(SnapshotIndex().write(shard_at(offset), writer, capacity=200))
    assert len(chunks) > 2
    return chunks


def read(log, snapshots=None):
    snapshots = snapshots or SnapshotIndex()
    snapshots.read(records_of([value for _, value in log], [key for key, _ in log]))
    return snapshots


@given(st.permutations(snapshot(10, "zombie") + snapshot(20) + snapshot(30)[1:] + [(b"foreign", b"x"), (None, None)]))
def test_the_highest_whole_snapshot_counts_in_any_order(log):
    assert read(log).shards()[0].to_bytes() == shard_at(20).to_bytes()


def test_a_corrupt_snapshot_falls_back_on_its_predecessor():
    (key, value), *rest = snapshot(20)
    snapshots = read([*snapshot(10), (key, value[:-1] + bytes([value[-1] ^ 1])), *rest])
    assert snapshots.shards()[0].next_offset == 10
    assert snapshots.damage() == ["the snapshot of partition 0 at offset 20 is damaged: its checksum does not match"]


def test_a_reader_never_moves_back():
    snapshots = read(snapshot(20))
    snapshots.shards()
    assert read([(key, None) for key, _ in snapshot(20)] + snapshot(10), snapshots).shards()[0].next_offset == 20


def test_pruning_keeps_one_predecessor_and_all_that_is_higher():
    snapshots = read(snapshot(5) + snapshot(10) + snapshot(15)[:1] + snapshot(40, "rival"))
    snapshots.write(shard_at(20), "w", 200)
    assert sorted(pairs(snapshots.prune(shard_at(20)))) == sorted(
        (key, None) for key, _ in snapshot(5) + snapshot(15)[:1]
    )


def test_the_model_topic_holds_two_snapshots_a_shard_and_no_key_is_set_twice(in_memory):
    for _ in range(6):
        send(in_memory, in_memory.settings.labelled_topic, blobs(40))
        in_memory.learn(drain=True)
    log = [pair for records in in_memory.tail("stream-nb.model", True, True) for pair in pairs(records)]
    written = [key for key, value in log if value]
    assert len(written) == len(set(written))
    live = Counter(key.split(b"/")[1] for key, value in dict(log).items() if value and key != b"topics/learners")
    assert live == {b"0": 2, b"1": 2, b"2": 2, b"3": 2, b"-1": 6}  # and a checkpoint at the end of each run


@pytest.mark.parametrize("overtaken", [1, 3])
def test_a_reader_that_compaction_overtakes_looks_again(in_memory, overtaken):
    """Each time it asks for the end, the snapshot below that end has been compacted away."""
    transport, turns = in_memory.connect(), itertools.count(1)
    transport.create([NewTopic("model", 1)])
    spans = transport.spans

    def racing(topic):
        if (turn := next(turns)) <= overtaken + 1:
            log = [(b"foreign", b"x")] if turn == 1 else [(key, None) for key, _ in snapshot(turn + 5)]
            transport.append(topic, 0, Messages.of(log + snapshot(50) * (turn > overtaken)))
        return spans(topic)

    transport.spans = racing
    assert read_snapshots(transport, "model").shards()[0].next_offset == 50
