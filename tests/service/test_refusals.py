"""Where going on would be wrong: the cause is named, nothing is written, and the way out works."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import confluent_kafka as ck
import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ConfigSource

from stream_nb.errors import Refusal
from stream_nb.model.settings import ModelSettings
from stream_nb.model.storage import FORMAT_VERSION, seal
from stream_nb.service import Service
from stream_nb.service.learner.role import Learner
from stream_nb.service.snapshots.chunks import SnapshotId
from stream_nb.service.snapshots.shard import MAGIC
from stream_nb.settings import Settings
from tests.support.commands import cli
from tests.support.data import blobs
from tests.support.peer import wait_until

EVENTS = blobs(30)


@pytest.fixture
def settings(bootstrap, name):
    return Settings(bootstrap_servers=bootstrap, name=name, partitions=1)


@pytest.fixture
def service(settings, peer):
    """It has learned ten events."""
    peer.send(peer.create(settings.labelled_topic), EVENTS[:10])
    service = Service(settings)
    service.learn(drain=True)
    return service


@pytest.fixture
def refused(settings, peer):
    """Checks that a role stops with these words, and that it has written nothing."""

    def written():
        outputs = settings.model_topic, settings.predictions_topic, settings.dead_letters_topic
        return [sum(peer.ends(topic).values()) if peer.partitions(topic) else 0 for topic in outputs]

    def check(role, *words):
        before = written()
        with pytest.raises(Refusal, match=".*".join(map(re.escape, words))) as caught:
            role(drain=True)
        assert caught.type is Refusal
        assert written() == before

    return check


@contextmanager
def running(role):
    stop = Event()
    with ThreadPoolExecutor() as pool:
        try:
            yield pool.submit(role, stop)
        finally:
            stop.set()


def learned(service):
    return sum(service.published().model.summary()["classes"].values())


def relearned(settings):
    """How many events the labelled topic gives under a new name."""
    fresh = {"name": f"{settings.name}-new", "labelled_topic": settings.labelled_topic, "partitions": 1}
    service = Service(Settings(bootstrap_servers=settings.bootstrap_servers, **fresh))
    service.learn(drain=True)
    return learned(service)


def scored(service, peer):
    service.score(drain=True)
    return [prediction["id"] for prediction in peer.read_json(service.settings.predictions_topic)]


def ids(events):
    return [event["id"] for event in events]


def expire(peer, topic, before):
    [deleted] = peer.admin.delete_records([ck.TopicPartition(topic, 0, before)]).values()
    deleted.result()


def config_of(peer, topic):
    [found] = peer.admin.describe_configs([ConfigResource("topic", topic)]).values()
    return found.result()


def set_policy(peer, topic, policy):
    entry = ConfigEntry("cleanup.policy", policy, incremental_operation=AlterConfigOpType.SET)
    [done] = peer.admin.incremental_alter_configs(
        [ConfigResource("topic", topic, incremental_configs=[entry])]
    ).values()
    done.result()
    wait_until(lambda: config_of(peer, topic)["cleanup.policy"].value == policy)


def recreate(peer, topic, events):
    peer.delete(topic)
    peer.send(peer.create(topic), events)


def test_retention_passed_the_learner(service, settings, peer, refused):
    peer.send(settings.labelled_topic, EVENTS[10:])
    expire(peer, settings.labelled_topic, 11)
    refused(service.learn, f"retention deleted offsets 10 to 10 of {settings.labelled_topic}", "new --name")
    assert (learned(service), relearned(settings)) == (10, 19)


def test_retention_of_what_was_learned_is_no_loss(service, settings, peer):
    peer.send(settings.labelled_topic, EVENTS[10:])
    expire(peer, settings.labelled_topic, 10)
    service.learn(drain=True)
    assert learned(service) == 30


def test_retention_passed_the_scorer(service, settings, peer, refused):
    topic, group = settings.unlabelled_topic, settings.scorer_group
    peer.send(topic, EVENTS[:10])
    service.score(drain=True)
    peer.send(topic, EVENTS[10:])
    expire(peer, topic, 15)
    refused(service.score, f"retention deleted offsets 10 to 14 of {topic}", f"reset the offsets of the group {group}")
    earliest = ck.ConsumerGroupTopicPartitions(group, [ck.TopicPartition(topic, 0, 15)])
    peer.admin.alter_consumer_group_offsets([earliest])[group].result()
    assert scored(service, peer) == ids(EVENTS[:10] + EVENTS[15:])


def test_the_labelled_topic_was_created_again(service, settings, peer, refused):
    recreate(peer, settings.labelled_topic, EVENTS[10:])
    refused(service.learn, f"not learned from this {settings.labelled_topic}", "created again", "new --name")
    assert (learned(service), relearned(settings)) == (10, 20)


def test_the_unlabelled_topic_was_created_again(service, settings, peer):
    """Kafka drops a group's offsets with their topic, so there is nothing to refuse."""
    topic, group = settings.unlabelled_topic, settings.scorer_group
    peer.send(topic, EVENTS[:10])
    service.score(drain=True)
    recreate(peer, topic, EVENTS[10:])
    everything = ck.ConsumerGroupTopicPartitions(group)
    wait_until(lambda: not peer.admin.list_consumer_group_offsets([everything])[group].result().topic_partitions)
    assert scored(service, peer) == ids(EVENTS)


