"""The model as Python programs use it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Floats
from stream_nb.model import frames
from stream_nb.model.adaptive import classifier_of
from stream_nb.model.batch import Batch
from stream_nb.model.classifier import NO_LABEL, Assessment, Classifier
from stream_nb.model.kinds import conform, conform_one
from stream_nb.model.settings import ModelSettings
from stream_nb.model.state import State
from stream_nb.model.statistics import Statistics
from stream_nb.model.storage import StoredDynamics, StoredStatistics, seal, unseal
from stream_nb.model.summary import summarise
from stream_nb.model.values import Features, Label, Timestamp, check_features, check_label, check_weight, epoch_ms

_MAGIC = b"SNBM"
_BUFFERED_ROWS, _MOST_ROWS_A_STEP = 256, 16


class _StoredModel(msgspec.Struct):
    settings: dict[str, Any]
    statistics: StoredStatistics
    dynamics: StoredDynamics = msgspec.field(default_factory=StoredDynamics)


class NaiveBayes:
    """Naive Bayes that learns as events come. The keyword arguments are those of ModelSettings.

    Input is checked before anything changes, so a call that raises leaves the model as it was.

    >>> model = NaiveBayes()
    >>> for length, species in [(1.3, "setosa"), (1.5, "setosa"), (4.4, "versicolor"), (5.0, "versicolor")]:
    ...     model.learn_one({"petal_length": length}, species)
    >>> model.predict_one({"petal_length": 4.1})
    'versicolor'
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = ModelSettings(**settings)
        self._state = State()
        self._buffer: list[tuple[Features, Label, float, float]] = []
        self._classifier: Classifier | None = None
        self._asked: tuple[Features, Batch] | None = None  # the last row scored, which is often learned next

    @classmethod
    def of(cls, state: State, settings: ModelSettings) -> Self:
        """A model that takes `state` as its own."""
        model = cls()
        model._state, model.settings = state, settings
        return model

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError if the bytes are damaged or of a newer format. They are never run as code."""
        try:
            stored = unseal(_MAGIC, data, _StoredModel)
            return cls.of(stored.dynamics.restore(stored.statistics), ModelSettings(**stored.settings))
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot open the model: {error}") from None

    def to_bytes(self) -> bytes:
        stored = _StoredModel(
            asdict(self.settings), StoredStatistics.of(self.statistics), StoredDynamics.of(self.state)
        )
        return seal(_MAGIC, stored)

    def learn_one(self, x: Mapping[Any, Any], y: Label, weight: float = 1.0, timestamp: Timestamp = None) -> None:
        """`timestamp` matters to a half-life in time. It is now by default, and never later."""
        time_ms = (time.time() * 1000 if timestamp is None else epoch_ms(timestamp)) if self.settings.half_life else 0.0
        self._buffer.append((self._checked(x), check_label(y), check_weight(weight), time_ms or 0.0))
        if len(self._buffer) >= _BUFFERED_ROWS:
            self._flush()

    def learn_many(self, X: Any, y: Any, weights: Any = None, timestamps: Any = None) -> None:
        """X is a 2-D array, a data frame or a list of dicts."""
        batch = self._batch(X)
        self.learn_batch(
            batch,
            frames.to_labels(y, len(batch)),
            frames.to_weights(weights, len(batch)),
            frames.to_times_ms(timestamps, len(batch)),
        )

    def learn_batch(
        self,
        batch: Batch,
        labels: Sequence[Label],
        weights: Floats,
        times_ms: Floats | None = None,
        seen: Assessment | None = None,
    ) -> None:
        """For rows that are checked already. `seen` is what `assess` made of them, if it was asked."""
        state, settings = self.state, self.settings
        if settings.half_life_ms:
            times_ms = np.fmin(np.full(len(batch), np.nan) if times_ms is None else times_ms, time.time() * 1000)
        if settings.adaptive and seen is None:
            # Test, then train, in steps that are small beside what is known already.
            first = 0
            while first < len(batch):
                rows = slice(first, first + min(state.events // 64 + 1, _MOST_ROWS_A_STEP))
                part, times, first = batch[rows], None if times_ms is None else times_ms[rows], rows.stop
                self.learn_batch(part, labels[rows], weights[rows], times, self.assess(part))
            return
        if seen is not None and seen.testimony is not None:
            state.trust.learn(seen.testimony, seen.labels, seen.truths(settings.renamed(labels)), weights)
        state.learn(batch, labels, weights, settings, times_ms)
        self._classifier = None

    def assess(self, batch: Batch) -> Assessment:
        """Score rows whose labels are to come."""
        return self.classifier.assess(batch, for_learning=True)

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Label, float]:
        """Empty before any learning."""
        classifier = self.classifier
        posteriors = classifier.posteriors(self._row(x))
        return dict(zip(classifier.labels, posteriors[0].tolist(), strict=True))

    def predict_one(self, x: Mapping[Any, Any]) -> Label | None:
        """None before any learning, and below `min_confidence`. A tie goes to the class that sorts first."""
        seen = self.classifier.assess(self._row(x))
        return None if seen.chosen[0] == NO_LABEL else seen.labels[seen.chosen[0]]

    def explain_one(self, x: Mapping[Any, Any]) -> dict[str, Any]:
        """The prior, each feature's evidence, the marginal and the posterior. Empty before any learning."""
        return self.classifier.explain(self._row(x))[0]

    def predict_proba_many(self, X: Any) -> Any:
        """One column for each of `classes`: a data frame for a data frame, otherwise an array."""
        return frames.like(X, self.classifier.posteriors(self._batch(X)), self.classes)

    def predict_many(self, X: Any) -> NDArray[Any]:
        seen = self.classifier.assess(self._batch(X))
        choices = [*seen.labels, None] if NO_LABEL in seen.chosen else seen.labels
        labels: NDArray[Any] = np.array(choices, None if len(set(map(type, choices))) == 1 else object)[seen.chosen]
        return labels

    def merge(self, other: "NaiveBayes") -> Self:
        """A new model with this one's settings, as if it had seen both streams."""
        if (ours := self.settings.shape()) != (theirs := other.settings.shape()):
            raise ValueError(f"models that count differently cannot be merged: {ours} and {theirs}")
        return self.of(State.merged([self.state, other.state], self.settings), self.settings)

    def summary(self) -> dict[str, Any]:
        """The class weights and each feature's statistics, as plain data."""
        return summarise(self.classifier)

    @property
    def classes(self) -> list[Label]:
        """The labels seen so far, sorted."""
        return list(self.classifier.labels)

    @property
    def state(self) -> State:
        self._flush()
        return self._state

    @property
    def statistics(self) -> Statistics:
        """The longest memory."""
        return self.state.statistics

    @property
    def classifier(self) -> Classifier:
        self._flush()
        if self._classifier is None:
            self._classifier = classifier_of(self._state, self.settings)
        return self._classifier

    def _flush(self) -> None:
        if self._buffer:
            rows, labels, weights, times_ms = zip(*self._buffer, strict=True)
            self._buffer = []
            asked = self._asked if len(rows) == 1 else None
            batch = asked[1] if asked and _same(asked[0], rows[0]) else Batch.of(rows)
            self.learn_batch(batch, labels, np.array(weights), np.array(times_ms))

    def _row(self, x: Mapping[Any, Any]) -> Batch:
        self._flush()
        self._asked = asked = (features := self._checked(x)), Batch.of([features])
        return asked[1]

    def _checked(self, x: Mapping[Any, Any]) -> Features:
        features, kinds = check_features(x), self.settings.features
        return conform_one(features, kinds) if kinds else features

    def _batch(self, table: Any) -> Batch:
        batch, errors = conform(frames.to_batch(table, self.statistics.features), self.settings.features)
        for row, error in errors.items():
            raise ValueError(f"row {row}, {error}")
        return batch


def _same(first: Features, second: Features) -> bool:
    """Python takes True for equal to 1.0."""
    return first == second and [*map(type, first.values())] == [*map(type, map(second.get, first))]
