"""Trains weights and thresholds on events for which scorers had no model, by replaying them into a LaggingModel."""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from stream_nb.data.arrays import Floats, Ints
from stream_nb.data.batch import LabelledBatch
from stream_nb.model.pipeline import MANY_ROWS, LaggingModel
from stream_nb.model.score_counts import ScoreCounts
from stream_nb.model.stacking import Stacking
from stream_nb.service.learner.budget import Budget
from stream_nb.service.learner.shards import FetchedEvents
from stream_nb.service.published import PublishedModel
from stream_nb.service.snapshots.shard import Shard


class _Part(NamedTuple):
    shard: Shard
    events: LabelledBatch
    recorded_ms: Floats
    delays_ms: Floats


class Backlog:
    def __init__(self) -> None:
        self._budget = Budget()
        self._lagging: LaggingModel | None = None
        self._earliest: list[_Part] = []  # since the last save
        self._began_ms = np.inf

    def __bool__(self) -> bool:
        return bool(self._earliest)

    def add(self, shard: Shard, fetched: FetchedEvents, rows: Ints) -> None:
        held = [len(part.events) for part in self._earliest if part.shard is shard]
        if not held or sum(held) < self._budget.left():
            events = replace(fetched.events, times_ms=fetched.times_ms)[rows]
            recorded_ms = fetched.recorded_ms[rows].astype(np.float64)
            self._earliest.append(_Part(shard, events, recorded_ms, fetched.delays_ms[rows]))

    def train(self, stacking: Stacking, live: PublishedModel, counts_scores: bool) -> None:
        parts, self._earliest = sorted(self._earliest, key=lambda part: part.shard.partition), []
        if not parts:
            self._lagging = None
            return
        partitions = np.repeat([part.shard.partition for part in parts], [len(part.events) for part in parts])
        if not (count := int(min(self._budget.left(), len(partitions)))):
            return
        self._budget.take(count)
        # A partition may hold a single class, so mix the partitions. The model would learn a fixed rotation.
        keys = np.random.default_rng(len(partitions)).random(len(partitions))
        order = np.argsort(keys[np.lexsort((keys, partitions))], kind="stable")[:count]
        shards, batches, *times = zip(*parts, strict=True)
        events = reduce(LabelledBatch.followed_by, batches)[order]
        self._lagging = self._lagging or LaggingModel(live.pipeline.copy(), MANY_ROWS)
        state = self._lagging.pipeline.state
        state.stacking, state.graded = stacking, ScoreCounts()
        self._lagging.train(events, *self._clocks(events, *(np.concatenate(each)[order] for each in times)))
        for shard in shards:
            shard.state.stacking = stacking
        if counts_scores:
            max(shards, key=lambda shard: shard.state.tick).state.graded.add(state.graded)

    def _clocks(self, events: LabelledBatch, recorded_ms: Floats, delays_ms: Floats) -> tuple[Floats, Floats]:
        """When each event was due for scoring, and when it was labelled."""
        own_ms, joined = events.times_ms, ~np.isnan(delays_ms)
        assert own_ms is not None
        # Otherwise an event that is older than the topic's first record says nothing of the labels' delay.
        self._began_ms = min(self._began_ms, recorded_ms.min())
        delayed = joined | (own_ms >= self._began_ms) & (own_ms < recorded_ms)
        return np.where(delayed, own_ms, np.inf), np.where(joined, own_ms + delays_ms, recorded_ms)
