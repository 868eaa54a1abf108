"""Grading, checkpoints, the pin, and the settings that mend a model."""

from collections import Counter
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from stream_nb import status
from stream_nb.data.records import Records
from stream_nb.errors import Refusal
from stream_nb.service import Service, rollback
from stream_nb.service.follower import Follower
from stream_nb.service.published import PublishedModel
from stream_nb.service.snapshots.index import MOST_CHECKPOINTS, SnapshotIndex, pin_record
from stream_nb.service.snapshots.shard import WHOLE, Shard
from stream_nb.service.topics import create_topics
from stream_nb.settings import Settings
from stream_nb.status.sampling import newest_events
from stream_nb.transport.in_memory import InMemoryTransport
from tests.support.commands import cli
from tests.support.in_memory import answer, events, learn, now_ms, pin, put, running, status_of, under
from tests.support.peer import wait_until


@pytest.fixture
def swapped(in_memory):
    """Checkpoint 100 has "a" at 0. The live model has it at 10. Gives a time between the two."""
    learn(in_memory, events("a", 0), events("b", 10))
    between = now_ms()
    learn(in_memory, events("a", 10, 5000), events("b", 0, 5000))
    return between


def graded(service, *partitions):
    """What these events add to the confusion."""
    before, after = service.published().quality.overall, learn(service, *partitions).quality.overall
    counts = [Counter({(t, p): n for t, row in q.confusion.items() for p, n in row.items()}) for q in (before, after)]
    return counts[1] - counts[0]


def test_a_topic_keyed_by_label_is_graded_by_the_merged_model_across_restarts(in_memory):
    learn(in_memory, events("a", 0), events("b", 10))
    assert graded(in_memory, events("a", 0, 30) + events("a", 10, 10)) == {("a", "a"): 30, ("a", "b"): 10}
    assert graded(in_memory, [], events("b", 10, 20)) == {("b", "b"): 20}
    quality = status_of(in_memory).quality
    a, b = quality.overall.classes["a"], quality.overall.classes["b"]
    assert (quality.overall.accuracy, a.precision, a.recall, b.precision, b.recall) == (5 / 6, 1, 0.75, 2 / 3, 1)
    assert [(each.events, each.accuracy) for each in quality.timeline] == [(40, 0.75), (20, 1)]
    assert [(each.tenth, each.accuracy) for each in quality.overall.reliability] == [(9, 5 / 6)]
    assert quality.overall.log_loss == pytest.approx(-np.log(1e-15) / 6, rel=0.01)


def test_recent_quality_forgets(in_memory):
    learn(in_memory, events("a", 0, 50_000), events("b", 10))
    learn(in_memory, [], events("b", 0, 1000))
    quality = learn(in_memory, events("a", 0, 1000)).quality
    assert (quality.overall.accuracy, quality.recent.accuracy) == pytest.approx((1 / 2, 2 / 3))


def test_an_event_is_graded_by_the_model_of_its_own_time(in_memory, swapped):
    late, ancient = events("a", 0, 3, timestamp=swapped), events("a", 0, 5, timestamp="2001-01-01T00:00:00Z")
    assert graded(in_memory, late + ancient + events("a", 0, 7)) == {("a", "a"): 3, ("a", "b"): 12}


def test_events_from_an_old_file_are_graded_by_the_learner_that_made_the_first_model(in_memory):
    put(in_memory, events("a", 0) + events("b", 10))
    with closing(Follower(in_memory.connect(), in_memory.settings, remembered=8)) as follower:
        in_memory.learn(drain=True)
        wait_until(lambda: follower.published.version == 100)
        assert [model.version for model, _ in follower.serving_at(np.array([1e12]))] == [100]


