"""Learning Avro and Protobuf topics through a schema registry, against confluent-kafka's deserializers with river."""

import json
import sys
from itertools import cycle, islice

from benchmarks import peers
from benchmarks.draining import Rate, beside, our_rate
from benchmarks.peers.deserializing import serializer
from benchmarks.streams import Stream
from tests.transport.registry.server import Registry, value_of

EVENTS = 600_000


def run(bench):
    events = [json.loads(value) for value in Stream().values(EVENTS)]
    for format in filter(bench.wants, ("Avro", "Protobuf")):
        with Registry() as registry:
            topic, producer = bench.peer.create(bench.new_name(), 4), bench.peer.producer(linger_ms=20)
            serialize = serializer(format, registry.url, [*events[0]["features"]])
            for i, value in enumerate(islice(cycle([serialize(each, value_of(topic)) for each in events]), EVENTS), 1):
                producer.produce(topic, value, b"e%d" % i)
                if i % 20_000 == 0:
                    producer.flush()
            rates = []
            for _ in range(bench.rounds):
                bench.warm(topic)
                ours = our_rate(
                    bench, "learn", bench.flags(topic), EVENTS, {"STREAM_NB_SCHEMA_REGISTRY_URL": registry.url}
                )
                peer = (
                    peers.HERE / "deserializing.py",
                    format,
                    bench.brokers,
                    registry.url,
                    topic,
                    *events[0]["features"],
                )
                rates.append((ours, Rate.printed(bench.timed(sys.executable, *peer).output)))
        ours, theirs = map(Rate.median, zip(*rates, strict=True))
        yield beside(f"{format}, learn", ours, "confluent-kafka and river", theirs, 2)
        bench.delete_topics()
