"""How soon a prediction is readable and a label takes effect at 1,000 events/s, and what an idle process costs."""

import json
import os
import time
from pathlib import Path

import confluent_kafka as ck
import numpy as np

from benchmarks.bench import Figure
from tests.support.commands import stop_cleanly

RATE, WARM_UP_S, MEASURE_S, IDLE_S = 1000, 8, 20, 10


def cpu_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def load(brokers, name):
    """When each pair of events was sent; and each prediction with when it was read."""
    producer = ck.Producer({"bootstrap.servers": brokers, "sticky.partitioning.linger.ms": 0})
    while f"{name}.model" not in producer.list_topics().topics:
        time.sleep(0.1)
    consumer = ck.Consumer({"bootstrap.servers": brokers, "group.id": name, "isolation.level": "read_committed"})
    consumer.assign([ck.TopicPartition(f"{name}.predictions", p, ck.OFFSET_BEGINNING) for p in range(4)])
    rows = np.random.default_rng().normal(size=(1000, 20)).round(4).tolist()
    features = [json.dumps({f"f{j}": value for j, value in enumerate(row)}) for row in rows]
    total, sent, read, start = RATE * (WARM_UP_S + MEASURE_S), [], [], time.monotonic()
    while len(read) < total and time.monotonic() < start + WARM_UP_S + MEASURE_S + 30:
        while len(sent) < min((time.monotonic() - start) * RATE, total):
            i = len(sent)
            sent.append(time.monotonic())
            producer.produce(f"{name}.labelled", f'{{"features":{features[i % 1000]},"label":"c{i % 5}"}}')
            producer.produce(f"{name}.unlabelled", f'{{"id":{i},"features":{features[i % 1000]}}}')
        producer.poll(0)
        read += [(time.monotonic(), json.loads(record.value())) for record in consumer.consume(1000, 0.001)]
    consumer.close()
    assert len(read) == total
    return np.array(sent), read


def run(bench):
    name = bench.new_name()
    roles = {role: bench.start(role, "-b", bench.brokers, "--name", name) for role in ("learn", "score")}
    sent, read = load(bench.brokers, name)
    time.sleep(1)
    before = {role: cpu_s(process) for role, process in roles.items()}
    time.sleep(IDLE_S)
    for role, process in roles.items():
        yield Figure(f"{role}, idle", (cpu_s(process) - before[role]) / IDLE_S * 100, "% of a core")
    stop_cleanly(*roles.values())
    bench.delete_topics()
    measured = [(at, prediction) for at, prediction in read if prediction["id"] >= RATE * WARM_UP_S]
    waits = [at - sent[prediction["id"]] for at, prediction in measured]
    # The age of the oldest label that a prediction's model lacked, when that prediction was read.
    ages = [at - sent[p["model_version"]] for at, p in measured if p["model_version"] < len(sent)]
    for what, seconds in (("event to prediction", waits), ("label to scorers", ages)):
        for measure, percent in (("median", 50), ("p99", 99)):
            yield Figure(f"{what}, {measure}", np.percentile(seconds, percent) * 1000, "ms")
