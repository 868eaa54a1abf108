"""What `evaluate` reports: a tally's figures, a series and a ranking. docs/evaluation.md defines each figure."""

import math
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from stream_nb.data.values import label_key
from stream_nb.errors import Refusal
from stream_nb.quality.curves import CurvePoint, curve
from stream_nb.quality.figures import ClassFigures, Figures, ReliabilityBin
from stream_nb.quality.ranking import Binary, Ranking
from stream_nb.quality.tally import SMALLEST_POSTERIOR, UNDECIDED, GradedBatch, Tally

_MOST_WINDOWS = 200


@dataclass(frozen=True)
class SeriesPoint:
    """The events after the previous point, up to event number `events`."""

    events: int
    accuracy: float
    log_loss: float


@dataclass(frozen=True)
class Evaluation:
    method: str
    events: int
    accuracy: float | None
    log_loss: float | None
    log_loss_of_known_classes: float | None
    macro_f1: float
    macro_recall: float
    undecided: int
    coverage: float | None
    labelled_accuracy: float | None
    average_precision: float | None
    baselines: dict[str, float]
    classes: dict[str, ClassFigures]  # the true labels, sorted
    confusion: dict[str, dict[str, int]]  # by true label, then by predicted label, without the undecided events
    binary: Binary | None
    series: list[SeriesPoint]
    reliability: list[ReliabilityBin]
    precision_recall: list[CurvePoint]
    accuracy_coverage: list[CurvePoint]


class Evaluator:
    """Collects graded batches into an Evaluation. Its memory does not grow with the number of events."""

    def __init__(self) -> None:
        self._tally = Tally()
        self._events = self._unlearned = 0  # all events, and those of a class that the model had not learned
        self._rankings: dict[str, Ranking] | None = {}  # by class; None once there is a third class
        self._width, self._windows = 1, np.zeros((_MOST_WINDOWS, 3))  # events, correct events, loss

    def add(self, graded: GradedBatch) -> None:
        self._tally.add(graded.tally())
        self._extend_series(graded)
        self._rank(graded)
        self._events += len(graded.truths)
        self._unlearned += int(np.count_nonzero(graded.true_columns < 0))

    def result(self, method: str, baselines: dict[str, int], positive: str | None = None) -> Evaluation:
        """`baselines` holds how many events each baseline got right."""
        if not self._events:
            raise Refusal("every event is of a retired class: check [model.classes]")
        figures, known = Figures.of(self._tally), self._events - self._unlearned
        known_loss = self._tally.loss + self._unlearned * math.log(SMALLEST_POSTERIOR)
        classes = {
            label: replace(each, events=round(each.events), precision=each.precision or 0.0)
            for label, each in sorted(figures.classes.items())
            if each.events
        }
        confusion = {truth: {k: round(n) for k, n in sorted(figures.confusion[truth].items())} for truth in classes}
        undecided = sum(row.pop(UNDECIDED, 0) for row in confusion.values())
        binary = self._binary(classes, positive)
        return Evaluation(
            method=method,
            events=self._events,
            accuracy=figures.accuracy,
            log_loss=figures.log_loss,
            log_loss_of_known_classes=known_loss / known if known else None,
            macro_f1=fmean(each.f1 for each in classes.values()),
            macro_recall=fmean(each.recall or 0.0 for each in classes.values()),
            undecided=undecided,
            coverage=figures.coverage,
            labelled_accuracy=figures.labelled_accuracy,
            average_precision=binary.average_precision if binary else None,
            baselines={name: count / self._events for name, count in baselines.items()},
            classes=classes,
            confusion=confusion,
            binary=binary,
            series=[
                SeriesPoint(i * self._width + int(n), correct / n, loss / n)
                for i, (n, correct, loss) in enumerate(self._windows.tolist())
                if n
            ],
            reliability=[replace(each, events=round(each.events)) for each in figures.reliability],
            precision_recall=curve(self._tally.scores, label_key(binary.positive)) if binary else [],
            accuracy_coverage=figures.accuracy_coverage,
        )

    def _extend_series(self, graded: GradedBatch) -> None:
        rows = np.column_stack([np.ones(len(graded.truths)), graded.correct, graded.losses])
        while self._events + len(rows) > self._width * _MOST_WINDOWS:
            halved = self._windows[::2] + self._windows[1::2]
            self._width, self._windows = 2 * self._width, np.vstack([halved, np.zeros_like(halved)])
        np.add.at(self._windows, (self._events + np.arange(len(rows))) // self._width, rows)

    def _rank(self, graded: GradedBatch) -> None:
        columns = {label: i for i, label in enumerate(graded.columns[:-1])}
        if self._rankings is None or len(classes := {*self._rankings, *columns, *graded.truths.distinct}) > 2:
            self._rankings = None
            return
        for label in classes:
            ranking = self._rankings.setdefault(label, Ranking(earlier_events=self._events))
            ranking.add(graded.posteriors[:, columns.get(label, -1)], np.array([t == label for t in graded.truths]))

    def _binary(self, classes: dict[str, ClassFigures], positive: str | None) -> Binary | None:
        if positive is not None and (positive not in classes or len(classes) != 2):
            raise Refusal(f"--positive must name one of exactly two classes, but the file has {list(classes)[:10]}")
        if not self._rankings or len(classes) != 2:
            return None
        if positive is None:
            positive = min(reversed(classes), key=lambda label: classes[label].events)
        return self._rankings[positive].result(positive)
