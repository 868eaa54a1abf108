"""What every suite is given, and what it gives back."""

import json
import os
import re
import subprocess
import sys
import time
import uuid
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from typing import NamedTuple

from stream_nb.data.records import Messages
from stream_nb.devtools.broker import Broker, free_port
from stream_nb.service.sending.feeder import Feeder
from stream_nb.settings import Settings
from stream_nb.transport import read_spans
from stream_nb.transport.kafka.transport import KafkaTransport
from tests.support.commands import Processes
from tests.support.peer import Peer

COMMAND = (sys.executable, "-m", "stream_nb")


@dataclass(frozen=True)
class Figure:
    """Ours beside a peer's from the same run. With a peer, the goal is the least ratio; without, the worst of ours."""

    name: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float | None = None
    goal: float | None = None
    more_is_better: bool = False  # as it always is for a rate
    cpu_us: tuple[float, float] | None = None  # for each event: ours, and theirs

    @property
    def ratio(self):
        """Above 1 if ours is the better."""
        rises = self.more_is_better or self.unit.endswith("/s")
        return self.theirs and (self.ours / self.theirs if rises else self.theirs / self.ours)

    @property
    def short(self):
        if self.goal is None:
            return False
        if self.theirs:
            return self.ratio < self.goal
        return self.ours < self.goal if self.more_is_better else self.ours > self.goal


class Usage(NamedTuple):
    seconds: float
    cpu_s: float
    peak_mb: float
    output: str


class Bench(Processes):
    """A scratch folder, processes and topics, all gone at the end. A broker starts when it is first needed."""

    def __init__(self, folder, brokers, rounds, only, data, peers):
        super().__init__(folder)
        self._given_brokers, self.rounds, self._only, self.data = brokers, rounds, only, data
        self.peers = peers
        self._prefix = f"bench-{uuid.uuid4().hex[:6]}"

    def wants(self, name):
        return re.search(self._only, name) is not None

    @cached_property
    def brokers(self):
        if self._given_brokers:
            return self._given_brokers
        broker = Broker(self.folder / "kafka", free_port(), {"group.initial.rebalance.delay.ms": 0})
        broker.start()
        self.callback(broker.kill)
        return broker.address

    @cached_property
    def peer(self):
        peer = Peer(self.brokers)
        self.callback(self.delete_topics)
        return peer

    def new_name(self):
        return f"{self._prefix}-{uuid.uuid4().hex[:6]}"

    def flags(self, topic, text="", **model):
        """For a new model that learns and scores the one topic. Its config is `text`, or the settings of `model`."""
        name = self.new_name()
        config = self.folder / f"{name}.toml"
        config.write_text(text or "[model]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in model.items()))
        topics = "--labelled-topic", topic, "--unlabelled-topic", topic
        return ["-b", self.brokers, "--name", name, "--config", config, *topics]

    def fill(self, stream, count):
        """A new topic of fresh events, which librdkafka writes."""
        topic, values = self.peer.create(self.new_name(), stream.partitions), stream.values(count)
        producer = self.peer.producer(linger_ms=20, compression_type=stream.codec, batch_num_messages=stream.batch)
        for i, value in enumerate(islice(cycle(values), count), 1):
            producer.produce(topic, value, b"e%d" % i)
            if i % 20_000 == 0:
                producer.flush()
        assert producer.flush(120) == 0
        return topic

    def fill_in_bulk(self, values, count):
        """A new topic that goes round these values, for when there are too many to wait for librdkafka."""
        topic = self.peer.create(self.new_name(), 4)
        with closing(KafkaTransport(Settings(bootstrap_servers=self.brokers))) as transport:
            feeder, events = Feeder(transport, topic), Messages.of([(b"e%d" % i, v) for i, v in enumerate(values)])
            while feeder.acknowledged < count:
                feeder.send_all(events[: count - feeder.acknowledged])
        return topic

    def warm(self, topic):
        """Read it through, so that no contestant waits for the disk where another did not."""
        with closing(KafkaTransport(Settings(bootstrap_servers=self.brokers))) as transport:
            for _ in read_spans(transport, topic, transport.spans(topic)):
                pass

    def delete_topics(self):
        if topics := [t for t in self.peer.admin.list_topics(timeout=30).topics if t.startswith(self._prefix)]:
            for deletion in self.peer.admin.delete_topics(topics).values():
                deletion.result()

    def timed(self, *command, env=None):
        """Run it to its end."""
        with (self.folder / "output").open("w+") as output:
            began = time.monotonic()
            process = subprocess.Popen(map(str, command), stdout=output, stderr=output, env=os.environ | (env or {}))
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.monotonic() - began, status
            output.seek(max(output.tell() - 10_000, 0))
            text = output.read()
        assert status == 0, f"{command} failed:\n{text}"
        return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, text)


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value)
