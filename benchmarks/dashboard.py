"""How much an open dashboard slows a learner and a scorer that work through a backlog.

    python -m benchmarks.dashboard 127.0.0.1:9092 TOPIC [ROUNDS]

TOPIC holds a million or more labelled events. The server runs in both cases; the page's requests are made here, as
often as it makes them at the most, because a browser would run on another machine.
"""

import re
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

from stream_nb.broker import free_port
from tests.support.commands import Processes


def seconds(brokers, topic, watched):
    name, port, found = f"watch-{uuid.uuid4().hex[:6]}", free_port(), {}
    flags = ["-b", brokers, "--name", name, "--labelled-topic", topic, "--unlabelled-topic", topic]
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        processes.start("serve", "--port", port, *flags)
        time.sleep(4)
        for role in ("learn", "score"):
            worker, asked = processes.start(role, "--drain", *flags), time.monotonic() - 2
            while worker.poll() is None:
                if watched and time.monotonic() - asked > 3:
                    asked = time.monotonic()
                    for path in ("status", "dashboard/model", "dashboard/feature?name=f0"):
                        with suppress(OSError):  # there is no model at first
                            urlopen(f"http://127.0.0.1:{port}/{path}").read()
                time.sleep(0.05)
            found[role] = sum(map(float, re.findall(r"records in ([\d.]+) s", worker.log())))
    return found


if __name__ == "__main__":
    runs = [
        (seconds(*sys.argv[1:3], False), seconds(*sys.argv[1:3], True))
        for _ in range(int(sys.argv[3]) if sys.argv[3:] else 3)
    ]
    for role in ("learn", "score"):
        ratios = [watched[role] / alone[role] - 1 for alone, watched in runs]
        print(f"{role}: {statistics.median(ratios):+.1%} (runs: {', '.join(f'{ratio:+.1%}' for ratio in ratios)})")
