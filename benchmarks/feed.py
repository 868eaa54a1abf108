"""Rate and peak memory of `feed` on a CSV of 20 numbers, beside a confluent-kafka loop on the start of the same file.

python -m benchmarks.feed 127.0.0.1:9092 [--gb 2]

The broker needs 2.5 times the file's size in free disk, until the topics are deleted at the end.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from itertools import islice
from pathlib import Path

from tests.support.peer import Peer

FEATURES = [f"x{i}" for i in range(20)]
LOOP_ROWS = 500_000


def write_rows(path, size_bytes):
    """Without numpy or polars: a child's peak memory is at least that of this process."""
    draw, rows = random.Random(0), 0
    bodies = [",".join(f"{draw.gauss():.4f}" for _ in FEATURES) + f",c{draw.randrange(5)}\n" for _ in range(10_000)]
    with path.open("w") as file:
        file.write(f"id,{','.join(FEATURES)},label\n")
        while file.tell() < size_bytes:
            file.write("".join(f"e{row},{body}" for row, body in enumerate(bodies, rows)))
            rows += len(bodies)
    return rows


def feed(path, brokers, name):
    """Seconds on the clock, start-up included, and what the process used."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "stream_nb", "feed", path, "-b", brokers, "--name", name]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage


def loop(path, rows, peer, topic):
    """Seconds on the clock and of CPU for what a user would write, with the same guarantees."""
    producer = peer.producer(linger_ms=20, queue_buffering_max_messages=LOOP_ROWS)
    started, cpu_started = time.perf_counter(), time.process_time()
    with path.open(newline="") as file:
        for row in islice(csv.DictReader(file), rows):
            event = {"id": row["id"], "label": row["label"], "features": {name: float(row[name]) for name in FEATURES}}
            producer.produce(topic, json.dumps(event), row["id"])
    producer.flush()
    return time.perf_counter() - started, time.process_time() - cpu_started


def report(who, rows, clock_s, cpu_s):
    print(f"{who}: {rows:,} rows, {rows / clock_s:,.0f} rows/s, {rows / cpu_s:,.0f} rows per second of CPU")


def main(brokers, gb):
    name, peer = f"feed-{uuid.uuid4().hex[:6]}", Peer(brokers)
    with tempfile.TemporaryDirectory() as folder:
        rows = write_rows(path := Path(folder, "rows.csv"), gb * 1e9)
        try:
            clock_s, usage = feed(path, brokers, name)
            assert sum(peer.ends(f"{name}.labelled").values()) == rows
            report("feed", rows, clock_s, usage.ru_utime + usage.ru_stime)
            print(f"feed's peak memory: {usage.ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e6:.0f} MB")
            part, topic = min(rows, LOOP_ROWS), f"{name}.unlabelled"
            report("confluent-kafka loop", part, *loop(path, part, peer, topic))
            assert sum(peer.ends(topic).values()) == part
        finally:
            for topic in peer.admin.list_topics(timeout=30).topics:
                if topic.startswith(f"{name}."):
                    peer.delete(topic)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("brokers")
    parser.add_argument("--gb", type=float, default=2, help="the file's size (default: 2)")
    main(**vars(parser.parse_args()))
