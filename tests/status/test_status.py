import json
import time

import pytest

from stream_nb import status
from stream_nb.demo.events import send
from tests.support.commands import cli
from tests.support.data import blobs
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
