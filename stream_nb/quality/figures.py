"""The figures that people read, derived from a tally."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from stream_nb.data.values import label_key
from stream_nb.model.score_counts import CONFIDENCE
from stream_nb.quality.curves import CurvePoint, average_precision, curve
from stream_nb.quality.tally import UNDECIDED, Tally


@dataclass(frozen=True)
class ClassFigures:
    events: float
    precision: float | None  # None if the class was never predicted
    recall: float | None  # None if the class was never the true label
    f1: float

    @classmethod
    def of(cls, correct: float, predicted: float, events: float) -> Self:
        precision, recall = (correct / total if total else None for total in (predicted, events))
        return cls(events, precision, recall, 2 * correct / (predicted + events))


@dataclass(frozen=True)
class ReliabilityBin:
    """The events whose highest posterior falls in one tenth of the range from 0 to 1."""

    tenth: int
    events: float
    confidence: float  # the mean of the highest posterior
    accuracy: float  # how often the class with the highest posterior was the true one


@dataclass(frozen=True)
class Figures:
    events: float
    accuracy: float | None
    log_loss: float | None
    classes: dict[str, ClassFigures]  # the commonest first
    confusion: dict[str, dict[str, float]]  # by true label, then by predicted label, which is "" for none
    reliability: list[ReliabilityBin]
    coverage: float | None  # the share of events that got a label
    labelled_accuracy: float | None  # the accuracy on those
    positive: str | None  # the rarer of two classes
    average_precision: float | None  # of that class
    precision_recall: list[CurvePoint]  # by that class's posterior
    accuracy_coverage: list[CurvePoint]  # by the highest posterior

    @classmethod
    def of(cls, tally: Tally) -> Self:
        true = {label: sum(row.values()) for label, row in tally.confusion.items()}
        predicted: defaultdict[str, float] = defaultdict(float)
        for row in tally.confusion.values():
            for label, count in row.items():
                predicted[label] += count
        classes = {
            label: ClassFigures.of(tally.confusion.get(label, {}).get(label, 0), predicted[label], true.get(label, 0))
            for label in sorted((true.keys() | predicted) - {UNDECIDED}, key=lambda label: (-true.get(label, 0), label))
        }
        bins = [
            ReliabilityBin(tenth, events, confidence / events, correct / events)
            for tenth, (events, confidence, correct) in sorted(tally.reliability.items())
            if events > 1e-6
        ]
        events, accuracy, scores = tally.events, tally.accuracy, tally.scores
        labelled = sum(predicted[label] for label in classes)
        coverage, positive = labelled / events if events else None, [*classes][1] if len(classes) == 2 else None
        key = label_key(positive) if positive else None
        return cls(
            events, accuracy, tally.log_loss, classes, tally.confusion, bins,
            coverage, (accuracy or 0) / coverage if coverage else None,
            positive, average_precision(scores, key) if key else None, curve(scores, key) if key else [],
            curve(scores, CONFIDENCE),
        )  # fmt: skip
