"""How soon a label is in service as the model grows, at 1,000 labels a second; and what following costs a scorer."""

import time
from itertools import cycle

import numpy as np

from benchmarks.bench import Figure
from benchmarks.latency import cpu_s
from benchmarks.streams import Stream
from stream_nb.service.follower import Follower
from stream_nb.settings import Settings
from stream_nb.transport.kafka.transport import KafkaTransport
from tests.support.commands import stop_cleanly
from tests.support.peer import wait_until

RATE, WARM_UP_S, MEASURE_S = 1000, 5, 62  # long enough to include a whole snapshot and a checkpoint
CASES = {  # each with how many events are learned first
    "2,000 words": (Stream(numbers=0, vocabulary=2000), 20_000),
    "a million words": (Stream(numbers=0, vocabulary=1_000_000), 333_000),
    "a million keys, adaptive": (Stream(numbers=4, keys=10**6, classes=2, model={"adaptive": True}), 1_000_000),
    "64 partitions": (Stream(partitions=64), 20_000),
}


def delays_s(bench, topic, values, follower):
    """From sending each label until a follower's model has as many events as had then been sent."""
    producer, known = bench.peer.producer(sticky_partitioning_linger_ms=0), follower.published.version
    sent, served, began = [], [], time.monotonic()
    while (now := time.monotonic()) < began + WARM_UP_S + MEASURE_S:
        while len(sent) < (now - began) * RATE:
            producer.produce(topic, next(values))
            sent.append(now)
        served += [now] * (follower.published.version - known - len(served))
        producer.poll(0.01)
    served += [now] * (len(sent) - len(served))
    return (np.array(served) - sent)[RATE * WARM_UP_S :]


def run(bench):
    for name, (stream, count) in CASES.items():
        if not bench.wants(name):
            continue
        flags = bench.flags(topic := bench.fill_in_bulk(stream.values(count), count), **stream.model)[:-2]
        assert bench.start("learn", "--drain", *flags).wait() == 0
        learner, scorer = (bench.start(role, *flags) for role in ("learn", "score"))
        settings = Settings(bootstrap_servers=bench.brokers, name=flags[3])
        follower = Follower(transport := KafkaTransport(settings), settings)
        wait_until(lambda learner=learner, scorer=scorer: all("partitions" in p.log() for p in (learner, scorer)))
        values, before_s = cycle(stream.values(RATE * (WARM_UP_S + MEASURE_S))), cpu_s(scorer)
        delays, used_s = delays_s(bench, topic, values, follower), cpu_s(scorer) - before_s
        follower.close()
        transport.close()
        stop_cleanly(learner, scorer)
        bench.delete_topics()
        for measure, percent in (("median", 50), ("p99", 99)):
            yield Figure(f"{name}, label to scorers, {measure}", np.percentile(delays, percent) * 1000, "ms")
        yield Figure(f"{name}, following", 100 * used_s / (WARM_UP_S + MEASURE_S), "% of a core")
