"""Rates from Kafka to Kafka: one process drains a topic, timed from its first records done to its last save."""

import json
import os
import re
import statistics
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from benchmarks import peers
from benchmarks.bench import Figure
from stream_nb.devtools.broker import free_port

ROLES = ("learn", "score")


class Rate(NamedTuple):
    per_s: float
    cpu_us: float  # for each event

    @classmethod
    def printed(cls, output):
        return cls(*map(float, output.split()[-2:]))

    @classmethod
    def median(cls, rates):
        return cls(*map(statistics.median, zip(*rates, strict=True)))


def beside(name, ours, peer, theirs, goal):
    return Figure(name, ours.per_s, "events/s", peer, theirs.per_s, goal, cpu_us=(ours.cpu_us, theirs.cpu_us))


def cpu_s(process):
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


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
            done, began, began_cpu_s = "reading" in worker.log() and records_done(port), time.time(), cpu_s(worker)
    os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)  # which leaves its times to be read
    used_s = cpu_s(worker) - began_cpu_s
    assert worker.wait() == 0, worker.log()
    reports = [line for line in map(json.loads, worker.log().splitlines()) if " records in " in line["message"]]
    assert sum(int(line["message"].split()[0].replace(",", "")) for line in reports) == count
    ended = datetime.fromisoformat(reports[-1]["time"]).timestamp()
    return Rate((count - done) / (ended - began), used_s * 1e6 / (count - done))


def peer_rate(bench, peer, role, stream, topic, count):
    sample, output = bench.folder / "sample.json", bench.peer.create(bench.new_name(), stream.partitions)
    sample.write_text(json.dumps(list(stream.events(max(500, 5 * stream.classes)))))
    usage = bench.timed(*peers.command(peer), role, bench.brokers, topic, output, count, sample)
    return Rate.printed(usage.output)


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
    medians = {key: Rate.median(found) for key, found in rates.items()}
    for i, role in enumerate(ROLES):
        for peer, goal in goals.items():
            yield beside(f"{name}, {role}", medians["ours", role], peers.NAMES[peer], medians[peer, role], goal[i])
