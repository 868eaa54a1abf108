"""The model as Python programs use it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.model import frames
from stream_nb.model.batch import Numbers
from stream_nb.model.classifier import Classifier
from stream_nb.model.settings import ModelSettings
from stream_nb.model.statistics import Statistics
from stream_nb.model.storage import StoredStatistics, seal, unseal
from stream_nb.model.summary import summarise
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
        self._buffer.append((check_features(x), check_label(y), check_weight(weight)))
        if len(self._buffer) >= _BUFFERED_ROWS:
            self._flush()

    def learn_many(self, X: Any, y: Any, weights: Any = None) -> None:
        """X is a 2-D array, a data frame or a list of dicts."""
        batch = frames.to_batch(X, self.statistics.features)
        self.statistics.learn(batch, frames.to_labels(y, len(batch)), frames.to_weights(weights, len(batch)))
        self._classifier = None

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Label, float]:
        """Empty before any learning."""
        classifier = self.classifier
        posteriors = classifier.posteriors(Numbers.sparse([check_features(x)]))
        return dict(zip(classifier.labels, posteriors[0].tolist(), strict=True))

    def predict_one(self, x: Mapping[Any, Any]) -> Label | None:
        """None before any learning. A tie goes to the class that sorts first."""
        posteriors = self.predict_proba_one(x)
        return max(posteriors, key=posteriors.__getitem__, default=None)

    def predict_proba_many(self, X: Any) -> Any:
        """One column for each of `classes`: a data frame for a data frame, otherwise an array."""
        return frames.like(X, self.classifier.posteriors(frames.to_batch(X, self.statistics.features)), self.classes)

    def predict_many(self, X: Any) -> NDArray[Any]:
        posteriors = self.classifier.posteriors(frames.to_batch(X, self.statistics.features))
        if not self.classes:
            return np.full(len(posteriors), None)
        alike = len(set(map(type, self.classes))) == 1
        labels: NDArray[Any] = np.array(self.classes, None if alike else object)[posteriors.argmax(axis=1)]
        return labels

    def merge(self, other: "NaiveBayes") -> Self:
        """A new model with this one's settings, as if it had seen both streams."""
        return self.of(Statistics.merged([self.statistics, other.statistics]), self.settings)

    def summary(self) -> dict[str, Any]:
        """The class weights and each feature's statistics, as plain data."""
        return summarise(self.statistics)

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
            self._statistics.learn(Numbers.sparse(rows), labels, np.array(weights))
            self._buffer, self._classifier = [], None
