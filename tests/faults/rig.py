"""Brokers, learners, scorers and joiners as real processes, under steady load."""

import json
import random
import re
import signal
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from threading import Event, Thread

import confluent_kafka as ck

from stream_nb.devtools.broker import Quorum, free_port
from stream_nb.errors import Interruption
from stream_nb.settings import Settings
from stream_nb.transport.kafka.transport import KafkaTransport
from tests.faults.late_labels import LateLabels
from tests.faults.victim import POINTS
from tests.support.brokers import local_broker
from tests.support.commands import Processes, cli
from tests.support.peer import Peer, wait_until

NAME = "faults"
TOPICS = {"learn": f"{NAME}.labelled", "score": f"{NAME}.unlabelled"}
LETTERS = f"{NAME}.dead-letters"
GROUPS = {"learn": f"{NAME}.learners", "score": f"{NAME}.scorers"}
EVENTS_PER_S, EVENTS_AT_ONCE = 120, 100
PATIENCE_S = 120


def random_event(rng, id, label=None):
    kind = rng.randrange(4)
    features = {f"x{j}": rng.gauss(kind, 1 + j) for j in range(12) if rng.random() < 0.9}
    features["clock"] = 1.7e9 + rng.random()
    return json.dumps({"id": id, "features": features, "label": label or f"c{kind}"})


