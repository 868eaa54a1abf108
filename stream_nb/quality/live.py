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
INTERVAL_EVENTS, INTERVAL_MS = 50, 10_000  # the newest interval grows until it spans either
MOST_INTERVALS, MOST_LABELS = 120, 20
_REACHES = np.array([[1], [3], [9]])  # how many intervals on each side of a boundary are compared
_CHANCE, _MOST_CONTRAST = 9.0, 1000.0  # in squared standard errors


class Interval(msgspec.Struct, array_like=True):
    """Sums over consecutive graded events."""

    time_ms: int  # of the last record
    events: int
    errors: int
    loss: float
    predicted: dict[str, int]  # counts of the MOST_LABELS commonest predicted labels
    first_ms: int | None = None  # `time_ms` before anything was joined on

    @property
    def began_ms(self) -> int:
        return self.time_ms if self.first_ms is None else self.first_ms

    def plus(self, later: Interval) -> Interval:
        predicted = dict((Counter(self.predicted) + Counter(later.predicted)).most_common(MOST_LABELS))
        sums = self.events + later.events, self.errors + later.errors, self.loss + later.loss
        return Interval(later.time_ms, *sums, predicted, self.began_ms)


class Quality(msgspec.Struct):
    """A shard's tallies and timeline. Snapshots store these fields by name."""

    overall: Tally = msgspec.field(default_factory=Tally)
    recent: Tally = msgspec.field(default_factory=Tally)
    tick: float = 0.0  # how many events all partitions had learned when `recent` was last faded
    timeline: list[Interval] = []  # oldest first; older intervals are longer

    @classmethod
    def merged(cls, parts: Sequence[Quality]) -> Self:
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
        self.extend(Interval(time_ms, events, errors, tally.loss, dict(commonest)))

    def extend(self, newest: Interval) -> None:
        timeline = self.timeline
        if timeline and timeline[-1].events < INTERVAL_EVENTS and newest.time_ms - timeline[-1].began_ms < INTERVAL_MS:
            newest = timeline.pop().plus(newest)
        timeline.append(newest)
        if len(timeline) > MOST_INTERVALS:
            # Join the neighbours that are smallest for their age. A boundary at a change stays, as it dates an alarm.
            sizes = np.array([interval.events for interval in timeline])
            costs = (sizes[:-1] + sizes[1:]) / np.cumsum(sizes[::-1])[::-1][1:] * _contrasts(timeline)
            first = int(costs.argmin())
            timeline[first : first + 2] = [timeline[first].plus(timeline[first + 1])]


def _contrasts(timeline: list[Interval]) -> Floats:
    """For each boundary, 1; or more, if errors or a common class's share differ across it by more than chance."""
    labels = [*max(timeline[-20:], key=lambda each: each.events).predicted][:3]
    rows = [(each.events, each.errors, *[each.predicted.get(label, 0) for label in labels]) for each in timeline]
    sums, at = np.cumsum([[0] * len(rows[0]), *rows], axis=0), np.arange(1, len(rows))
    before, after = sums[at] - sums[np.maximum(at - _REACHES, 0)], sums[np.minimum(at + _REACHES, len(rows))] - sums[at]
    m, n = before[..., :1], after[..., :1]
    rate = (before + after) / (m + n)
    squares = (after / n - before / m) ** 2 / (np.maximum(rate * (1 - rate), 1e-9) * (1 / m + 1 / n))
    contrasts: Floats = np.clip(squares.max(axis=(0, 2)) - _CHANCE, 1, _MOST_CONTRAST)
    return contrasts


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