def test_the_labelled_topic_is_created_again_under_a_learner(service, settings, peer, refused, monkeypatch):
    peer.send(settings.labelled_topic, EVENTS[10:20])
    process = Learner.process

    def process_and_lose_the_topic(*arguments):
        process(*arguments)
        recreate(peer, settings.labelled_topic, EVENTS)

    monkeypatch.setattr(Learner, "process", process_and_lose_the_topic)
    refused(service.learn, f"{settings.labelled_topic} was deleted and created again while in use", "restart")
    refused(service.learn, "created again", "new --name")
    assert learned(service) == 10


def test_the_model_topic_is_deleted_under_a_scorer(service, settings, peer):
    peer.send(settings.unlabelled_topic, EVENTS[:1])
    with running(service.score) as scorer:
        wait_until(lambda: peer.read(settings.predictions_topic))
        peer.delete(settings.model_topic)
        with pytest.raises(Refusal, match=f"{settings.model_topic} does not exist"):
            scorer.result(60)


def test_an_input_is_compacted(service, settings, peer, refused):
    for topic, role in ((settings.labelled_topic, service.learn), (settings.unlabelled_topic, service.score)):
        peer.send(topic, EVENTS[10:], [b"%d" % i for i in range(20)])
        set_policy(peer, topic, "compact,delete")
        refused(role, f"{topic} is compacted", "set cleanup.policy=delete")
        set_policy(peer, topic, "delete")
    service.learn(drain=True)
    assert (learned(service), scored(service, peer)) == (30, ids(EVENTS[10:]))


def test_the_model_topic_was_deleted(service, settings, peer, refused):
    group = settings.learner_group
    peer.delete(settings.model_topic)
    refused(service.learn, f"learned up to offset 10, but {settings.model_topic} has no", f"delete the group {group}")
    peer.admin.delete_consumer_groups([group])[group].result()
    service.learn(drain=True)
    assert learned(service) == 10


def test_a_deleted_model_topic_can_be_restored(service, settings, peer, refused):
    copy = peer.read(settings.model_topic)
    peer.delete(settings.model_topic)
    peer.send(settings.labelled_topic, EVENTS[10:])
    expire(peer, settings.labelled_topic, 10)
    refused(service.learn, "restore that topic")
    peer.send(settings.model_topic, [record.value() for record in copy], [record.key() for record in copy])
    service.learn(drain=True)
    assert learned(service) == 30


def test_the_model_topic_expires_by_age(service, settings, peer, refused):
    peer.send(settings.labelled_topic, EVENTS[10:])
    for policy in ("delete", "compact,delete"):
        set_policy(peer, settings.model_topic, policy)
        for role in (service.learn, service.score):
            refused(role, f"cleanup.policy={policy}, which can delete the model", "set cleanup.policy=compact")
    set_policy(peer, settings.model_topic, "compact")
    service.learn(drain=True)
    assert learned(service) == 30