class Rig(ExitStack):
    def __init__(self, folder, seed, brokers, joiners=2, consumers=2, timeout_ms=None):
        """`timeout_ms` replaces the default timeouts of sessions and transactions."""
        super().__init__()
        self.folder, self.seed, self.random = folder, seed, random.Random(seed)
        self._timeouts = (
            dict.fromkeys(["session_timeout_ms", "transaction_timeout_ms"], timeout_ms) if timeout_ms else {}
        )
        self.session_s = Settings(**self._timeouts).session_timeout_ms / 1000
        self._roles = [*TOPICS] * consumers + ["join"] * joiners
        self.members = {role: [] for role in self._roles}
        self.late = LateLabels(NAME, default_label=None if seed % 2 else "none")
        self.processes = Processes(folder)
        self._stop_load = Event()
        self._load = Thread(target=self._send_steadily, daemon=True)
        quorum, ports = Quorum.of(brokers), []
        for _ in range(brokers):
            ports.append(free_port([*ports, *quorum.ports.values()]))
        properties = {
            "default.replication.factor": brokers,
            "min.insync.replicas": brokers // 2 + 1,
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            "log.segment.delete.delay.ms": 1000,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
        }
        self.brokers = [
            local_broker(folder / f"broker-{node}", properties, port=port, node_id=node, quorum=quorum)
            for node, port in enumerate(ports, 1)
        ]

    @property
    def address(self):
        return ",".join(broker.address for broker in self.brokers)

    def start(self):
        for broker in self.brokers:
            self.callback(broker.kill)
        self.enter_context(self.processes)
        self.callback(self._stop_load.set)
        self.start_brokers(self.brokers)
        self.peer = Peer(self.address, **{"reconnect.backoff.max.ms": 500, "topic.metadata.refresh.interval.ms": 2000})
        for topic in TOPICS.values():
            self.peer.create(topic, 4)
        self.peer.create(self.late.labels, 3)
        # Every snapshot takes several chunks, and compaction is never far behind.
        self.peer.create(
            f"{NAME}.model", max_message_bytes=20_000, cleanup_policy="compact", segment_ms=2000,
            min_cleanable_dirty_ratio=0.01, delete_retention_ms=20_000,
        )  # fmt: skip
        self._load.start()
        for role in self._roles:
            self.add_member(role)
        self.recover()

    def start_brokers(self, brokers):
        for broker in brokers:
            broker.launch()
        for broker in brokers:
            broker.wait_until_ready()

    def add_member(self, role, instance_id=None):
        flags = ["--name", NAME, *(["--instance-id", instance_id] if instance_id else [])]
        if role == "join":
            flags += [*self.late.flags, *(["--state-dir", self.folder / "state"] if self.random.random() < 0.7 else [])]
        member = self.start_victim(role, *flags)
        member.instance_id = instance_id
        self.members[role].append(member)

    def start_victim(self, role, *flags):
        trap = self.folder / f"trap-{self.processes.started}"
        env = {"TRAP_FILE": str(trap), "DELTAS": self.random.choice(["", "yes", "yes"])}
        env |= {"STREAM_NB_MODEL_ADAPTIVE": "true", "STREAM_NB_CHECKPOINT_EVERY": "10s"}
        env |= {f"STREAM_NB_{name.upper()}": str(value) for name, value in self._timeouts.items()}
        victim = self.processes.python("-m", "tests.faults.victim", role, "-b", self.address, *flags, env=env)
        victim.role, victim.trap = role, trap
        return victim

    def command(self, *arguments, name=NAME):
        """Run it until it succeeds, as an operator would while brokers come back."""

        def result():
            found = cli(*arguments, "-b", self.address, "--name", name, "--json")
            return not found.code and found.json

        return self.wait(result)

    def pick(self, role):
        member = self.random.choice(self.members[role])
        self.wait_until_started(member)  # its signal handlers are in place
        return member

    def everyone(self):
        return [member for members in self.members.values() for member in members]

    def wait_until_started(self, *members):
        def started(member):
            return len(set(re.findall(r"reading (\S+), partitions", member.log()))) == (
                3 if member.role == "join" else 1
            )

        self.wait(lambda: all(map(started, members)))

    def spring(self, member, number):
        """Signal it at a delicate point."""
        member.trap.write_text(f"{self.random.choice(POINTS[member.role])} {number.name}")
        member.send_signal(signal.SIGUSR1)
        self.wait(lambda: not member.trap.exists(), exempt=member)

    def retire(self, member, code):
        try:
            member.wait(60)
        except subprocess.TimeoutExpired:
            member.send_signal(signal.SIGABRT)  # its log then shows where it hung
        assert member.wait() == code, member.log()[-8000:]
        self.members[member.role].remove(member)

    def wait(self, condition, exempt=None):
        def holds():
            for member in self.everyone():
                assert member is exempt or member.poll() is None, f"a process ended unasked:\n{member.log()[-3000:]}"
            with suppress(ck.KafkaException, Interruption):
                return condition()

        try:
            return wait_until(holds, PATIENCE_S)
        except AssertionError:
            for member in self.everyone():
                member.send_signal(signal.SIGABRT)  # each log then shows where it stood
            time.sleep(1)
            raise

    def recover(self):
        """Wait until the groups have saved all that the topics hold now."""
        for role, topic in TOPICS.items():
            self._wait_until_saved(GROUPS[role], topic, self.ends(topic))

    def recover_joiners(self):
        for group, topic in [(".events", self.late.events), (".labels", self.late.labels), ("", f"{NAME}.join")]:
            self._wait_until_saved(f"{NAME}.joiners{group}", topic, self.ends(topic))

    def _wait_until_saved(self, group, topic, ends):
        def saved(kafka):
            offsets = kafka.group_offsets(group, topic)
            return all(offsets.get(partition, 0) >= end for partition, end in ends.items())

        self.ask(saved)

    def finish(self):
        self._stop_load.set()
        self._load.join()
        self.recover()
        if "join" in self.members:
            self.recover_joiners()
            self.wait(lambda: not self.late.outcome(self.peer)[0])
        self.wait_until_started(*self.everyone())
        for member in self.everyone():
            member.terminate()
            self.retire(member, 0)

    def ask(self, question):
        """Steering goes through our own transport: librdkafka's admin calls can crash while a broker is away."""

        def answer():
            with closing(KafkaTransport(Settings(bootstrap_servers=self.address))) as transport:
                return question(transport)

        return self.wait(lambda: answer() or time.sleep(0.2))

    def ends(self, topic):
        return {partition: span.end for partition, span in self.ask(lambda kafka: kafka.spans(topic)).items()}

    def _send_steadily(self):
        # The brokers come back at their addresses, so librdkafka need not forget them when all are down.
        producer = self.peer.producer(linger_ms=20, compression_type="lz4", metadata_recovery_strategy="none")
        rng, sent = random.Random(self.seed), 0
        while not self._stop_load.wait(EVENTS_AT_ONCE / EVENTS_PER_S):
            for sent in range(sent + 1, sent + 1 + EVENTS_AT_ONCE):  # noqa: B020
                value = random_event(rng, f"e{sent}") if sent % 50 else "not an event"
                producer.produce(TOPICS["learn"], value, f"e{sent}")
                self.late.send(producer, rng, f"e{sent}", value)
            producer.poll(0)
        producer.flush(PATIENCE_S)
