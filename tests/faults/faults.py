"""The things that go wrong."""

import re
import signal
import time
import uuid
from contextlib import closing
from functools import partial

import confluent_kafka as ck
from kafka import KafkaAdminClient

from tests.faults.rig import LETTERS, NAME, TOPICS, random_event


def end(rig, role, number, delicately):
    member = rig.pick(role)
    rig.spring(member, number) if delicately else member.send_signal(number)
    rig.retire(member, 0 if number == signal.SIGTERM else -number)
    rig.add_member(role, member.instance_id or rig.random.choice([None, None, uuid.uuid4().hex]))


def freeze(rig):
    """A learner, a scorer and a joiner sleep past their sessions, and wake to finish what they were doing."""
    members = [rig.pick(role) for role in rig.members]
    for member in members:
        rig.spring(member, signal.SIGSTOP)
    time.sleep(rig.session_s + rig.random.uniform(1, 4))
    for member in members:
        member.send_signal(signal.SIGCONT)


def join_or_leave(rig):
    for role, members in rig.members.items():
        if len(members) == 1 or (len(members) == 2 and rig.random.random() < 0.5):
            rig.add_member(role)
        else:
            member = rig.pick(role)
            member.terminate()
            rig.retire(member, 0)


def add_partitions(rig):
    rig.recover()
    for topic in TOPICS.values():
        count = rig.wait(lambda topic=topic: rig.peer.partitions(topic)) + 1
        with KafkaAdminClient(bootstrap_servers=rig.address) as admin:
            admin.create_partitions({topic: count})
        rig.wait(lambda topic=topic, count=count: rig.peer.partitions(topic) == count)


def kill_every_broker(rig):
    rig.wait_until_started(*rig.everyone())  # one that never reached Kafka would rightly give up
    for broker in rig.brokers:
        broker.kill()
    rig.start_brokers(rig.brokers)


def lengthen_the_log_of_offsets(rig):
    """After a crash, a coordinator with this much to load sometimes answers with old offsets."""
    topic = rig.peer.create("filler", 20)
    with closing(ck.Consumer({**rig.peer.config, "group.id": topic})) as consumer:
        for offset in range(1, 8001):
            consumer.commit(
                offsets=[ck.TopicPartition(topic, p, offset) for p in range(20)], asynchronous=offset % 200 > 0
            )


def kill_a_leader(rig):
    """The service has to go on without it."""
    topic = f"{NAME}.{rig.random.choice(['labelled', 'unlabelled', 'predictions', 'model'])}"

    def leader_once_all_are_in_sync():
        topics = rig.peer.admin.list_topics(timeout=10).topics
        in_sync = all(len(p.isrs) == len(rig.brokers) for each in topics.values() for p in each.partitions.values())
        return in_sync and topics[topic].partitions[0].leader

    broker = rig.brokers[rig.wait(leader_once_all_are_in_sync) - 1]
    broker.kill()
    rig.recover()
    rig.start_brokers([broker])


def restart_after_compaction(rig):
    topic = f"{NAME}.model"
    # Of a learner's own snapshots: checkpoints and planted ones may stay for long.
    written = [
        r
        for r in rig.wait(lambda: rig.peer.read(topic))
        if r.value() and re.match(rb"snapshot/\d+/\d+/\w{12}/", r.key())
    ]
    newest = written[-1].offset()
    rig.wait(lambda: all(record.offset() != newest for record in rig.peer.read(topic)))
    for role in TOPICS:
        end(rig, role, signal.SIGTERM, delicately=False)


def plant_bad_snapshots(rig):
    """One that is whole but corrupt and one that is torn, both ahead of the sound ones."""
    offset, writer = rig.ends(TOPICS["learn"])[0] + 100, uuid.uuid4().hex
    keys = [f"snapshot/0/{offset}/{writer}/0/1", f"snapshot/0/{offset + 1}/{writer}/0/2"]
    for key in keys:
        rig.peer.send(f"{NAME}.model", [b"SNBS\0\1" + rig.random.randbytes(200)], [key])
    end(rig, "learn", signal.SIGTERM, delicately=False)


def abort_upstream(rig):
    producer = rig.peer.producer(transactional_id=uuid.uuid4().hex, transaction_timeout_ms=20_000)
    producer.init_transactions(60)
    for finish, label in [(producer.commit_transaction, None), (producer.abort_transaction, "aborted")] * 2:
        producer.begin_transaction()
        for topic in [*TOPICS.values()] * 20:
            id = uuid.uuid4().hex
            producer.produce(topic, random_event(rig.random, id, label), id)
        producer.flush(60)
        try:
            finish(60)
        except ck.KafkaException:  # it timed out on a cluster that was still recovering, and so was aborted
            return


def pin_or_unpin(rig):
    checkpoints = rig.wait(lambda: rig.command("model", "history")["checkpoints"])
    if any(each["pinned"] for each in checkpoints):
        rig.command("model", "unpin")
    else:  # the oldest is never thinned out
        rig.command("model", "pin", checkpoints[0]["checkpoint"])


def change_the_decision(rig):
    setting = rig.random.choice(["target_accuracy = 0.9", "alert_rate = { c0 = 0.1 }", 'priors = "uniform"'])
    (config := rig.folder / "decision.toml").write_text(f"[model]\n{setting}")
    rig.command("model", "set", "--config", config)


def promote_and_back(rig):
    """A copy of the model takes over. Its first scorer is killed in mid-transaction."""
    rival, model = f"{NAME}-2", rig.folder / "rival.model"
    if not model.exists():
        rig.command("model", "export", "-o", model)
        rig.command("model", "import", model, name=rival)
    rig.command("model", "promote", "--from", NAME, name=rival)
    first, second = (rig.start_victim("score", "--name", rival, "--dead-letters-topic", LETTERS) for _ in range(2))
    rig.wait_until_started(first, second)
    rig.spring(first, signal.SIGKILL)
    rig.command("model", "promote", "--from", rival)
    second.terminate()
    assert (first.wait(60), second.wait(60)) == (-signal.SIGKILL, 0), second.log()[-3000:]


FAULTS = {
    f"{number.name} {role}{where}": partial(end, role=role, number=number, delicately=delicately)
    for number in (signal.SIGKILL, signal.SIGTERM)
    for role in (*TOPICS, "join")
    for delicately, where in [(False, ""), (True, " at a delicate point")]
} | {
    fault.__name__.replace("_", " "): fault
    for fault in (
        freeze, join_or_leave, add_partitions, kill_every_broker, kill_a_leader, restart_after_compaction,
        plant_bad_snapshots, abort_upstream, pin_or_unpin, change_the_decision, promote_and_back,
    )
}  # fmt: skip
