"""What a second process adds, and how large the snapshots are. docs/sizing.md draws the conclusions."""

import time

from benchmarks.bench import Figure
from benchmarks.draining import ROLES, records_done
from benchmarks.streams import SHAPES, Stream
from stream_nb.devtools.broker import free_port
from stream_nb.model.settings import ModelSettings
from stream_nb.service.learner.shards import ShardUpdater
from stream_nb.service.published import PublishedModel
from stream_nb.service.snapshots.shard import Shard
from stream_nb.settings import Settings
from tests.support.commands import stop_cleanly
from tests.support.data import records_of
from tests.support.peer import wait_until

EVENTS, WINDOW_S = 10_000_000, 3
MODELS = ("200 classes", "2,000 numbers", "adaptive", "kernel", "text", "a million words")


def joint_rate(bench, role, flags, processes):
    """Once they have shared out the partitions."""
    ports = [free_port() for _ in range(processes)]
    workers = [bench.start(role, "--metrics-port", port, *flags) for port in ports]
    wait_until(lambda: all("reading" in worker.log() for worker in workers) and all(map(records_done, ports)))
    time.sleep(0.5)
    began, before = time.monotonic(), sum(map(records_done, ports))
    time.sleep(WINDOW_S)
    done, seconds = sum(map(records_done, ports)), time.monotonic() - began
    assert done < EVENTS, "the backlog ran out"
    stop_cleanly(*workers)
    return (done - before) / seconds


def snapshot_costs(name, stream):
    settings = Settings(model=ModelSettings(**stream.model))
    shard = Shard(0, "", settings.shape(), 0, 0)
    ShardUpdater(settings).learn(shard, records_of(stream.values(EVENTS)))
    data, seconds = shard.to_bytes(), []
    for _ in range(3):
        began = time.perf_counter()
        PublishedModel({partition: Shard.from_bytes(data) for partition in range(4)}, settings.model)
        seconds.append(time.perf_counter() - began)
    yield Figure(f"{name}, one snapshot", len(data) / 1000, "kB")
    yield Figure(f"{name}, to open and merge one", min(seconds) * 1000 / 4, "ms")


def run(bench):
    if bench.wants("processes"):
        topic = bench.fill_in_bulk(Stream().values(EVENTS), EVENTS)
        models = [bench.flags(topic) for _ in range(2)]
        for role in ROLES:
            one, two = (joint_rate(bench, role, flags, count) for count, flags in enumerate(models, 1))
            yield Figure(f"two processes, {role}", two, "events/s", "one", one)
        bench.delete_topics()
    for name, stream in ({"20 numbers": Stream()} | {name: SHAPES[name] for name in MODELS}).items():
        if bench.wants(name):
            yield from snapshot_costs(name, stream)
