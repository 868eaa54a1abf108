"""Kafka's coordinator can give old offsets, or none. Nothing is repeated then, but a reset still holds."""

from contextlib import closing
from threading import Event

import confluent_kafka as ck
import pytest

from stream_nb.errors import Interruption
from stream_nb.service import Service
from stream_nb.service.scorer.role import Scorer
from stream_nb.settings import Settings
from stream_nb.transport.kafka import reader
from tests.support.commands import cli
from tests.support.data import blobs
from tests.support.peer import wait_until

JOINER_GROUPS = {"": "join", ".events": "unlabelled", ".labels": "labels"}


def events(ids):
    return [{"id": id, "features": {"f0": 1.5}} for id in ids]


def left(service, group):
    with closing(service.connect()) as transport:
        wait_until(lambda: not transport.group_size(group))


def forget(service, peer):
    left(service, group := service.settings.scorer_group)
    peer.admin.delete_consumer_groups([group])[group].result()


def take_back(service, group, topic, offset):
    """As a member committed it, which is not how a tool does."""
    with closing(service.connect()) as transport:
        member = transport.member(topic, group)
        member.join(Event())
        member.commit({0: offset})
        assert member.committed([0]) == {0: offset}


def scored(service, peer, new=()):
    peer.send(service.settings.unlabelled_topic, events(new))
    service.score(drain=True)
    return [each["id"] for each in peer.read_json(service.settings.predictions_topic)]


def joined(service, peer, new):
    peer.send(service.settings.unlabelled_topic, events(new))
    peer.send(service.settings.labels_topic, [{"id": id, "label": "c0"} for id in new])
    service.join(drain=True)
    return [each["id"] for each in peer.read_json(service.settings.labelled_topic)[30:]]


@pytest.fixture
def hold(service, peer, name, monkeypatch):
    """Gives a group offsets in a transaction that does not end."""
    monkeypatch.setattr(reader, "_ABORT_DELAY_S", 0.5 - service.settings.transaction_timeout_ms / 1000)
    producer = peer.producer(transactional_id=name, transaction_timeout_ms=600_000)
    producer.init_transactions(60)
    producer.begin_transaction()

    def hold(group, topic):
        left(service, group)
        with closing(ck.Consumer({**peer.config, "group.id": group})) as other:
            producer.send_offsets_to_transaction([ck.TopicPartition(topic, 0, 1)], other.consumer_group_metadata(), 60)

    yield hold
    producer.abort_transaction(60)


@pytest.fixture
def service(bootstrap, name, peer):
    service = Service(Settings(bootstrap_servers=bootstrap, name=name, partitions=1, wait="1h"))
    peer.send(peer.create(f"{name}.labelled"), blobs(30))
    service.learn(drain=True)
    return service


def test_a_new_scorer_goes_on_from_the_last_commit(service, peer, name, caplog):
    scored(service, peer, [0, 1, 2, 3])
    take_back(service, f"{name}.scorers", f"{name}.unlabelled", 2)
    assert scored(service, peer, [4]) == [0, 1, 2, 3, 4]
    assert "is at offset 2 of partition 0, but it has committed 4" in caplog.text


@pytest.mark.parametrize("start", ["beginning", "now"])
def test_a_scorer_whose_group_is_gone_goes_on_from_the_last_commit(service, peer, name, flags, start):
    scored(service, peer, [0, 1])
    forget(service, peer)
    peer.send(f"{name}.unlabelled", events([2]))
    assert cli("score", "--drain", "--start", start, *flags).code == 0
    assert scored(service, peer) == [0, 1, 2]


def test_a_running_scorer_starts_again_only_once(service, peer, name, monkeypatch):
    again = Service(service.settings.model_copy(update={"start_again": True}))
    finish, init, connections = Scorer.finish, Scorer.__init__, []

    def connect(scorer, *arguments):
        if connections:
            forget(service, peer)
        connections.append(scorer)
        init(scorer, *arguments)

    def fail_once(scorer):
        if len(connections) == 1:
            raise Interruption("the brokers crashed")
        finish(scorer)

    monkeypatch.setattr(Scorer, "__init__", connect)
    monkeypatch.setattr(Scorer, "finish", fail_once)
    assert scored(again, peer, [0, 1]) == [0, 1]
    assert len(connections) == 2


def test_a_new_joiner_goes_on_from_the_last_commit(service, peer, name, caplog):
    peer.create(f"{name}.labels")
    joined(service, peer, [0, 1])
    for side, kind in JOINER_GROUPS.items():
        take_back(service, f"{name}.joiners{side}", f"{name}.{kind}", 1)
    assert joined(service, peer, [2]) == [0, 1, 2]
    assert len([record for record in peer.read(f"{name}.join") if record.key()]) == 6
    assert "is at offset 1 of partition 0, but it has committed 2" in caplog.text


def test_offsets_that_are_held_for_good_stop_neither_a_scorer_nor_a_joiner(service, peer, name, hold, caplog):
    peer.create(f"{name}.labels")
    joined(service, peer, [0, 1])
    scored(service, peer)
    hold(f"{name}.scorers", f"{name}.unlabelled")
    for side, kind in JOINER_GROUPS.items():
        hold(f"{name}.joiners{side}", f"{name}.{kind}")
    assert joined(service, peer, [2]) == scored(service, peer) == [0, 1, 2]
    assert caplog.text.count("goes on from their copy") >= 4


def test_a_reset_with_a_tool_holds(service, peer, name):
    scored(service, peer, [0, 1, 2])
    reset = ck.ConsumerGroupTopicPartitions(f"{name}.scorers", [ck.TopicPartition(f"{name}.unlabelled", 0, 1)])
    left(service, reset.group_id)
    peer.admin.alter_consumer_group_offsets([reset])[reset.group_id].result()
    assert scored(service, peer) == [0, 1, 2, 1, 2]
    assert scored(service, peer, [3]) == [0, 1, 2, 1, 2, 3]


@pytest.mark.parametrize("start", ["beginning", "2020-01-01T00:00:00Z"])
def test_starting_again_holds(service, peer, name, flags, start):
    scored(service, peer, [0, 1])
    forget(service, peer)
    assert cli("score", "--drain", "--start-again", "--start", start, *flags).code == 0
    assert scored(service, peer) == [0, 1, 0, 1]
