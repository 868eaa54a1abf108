"""The sums behind every quality figure, for files and for live events. Tallies merge and fade."""

from collections.abc import Sequence

import msgspec
import numpy as np

from stream_nb.data.arrays import Floats
from stream_nb.data.names import Coded
from stream_nb.data.values import Label
from stream_nb.model.classifier import Scores
from stream_nb.model.score_counts import ScoreCounts

RELIABILITY_BINS = 10
SMALLEST_POSTERIOR = 1e-15  # clips the log loss
UNDECIDED = ""  # the predicted label of an event that got none


class Tally(msgspec.Struct):
    """Snapshots store these fields by name."""

    loss: float = 0.0  # summed, in nats
    confusion: dict[str, dict[str, float]] = {}  # by true label, then by predicted label
    reliability: dict[int, tuple[float, float, float]] = {}  # by tenth of confidence: events, confidence, correct
    scores: ScoreCounts = msgspec.field(default_factory=ScoreCounts)

    @property
    def events(self) -> float:
        return sum(sum(row.values()) for row in self.confusion.values())

    @property
    def accuracy(self) -> float | None:
        events = self.events
        return sum(row.get(truth, 0) for truth, row in self.confusion.items()) / events if events else None

    @property
    def log_loss(self) -> float | None:
        return self.loss / events if (events := self.events) else None

    def add(self, other: Tally, factor: float = 1.0) -> None:
        """Add `other`, faded by `factor`. Confusion counts that fade to a millionth of an event are dropped."""
        self.loss += other.loss * factor
        self.scores.add(other.scores, lambda key: factor)
        for truth, row in other.confusion.items():
            for predicted, count in row.items():
                if count * factor > 1e-6:
                    ours = self.confusion.setdefault(truth, {})
                    ours[predicted] = ours.get(predicted, 0.0) + count * factor
        for tenth, (events, confidence, correct) in other.reliability.items():
            a, b, c = self.reliability.get(tenth, (0.0, 0.0, 0.0))
            self.reliability[tenth] = a + events * factor, b + confidence * factor, c + correct * factor


class GradedBatch:
    """Predictions compared with their true labels. Each array has a row for each event."""

    def __init__(self, scores: Scores, labels: Sequence[Label]) -> None:
        # The extra last column, -1, stands both for no prediction and for a true class that the model has not learned.
        self.columns = [*map(str, scores.labels), UNDECIDED]
        self.posteriors = np.column_stack([scores.posteriors, np.zeros(len(labels))])
        self.chosen, self.true_columns = scores.chosen, scores.truths(labels)
        pairs = zip(self.true_columns.tolist(), labels, strict=True)
        self.truths = Coded.of(self.columns[column] if column >= 0 else str(label) for column, label in pairs)
        self.correct = (self.chosen == self.true_columns) & (self.true_columns >= 0)
        self.losses = -np.log(
            np.maximum(self.posteriors[np.arange(len(labels)), self.true_columns], SMALLEST_POSTERIOR)
        )

    def tally(self, weights: Floats | None = None) -> Tally:
        weights, width = np.ones(len(self.truths)) if weights is None else weights, len(self.columns)
        scores = ScoreCounts.of(self.columns[:-1], self.posteriors[:, :-1], self.true_columns, lambda key: weights)
        tally = Tally(float(self.losses @ weights), scores=scores)
        cells, places = np.unique(self.truths.codes * width + self.chosen % width, return_inverse=True)
        for cell, count in zip(cells.tolist(), np.bincount(places, weights).tolist(), strict=True):
            tally.confusion.setdefault(self.truths.distinct[cell // width], {})[self.columns[cell % width]] = count
        if width > 1:  # a model without classes has no confidence to measure
            confidence, correct = self.posteriors.max(axis=1), self.posteriors.argmax(axis=1) == self.true_columns
            tenths = np.minimum(confidence * RELIABILITY_BINS, RELIABILITY_BINS - 1).astype(np.int64)
            sums = (np.bincount(tenths, each * weights).tolist() for each in (1, confidence, correct))
            tally.reliability = {tenth: (a, b, c) for tenth, (a, b, c) in enumerate(zip(*sums, strict=True)) if a}
        return tally
