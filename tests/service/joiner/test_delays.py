"""How long after its own time each event was released, as learners see it."""

import json

import numpy as np
import pytest

from stream_nb.errors import Refusal
from stream_nb.service import Service
from stream_nb.service.learner.shards import ShardUpdater
from stream_nb.service.snapshots.shard import Shard
from stream_nb.settings import Settings
from tests.service.joiner.rig import DAY, at


def delays(service):
    found, updater = {}, ShardUpdater(service.settings)

    def collect(shard, fetched):
        found.update(zip(fetched.decoded.ids, fetched.delays_ms.tolist(), strict=True))
        assert set(fetched.events.features.names) <= {"x", "day"}

    for records in service.tail(service.settings.labelled_topic, True, True):
        updater.learn(Shard(records.partition, "", {}, 0, 0), records, collect=collect)
    return found


def days(rig):
    return {id: round(delay / DAY, 2) for id, delay in delays(rig.service()).items()}


def replay(rig, day, sent, **label):
    rig.send("unlabelled", sent, {"id": day, "features": {"x": 1}, "timestamp": at(day)})
    rig.send("labels", sent, {"id": day - 1, "label": "fraud"} | label)


def test_live_events_leave_with_their_labels_or_after_the_wait(rig):
    rig.event(0, "a")
    rig.event(0, "b")
    rig.label(3, "a", "x")
    rig.drain()
    rig.event(11, "c")
    rig.drain(default_label="ok")
    assert days(rig) == {"a": 3, "b": 11}


@pytest.mark.parametrize("daily", [True, False])
def test_held_history_is_late_by_about_the_wait_on_its_own_clock(rig, daily):
    for day in range(12):
        replay(rig, day, 1000 + day / 1e5, timestamp=at(day))
        if daily or day == 11:
            rig.drain(wait="2d", default_label="ok", trust_labels=True)
    found = days(rig)
    assert set(found) == set(range(9))
    assert set(found.values()) == ({3} if daily else {2, 3, 4})


@pytest.mark.parametrize("stamped", [True, False])
def test_history_that_is_not_held_is_as_late_as_its_labels(rig, stamped):
    for day in range(3):
        replay(rig, day, 1000 + day / 1e5, timestamp=at(day) if stamped else None)
        rig.drain(partitions=1)
    assert days(rig) == {0: 1, 1: 1}


def test_on_kafka_the_delay_is_a_header_and_a_second_joiner_is_refused(bootstrap, name, peer):
    fields = {"fields": {"features": "."}, "label_fields": {"id": "payment", "value": "fraud"}, "partitions": 1}
    service = Service(Settings(bootstrap_servers=bootstrap, name=name, **fields))
    for kind in ("unlabelled", "labels"):
        peer.create(f"{name}.{kind}")
    peer.send(f"{name}.unlabelled", [{"id": i, "x": 1, "timestamp": at(0)} for i in (1, 2)])
    peer.send(f"{name}.labels", [{"payment": i, "timestamp": at(30 * i)} for i in (1, 2)])
    service.join(drain=True)
    first, _ = peer.read(f"{name}.labelled")
    assert json.loads(first.value()) == {"id": 1, "x": 1, "timestamp": at(0), "label": "fraud"}
    sent_ms = {json.loads(r.value())["id"]: r.timestamp()[1] for r in peer.read(f"{name}.unlabelled")}[1]
    assert first.headers() == [("stream-nb.timing", (30 * DAY).to_bytes(8) + sent_ms.to_bytes(8))]
    peer.send(f"{name}.labelled", [{"id": 3, "x": 1, "label": "ok"}])
    np.testing.assert_equal(delays(service), {1: 30 * DAY, 2: 60 * DAY, 3: np.nan})
    second = Settings(bootstrap_servers=bootstrap, name=f"{name}-2", labelled_topic=f"{name}.labelled", **fields)
    with pytest.raises(Refusal, match=f"joiner of {name} already fills"):
        Service(second).join(drain=True)
