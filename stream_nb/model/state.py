"""All that a model has learned: its statistics, its experts and their weights, and the clocks that they fade by."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
        cls, parts: Sequence["State"], settings: ModelSettings, renames: Mapping[Label, Label | None] | None = None
    ) -> Self:
        """Fade each part to the latest clock and add them. Stacking weights are averaged, favouring recent parts."""
        tick = max((part.tick for part in parts), default=0.0)
        time_ms = max((part.time_ms for part in parts if part.statistics.classes), default=0.0)
        whole = cls(Statistics(), sum(part.events for part in parts), tick, time_ms)
        factors = [2.0 ** -_half_lives(settings, tick - p.tick, max(time_ms - p.time_ms, 0)) for p in parts]
        for part, factor in zip(parts, factors, strict=True):
            whole.statistics.absorb(part.statistics, factor, forgetting.FLOOR if settings.half_life else 0.0, renames)
            whole.graded.add(part.graded, decision.fading(settings, tick - part.tick))
        if settings.adaptive:
            for name, (empty, half_life) in EXPERTS.items():
                whole.experts[name] = expert = empty()
                for part, factor in zip(parts, factors, strict=True):
                    if name in part.experts:
                        factor = factor if half_life == math.inf else 2.0 ** ((part.tick - tick) / half_life)
                        expert.absorb(part.experts[name], factor, renames or {})
            shares = [(p.stacking, 2 ** ((p.tick - tick) / 1000) + 1e-9) for p in parts if p.stacking.classes]
            whole.stacking = Stacking.mean(shares, whole.statistics.features, whole.statistics.classes)
        return whole

    def learn(self, events: LabelledBatch, settings: ModelSettings, others: int = 0) -> None:
        """`others` counts the events that other shards have learned."""
        counted, weights = int(np.count_nonzero(events.weights)), events.weights
        if not counted:
            return
        learned, self.events = self.events, self.events + counted
        tick, self.tick = self.tick, max(self.tick + counted, self.events + others)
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
                self.statistics = forgetting.faded(self.statistics, fading[math.inf][0])
        if has_trials(settings):
            learn_after_trials(self.statistics, events, settings, learned, others)
        else:
            self.statistics.learn(events, settings)
        if settings.adaptive:
            readings = Readings(Estimates(self.statistics, np.arange(len(self.statistics.classes)), settings))
            for name, (empty, half_life) in EXPERTS.items():
                expert = self.experts[name] = self.experts.get(name) or empty()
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
