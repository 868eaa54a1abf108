"""All that a model has learned: its statistics, its experts and their weights, and the clocks that they fade by."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Self

import numpy as np

from stream_nb.data.batch import LabelledBatch
from stream_nb.data.values import Label
from stream_nb.model import decision
from stream_nb.model.experts import EXPERTS
from stream_nb.model.experts.protocol import Expert
from stream_nb.model.kinds.readings import Readings
from stream_nb.model.kinds.trials import has_trials, learn_after_trials
from stream_nb.model.likelihoods.estimates import Estimates
from stream_nb.model.score_counts import ScoreCounts
from stream_nb.model.settings import ModelSettings
from stream_nb.model.stacking import Stacking
from stream_nb.model.stats import forgetting
from stream_nb.model.stats.statistics import Statistics


@dataclass
class State:
    statistics: Statistics = field(default_factory=Statistics)
    events: int = 0  # how many events this state has learned
    tick: float = 0.0  # the clock for half-lives in events: it counts the events of all shards
    time_ms: float = 0.0  # the clock for half-lives in time: the latest event's timestamp
    experts: dict[str, Expert] = field(default_factory=dict)  # empty until an adaptive model has learned
    stacking: Stacking = field(default_factory=Stacking)
    graded: ScoreCounts = field(default_factory=ScoreCounts)  # recent events' scores, for thresholds that follow them

    @property
    def size(self) -> int:
        return self.statistics.size + sum(expert.size for expert in self.experts.values())

    @classmethod
    def merged(
        cls, parts: Sequence[State], settings: ModelSettings, renames: Mapping[Label, Label | None] | None = None
    ) -> Self:
        whole = cls()
        whole.add(parts, parts, settings, renames)
        return whole

    def add(
        self, parts: Sequence[State], newest: Sequence[State], settings: ModelSettings,
        renames: Mapping[Label, Label | None] | None = None,
    ) -> None:  # fmt: skip
        """Fade this state and each part to the latest clock, and add them.

        Weights and graded scores are not sums over events. They are those of the `newest` state of each shard.
        """
        tick = max(each.tick for each in (self, *parts))
        time_ms = max((each.time_ms for each in (self, *parts) if each.statistics.classes), default=0.0)

        def factor(state: State, half_life: float = math.inf) -> float:
            if half_life < math.inf:
                return math.exp2((state.tick - tick) / half_life)
            return math.exp2(-_half_lives(settings, tick - state.tick, max(time_ms - state.time_ms, 0)))

        floor = forgetting.FLOOR if settings.half_life else 0.0
        if self.statistics.classes:
            self.statistics = forgetting.faded(self.statistics, factor(self))
        for part in parts:
            self.statistics.absorb(part.statistics, factor(part), floor, renames)
        for name, (empty, half_life) in EXPERTS.items() if settings.adaptive else ():
            if name in self.experts:
                self.experts[name].scale(factor(self, half_life))
            expert = self.experts.setdefault(name, empty())
            for part in (part for part in parts if name in part.experts):
                expert.absorb(part.experts[name], factor(part, half_life), renames or {})
        self.events, self.tick, self.time_ms = self.events + sum(part.events for part in parts), tick, time_ms
        self.graded = ScoreCounts()
        for each in newest:
            self.graded.add(each.graded, decision.fading(settings, tick - each.tick))
        if settings.adaptive:
            shares = [(each.stacking, factor(each, 1000) + 1e-9) for each in newest if each.stacking.classes]
            self.stacking = Stacking.mean(shares, self.statistics.features, self.statistics.classes)

    def learn(
        self, events: LabelledBatch, settings: ModelSettings, others: int = 0, delta: State | None = None
    ) -> None:
        """`others` counts the events that other shards have learned. A `delta` learns these too, as we read them."""
        counted, weights = int(np.count_nonzero(events.weights)), events.weights
        if not counted:
            return
        learned, self.events = self.events, self.events + counted
        tick, self.tick = self.tick, max(self.tick + counted, self.events + others)
        states = [self] if delta is None else [self, delta]
        fading = {math.inf: (1.0, events)}  # by half-life: the factor for what is known, and the discounted events
        if settings.half_life or settings.adaptive:
            # The rows are spread evenly over the ticks since this shard last learned.
            ticks = self.tick - tick
            ticks_ago = (counted - np.cumsum(weights > 0)) * (ticks / counted)
            for half_life in {each for _, each in EXPERTS.values() if settings.adaptive} - {math.inf}:
                discounted = events.with_weights(forgetting.discounted(weights, ticks_ago / half_life))
                fading[half_life] = 2.0 ** (-ticks / half_life), discounted
            if settings.half_life:
                passed_ms, ms_ago = self._advance_time(events) if settings.half_life_ms else (0.0, 0.0)
                events = events.with_weights(forgetting.discounted(weights, _half_lives(settings, ticks_ago, ms_ago)))
                fading[math.inf] = 2.0 ** -_half_lives(settings, ticks, passed_ms), events
                for state in states:
                    state.statistics = forgetting.faded(state.statistics, fading[math.inf][0])
        if has_trials(settings):
            learn_after_trials(self.statistics, events, settings, learned, others)
        else:
            self.statistics.learn(events, settings)
        if delta:
            delta.statistics.learn(events, settings)
            delta.events, delta.tick, delta.time_ms = delta.events + counted, self.tick, self.time_ms
        if settings.adaptive:
            readings = Readings(Estimates(self.statistics, np.arange(len(self.statistics.classes)), settings))
            for state, (name, (empty, half_life)) in product(states, EXPERTS.items()):
                expert = state.experts[name] = state.experts.get(name) or empty()
                factor, discounted = fading[half_life]
                expert.scale(factor)
                expert.learn(discounted, readings)

    def _advance_time(self, events: LabelledBatch) -> tuple[float, Any]:
        """Move `time_ms` to the latest event. Returns how far it moved, and each event's age at the new time."""
        assert events.times_ms is not None
        latest_ms = float(events.times_ms[events.weights > 0].max())
        before_ms = self.time_ms if self.statistics.classes else latest_ms  # not 0: events may predate 1970
        self.time_ms = max(before_ms, latest_ms)
        return self.time_ms - before_ms, np.maximum(self.time_ms - events.times_ms, 0)


def _half_lives(settings: ModelSettings, events: Any, time_ms: Any) -> Any:
    """How many half-lives pass in this many events and this much time. Takes numbers or arrays."""
    return events / (settings.half_life_events or math.inf) + time_ms / (settings.half_life_ms or math.inf)
