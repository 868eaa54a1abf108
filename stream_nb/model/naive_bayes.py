"""The model as Python programs use it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Floats
from stream_nb.model import frames
from stream_nb.model.batch import Batch
from stream_nb.model.classifier import NO_LABEL, Assessment, Classifier
from stream_nb.model.kinds import as_kind, conform
from stream_nb.model.settings import ModelSettings
from stream_nb.model.statistics import Statistics
from stream_nb.model.storage import StoredStatistics, seal, unseal
from stream_nb.model.summary import summarise
from stream_nb.model.training import train
from stream_nb.model.values import Features, Label, check_features, check_label, check_weight

_MAGIC = b"SNBM"
_BUFFERED_ROWS = 512


class _StoredModel(msgspec.Struct):
    settings: dict[str, Any]
    statistics: StoredStatistics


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
        self._statistics = Statistics()
        self._buffer: list[tuple[Features, Label, float]] = []
        self._classifier: Classifier | None = None

    @classmethod
    def of(cls, statistics: Statistics, settings: ModelSettings) -> Self:
        """A model that takes `statistics` as its own."""
        model = cls(**asdict(settings))
        model._statistics = statistics
        return model

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError if the bytes are damaged or of a newer format. They are never run as code."""
        try:
            stored = unseal(_MAGIC, data, _StoredModel)
            return cls.of(stored.statistics.restore(), ModelSettings(**stored.settings))
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot open the model: {error}") from None

    def to_bytes(self) -> bytes:
        return seal(_MAGIC, _StoredModel(asdict(self.settings), StoredStatistics.of(self.statistics)))

    def learn_one(self, x: Mapping[Any, Any], y: Label, weight: float = 1.0) -> None:
        self._buffer.append((self._checked(x), check_label(y), check_weight(weight)))
        if len(self._buffer) >= _BUFFERED_ROWS:
            self._flush()

    def learn_many(self, X: Any, y: Any, weights: Any = None) -> None:
        """X is a 2-D array, a data frame or a list of dicts."""
        batch = self._batch(X)
        self.learn_batch(batch, frames.to_labels(y, len(batch)), frames.to_weights(weights, len(batch)))

    def learn_batch(
        self,
        batch: Batch,
        labels: Sequence[Label],
        weights: Floats,
        times_ms: Floats | None = None,
        seen: Assessment | None = None,
    ) -> None:
        """For rows that are checked already. `seen` is what `assess` made of them, if it was asked."""
        train(self.statistics, batch, labels, weights, self.settings)
        self._classifier = None

    def assess(self, batch: Batch) -> Assessment:
        return self.classifier.assess(batch)

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Label, float]:
        """Empty before any learning."""
        classifier = self.classifier
        posteriors = classifier.posteriors(Batch.of([self._checked(x)]))
        return dict(zip(classifier.labels, posteriors[0].tolist(), strict=True))

    def predict_one(self, x: Mapping[Any, Any]) -> Label | None:
        """None before any learning, and below `min_confidence`. A tie goes to the class that sorts first."""
        seen = self.assess(Batch.of([self._checked(x)]))
        return None if seen.chosen[0] == NO_LABEL else seen.labels[seen.chosen[0]]

    def explain_one(self, x: Mapping[Any, Any]) -> dict[str, Any]:
        """The prior, each feature's evidence, the marginal and the posterior. Empty before any learning."""
        return self.classifier.explain(Batch.of([self._checked(x)]))[0]

    def predict_proba_many(self, X: Any) -> Any:
        """One column for each of `classes`: a data frame for a data frame, otherwise an array."""
        return frames.like(X, self.classifier.posteriors(self._batch(X)), self.classes)

    def predict_many(self, X: Any) -> NDArray[Any]:
        seen = self.assess(self._batch(X))
        choices = [*seen.labels, None] if NO_LABEL in seen.chosen else seen.labels
        labels: NDArray[Any] = np.array(choices, None if len(set(map(type, choices))) == 1 else object)[seen.chosen]
        return labels

    def merge(self, other: "NaiveBayes") -> Self:
        """A new model with this one's settings, as if it had seen both streams."""
        if (ours := self.settings.shape()) != (theirs := other.settings.shape()):
            raise ValueError(f"models that count differently cannot be merged: {ours} and {theirs}")
        return self.of(Statistics.merged([self.statistics, other.statistics]), self.settings)

    def summary(self) -> dict[str, Any]:
        """The class weights and each feature's statistics, as plain data."""
        return summarise(self.classifier)

    @property
    def classes(self) -> list[Label]:
        """The labels seen so far, sorted."""
        return list(self.classifier.labels)

    @property
    def statistics(self) -> Statistics:
        self._flush()
        return self._statistics

    @property
    def classifier(self) -> Classifier:
        self._flush()
        if self._classifier is None:
            self._classifier = Classifier(self._statistics, self.settings)
        return self._classifier

    def _flush(self) -> None:
        if self._buffer:
            rows, labels, weights = zip(*self._buffer, strict=True)
            self._buffer = []
            self.learn_batch(Batch.of(rows), labels, np.array(weights))

    def _checked(self, x: Mapping[Any, Any]) -> Features:
        features, kinds = check_features(x), self.settings.features
        for name in kinds.keys() & features.keys() if kinds else ():
            try:
                features[name] = as_kind(features[name], kinds[name])
            except ValueError as error:
                raise ValueError(f"feature {name!r}: {error}") from None
        return features

    def _batch(self, table: Any) -> Batch:
        batch, errors = conform(frames.to_batch(table, self.statistics.features), self.settings.features)
        for row, error in errors.items():
            raise ValueError(f"row {row}, {error}")
        return batch
