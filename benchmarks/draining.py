"""Rates from Kafka to Kafka: one process drains a topic, timed from its first records done to its last save."""

import json
import re
import statistics
import time
from contextlib import suppress
from datetime import datetime
from urllib.request import urlopen

from benchmarks import peers
from benchmarks.bench import Figure
from stream_nb.devtools.broker import free_port

ROLES = ("learn", "score")


def records_done(port):
    with urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
        return sum(map(float, re.findall(rb"^stream_nb_records_total.* (.*)$", answer.read(), re.MULTILINE)))


def our_rate(bench, role, flags, count, env=None):
    options = "--drain", "--log-format", "json", "--metrics-port", (port := free_port())
    worker = bench.start(role, *options, *flags, env=env)
    done = 0
    while not done and worker.poll() is None:
        time.sleep(0.03)
        with suppress(OSError):
            done, began = "reading" in worker.log() and records_done(port), time.time()
    assert worker.wait() == 0, worker.log()
    reports = [line for line in map(json.loads, worker.log().splitlines()) if " records in " in line["message"]]
    assert sum(int(line["message"].split()[0].replace(",", "")) for line in reports) == count
    return (count - done) / (datetime.fromisoformat(reports[-1]["time"]).timestamp() - began)


def peer_rate(bench, peer, role, stream, topic, count):
    sample, output = bench.folder / "sample.json", bench.peer.create(bench.new_name(), stream.partitions)
    sample.write_text(json.dumps(list(stream.events(max(500, 5 * stream.classes)))))
    usage = bench.timed(*peers.command(peer), role, bench.brokers, topic, output, count, sample)
    return float(usage.output.split()[-1])


def race(bench, name, stream, count, goals):
    """`goals` are by peer: for learning, and for scoring. The contestants take turns."""
    topic, rates = bench.fill(stream, count), {(who, role): [] for who in ("ours", *goals) for role in ROLES}
    for _ in range(bench.rounds):
        flags = bench.flags(topic, **stream.model)
        for (who, role), found in rates.items():
            bench.warm(topic)
            ours = who == "ours"
            found.append(
                our_rate(bench, role, flags, count) if ours else peer_rate(bench, who, role, stream, topic, count)
            )
    bench.delete_topics()
    medians = {key: statistics.median(found) for key, found in rates.items()}
    for i, role in enumerate(ROLES):
        for peer, goal in goals.items():
            yield Figure(
                f"{name}, {role}", medians["ours", role], "events/s", peers.NAMES[peer], medians[peer, role], goal[i]
            )
