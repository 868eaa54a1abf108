"""What each way to read a topic, to decide or to answer costs from Kafka to Kafka, beside the defaults."""

import json
import statistics

from benchmarks.bench import Figure
from benchmarks.draining import ROLES, our_rate
from benchmarks.streams import Stream

STREAM = Stream(numbers=12, keys=3000, classes=3)


def flat(event):
    return {"id": event["id"], "label": event["label"], **event["features"]}


def change(event):
    return {"before": None, "after": flat(event), "source": {"table": "orders"}, "op": "c", "ts_ms": 1_798_900_000_000}


def timed(event):
    return event | {"timestamp": "2027-01-02T09:30:00.250Z"}


# Each case's config, the shape of its records, and how many times fewer of them it is given.
CASES = {
    "defaults": ("", dict, 1),
    "flat records, filtered": ('[fields]\nfeatures = "."\nlearn_where = { label = ["c0", "c1", "c2"] }', flat, 1),
    "Debezium": ('[fields]\nenvelope = "debezium"', change, 5),
    "ISO times with a half-life": ('[model]\nhalf_life = "6h"', timed, 1),
    "a skip by value": ('[[skip]]\nwhere = { customer = "u7" }', dict, 2),
    "alert_rate": ("[model]\nalert_rate = { c0 = 0.01 }", dict, 1),
    "target_accuracy": ("[model]\ntarget_accuracy = 0.9", dict, 1),
    "keep and top": ('[output]\nkeep = ["customer", "f0"]\ntop = 2', dict, 1),
}
EVENTS = 1_500_000


def run(bench):
    events, usual = [json.loads(value) for value in STREAM.values(EVENTS)], {}
    for name, (config, reshape, fewer) in CASES.items():
        if not bench.wants(name) and usual:
            continue
        values, count = [json.dumps(reshape(event)).encode() for event in events], EVENTS // fewer
        topic, rates = bench.fill_in_bulk(values, count), {role: [] for role in ROLES}
        for _ in range(bench.rounds):
            flags = bench.flags(topic, config)
            for role, found in rates.items():
                found.append(our_rate(bench, role, flags, count).per_s)
        bench.delete_topics()
        for role, found in rates.items():
            rate = statistics.median(found)
            yield Figure(f"{name}, {role}", rate, "events/s", "the defaults", usual.setdefault(role, rate))
