"""The model's steps in their order. The library, the learner, the scorer, the file commands and HTTP all call these."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stream_nb.data.arrays import Floats, Ints
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.values import Label
from stream_nb.model.adaptive import PIECES_A_VALUE, AdaptiveClassifier
from stream_nb.model.classifier import Classifier, Scores
from stream_nb.model.decision import fading
from stream_nb.model.notices import Notice, feature_notices, label_notices
from stream_nb.model.score_counts import ScoreCounts
from stream_nb.model.settings import ModelSettings
from stream_nb.model.stacking import Stacking
from stream_nb.model.state import State
from stream_nb.model.stats.statistics import Statistics
from stream_nb.model.summary import Summary

_MOST_POSTERIORS, _MOST_EXPLAINED = 1 << 18, 1 << 10  # rows x classes at a time, which bounds the RAM used
_FEW_ROWS, MANY_ROWS = 16, 128  # to test at a time. The second suits labels that come much later than that.
_MOST_WAITING = 200_000  # events. Any more are learned before their labels' time, to bound the RAM used.


class Pipeline:
    """A model's state with its settings. Batches must have passed `conform`. Thread-safe once it stops learning."""

    def __init__(self, settings: ModelSettings, state: State | None = None) -> None:
        self.settings, self.state = settings, state or State()
        self._classifier: Classifier | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_classifier": None}

    @property
    def classifier(self) -> Classifier:
        if self._classifier is None:
            state, settings = self.state, self.settings
            if renames := settings.renames(state.statistics.classes):
                state = State.merged([state], settings, renames)
            if settings.adaptive:
                self._classifier = AdaptiveClassifier(state, settings)
            else:
                self._classifier = Classifier(state.statistics, settings, state.graded)
        return self._classifier

    @property
    def statistics(self) -> Statistics:
        """The main statistics as they were learned: without the experts, and before any class is renamed."""
        return self.state.statistics

    @property
    def labels(self) -> list[Label]:
        """The classes as they are scored: renamed, and sorted."""
        return self.classifier.labels

    def rows_at_a_time(self, explain: bool = False) -> int:
        most = _MOST_EXPLAINED if explain else _MOST_POSTERIORS // (PIECES_A_VALUE if self.settings.adaptive else 1)
        return max(most // max(len(self.labels), 1), 1)

    def predict(self, batch: Batch, for_learning: bool = False) -> Scores:
        """With `for_learning`, the result keeps what `train` needs once the labels have come."""
        return self.classifier.predict(batch, for_learning)

    def explain(self, batch: Batch) -> list[dict[str, Any]]:
        return self.classifier.explain(batch)

    def truths(self, labels: Sequence[Label]) -> tuple[Ints, Sequence[Label]]:
        """The rows to grade, and their labels after renaming. Rows of a retired class are left out."""
        if not self.settings.classes:
            return np.arange(len(labels)), labels
        renamed = self.settings.renamed(labels)
        return np.flatnonzero([label != "" for label in renamed]), [label for label in renamed if label != ""]

    def timed(self, events: LabelledBatch) -> LabelledBatch:
        """Under a half-life in time, a missing or future event time is replaced by now."""
        if not self.settings.half_life_ms:
            return events
        times_ms = np.full(len(events), np.nan) if events.times_ms is None else events.times_ms
        return replace(events, times_ms=np.fmin(times_ms, time.time() * 1000))

    def learn(self, events: LabelledBatch, predicted: Scores | None = None) -> None:
        """Learn from what was predicted for the events, if the settings need that, and update the statistics."""
        events = self.timed(events)
        if (self.settings.adaptive or self.settings.has_targets) and predicted is None:
            LaggingModel(self).train(events)
            return
        if predicted is not None:
            self.train(events, predicted)
            if self.settings.has_targets:
                self.count_scores(events, predicted)
        self.update(events)

    def train(self, events: LabelledBatch, predicted: Scores, stacking: Stacking | None = None) -> None:
        """Adjust an adaptive model's weights, or `stacking` if given, by comparing `predicted` with the labels."""
        if predicted.evidence is not None:
            truths = predicted.truths(self.settings.renamed(events.labels))
            (stacking or self.state.stacking).learn(predicted.evidence, predicted.labels, truths, events.weights)

    def count_scores(
        self, events: LabelledBatch, predicted: Scores, state: State | None = None, pace: float = 1.0
    ) -> None:
        """Add to the graded scores that thresholds follow: this model's, or those of `state` if given.

        `pace` is how many events of all shards are graded for each of these.
        """
        (rows, labels), state, settings = self.truths(events.labels), state or self.state, self.settings
        weights, truths = np.minimum(events.weights[rows], 1), predicted.truths(labels)
        decay = fading(settings, (weights.sum() - weights.cumsum()) * pace)
        posteriors, wanted = predicted.posteriors[rows], settings.alert_rate or ()
        new = ScoreCounts.of(predicted.labels, posteriors, truths, lambda key: weights * decay(key), wanted)
        new.add(state.graded, fading(settings, weights.sum() * pace))
        state.graded = new

    def update(self, events: LabelledBatch, others: int = 0, delta: State | None = None) -> None:
        """Add the events to the statistics. `others` counts those that other shards have learned."""
        self.state.learn(events, self.settings, others, delta)
        self._classifier = None

    def copy(self) -> Pipeline:
        """A pipeline that can go on learning without changing this one."""
        return Pipeline(self.settings, State.merged([self.state], self.settings))

    def blend(self, stacking: Stacking) -> Stacking:
        """The mean of `stacking` and this model's own weights, for this model's features and classes."""
        parts = [(each, 1.0) for each in (stacking, self.state.stacking) if each.classes]
        return Stacking.mean(parts, self.statistics.features, self.labels)

    def notices(self) -> list[Notice]:
        return feature_notices(self.classifier) + label_notices(self.classifier, self.state.statistics)

    def summary(self) -> dict[str, Any]:
        return Summary(self.classifier).as_data() | {"notices": [notice._asdict() for notice in self.notices()]}


class LaggingModel:
    """Test-then-train for weights and thresholds, in which an event is learned only once its label had arrived.

    Testing on a fresher model than the scorers had would make the short memories look too good, and skew the weights.
    """

    def __init__(self, pipeline: Pipeline, most_rows: int = _FEW_ROWS) -> None:
        """Up to `most_rows` events are scored together, none of them by a model that has learned another."""
        self.pipeline, self._most_rows, self._count = pipeline, most_rows, 0
        self._waiting: deque[tuple[float, LabelledBatch]] = deque()  # each with the time when its labels arrived

    def train(self, events: LabelledBatch, asked_ms: Floats | None = None, labelled_ms: Floats | None = None) -> None:
        """Each event was due for scoring at `asked_ms` and labelled at `labelled_ms`. The default is no delay."""
        for rows in self._steps(len(events)):
            step = events[rows]
            self.catch_up(np.inf if asked_ms is None else asked_ms[rows].min())
            self.pipeline.train(step, scores := self.pipeline.predict(step.features, for_learning=True))
            if self.pipeline.settings.has_targets or len(step) > _FEW_ROWS:  # then it is cheap, and a target may come
                self.pipeline.count_scores(step, scores)
            self._waiting.append((-np.inf if labelled_ms is None else labelled_ms[rows].max(), step))
            self._count += len(step)
        self.catch_up(-np.inf)

    def _steps(self, count: int) -> Iterator[slice]:
        """Slices of rows, each small compared with the number of events seen so far."""
        first = 0
        while first < count:
            rows = slice(first, first + min((self.pipeline.state.events + self._count) // 64 + 1, self._most_rows))
            yield rows
            first = rows.stop

    def catch_up(self, time_ms: float) -> None:
        """Learn the events whose labels have arrived by then.

        At most half of the events so far wait, or a history shorter than the delay would train nothing.
        """
        state = self.pipeline.state
        while self._waiting and (self._waiting[0][0] <= time_ms or self._count > min(state.events, _MOST_WAITING)):
            _, events = self._waiting.popleft()
            self._count -= len(events)
            self.pipeline.update(events)
