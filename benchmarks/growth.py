"""What ten times the events, features or classes cost in time and in memory, from records to predictions."""

import time
import tracemalloc
from dataclasses import replace
from itertools import cycle, islice

from benchmarks.bench import Figure
from benchmarks.streams import SHAPES, Stream
from stream_nb.model.settings import ModelSettings
from stream_nb.service.learner.shards import ShardUpdater
from stream_nb.service.published import PublishedModel
from stream_nb.service.scorer.records import RecordScorer, pieces
from stream_nb.service.snapshots.shard import Shard
from stream_nb.settings import Settings
from tests.support.data import records_of

EVENTS, FETCH_BYTES = 10_000, 1 << 20
BASES = {"numbers": Stream(), **{name: SHAPES[name] for name in ("mixed", "kernel", "adaptive")}}


def work(settings, fetches):
    learner, scorer = ShardUpdater(settings), RecordScorer(FETCH_BYTES, settings)
    shard = Shard(0, "", settings.shape(), 0, 0)
    for records in fetches:
        learner.learn(shard, records)
    published = PublishedModel({0: Shard.from_bytes(shard.to_bytes())}, settings.model)
    for records in fetches:
        for piece in pieces(published, records):
            scorer.score(published, piece)


def cost(bench, stream, count):
    """The least seconds, and the peak of memory that Python and numpy allocate, the input apart."""
    values, settings = stream.values(count), Settings(model=ModelSettings(**stream.model))
    records, step = records_of(list(islice(cycle(values), count))), FETCH_BYTES // len(values[0])
    fetches, seconds = [records.between(first, first + step) for first in range(0, count, step)], []
    for _ in range(bench.rounds + 1):
        began = time.perf_counter()
        work(settings, fetches)
        seconds.append(time.perf_counter() - began)
    tracemalloc.start()
    work(settings, fetches)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return min(seconds), peak


def run(bench):
    for name, stream in BASES.items():
        larger = {
            "events": (stream, 10 * EVENTS),
            "features": (replace(stream, numbers=10 * stream.numbers, categories=10 * stream.categories), EVENTS),
            "classes": (replace(stream, classes=10 * stream.classes), EVENTS),
        }
        base = cost(bench, stream, EVENTS) if bench.wants(name) else None
        for what, case in larger.items() if base else ():
            for measure, before, after in zip(("time", "memory"), base, cost(bench, *case), strict=True):
                yield Figure(f"{name}, {measure} for ten times the {what}", after / before, "times", goal=12)
