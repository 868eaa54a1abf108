"""From posteriors to a label: by fixed thresholds, or by those that meet `alert_rate` and `target_accuracy`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_nb.data.arrays import Floats, Ints
from stream_nb.data.values import Label, label_key
from stream_nb.model.score_counts import CONFIDENCE, ScoreCounts, log_odds, probability
from stream_nb.model.settings import ModelSettings

NO_LABEL = -1
FEWEST_GRADED, FEWEST_ALERTS = 100, 3  # that a threshold is derived from
_HALF_LIFE, _ALERTS_A_HALF_LIFE = 2000, 50  # in graded events; a low alert rate needs a longer memory
_USUAL_RATE = 0.005  # a class without an alert rate is remembered long enough to be given this one


@dataclass(frozen=True)
class DecisionInForce:
    thresholds: dict[str, float]
    min_confidence: float | None
    unmet: list[str]  # the settings that have too few graded events to go by


class Decision:
    def __init__(self, labels: list[Label], settings: ModelSettings, graded: ScoreCounts) -> None:
        self._labels, self._settings, self._unmet = labels, settings, list[str]()
        self._confidence, self._thresholds = settings.min_confidence, dict(settings.thresholds or {})
        self._least_log_odds: dict[str, float] = {}  # the derived thresholds, which may be too near 1 for a float
        for label, rate in (settings.alert_rate or {}).items():
            edges, events, _ = graded.from_the_top(label)
            if events[-1] < max(FEWEST_GRADED, FEWEST_ALERTS / rate):
                if not labels or label in map(label_key, labels):  # a label that is no class draws a notice instead
                    self._unmet.append(f"alert_rate of {label!r}")
                continue
            self._least_log_odds[label] = float(np.interp(rate * events[-1], events, edges))
            self._thresholds[label] = probability(self._least_log_odds[label])
        if target := settings.target_accuracy:
            edges, events, right = graded.from_the_top(CONFIDENCE)
            if events[-1] < FEWEST_GRADED:
                self._unmet.append("target_accuracy")
                self._confidence = target
            else:  # half a wrong event more, so that a few lucky ones prove nothing
                self._least_log_odds[CONFIDENCE] = edges[right >= target * (events + 0.5)].min(initial=np.inf)
                self._confidence = probability(self._least_log_odds[CONFIDENCE])

    def in_force(self) -> DecisionInForce:
        return DecisionInForce(self._thresholds, self._confidence, self._unmet)

    def choose(self, posteriors: Floats) -> Ints:
        """For each row, the chosen class's column, or NO_LABEL. A tie goes to the class that sorts first."""
        if not self._labels:
            return np.full(len(posteriors), NO_LABEL)
        if not self._thresholds:
            return self._if_sure(posteriors, posteriors.argmax(axis=1))
        keys = [*map(label_key, self._labels)]
        thresholds = np.array([self._thresholds.get(key, np.nan) for key in keys])
        free, reached = np.isnan(thresholds), posteriors >= thresholds
        for column, key in enumerate(keys):
            if key in self._least_log_odds:
                reached[:, column] = log_odds(posteriors, column) >= self._least_log_odds[key]
        otherwise = self._if_sure(posteriors, np.where(free | ~free.any(), posteriors, -1).argmax(axis=1))
        # Among the labels that reach their thresholds, take the highest posterior / threshold.
        margins = np.where(reached, (posteriors + 1e-300) / np.maximum(thresholds, 1e-300), 0)
        return np.where(reached.any(axis=1), margins.argmax(axis=1), otherwise)

    def _if_sure(self, posteriors: Floats, chosen: Ints) -> Ints:
        if CONFIDENCE in self._least_log_odds:
            chosen[log_odds(posteriors, chosen) < self._least_log_odds[CONFIDENCE]] = NO_LABEL
        elif self._confidence:
            chosen[posteriors[np.arange(len(chosen)), chosen] < self._confidence] = NO_LABEL
        return chosen


def fading(settings: ModelSettings, events: Any) -> Callable[[str], Any]:
    """By histogram: what is left of a weight after this many events. Takes a number or an array."""

    def factor(key: str) -> Any:
        rate = 1.0 if key == CONFIDENCE else (settings.alert_rate or {}).get(key, _USUAL_RATE)
        return np.exp2(-events / max(_HALF_LIFE, _ALERTS_A_HALF_LIFE / rate))

    return factor