def test_a_pin_holds_a_new_scorer_and_the_grading_while_learning_goes_on(in_memory, swapped):
    pin(in_memory, 100)
    assert graded(in_memory, events("a", 0, 3)) == {("a", "a"): 3}
    found = answer(in_memory)
    assert (found.label, found.model_version, status_of(in_memory).pinned) == ("a", 100, 100)
    assert [c.checkpoint for c in rollback.history(in_memory.connect(), in_memory.settings) if c.pinned] == [100]
    pin(in_memory, None)
    found = answer(in_memory)
    assert (found.label, found.model_version) == ("b", 10_103)
    with pytest.raises(Refusal, match="no checkpoint 99"):
        pin(in_memory, 99)


def test_a_running_scorer_follows_the_pin(in_memory, swapped):
    def says(label):
        put(in_memory, [{"features": {"x": 0}}], kind="unlabelled")
        return [each.label for each in in_memory.predictions(drain=True)][-1:] == [label]

    with running(in_memory.score):
        wait_until(lambda: says("b"))
        pin(in_memory, 100)
        wait_until(lambda: says("a"))
        pin(in_memory, None)
        wait_until(lambda: says("b"))


def test_a_lost_checkpoint_stops_scorers_but_not_learners(in_memory):
    learn(in_memory, events("a", 0))
    in_memory.connect().append(in_memory.settings.model_topic, 0, pin_record(7))
    assert learn(in_memory, events("b", 10)).version == 100
    assert "checkpoint 7 is gone" in status_of(in_memory).warnings[0]
    with pytest.raises(Refusal, match="checkpoint 7 is gone"):
        answer(in_memory)


def test_the_history_is_bounded_and_thinned_and_keeps_the_pinned_checkpoint():
    snapshots = SnapshotIndex()

    def apply(messages, minute):
        count = len(messages)
        snapshots.read(
            Records("t", 0, np.arange(count), np.full(count, minute * 60_000), messages.keys, messages.values, 0)
        )

    for minute in range(1, 501):
        apply(snapshots.prune_checkpoints(), minute)
        apply(SnapshotIndex().write(Shard(WHOLE, "id", {}, 0, minute), "w", 1 << 20), minute)
        if minute == 20:
            apply(pin_record(18), minute)
    kept = list(snapshots.checkpoints())
    assert len(kept) == MOST_CHECKPOINTS + 1
    assert snapshots.checkpoint(18)
    assert kept[-4:] == [497, 498, 499, 500]
    assert all(later - earlier <= max((500 - earlier) / 2, 1) for earlier, later in pairwise(kept))


def test_wrong_labels_are_skipped_under_a_new_name(in_memory):
    put(in_memory, events("a", 0))
    start = now_ms()
    put(in_memory, events("wrong", 0))
    skip = [{"from_time": start, "to_time": now_ms()}, {"partition": 1, "from_offset": 10, "to_offset": 29}]
    assert "wrong" in learn(in_memory, events("a", 0), events("b", 10)).model.classes
    mended = under(in_memory, name="mended", labelled_topic=in_memory.settings.labelled_topic, skip=skip)
    assert learn(mended).model.summary()["classes"] == {"a": 100, "b": 30}
    with pytest.raises(Refusal, match="learned with skip"):
        learn(under(in_memory, skip=skip), events("a", 0))


def test_classes_are_renamed_merged_and_retired_when_scoring_and_grading(in_memory):
    learn(in_memory, events("a", 0), events("b", 4), events("c", 10), events("d", 20))
    service = under(in_memory, model={"classes": {"a": "ab", "b": "ab", "d": ""}})
    found = answer(service, 4)
    assert (found.label, list(found.posteriors)) == ("ab", ["ab", "c"])
    assert graded(service, events("b", 4, 3) + events("d", 20, 5)) == {("ab", "ab"): 3}
    assert answer(in_memory, 20).label == "d"


