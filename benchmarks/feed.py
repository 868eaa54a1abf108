"""Rate and peak memory of `feed` on a CSV of 20 numbers, beside a confluent-kafka loop on the start of the same file.

The broker needs 2.5 times the file's size in free disk, until the topics are deleted at the end.
"""

import csv
import json
import random
import time
from itertools import islice

from benchmarks.bench import COMMAND, Figure

FEATURES = [f"x{i}" for i in range(20)]
FILE_BYTES, LOOP_ROWS = 2e9, 500_000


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


def loop(path, rows, peer, topic):
    """Seconds for what a user would write, with the same guarantees."""
    producer = peer.producer(linger_ms=20, queue_buffering_max_messages=LOOP_ROWS)
    started = time.perf_counter()
    with path.open(newline="") as file:
        for row in islice(csv.DictReader(file), rows):
            event = {"id": row["id"], "label": row["label"], "features": {name: float(row[name]) for name in FEATURES}}
            producer.produce(topic, json.dumps(event), row["id"])
    producer.flush()
    return time.perf_counter() - started


def run(bench):
    name, rows = bench.new_name(), write_rows(path := bench.folder / "rows.csv", FILE_BYTES)
    usage = bench.timed(*COMMAND, "feed", path, "-b", bench.brokers, "--name", name)
    assert sum(bench.peer.ends(f"{name}.labelled").values()) == rows
    theirs = LOOP_ROWS / loop(path, LOOP_ROWS, bench.peer, f"{name}.unlabelled")
    assert sum(bench.peer.ends(f"{name}.unlabelled").values()) == LOOP_ROWS
    yield Figure("2 GB of CSV", rows / usage.seconds, "rows/s", "a confluent-kafka loop", theirs, goal=2)
    yield Figure("2 GB of CSV, peak memory", usage.peak_mb, "MB", goal=500)
    bench.delete_topics()