def test_a_setting_that_shapes_the_statistics_changed(service, settings, peer, refused, monkeypatch):
    peer.send(settings.labelled_topic, EVENTS[10:])
    shape = settings.model.shape()
    with monkeypatch.context() as changed:
        changed.setattr(ModelSettings, "shape", lambda _: shape | {"grain": 5})
        refused(service.learn, "learned with grain = None, which is now 5", "set it back", "new --name")
        assert relearned(settings) == 30
    service.learn(drain=True)
    assert learned(service) == 30


def test_a_snapshot_of_a_newer_format(service, settings, peer, refused, flags):
    newer = seal(MAGIC, "anything", FORMAT_VERSION + 1)
    peer.send(settings.model_topic, [newer], [SnapshotId(0, 20, "later", 1).key(0)])
    for topic in (settings.labelled_topic, settings.unlabelled_topic):
        peer.send(topic, EVENTS[10:])
    for role in (service.learn, service.score):
        refused(role, f"at offset 20: it has format {FORMAT_VERSION + 1}", "upgrade stream-nb")
    assert cli("model", *flags).failure.endswith("upgrade stream-nb")


def test_a_newer_format_appears_under_a_scorer(service, settings, peer):
    peer.send(settings.unlabelled_topic, EVENTS[:1])
    with running(service.score) as scorer:
        wait_until(lambda: peer.read(settings.predictions_topic))
        peer.send(settings.model_topic, [seal(MAGIC, 0, FORMAT_VERSION + 1)], [SnapshotId(0, 20, "later", 1).key(0)])
        with pytest.raises(Refusal, match="upgrade stream-nb"):
            scorer.result(60)


def test_the_topics_that_we_create_are_safe(settings, peer):
    Service(settings).learn(drain=True)

    def own(topic):
        """What the topic sets itself, and so keeps whatever the cluster's defaults are."""
        return {
            name: e.value
            for name, e in config_of(peer, topic).items()
            if e.source == ConfigSource.DYNAMIC_TOPIC_CONFIG.value
        }

    assert own(settings.labelled_topic) == {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    assert own(settings.model_topic)["cleanup.policy"] == "compact"
    assert int(own(settings.model_topic)["segment.bytes"]) <= 16 << 20
    for topic in (settings.unlabelled_topic, settings.predictions_topic, settings.dead_letters_topic):
        assert own(topic) == {"cleanup.policy": "delete"}


@pytest.mark.parametrize("role", ["learn", "score"])
def test_a_second_process_takes_the_instance_id(service, settings, peer, role):
    twin = getattr(Service(settings.model_copy(update={"instance_id": "twin"})), role)
    topic = settings.labelled_topic if role == "learn" else settings.unlabelled_topic

    def done():
        return learned(service) - 10 if role == "learn" else len(peer.read(settings.predictions_topic))

    peer.send(topic, EVENTS[:10])
    with running(twin) as first:
        wait_until(lambda: done() == 10)
        with running(twin) as second:
            with pytest.raises(Refusal, match="another process has taken this --instance-id: give each process its"):
                first.result(60)
            peer.send(topic, EVENTS[10:])
            wait_until(lambda: done() >= 30)
    second.result()
    assert done() == 30


def test_a_busy_scorer_yields_its_instance_id_too(service, settings, peer):
    twin = Service(settings.model_copy(update={"instance_id": "twin"})).score

    def busy_until(condition):
        wait_until(lambda: peer.send(settings.unlabelled_topic, EVENTS[:1]) or condition())

    with running(twin) as first:
        busy_until(lambda: peer.ends(settings.predictions_topic)[0])
        with running(twin) as second:
            busy_until(lambda: first.done() or second.done())
    assert ["taken this --instance-id" in str(each.exception()) for each in (first, second)].count(True) == 1