def test_a_half_life_in_time_gives_the_same_model_under_any_partitioning():
    rng = np.random.default_rng(0)
    stream = [
        {"features": {"x": rng.normal(i / 50)}, "label": "ab"[i % 2], "timestamp": 10**12 + i * 60_000}
        for i in range(300)
    ]
    weights = 0.5 ** ((299 - np.arange(0, 300, 2)) / 60)
    mean = np.average([event["features"]["x"] for event in stream[::2]], weights=weights)
    for partitions in ([stream], [stream[::2], stream[1::2]], [stream[:199:-1], stream[:50], stream[50:200]]):
        transport = InMemoryTransport()
        service = Service(Settings(model={"half_life": "1h"}), lambda transport=transport: transport)
        found = learn(service, *partitions).model.summary()["features"]["x"]["gaussian"]["a"]
        assert (found["count"], found["mean"]) == pytest.approx((weights.sum(), mean), rel=1e-9)


def test_status_warns_of_a_model_with_one_class(in_memory):
    learn(in_memory, events("fraud", 0))
    assert "ONE CLASS ONLY, 'fraud'" in status_of(in_memory).warnings[0]
    learn(in_memory, events("fine", 10))
    assert status_of(in_memory).warnings == []


def test_the_sample_of_events_is_the_newest_of_each_partition(in_memory):
    put(in_memory, events("old", 0) + events("a", 0, 4) + [b"oops"])
    between = now_ms()
    put(in_memory, events("old", 0) + events("b", 0, 5), partition=1)
    arguments = in_memory.connect(), in_memory.settings.labelled_topic, PublishedModel({}, in_memory.settings.model), 10
    assert Counter(newest_events(*arguments).labels()) == {"a": 4, "b": 5}
    assert Counter(newest_events(*arguments, after_ms=between).labels()) == {"b": 5}


def test_when_classes_swap_on_kafka_predictions_recover_the_alarm_fires_and_a_pin_goes_back(
    bootstrap, name, peer, flags, monkeypatch
):
    service = Service(
        Settings(bootstrap_servers=bootstrap, name=name, model={"adaptive": True}, checkpoint_every="1ms")
    )
    topics, rng, sent, asked = service.settings, np.random.default_rng(0), [], []
    monkeypatch.setattr(status, "SAMPLE_S", 0)

    def teach(swap, rounds):
        for _ in range(rounds):
            batch = [
                {"features": {"x": rng.normal(4 * (y != swap)), "noise": rng.normal()}, "label": "ab"[y]}
                for y in rng.integers(2, size=400).tolist()
            ]
            peer.send(topics.labelled_topic, batch)
            sent.extend(batch)
            wait_until(lambda: follower.published.version == len(sent))

    def answers_at(version):
        def ask():
            asked.append(str(len(asked)))
            peer.send(topics.unlabelled_topic, [{"id": asked[-1], "features": {"x": 0.0}}])
            return next(
                (
                    p
                    for p in peer.read_json(topics.predictions_topic)
                    if p["model_version"] == version and p["id"] in asked[first:]
                ),
                None,
            )

        first = len(asked)
        return wait_until(ask)

    def checkpointed():
        with follower.snapshots() as snapshots:
            return len(sent) in snapshots.checkpoints()

    with closing(service.connect()) as transport:
        create_topics(transport, topics)
        with closing(Follower(transport, topics)) as follower, running(service.learn, service.score):
            teach(swap=False, rounds=4)
            wait_until(checkpointed)
            earlier = answers_at(1600)
            assert cli("status", "--json", *flags).json["alarms"] == []
            teach(swap=True, rounds=3)
            assert (earlier["label"], answers_at(2800)["label"]) == ("a", "b")
            assert cli("model", "pin", 1600, *flags).code == 0
            assert answers_at(1600)["posteriors"] == pytest.approx(earlier["posteriors"], rel=1e-9)

    found = cli("status", "--json", *flags).json
    assert any(alarm["label"] is None and alarm["after"] > 0.3 for alarm in found["alarms"])
    assert (found["pinned"], found["moved"][0]["feature"]) == (1600, "x")
    shown = cli("status", *flags).out
    for text in ("pinned to checkpoint 1600", "Reliability", "moved most", "WARNING: drift: errors rose"):
        assert text in shown
    assert "pinned" in cli("model", "history", *flags).out
    assert cli("model", "unpin", "--json", *flags).json == {"pinned": None}
