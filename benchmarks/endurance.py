"""The memory of a learner and a scorer, and the size of the model topic, over 20 million events: 10 GB of disk."""

import re
import time
from pathlib import Path

from benchmarks.bench import Figure
from benchmarks.streams import Stream

EVENTS = 20_000_000


def resident_mb(process):
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def run(bench):
    flags = bench.flags(bench.fill_in_bulk(Stream().values(EVENTS), EVENTS))
    for role in ("learn", "score"):
        worker, sizes = bench.start(role, "--drain", *flags), []
        while worker.poll() is None:
            sizes.append(resident_mb(worker))
            time.sleep(0.1)
        assert worker.returncode == 0, worker.log()
        yield Figure(f"{role}, most memory in the first fifth", max(sizes[: len(sizes) // 5]), "MB")
        yield Figure(f"{role}, most memory", max(sizes), "MB")
    live = {record.key(): len(record.value() or b"") for record in bench.peer.read(f"{flags[3]}.model")}
    yield Figure("live records of the model topic", sum(live.values()) / 1000, "kB")
    bench.delete_topics()
