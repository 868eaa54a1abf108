import json
import time
from contextlib import closing
from dataclasses import replace

import pytest

from stream_nb import status
from stream_nb.data.records import Messages
from stream_nb.devtools.demo.sending import send
from stream_nb.service import Service
from stream_nb.service.follower import Follower
from stream_nb.service.topics import create_topics
from stream_nb.settings import Settings
from stream_nb.status.dead_letters import MOST_REASONS, DeadLetterCounter
from stream_nb.status.inputs import Input, idle_warnings
from tests.support.commands import cli
from tests.support.data import blobs
from tests.support.in_memory import learn
from tests.support.peer import as_bytes


def test_lag_dead_letters_and_headroom(service, peer, flags, name):
    peer.send(peer.create(f"{name}.labelled", retention_ms=-1), blobs(30) + [b"oops"] * 20 + [{"features": {}}])
    learned = cli("learn", "--drain", "--log-format", "json", *flags)
    [loud] = [line for line in map(json.loads, learned.err.splitlines()) if line["level"] == "error"]
    assert "21 of 51 records became dead letters (20 not_json, 1 no_label)" in loud["message"]
    peer.send(f"{name}.labelled", blobs(4))
    peer.delete(f"{name}.unlabelled")
    producer, topic = peer.producer(), peer.create(f"{name}.unlabelled", retention_ms=86_400_000)
    producer.produce(topic, as_bytes(blobs(1)[0]), timestamp=int(time.time() - 18 * 3600) * 1000)
    producer.flush()

    found = cli("status", "--json", *flags).json
    assert (found["model_version"], found["learners"]["lag"], found["scorers"]["lag"]) == (51, 4, 1)
    assert found["learners"]["partitions"] == [{"partition": 0, "position": 51, "lag": 4, "headroom_records": 51}]
    assert found["learners"]["headroom_s"] is None
    assert found["scorers"]["headroom_s"] == pytest.approx(6 * 3600, rel=0.05)
    assert [(each["cause"], each["count"]) for each in found["dead_letters"]] == [("not_json", 20), ("no_label", 1)]
    shown = cli("status", *flags).out
    assert "WARNING: a flood of dead letters" in shown
    assert "half of their retention" in shown


def test_rates_follow_the_offsets(in_memory, monkeypatch):
    def work(_):
        send(in_memory, in_memory.settings.labelled_topic, blobs(30))
        in_memory.learn(drain=True)
        send(in_memory, in_memory.settings.labelled_topic, blobs(10))

    in_memory.learn(drain=True)
    monkeypatch.setattr(status.time, "sleep", work)
    found = status.status(in_memory.connect(), in_memory.settings)
    assert found.learners.processed_per_s / found.learners.arriving_per_s == pytest.approx(0.75)
    assert (found.scorers.arriving_per_s, found.warnings) == (0, [])


def test_scoring_features_that_the_model_never_saw_is_logged(in_memory, caplog):
    send(in_memory, in_memory.settings.labelled_topic, blobs(30))
    send(in_memory, in_memory.settings.unlabelled_topic, [{"id": "e", "features": {"F0": 1}}])
    in_memory.learn(drain=True)
    in_memory.score(drain=True)
    assert "1 events got the priors" in caplog.text


def warnings_of(service):
    with closing(Follower(service.connect(), service.settings)) as follower:
        return status.Monitor(service.connect(), service.settings, follower).status().warnings


def test_a_stopped_learner_and_a_missing_scorer_are_warned_of(service, peer, flags, name):
    peer.send(peer.create(f"{name}.labelled"), blobs(30))
    peer.send(peer.create(f"{name}.unlabelled"), blobs(5))
    service.learn(drain=True)
    peer.send(f"{name}.labelled", blobs(4))
    shown = cli("status", *flags).out
    assert "no learner is running, and 4 records wait" in shown
    assert "no scorer is running, and 5 records wait" in shown
    service.learn(drain=True)
    service.score(drain=True)
    assert cli("status", "--json", *flags).json["warnings"] == []


def test_members_that_make_no_progress_are_warned_of():
    stuck = Input("t", 9, 0.0, 0.0, None, [], members=1, waiting_s=600)
    assert "make no progress" in idle_warnings(stuck, "learner", "learn", 600)[0]
    assert (
        idle_warnings(stuck, "learner", "learn", 3)
        == idle_warnings(replace(stuck, waiting_s=3), "scorer", "score")
        == []
    )


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"skip": [{"to_time": "2024-05-06T11:00:00Z"}, {"to_offset": 2}]}, "to_time = 2024-05-06T11:00:00"),
        ({"fields": {"learn_where": {"type": "reviewed"}}}, "passed over"),
        ({"fields": {"label": "id"}}, "60 of 60 classes were seen once"),
    ],
)
def test_settings_that_do_nothing_or_harm_are_named_in_the_log_and_by_status(in_memory, caplog, settings, warning):
    service = Service(Settings(**settings), in_memory.connect)
    send(service, service.settings.labelled_topic, blobs(60))
    service.learn(drain=True)
    assert [warning in each for each in warnings_of(service)] == [True]
    assert warning in caplog.text


def test_dead_letters_of_one_cause_are_counted_by_reason_up_to_a_limit(in_memory):
    def reasons_after(events):
        learn(in_memory, events)
        return {each.cause: each for each in counts.update()}

    counts = DeadLetterCounter(in_memory.connect(), in_memory.settings.dead_letters_topic)
    huge = [{"features": {f"f{i}": 1e200}, "label": "a"} for i in range(MOST_REASONS + 5)]
    found = reasons_after([huge[1]] * 3 + [huge[2]] + [b"[1, 2 x", b"[1, 2, 3 x"])
    assert [(r.latest[:11], r.count, r.recent) for r in found["bad_value"].reasons] == [
        ("features.f1", 3, 3),
        ("features.f2", 1, 1),
    ]
    assert [r.count for r in found["not_json"].reasons] == [2]  # they differ only in their columns

    many = reasons_after(huge)["bad_value"]
    assert (len(many.reasons), many.reasons[-1].latest) == (MOST_REASONS + 1, "(other reasons)")
    assert many.count == many.recent == 4 + len(huge)


def test_dead_letters_are_counted_exactly_and_each_once(in_memory):
    transport, settings = in_memory.connect(), in_memory.settings
    create_topics(transport, settings)
    counts = DeadLetterCounter(transport, settings.dead_letters_topic)
    for count, total in [(21_000, 21_000), (5, 21_005)]:
        transport.append(settings.labelled_topic, 0, Messages.of([(None, b"oops")] * count))
        in_memory.learn(drain=True)
        *_, last = in_memory.tail(settings.dead_letters_topic, True, True)
        transport.append(settings.dead_letters_topic, 0, Messages(last.keys, last.values)[-3:])  # as after a crash
        assert [(each.count, each.recent) for each in counts.update()] == [(total, total)]
