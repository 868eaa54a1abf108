"""How well the published model predicted labelled events before it learned them: overall, recently and over time.

Which version of the model graded an event depends on timing, so these figures can differ from run to run.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import msgspec
import numpy as np

from stream_nb.data.arrays import Floats
from stream_nb.quality.figures import Figures
from stream_nb.quality.tally import GradedBatch, Tally

RECENT_HALF_LIFE = 1000  # in events, over all partitions
INTERVAL_EVENTS, INTERVAL_MS = 50, 10_000  # the newest interval grows until it reaches either
MOST_INTERVALS, MOST_LABELS = 120, 20


class Interval(msgspec.Struct, array_like=True):
    """Sums over consecutive graded events."""

    time_ms: int  # of the last record
    events: int
    errors: int
    loss: float
    predicted: dict[str, int]  # counts of the MOST_LABELS commonest predicted labels

    def plus(self, later: "Interval") -> "Interval":
        predicted = dict((Counter(self.predicted) + Counter(later.predicted)).most_common(MOST_LABELS))
        return Interval(
            later.time_ms, self.events + later.events, self.errors + later.errors, self.loss + later.loss, predicted
        )


class Quality(msgspec.Struct):
    """A shard's tallies and timeline. Snapshots store these fields by name."""

    overall: Tally = msgspec.field(default_factory=Tally)
    recent: Tally = msgspec.field(default_factory=Tally)
    tick: float = 0.0  # how many events all partitions had learned when `recent` was last faded
    timeline: list[Interval] = []  # oldest first; older intervals are longer

    @classmethod
    def merged(cls, parts: Sequence["Quality"]) -> Self:
        whole = cls(tick=max((part.tick for part in parts), default=0.0))
        for part in parts:
            whole.overall.add(part.overall)
            whole.recent.add(part.recent, 2 ** ((part.tick - whole.tick) / RECENT_HALF_LIFE))
        whole.timeline = sorted((each for part in parts for each in part.timeline), key=lambda each: each.time_ms)
        return whole

    def fade(self, tick: float, at_least: float = 0.0) -> None:
        """Fade `recent` up to `tick`, and by `at_least` events, as `tick` may lack other learners' newest events."""
        if (events := max(tick - self.tick, at_least)) > 0:
            faded = Tally()
            faded.add(self.recent, 2 ** (-events / RECENT_HALF_LIFE))
            self.recent, self.tick = faded, max(tick, self.tick)

    def add(self, graded: GradedBatch, weights: Floats, ages: Floats, time_ms: int, settled: bool) -> None:
        """`ages` says how many events of all partitions came after each one, up to `tick`.

        A weight is below 1 if the event's class was sampled more often than others. A model that has not `settled` has
        learned too little for its predicted labels to be a baseline for drift.
        """
        self.overall.add(tally := graded.tally(weights))
        self.recent.add(graded.tally(weights * np.exp2(-ages / RECENT_HALF_LIFE)))
        counts = np.bincount(graded.chosen % len(graded.columns), weights).round().astype(int).tolist()
        commonest = (+Counter(dict(zip(graded.columns, counts, strict=False)))).most_common(MOST_LABELS * settled)
        events, errors = max(round(weights.sum()), 1), round(weights @ ~graded.correct)
        newest = Interval(time_ms, events, errors, tally.loss, dict(commonest))
        timeline = self.timeline
        if timeline and timeline[-1].events < INTERVAL_EVENTS and time_ms - timeline[-1].time_ms < INTERVAL_MS:
            newest = timeline.pop().plus(newest)
        timeline.append(newest)
        if len(timeline) > MOST_INTERVALS:  # join the two neighbours that are smallest for their age
            sizes = np.array([interval.events for interval in timeline])
            first = int(np.argmin((sizes[:-1] + sizes[1:]) / np.cumsum(sizes[::-1])[::-1][1:]))
            timeline[first : first + 2] = [timeline[first].plus(timeline[first + 1])]


@dataclass(frozen=True)
class IntervalFigures:
    time_ms: int  # of the last record
    events: int
    accuracy: float
    log_loss: float
    predicted: dict[str, int]


@dataclass(frozen=True)
class LiveFigures:
    overall: Figures
    recent: Figures
    timeline: list[IntervalFigures]  # oldest first

    @classmethod
    def of(cls, quality: Quality) -> Self:
        intervals, step = quality.timeline, len(quality.timeline) // (MOST_INTERVALS + 1) + 1
        joined = (reduce(Interval.plus, intervals[first : first + step]) for first in range(0, len(intervals), step))
        timeline = [
            IntervalFigures(i.time_ms, i.events, 1 - i.errors / i.events, i.loss / i.events, i.predicted)
            for i in joined
        ]
        return cls(Figures.of(quality.overall), Figures.of(quality.recent), timeline)
