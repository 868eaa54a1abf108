"""The usual shape, 20 numbers and 5 classes on 4 partitions, from Kafka to Kafka against every peer."""

from benchmarks.draining import race
from benchmarks.streams import Stream


def run(bench):
    yield from race(bench, "20 numbers", Stream(), 2_000_000, {"tuned": (4, 4), "jvm": (4, 4), "quix": (3, 10)})
