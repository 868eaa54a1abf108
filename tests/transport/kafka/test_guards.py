"""Each defect of kafka-python that we guard against, on a real broker."""

from concurrent.futures import Future
from contextlib import closing
from threading import Event, Thread

import confluent_kafka as ck
import pytest
from kafka import KafkaAdminClient
from kafka.admin import MemberToRemove

from stream_nb.data.records import Messages
from stream_nb.errors import Interruption, Refusal
from stream_nb.service import Service
from stream_nb.transport import read_spans, read_until
from stream_nb.transport.kafka import batches, frames
from tests.support.data import blobs
from tests.support.peer import wait_until
from tests.support.relay import API_VERSIONS, END_TXN, FETCH, JOIN_GROUP, METADATA, OFFSET_FETCH, PRODUCE

PATIENCE_S = 30  # only turns a hang into a failure


@pytest.fixture
def transport(service, relay):
    with closing(service.connect()) as transport:
        yield transport
        relay.mend()


@pytest.fixture
def topic(peer, name):
    return peer.create(name)


@pytest.fixture
def member(transport, topic):
    """The only member of a group that is named as its topic is."""
    member = transport.member(topic, topic)
    member.seek(dict.fromkeys(member.join(Event()), 0))
    return member


@pytest.fixture
def evict(bootstrap, topic):
    """Does what the broker does to a member that was paused past its session, and waits until the member knows."""

    def evict(member):
        with closing(KafkaAdminClient(bootstrap_servers=bootstrap)) as admin:
            admin.remove_group_members(topic, [MemberToRemove(member._consumer.group_metadata().member_id)])
        wait_until(member.must_join)

    return evict


def begun(call, *arguments):
    future = Future()

    def run():
        try:
            future.set_result(call(*arguments))
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def messages(*values):
    return Messages.of([(None, value) for value in values])


def polled(reader, timeout_s=PATIENCE_S):
    return [value for records in reader.poll(timeout_s) for value in records.values.tolist()]


def held_by(peer, topic):
    return [record.value() for record in peer.read(topic)]


def test_a_transaction_whose_batch_expired_is_not_committed(transport, member, relay, topic):
    sender = transport.writer(topic)
    sender._producer._accumulator.config["delivery_timeout_ms"] = 300  # less than the client can be made with
    relay.hold(PRODUCE)
    sender.send(topic, 0, messages(b"lost"))
    wait_until(lambda: not sender._producer._accumulator.has_incomplete)
    relay.cut()
    wait_until(lambda: relay.refused)
    relay.mend()
    with pytest.raises(Interruption, match=f"writing to {topic} failed"):
        sender.commit(member, {0: 1})
    assert relay.seen[END_TXN] == 0
    assert transport.group_offsets(topic, topic) == {}


def test_a_scorer_gets_new_clients_after_a_failed_transaction(service, peer):
    settings, events, stop = service.settings.model_copy(update={"instance_id": "only"}), blobs(4), Event()
    peer.send(peer.create(settings.labelled_topic), events)
    peer.send(peer.create(settings.unlabelled_topic, 2), events[:1], partition=0)
    service.learn(drain=True)

    def scored():
        return sorted(prediction["id"] for prediction in peer.read_json(settings.predictions_topic))

    scoring = begun(Service(settings).score, stop)
    try:
        wait_until(scored)
        peer.producer(transactional_id=f"{settings.scorer_group}.only").init_transactions()  # fences the scorer
        peer.send(settings.unlabelled_topic, events[1:3], partition=0)
        peer.send(settings.unlabelled_topic, events[3:], partition=1)
        wait_until(lambda: scoring.done() or len(scored()) >= 4, PATIENCE_S)
    finally:
        stop.set()
    scoring.result(PATIENCE_S)
    assert scored() == ["e0", "e1", "e2", "e3"]


