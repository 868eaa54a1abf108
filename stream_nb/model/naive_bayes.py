"""The model as Python programs use it."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import wraps
from threading import RLock
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from stream_nb.data import frames
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.values import Features, Label, Timestamp, check_features, check_label, check_weight, epoch_ms
from stream_nb.model.classifier import Classifier, Scores
from stream_nb.model.decision import NO_LABEL
from stream_nb.model.kinds.conform import conform, conform_one
from stream_nb.model.notices import Notice, NoticeLog
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.settings import ModelSettings
from stream_nb.model.state import State
from stream_nb.model.storage import model_bytes, open_model

_BUFFERED_ROWS = 256
_DENSE_VALUES = 1 << 22  # how many cells of a sparse matrix are made dense at a time
# Look for notices from 30 events on, and again whenever the events have grown by a tenth or a second has passed.
_FIRST_NOTICES, _NOTICES_GROWTH, _NOTICES_EVERY_S = 30, 1.1, 1.0


def _locked[Method: Callable[..., Any]](method: Method) -> Method:
    @wraps(method)
    def locked(self: NaiveBayes, *arguments: Any, **named: Any) -> Any:
        with self._lock:
            return method(self, *arguments, **named)

    return cast(Method, locked)


class NaiveBayes:
    """Naive Bayes that learns as events come. The keyword arguments are those of ModelSettings.

    Input is checked before anything changes, so a call that raises leaves the model as it was. Threads may share a
    model: each method holds a lock.

    >>> model = NaiveBayes()
    >>> for length, species in [(1.3, "setosa"), (1.5, "setosa"), (4.4, "versicolor"), (5.0, "versicolor")]:
    ...     model.learn_one({"petal_length": length}, species)
    >>> model.predict_one({"petal_length": 4.1})
    'versicolor'
    """

    def __init__(self, **settings: Any) -> None:
        self._pipeline, self._lock = Pipeline(ModelSettings(**settings)), RLock()
        self._numeric_is_default = "numeric" not in settings
        self._notices, self._noticed, self._noticed_at = NoticeLog(), 0, -math.inf
        self._buffer: list[tuple[Features, Label, float, float]] = []
        self._last_scored: tuple[Features, Batch] | None = None  # the next row learned is often this one
        self._last_scores: tuple[Batch, Classifier, Scores] | None = None  # which an adaptive model learns from

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_last_scores": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=RLock())

    @classmethod
    def of(cls, pipeline: Pipeline) -> Self:
        model = cls()
        model._pipeline, model._noticed = pipeline, pipeline.state.events
        return model

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError if the bytes are damaged or of a newer format. They are never run as code."""
        return cls.of(Pipeline(*open_model(data)))

    @_locked
    def to_bytes(self) -> bytes:
        return model_bytes(self.settings, self._flushed().state)

    @_locked
    def learn_one(self, x: Mapping[Any, Any], y: Label, weight: float = 1.0, timestamp: Timestamp = None) -> None:
        """`timestamp` is used only by a half-life in time. A missing or future one is replaced by now."""
        time_ms = (time.time() * 1000 if timestamp is None else epoch_ms(timestamp)) if self.settings.half_life else 0.0
        self._buffer.append((self._checked(x), check_label(y), check_weight(weight), time_ms or 0.0))
        if len(self._buffer) >= _BUFFERED_ROWS:
            self._flushed()

    @_locked
    def learn_many(self, X: Any, y: Any, weights: Any = None, timestamps: Any = None) -> None:
        """X is a 2-D array, a data frame, a list of dicts or a sparse matrix.

        If a model's first input is a sparse matrix that could be a bag of words, `numeric` is "counts" by default.
        """
        pipeline = self._flushed()
        if frames.is_sparse(X) and self._numeric_is_default and not pipeline.state.events and frames.holds_counts(X):
            pipeline = Pipeline(replace(self.settings, numeric="counts"))
        whole = self._batch(X, pipeline.settings)
        count = len(whole)
        columns = frames.to_labels(y, count), frames.to_weights(weights, count), frames.to_times_ms(timestamps, count)
        events, self._pipeline = LabelledBatch(whole, *columns), pipeline
        for rows, batch in self._with_zeros(X, whole):
            pipeline.learn(events if batch is whole else replace(events[rows], features=batch))
        self._log_notices(at_once=count > pipeline.state.events / 100)

    @_locked
    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Label, float]:
        """Empty before any learning."""
        classifier = self._flushed().classifier
        posteriors = self._scores(x).posteriors if self.settings.adaptive else classifier.posteriors(self._row(x))
        return dict(zip(classifier.labels, posteriors[0].tolist(), strict=True))

    @_locked
    def predict_one(self, x: Mapping[Any, Any]) -> Label | None:
        """None before any learning, and below `min_confidence`. A tie goes to the class that sorts first."""
        scores = self._scores(x)
        return None if scores.chosen[0] == NO_LABEL else scores.labels[scores.chosen[0]]

    @_locked
    def explain_one(self, x: Mapping[Any, Any]) -> dict[str, Any]:
        """The prior, each feature's evidence, the marginal and the posterior. Empty before any learning."""
        return self._flushed().explain(self._row(x))[0]

    @_locked
    def predict_proba_many(self, X: Any) -> Any:
        """One column for each of `classes`: a data frame for a data frame, otherwise an array."""
        return frames.like(X, self._scored(X, self._flushed().classifier.posteriors), self.classes)

    @_locked
    def predict_log_proba_many(self, X: Any) -> Any:
        """The logs of `predict_proba_many`. They stay finite where a posterior would underflow to 0."""
        return frames.like(X, self._scored(X, self._flushed().classifier.log_posteriors), self.classes)

    @_locked
    def predict_many(self, X: Any) -> NDArray[Any]:
        pipeline = self._flushed()
        chosen = self._scored(X, lambda batch: pipeline.predict(batch).chosen)
        return frames.label_array([*pipeline.labels, None] if NO_LABEL in chosen else pipeline.labels).take(chosen)

    def merge(self, other: NaiveBayes) -> Self:
        """A new model with this one's settings, as if it had seen both streams."""
        if (ours := self.settings.shape()) != (theirs := other.settings.shape()):
            raise ValueError(f"models must agree on these settings to be merged, but one has {ours} and one {theirs}")
        first, second = (self, other) if id(self) < id(other) else (other, self)
        with first._lock, second._lock:  # always in the same order, so that two merges cannot deadlock
            state = State.merged([self.pipeline.state, other.pipeline.state], self.settings)
        return self.of(Pipeline(self.settings, state))

    @_locked
    def summary(self) -> dict[str, Any]:
        """The class weights, each feature's statistics and the notices, as plain data."""
        return self._flushed().summary()

    @_locked
    def notices(self) -> list[Notice]:
        """Warnings about features that scoring ignores or reinterprets, and about labels that look wrong."""
        return self._flushed().notices()

    @property
    @_locked
    def classes(self) -> list[Label]:
        """The labels seen so far, sorted."""
        return list(self._flushed().labels)

    @property
    def settings(self) -> ModelSettings:
        return self._pipeline.settings

    @property
    @_locked
    def pipeline(self) -> Pipeline:
        return self._flushed()

    def _flushed(self) -> Pipeline:
        """The pipeline, once it has learned the rows that `learn_one` has buffered."""
        if self._buffer:
            rows, labels, weights, times_ms = zip(*self._buffer, strict=True)
            self._buffer = []
            last = self._last_scored if len(rows) == 1 else None
            batch = last[1] if last and _same(last[0], rows[0]) else Batch.of(rows)
            scored, self._last_scores = self._last_scores, None
            is_current = scored and scored[0] is batch and scored[1] is self._pipeline.classifier
            events = LabelledBatch(batch, labels, np.array(weights), np.array(times_ms))
            self._pipeline.learn(events, scored[2] if scored and is_current else None)
            self._log_notices()
        return self._pipeline

    def _log_notices(self, at_once: bool = False) -> None:
        """Finding notices takes a pass over the whole model, so small updates do it only now and then."""
        events = self._pipeline.state.events
        due = events > _NOTICES_GROWTH * self._noticed or time.monotonic() > self._noticed_at + _NOTICES_EVERY_S
        if events >= _FIRST_NOTICES and (at_once or due):
            self._notices.say(self.notices())
            self._noticed, self._noticed_at = events, time.monotonic()

    def _scores(self, x: Mapping[Any, Any]) -> Scores:
        classifier, batch = self._flushed().classifier, self._row(x)
        self._last_scores = batch, classifier, classifier.predict(batch, for_learning=True)
        return self._last_scores[2]

    def _row(self, x: Mapping[Any, Any]) -> Batch:
        self._last_scored = (features := self._checked(x)), Batch.of([features])
        return self._last_scored[1]

    def _checked(self, x: Mapping[Any, Any]) -> Features:
        settings = self._pipeline.settings
        features = check_features(x, settings.features)
        return conform_one(features, settings) if settings.features or settings.numeric == "counts" else features

    def _batch(self, table: Any, settings: ModelSettings) -> Batch:
        known = self._pipeline.statistics.features
        batch, errors = conform(frames.to_batch(table, known, settings.features), settings)
        for row, error in errors.items():
            raise ValueError(f"row {row}, {error}")
        return batch

    def _with_zeros(self, table: Any, whole: Batch) -> Iterator[tuple[slice, Batch]]:
        """Yield `whole`; or, for a sparse matrix whose zeros are real values, dense slices that include the zeros."""
        only_counts = {self.settings.numeric, *self.settings.features.values()} <= {"counts", "ignore"}
        if only_counts or not frames.is_sparse(table) or not len(whole):
            yield slice(None), whole
            return
        matrix, step = table.tocsr(), max(_DENSE_VALUES // max(table.shape[1], 1), 1)
        for first in range(0, len(whole), step):
            yield slice(first, first + step), self._batch(matrix[first : first + step].toarray(), self.settings)

    def _scored(self, table: Any, score: Callable[[Batch], NDArray[Any]]) -> NDArray[Any]:
        parts = [score(batch) for _, batch in self._with_zeros(table, self._batch(table, self.settings))]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _same(first: Features, second: Features) -> bool:
    """Whether the values and their types are equal. Types matter because Python has True == 1.0."""
    return first == second and [*map(type, first.values())] == [*map(type, map(second.get, first))]
