"""Measuring the textbook and the adaptive model on a sample, beside the majority baseline."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from stream_nb.data.batch import LabelledBatch
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.settings import ModelSettings
from stream_nb.offline.evaluate import prequential

ACCURACY, MACRO_F1 = "accuracy", "macro F1"
BASELINE = "majority baseline"

_LOPSIDED = 0.9  # if one class has this share, accuracy says little
_WORTHWHILE = 0.002  # the adaptive model is slower, so it must gain at least this
_MOST_WORK = 20_000_000  # values times classes, which bounds the time taken
_STEP = 1024
_RUNS_A_CLASS = 4  # at most, in sorted data: it may be a few sorted files, one after another


@dataclass(frozen=True)
class Trial:
    events: int
    figures: dict[str, dict[str, float]]  # by model, then by measure
    measure: str  # the one that decides

    def score(self, model: str) -> float:
        return self.figures[model][self.measure]

    @property
    def best(self) -> str:
        return "adaptive" if self.score("adaptive") >= self.score("textbook") + _WORTHWHILE else "textbook"

    @property
    def beats_baseline(self) -> bool:
        return self.score(self.best) > self.score(BASELINE) + 0.01


def in_fair_order(events: LabelledBatch) -> tuple[LabelledBatch, str | None]:
    """By time, if all have one. Data sorted by class is shuffled, or repeating a label would look like skill."""
    if events.times_ms is not None and not np.isnan(events.times_ms).any():
        events = events[np.argsort(events.times_ms, kind="stable")]
    codes = np.unique(list(map(str, events.labels)), return_inverse=True)[1]
    by_chance = 1 - ((np.bincount(codes) / len(codes)) ** 2).sum()
    changes = np.diff(codes) != 0
    if changes.mean() >= by_chance / 2 or changes.sum() >= _RUNS_A_CLASS * (codes.max() + 1):
        return events, None
    shuffled = events[np.random.default_rng(0).permutation(len(events))]
    return shuffled, "The rows seem to be sorted by class, so the sample was shuffled."


def compare(events: LabelledBatch, settings: ModelSettings) -> Trial:
    """Test, then train, on the same events."""
    work = sum(len(part.entries().rows) for part in events.features.parts) * len(set(events.labels))
    if work > _MOST_WORK:
        most = max(len(events) * _MOST_WORK // work, min(len(events), 500))
        events = events[np.sort(np.random.default_rng(0).permutation(len(events))[:most])]
    shares = [count / len(events) for _, count in Counter(events.labels).most_common()]
    figures = {BASELINE: {ACCURACY: shares[0], MACRO_F1: 2 * shares[0] / (1 + shares[0]) / len(shares)}}
    measure = MACRO_F1 if shares[0] >= _LOPSIDED else ACCURACY
    for name in ("textbook", "adaptive"):
        batches = (events[first : first + _STEP] for first in range(0, len(events), _STEP))
        result = prequential(batches, Pipeline(replace(settings, adaptive=name == "adaptive")))
        figures[name] = {ACCURACY: result.accuracy or 0.0, MACRO_F1: result.macro_f1}
        if result.binary:
            ranking = f"average precision for {result.binary.positive}"
            figures[BASELINE][ranking], figures[name][ranking] = shares[-1], result.binary.average_precision
            measure = ranking if shares[0] >= _LOPSIDED else measure
    return Trial(len(events), figures, measure)
