import time
from contextlib import closing
from types import SimpleNamespace

import confluent_kafka as ck
import pytest

from stream_nb.status import transactions
from stream_nb.status.transactions import open_transaction_warnings
from tests.support.peer import wait_until

LONG_AGO_MS = round(time.time() - 86_400) * 1000  # but within the topics' retention


@pytest.fixture
def clock(monkeypatch):
    """Stands still until a test moves it, and does not sleep."""
    clock = SimpleNamespace(now_s=time.time(), time=lambda: clock.now_s, sleep=lambda _: None)
    monkeypatch.setattr(transactions, "time", clock)
    return clock


@pytest.fixture
def warnings(service, clock):
    with closing(service.connect()) as transport:
        yield lambda: open_transaction_warnings(transport, service.settings)


@pytest.fixture
def producer(peer, name):
    producer = peer.producer(transactional_id=name)
    producer.init_transactions(60)
    producer.begin_transaction()
    return producer


def test_an_old_transaction_is_named_until_it_ends(warnings, producer, peer, name, bootstrap, clock):
    old, young = peer.create(f"{name}.join", 2), peer.create(f"{name}.labelled")
    peer.send(old, [b"a", b"b"], partition=1)
    producer.produce(old, b"open", partition=1, timestamp=LONG_AGO_MS)
    producer.produce(young, b"open", timestamp=round(clock.now_s * 1000))
    producer.flush(60)
    [warning] = warnings()
    command = f"kafka-transactions.sh --bootstrap-server {bootstrap} abort --topic {old} --partition 1 --start-offset 2"
    assert f"`{command}`" in warning
    producer.abort_transaction(60)
    wait_until(lambda: not warnings())


def test_a_transaction_on_the_copy_of_the_scorers_offsets_is_named(warnings, producer, peer, name):
    producer.produce(topic := peer.create(f"{name}.scorers.offsets"), b"open", timestamp=LONG_AGO_MS)
    producer.flush(60)
    assert [f"open on {topic} " in warning for warning in warnings()] == [True]
    producer.abort_transaction(60)


def test_a_transaction_of_old_records_that_ends_is_not_named(warnings, producer, peer, name, clock):
    topic = peer.create(f"{name}.labelled")
    producer.produce(topic, b"history", timestamp=LONG_AGO_MS)
    producer.flush(60)

    def commit_meanwhile(_):
        producer.commit_transaction(60)
        peer.read(topic)

    clock.sleep = commit_meanwhile
    assert warnings() == []
    assert len(peer.read(topic)) == 1


def test_a_transaction_on_a_groups_offsets_is_named(warnings, producer, peer, name, clock):
    clock.now_s += 3600
    topic = peer.create(f"{name}.unlabelled")
    with closing(ck.Consumer({**peer.config, "group.id": f"{name}.scorers"})) as consumer:
        producer.send_offsets_to_transaction([ck.TopicPartition(topic, 0, 0)], consumer.consumer_group_metadata(), 60)
    found = warnings()
    producer.abort_transaction(60)
    assert any("abort --topic __consumer_offsets" in warning for warning in found)