def test_an_evicted_member_cannot_commit(transport, member, evict, peer, topic):
    sender = transport.writer(topic)
    evict(member)
    sender.send(topic, 0, messages(b"twice"))
    with pytest.raises(Interruption, match="committing a transaction"):
        sender.commit(member, {0: 1})
    sender.close()
    assert (held_by(peer, topic), transport.group_offsets(topic, topic)) == ([], {})


def test_a_member_evicted_as_it_joins_starts_over(transport, evict, topic, monkeypatch):
    member = transport.member(topic, topic)
    join = member._join
    monkeypatch.setattr(member, "_join", lambda: (join(), evict(member)))
    with pytest.raises(Interruption, match="dropped this member as it joined"):
        member.join(Event())


def test_a_new_owner_waits_for_offsets_that_are_pending(member, relay, peer, topic):
    member.commit({0: 3})
    old_owner = peer.producer(transactional_id=topic)
    old_owner.init_transactions()
    old_owner.begin_transaction()
    with closing(ck.Consumer({**peer.config, "group.id": topic})) as consumer:
        old_owner.send_offsets_to_transaction([ck.TopicPartition(topic, 0, 7)], consumer.consumer_group_metadata())
    asked, committed = relay.seen[OFFSET_FETCH], begun(member.committed, [0])
    wait_until(lambda: committed.done() or relay.seen[OFFSET_FETCH] > asked + 1)
    old_owner.commit_transaction()
    assert committed.result(PATIENCE_S) == {0: 7}


def test_a_transaction_outlives_an_outage(transport, member, relay, peer, topic):
    sender = transport.writer(topic)
    sender.send(topic, 0, messages(b"kept"))
    sender.flush()
    relay.cut()
    wait_until(lambda: relay.refused)
    committing, refused = begun(sender.commit, member, {0: 1}), relay.refused
    wait_until(lambda: relay.refused > refused + 8)
    relay.mend()
    committing.result(PATIENCE_S)
    assert (held_by(peer, topic), transport.group_offsets(topic, topic)) == ([b"kept"], {0: 1})


def test_a_commit_without_an_answer_ends(transport, member, relay, topic, monkeypatch):
    sender = transport.writer(topic)
    monkeypatch.setattr(sender, "_timeout_s", 0.5)
    relay.hold(END_TXN)
    with pytest.raises(Interruption, match="committing a transaction failed"):
        begun(sender.commit, member, {0: 1}).result(PATIENCE_S)


def test_closing_ends_though_the_abort_has_no_answer(transport, relay, topic):
    sender = transport.writer(topic)
    sender.send(topic, 0, messages(b"open"))
    sender.flush()
    relay.hold(END_TXN)
    begun(sender.close).result(PATIENCE_S)
    assert relay.seen[END_TXN]


def test_closing_abandons_what_is_unsent(transport, relay, topic):
    sender = transport.writer()
    relay.hold(PRODUCE)
    sender.send(topic, 0, messages(b"unsent"))
    wait_until(lambda: relay.seen[PRODUCE])
    begun(sender.close).result(sender._delivery_timeout_s / 2)
    wait_until(lambda: not sender._producer._sender.is_alive(), sender._delivery_timeout_s / 2)


def test_polling_never_joins(transport, relay, peer, topic):
    peer.send(topic, [b"a"])
    member = transport.member(topic, topic)
    for _ in range(3):
        assert polled(member, 0.2) == []
    assert member.must_join()
    assert relay.seen[JOIN_GROUP] == 0


def test_added_partitions_are_joined_on_request(member, peer, topic):
    assert not member.must_join()
    peer.admin.create_partitions([ck.admin.NewPartitions(topic, 3)])[topic].result()
    wait_until(lambda: polled(member, 0.1) or member.must_join(), PATIENCE_S)
    assert member.join(Event()) == [0, 1, 2]


