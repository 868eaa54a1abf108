"""Forgotten offsets, slow work and resent records repeat nothing and lose nothing."""

import time
from contextlib import closing

import pytest

from stream_nb.service import Service
from stream_nb.service.scorer.records import RecordScorer
from stream_nb.service.sending.resend import resend
from stream_nb.settings import Settings
from stream_nb.transport.kafka import writer
from stream_nb.validate import validate
from tests.support.commands import cli
from tests.support.data import blobs
from tests.support.peer import wait_until


@pytest.fixture
def scored(service, peer, name):
    """Ten events were scored, by a scorer that kept no copy of its offsets, and then Kafka forgot the group."""
    peer.send(peer.create(f"{name}.labelled"), blobs(30))
    peer.send(peer.create(f"{name}.unlabelled"), blobs(10))
    service.learn(drain=True)
    service.score(drain=True)
    group = service.settings.scorer_group
    with closing(service.connect()) as transport:
        wait_until(lambda: not transport.group_size(group))
    peer.admin.delete_consumer_groups([group])[group].result()
    peer.delete(f"{group}.offsets")
    return service


def test_forgotten_offsets_are_refused_with_a_way_out(scored, peer, flags, name):
    for start in ("beginning", "now"):
        assert "--start-again" in cli("score", "--drain", "--start", start, *flags).failure
    assert cli("score", "--drain", "--start", "now", "--start-again", *flags).code == 0
    peer.send(f"{name}.unlabelled", blobs(3))
    scored.score(drain=True)
    assert len(peer.read(f"{name}.predictions")) == 13


def test_forgotten_offsets_do_not_matter_once_the_scored_events_are_gone(scored, peer, flags, name):
    peer.delete(f"{name}.unlabelled")
    peer.send(peer.create(f"{name}.unlabelled"), blobs(3))
    assert cli("score", "--drain", "--start", "now", *flags).code == 0
    assert len(peer.read(f"{name}.predictions")) == 13


def test_work_that_outlasts_its_transaction_is_done_only_once(service, peer, name, monkeypatch, caplog):
    peer.send(peer.create(f"{name}.labelled"), blobs(30))
    service.learn(drain=True)
    peer.delete(f"{name}.unlabelled")
    peer.create(f"{name}.unlabelled", 2)
    for partition in range(2):
        peer.send(f"{name}.unlabelled", blobs(4), partition=partition)
    calls, score, commit, rival = [], RecordScorer.score, writer.KafkaWriter.commit, []

    def slowly(scorer, published, records):
        calls.append(len(records))
        time.sleep(1.1 * (sum(calls) == 8))
        return score(scorer, published, records)

    def too_late(own, member, offsets):
        """A namesake has the broker abort the transaction, as its timeout would."""
        if sum(calls) == 8 and not rival:
            own.flush()
            rival.append(peer.producer(transactional_id=own._transactional_id))
            rival[0].init_transactions()
        commit(own, member, offsets)

    monkeypatch.setattr(RecordScorer, "score", slowly)
    monkeypatch.setattr(writer.KafkaWriter, "commit", too_late)
    service.score(drain=True)
    assert "starting over" in caplog.text
    assert sum(calls) == len(peer.read(f"{name}.predictions")) == 8


def test_a_resent_event_counts_once_for_every_model(bootstrap, peer, name):
    def model(suffix, **given):
        topics = {f"{kind}_topic": f"{name}.{kind}" for kind in ("labelled", "unlabelled")}
        return Service(Settings(bootstrap_servers=bootstrap, name=name + suffix, **topics, **given))

    events = blobs(60)
    peer.send(peer.create(f"{name}.labelled"), events)
    model("", max_classes=2).learn(drain=True)
    with closing(model("").connect()) as transport:
        sent = resend(transport, model("").settings).sent
        for service in (model(""), model("-afresh")):
            service.learn(drain=True)
            assert sum(service.published().model.summary()["classes"].values()) == 60
            assert validate(transport, service.settings).outcome == "passed"
    assert sent > 0
    assert [key for key, _ in peer.read(f"{name}.labelled")[-1].headers()] == ["stream-nb.resent-for"]
