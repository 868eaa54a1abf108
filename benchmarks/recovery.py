"""How long output pauses after `kill -9` of a scorer in mid-transaction, and of a learner, and a restart at once."""

import signal
import time

import confluent_kafka as ck

from benchmarks.bench import Figure
from tests.faults.rig import NAME, Rig

OUTPUTS = {"learn": f"{NAME}.model", "score": f"{NAME}.predictions"}


def pause_s(rig, role):
    """From the kill until every output partition shows a record written after it."""
    consumer = ck.Consumer(rig.peer.config | {"group.id": "watch", "isolation.level": "read_committed"})
    unseen = rig.ends(OUTPUTS[role])
    consumer.assign([ck.TopicPartition(OUTPUTS[role], partition, end) for partition, end in unseen.items()])
    member = rig.pick(role)
    rig.spring(member, signal.SIGKILL)
    rig.retire(member, -signal.SIGKILL)
    killed = time.time()
    rig.add_member(role, member.instance_id)
    while unseen:
        for record in consumer.consume(1000, 0.05):
            if record.timestamp()[1] > killed * 1000:
                unseen.pop(record.partition(), None)
    consumer.close()
    return time.time() - killed


def run(bench):
    (folder := bench.folder / "rig").mkdir()
    with Rig(folder, seed=0, brokers=1) as rig:
        rig.start()
        for instance_id in (None, "one"):
            rig.wait_until_started(*rig.everyone())
            for member in rig.everyone():
                member.terminate()
                rig.retire(member, 0)
            for role in OUTPUTS:
                rig.add_member(role, instance_id)
            for role in OUTPUTS:
                pauses = [rig.recover() or pause_s(rig, role) for _ in range(bench.rounds)]
                yield Figure(f"{role}{' with --instance-id' * bool(instance_id)}, the longest pause", max(pauses), "s")