def test_a_last_try_that_times_out_does_not_hide_why_the_others_failed(service, relay, monkeypatch):
    admit = relay._admit

    def close_after_the_handshake(request):
        if (api := admit(request)) == METADATA:  # as a port that wants SASL does
            relay.hold(API_VERSIONS)
            raise ConnectionError
        return api

    monkeypatch.setattr(relay, "_admit", close_after_the_handshake)
    with pytest.raises(Interruption, match="if this port uses SASL"):
        service.connect()


def test_a_join_without_an_answer_ends(transport, relay, topic, monkeypatch):
    member = transport.member(topic, topic)
    monkeypatch.setattr(member, "_join_timeout_s", 0.5)
    relay.hold(JOIN_GROUP)
    with pytest.raises(Interruption, match="joining the group"):
        begun(member.join, Event()).result(PATIENCE_S)


def test_offsets_that_a_transaction_holds_are_not_blamed_on_the_broker(member, peer, topic, monkeypatch):
    producer = peer.producer(transactional_id=topic)
    producer.init_transactions(60)
    producer.begin_transaction()
    with closing(ck.Consumer({**peer.config, "group.id": topic})) as other:
        producer.send_offsets_to_transaction([ck.TopicPartition(topic, 0, 0)], other.consumer_group_metadata(), 60)
    monkeypatch.setattr(member, "_abort_s", 0.5)
    with pytest.raises(Interruption, match="names a transaction that hangs"):
        member.committed([0])
    producer.abort_transaction(60)


def test_a_member_whose_instance_id_is_taken_stops_reading(service, topic):
    twin = Service(service.settings.model_copy(update={"instance_id": "twin"}))
    with closing(twin.connect()) as transport:
        first, second = transport.member(topic, topic), transport.member(topic, topic)
        for member in (first, second):
            member.seek(dict.fromkeys(member.join(Event()), 0))
        with pytest.raises(Refusal, match="another process has taken this --instance-id"):
            polled(first)


def test_records_that_the_client_cannot_parse_or_send_become_dead_letters(service, peer):
    settings, producer = service.settings, peer.producer()
    peer.create(settings.labelled_topic)
    producer.produce(settings.labelled_topic, b"oops", headers=[(b"\xff", b"not UTF-8")])
    producer.produce(settings.labelled_topic, None, None, headers=[("null", None)])
    producer.flush()
    peer.send(settings.labelled_topic, blobs(1))
    service.learn(drain=True)
    letters = peer.read_json(settings.dead_letters_topic)
    assert [(letter["offset"], letter["cause"]) for letter in letters] == [(0, "not_json"), (1, "empty")]
    assert service.published().version == 3


def test_a_marker_that_compaction_emptied_is_passed_over(transport, peer, name, monkeypatch):
    eager = {"segment_ms": 1, "delete_retention_ms": 0, "min_cleanable_dirty_ratio": 0}
    topic, emptied = peer.create(name, cleanup_policy="compact", **eager), []
    fenced = transport.writer(topic)
    fenced.send(topic, 0, Messages.of([(b"key", b"aborted")]))
    fenced.flush()
    transport.writer(topic)  # its marker is the only trace of the new epoch, so the cleaner keeps the batch
    records = batches.Fetch.records

    def watched(fetch, *place):
        emptied.extend(h for h in fetch._headers if h["attributes"] & batches._CONTROL and not h["count"])
        return records(fetch, *place)

    def compacted():
        producer.produce(topic, b"new", b"key")  # only a topic that grows is cleaned again
        producer.flush()
        found = list(read_until(transport, reading, topic, transport.spans(topic)))
        return emptied and {value for r in found for value in r.values.tolist()}

    monkeypatch.setattr(batches.Fetch, "records", watched)
    producer, reading = peer.producer(), transport.reader(topic)
    assert wait_until(compacted) == {b"new"}


def test_a_rejected_batch_is_an_error(transport, peer, name):
    topic, sender = peer.create(name, cleanup_policy="compact"), transport.writer()
    sender.send(topic, 0, messages(b"a compacted topic needs a key"))
    with pytest.raises(Interruption, match=f"writing to {topic} failed .*InvalidRecord"):
        sender.flush()


