"""How much an open dashboard slows a learner and a scorer that work through a backlog.

The page asks at most every 3 s, and its requests are made here, because a browser would run on another machine. Each
such period is cut in two: the half with the requests is compared with the quiet half, which cancels the machine's own
changes of speed.
"""

import statistics
import time
from contextlib import suppress
from urllib.request import urlopen

from benchmarks.bench import Figure
from benchmarks.draining import records_done
from benchmarks.streams import Stream
from stream_nb.devtools.broker import free_port

PERIOD_S, EVENTS = 3.0, 8_000_000
PATHS = ("status", "dashboard/model", "dashboard/feature?name=f0")


def rate(metrics_port, page_port=None):
    began, before = time.monotonic(), records_done(metrics_port)
    for path in PATHS if page_port else ():
        urlopen(f"http://127.0.0.1:{page_port}/{path}").read()
    time.sleep(max(began + PERIOD_S / 2 - time.monotonic(), 0))
    return (records_done(metrics_port) - before) / (time.monotonic() - began)


def periods(bench, role, flags, page_port):
    """The rate over each whole period, and over its quiet half."""
    worker, found = bench.start(role, "--drain", "--metrics-port", port := free_port(), *flags), []
    while "reading" not in worker.log():
        time.sleep(0.05)
    time.sleep(2)  # until there is a model to show
    with suppress(OSError):  # it has finished
        while True:
            busy, quiet = rate(port, page_port), rate(port)
            found.append(((busy + quiet) / 2, quiet))
    assert worker.wait() == 0
    return found[:-1]  # in the last, the backlog may have run out


def run(bench):
    topic, found = bench.fill_in_bulk(Stream().values(EVENTS), EVENTS), {"learn": [], "score": []}
    for _ in range(bench.rounds):
        flags = bench.flags(topic)
        server = bench.start("serve", "--port", port := free_port(), *flags)
        while "serving" not in server.log():
            time.sleep(0.05)
        for role, rates in found.items():
            rates += periods(bench, role, flags, port)
        server.terminate()
    for role, rates in found.items():
        watched, alone = map(statistics.fmean, zip(*rates, strict=True))
        yield Figure(f"{role}, dashboard open ({len(rates)} periods)", watched, "events/s", "closed", alone, goal=0.95)