def test_batches_stay_within_the_topics_limit(transport, peer, name):
    topic, sender = peer.create(name, max_message_bytes=2000), transport.writer()
    values = [b"%d" % i * 100 for i in range(50)] + [b"x" * sender.capacity(topic)]
    with pytest.raises(Refusal, match=f"does not fit {topic}: raise max.message.bytes"):
        sender.send(topic, 0, messages(values[-1] + b"x"))
    sender.send(topic, 0, messages(*values))
    sender.flush()
    assert held_by(peer, topic) == values


def test_no_request_passes_max_request_size(service, relay, peer, name):
    topic, values = peer.create(name, 4), [b"%05d" % i * 200 for i in range(300)]
    limited = Service(service.settings.model_copy(update={"max_request_size": 100_000}))
    with closing(limited.connect()) as transport:
        sender = transport.writer(name)
        values.append(b"x" * sender.capacity(topic))
        for partition in range(4):
            sender.send(topic, partition, messages(*values))
        sender.commit()
    assert 90_000 < relay.largest <= 100_000
    assert sorted(held_by(peer, topic)) == sorted(values * 4)


def test_the_timeouts_reach_the_broker(service, peer, topic):
    """It refuses a session or a transaction that is out of its bounds."""
    settings = service.settings.model_copy(update={"session_timeout_ms": 2_000_000, "transaction_timeout_ms": 900_001})
    with closing(Service(settings).connect()) as transport:
        with pytest.raises(Refusal, match="InvalidSessionTimeout"):
            transport.member(topic, topic).join(Event())
        with pytest.raises(Refusal, match=r"transaction timeout|InvalidTransactionTimeout"):
            transport.writer(topic)


def test_batches_that_are_sent_again_arrive_once_and_in_order(transport, relay, peer, topic):
    sender, values = transport.writer(), [b"%d" % i for i in range(20)]
    relay.lose_one_answer(PRODUCE)
    for i in range(0, 20, 2):
        sender.send(topic, 0, messages(*values[i : i + 2]))
    sender.flush()
    assert relay.seen[PRODUCE] > 10
    assert held_by(peer, topic) == values


def test_a_fetch_comes_whole_in_one_frame(transport, peer, topic, monkeypatch):
    values, sizes, receive = [b"%03d" % i * 100 for i in range(900)], [], frames.FrameReader.receive
    peer.send(topic, values)

    def watched(*arguments):
        received = receive(*arguments)
        sizes.extend(len(frame.view) for frame in received)
        return received

    monkeypatch.setattr(frames.FrameReader, "receive", watched)
    [records] = read_spans(transport, topic, transport.spans(topic))
    assert records.values.tolist() == values
    assert max(sizes, default=0) > 900 * 300


def test_a_live_stream_is_not_fetched_ahead(transport, relay, peer, topic):
    live = transport.reader(topic)
    live.seek({0: 0})
    producer = peer.producer()

    def send(value):
        producer.produce(topic, value)
        producer.flush()

    send(b"a")
    relay.hold(FETCH)
    wait_until(lambda: polled(live, 0.01) or relay.seen[FETCH])
    relay.mend()
    wait_until(lambda: live._consumer._fetcher._completed_fetches)  # an answer that came between two polls
    assert polled(live) == [b"a"]
    send(b"b")
    send(b"c")
    assert polled(live) == [b"b", b"c"]


def test_a_backlog_is_fetched_ahead(transport, relay, peer, topic):
    peer.send(topic, [b"x" * 400_000] * 12)
    backlog = transport.reader(topic)
    backlog.seek({0: 0})
    assert 0 < len(polled(backlog)) < 12
    assert backlog.behind()
    wait_until(lambda: relay.seen[FETCH] > 1, PATIENCE_S)
