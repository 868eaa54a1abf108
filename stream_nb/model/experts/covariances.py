"""Each class's covariances between numbers, as Welford's co-moments. They repair what correlated numbers count twice.

There are two pieces of evidence: linear discriminant analysis, in which the classes share one covariance, and each
class's own covariance, shrunk towards the shared one, under Student's t.
"""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Self

import msgspec
import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled, inlined
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.names import Names
from stream_nb.data.values import Label
from stream_nb.model.experts.protocol import ExpertEvidence, Piece, Prepared, first_names, renamed_classes
from stream_nb.model.kinds.readings import Readings
from stream_nb.model.likelihoods.combined import Likelihoods
from stream_nb.model.settings import NUMERIC_KINDS
from stream_nb.model.stats.forgetting import FLOOR
from stream_nb.model.stats.stored import array_bytes, floats_of, require

MAX_NUMBERS, MAX_COVARIANCES = 64, 1 << 19  # the second is over all classes
_FREEDOM = 10.0  # of Student's t
_CLIP = 10.0
_EVENTS_AT_A_TIME = 128
# For each pair of numbers, over the events that have both: their weight, the two means, and the co-moment.
_WEIGHT, _ROW_MEAN, _COLUMN_MEAN, COMOMENT = range(4)
_PIECES = tuple(Piece((), aspect, 0.08, title="(numbers together)") for aspect in ("shared", "own"))


class Covariances:
    def __init__(self) -> None:
        self.classes: Names[Label] = Names()
        self.numbers: Names[str] = Names()
        self.moments: Floats = np.zeros((0, 4, 0, 0))  # (classes, 4, numbers, numbers), on and below the diagonal

    @property
    def size(self) -> int:
        return self.moments.size // 8  # four numbers for each pair, and only half of the square is used

    def learn(self, events: LabelledBatch, readings: Readings) -> None:
        numbers, settings = readings.both_ways(events.features).numbers, readings.settings
        if settings.has_counts:
            numbers = numbers.without({name for name in numbers.names if settings.numeric_kind(name) == "counts"})
        if not numbers.names:
            return
        classes = self._widen(events.labels, numbers.names)
        present, classes = np.unique(classes, return_inverse=True) if len(events) > 1 else (classes, 0 * classes)
        moments = _moments_of(numbers.matrix(tuple(self.numbers)), classes, events.weights, len(present))
        _merge(self.moments, present, np.arange(len(self.numbers)), moments, 1.0)

    def scale(self, factor: float) -> None:
        if factor != 1:
            self.moments[:, _WEIGHT::COMOMENT] *= factor

    def absorb(self, other: Self, factor: float, renames: Mapping[Label, Label | None]) -> None:
        theirs, labels = renamed_classes(other.classes, renames)
        classes = self._widen(labels, tuple(other.numbers))
        _merge(self.moments, classes, self.numbers.find(tuple(other.numbers)), other.moments[theirs], factor)

    def stored(self) -> Any:
        rows, columns = np.tril_indices(len(self.numbers))
        return [*self.classes], [*self.numbers], array_bytes(self.moments[:, :, rows, columns])

    def restore(self, stored: Any) -> None:
        labels, names, data = msgspec.convert(stored, tuple[list[Label], tuple[str, ...], bytes])
        self._widen(labels, names)
        require(tuple(self.numbers) == names, "name")
        rows, columns = np.tril_indices(len(names))
        self.moments[:, :, rows, columns] = floats_of(data, 1).reshape(len(self.classes), 4, len(rows))

    def prepare(self, labels: list[Label], textbook: Likelihoods) -> Prepared:
        """Numbers that are no quantities are left out, and so are those with strays, which would swamp the rest."""
        names, estimates = tuple(self.numbers), textbook.estimates
        used = np.array(
            [kind != "counts" and kind in NUMERIC_KINDS for kind in textbook.readings.of_numbers(names)], bool
        )
        if len(fences := estimates.fences(estimates.statistics.features.find(names))):
            used &= np.isinf(fences).all(axis=1)
        return Prepared(partial(self._evidence, *_factorise(self.moments, self.classes.find(labels), used)), clip=_CLIP)

    def _evidence(self, kept: Ints, means: Floats, factors: Floats, offsets: Floats, batch: Batch) -> ExpertEvidence:
        numbers = batch.numbers.matrix(tuple(self.numbers))
        return ExpertEvidence(_PIECES, *_log_densities(numbers, kept, means, factors, offsets))

    def _widen(self, labels: Iterable[Label], names: tuple[str, ...]) -> Ints:
        """Make room for these classes and, within the limits, these numbers. Returns each label's class."""
        classes, old = self.classes.add(labels), self.moments
        most = min(MAX_NUMBERS, math.isqrt(MAX_COVARIANCES // max(len(self.classes), 1)))
        kept = first_names(before := tuple(self.numbers), names, most)
        if kept != before or len(self.classes) > len(old):
            self.numbers = Names({name: i for i, name in enumerate(kept)})
            self.moments = np.zeros((len(self.classes), 4, len(kept), len(kept)))
            _merge(self.moments, np.arange(len(old)), self.numbers.find(before), old, 1.0)
        return classes


@compiled
def _moments_of(numbers: Floats, classes: Ints, weights: Floats, class_count: int) -> Floats:
    """One batch's moments, in two passes: each class's means, and then the sums of deviations and their products."""
    size = numbers.shape[1]
    totals, means, sums = np.zeros((class_count, size)), np.zeros((class_count, size)), np.zeros((class_count, size))
    for event in range(len(numbers)):
        for i in range(size if weights[event] else 0):
            if not np.isnan(numbers[event, i]):
                totals[classes[event], i] += weights[event]
                means[classes[event], i] += (
                    weights[event] / totals[classes[event], i] * (numbers[event, i] - means[classes[event], i])
                )
    # An event with every number adds to `complete` and `sums` only, which saves two thirds of the work.
    moments, complete, steps = np.zeros((class_count, 4, size, size)), np.zeros(class_count), np.empty(size)
    for event in range(len(numbers)):
        c, weight, x, missing = classes[event], weights[event], numbers[event], False
        if not weight:
            continue
        for i in range(size):
            steps[i] = 0.0 if np.isnan(x[i]) else x[i] - means[c, i]
            missing |= np.isnan(x[i])
        complete[c] += weight * (not missing)
        for i in range(size):
            products, step = moments[c, COMOMENT, i], weight * steps[i]
            sums[c, i] += step * (not missing)
            for j in range(i + 1):
                products[j] += step * steps[j]
            for j in range(i + 1 if missing and not np.isnan(x[i]) else 0):
                if not np.isnan(x[j]):
                    moments[c, _WEIGHT, i, j] += weight
                    moments[c, _ROW_MEAN, i, j] += step
                    moments[c, _COLUMN_MEAN, i, j] += weight * steps[j]
    for c in range(class_count):
        for i in range(size):
            for j in range(i + 1):
                weight = moments[c, _WEIGHT, i, j] = moments[c, _WEIGHT, i, j] + complete[c]
                if weight:
                    row_step = (moments[c, _ROW_MEAN, i, j] + sums[c, i]) / weight
                    column_step = (moments[c, _COLUMN_MEAN, i, j] + sums[c, j]) / weight
                    moments[c, COMOMENT, i, j] -= weight * row_step * column_step
                    moments[c, _ROW_MEAN, i, j] = means[c, i] + row_step
                    moments[c, _COLUMN_MEAN, i, j] = means[c, j] + column_step
    return moments


@compiled
def _merge(moments: Floats, classes: Ints, places: Ints, other: Floats, factor: float) -> None:
    """Chan's formula. Both keep their numbers in one order, so what is below the diagonal stays below it."""
    for c in range(len(classes)):
        for i in range(len(places)):
            for j in range(i + 1):
                theirs = other[c, :, i, j]
                if places[i] < 0 or places[j] < 0 or not factor * theirs[_WEIGHT] > 0:
                    continue
                ours = moments[classes[c], :, places[i], places[j]]
                before = ours[_WEIGHT]
                ours[_WEIGHT] += factor * theirs[_WEIGHT]
                share = factor * theirs[_WEIGHT] / ours[_WEIGHT]
                row_step, column_step = theirs[_ROW_MEAN] - ours[_ROW_MEAN], theirs[_COLUMN_MEAN] - ours[_COLUMN_MEAN]
                ours[COMOMENT] += factor * theirs[COMOMENT] + before * share * row_step * column_step
                ours[_ROW_MEAN] += share * row_step
                ours[_COLUMN_MEAN] += share * column_step


@compiled
def _factorise(moments: Floats, classes: Ints, used: Ints) -> tuple[Ints, Floats, Floats, Floats]:
    """Returns the positions of the numbers that vary, and then three arrays whose last axis is the densities.

    Those are each class's with the shared covariance, and then each class's with its own. The arrays are the means,
    the Cholesky factors with their diagonals inverted, and 0 or, for a class without numbers, minus infinity.
    """
    size, width = moments.shape[2], len(classes)
    weights, centres, variances = np.zeros((size, width)), np.zeros(size), np.zeros(size)
    for i in range(size):
        for c in range(width):
            if classes[c] >= 0 and used[i] and moments[classes[c], _WEIGHT, i, i] > FLOOR:
                weights[i, c] = moments[classes[c], _WEIGHT, i, i]
                centres[i] += weights[i, c] * moments[classes[c], _ROW_MEAN, i, i]
        total = weights[i].sum() + 1e-300
        centres[i] /= total
        for c in range(width):
            if weights[i, c]:
                own = moments[classes[c], :, i, i]
                variances[i] += (own[COMOMENT] + weights[i, c] * (own[_ROW_MEAN] - centres[i]) ** 2) / total
    kept = np.flatnonzero(variances > (1e-12 * centres) ** 2 + 1e-200)
    kept = kept[: len(kept) * (len(kept) > 1)]  # one number alone has its Gaussian already
    size = len(kept)
    means, factors, offsets = (
        np.empty((size, 2 * width)),
        np.zeros((size, size, 2 * width)),
        np.full(2 * width, -np.inf),
    )
    totals, scales, prior = (
        np.empty(size),
        np.empty((size, width)),
        size / 2,
    )  # the shared covariance counts for `prior` events
    for p in range(size):
        i = int(kept[p])
        totals[p] = math.sqrt(weights[i].sum() + 1)
        for c in range(width):
            means[p, c] = means[p, width + c] = moments[classes[c], _ROW_MEAN, i, i] if weights[i, c] else centres[i]
            scales[p, c] = 1 / math.sqrt(weights[i, c] + prior)
            if weights[i, c]:
                offsets[c] = offsets[width + c] = 0.0
        for q in range(p + 1):
            j, cell, within = kept[q], factors[p, q], variances[i] * (p == q)
            for c in range(width):
                if weights[i, c] and weights[j, c]:  # as if a missing number had been its class's mean
                    k = classes[c]
                    steps = (moments[k, _ROW_MEAN, i, j] - means[p, c]) * (moments[k, _COLUMN_MEAN, i, j] - means[q, c])
                    cell[width + c] = moments[k, COMOMENT, i, j] + moments[k, _WEIGHT, i, j] * steps
                    within += cell[width + c]
            shared = within / (totals[p] * totals[q]) + 1e-6 * variances[i] * (p == q)
            for c in range(width):
                cell[c], cell[width + c] = shared, (cell[width + c] + prior * shared) * scales[p, c] * scales[q, c]
            for r in range(q):
                for d in range(2 * width):
                    cell[d] -= factors[p, r, d] * factors[q, r, d]
            for d in range(2 * width):
                cell[d] = cell[d] * factors[q, q, d] if q < p else 1 / math.sqrt(max(cell[d], 1e-9 * variances[i]))
    return kept, means, factors, offsets


@compiled
def _log_densities(
    numbers: Floats, kept: Ints, means: Floats, factors: Floats, offsets: Floats
) -> tuple[Ints, Ints, Floats]:
    """Two pieces for each event that has a number. A missing number is taken to be what the earlier ones predict."""
    size, width, block = len(means), len(offsets) // 2, min(len(numbers), _EVENTS_AT_A_TIME)
    rows, logs, n = np.empty(2 * len(numbers), np.int64), np.empty((2 * len(numbers), width)), 0
    given, whitened, squares = np.empty((size, block)), np.empty((size, block)), np.empty(block)
    present, log_scales = np.zeros(block), np.empty(block)
    densities = np.empty((2 * width, block))
    for first in range(0, len(numbers), max(block, 1)):
        count = min(block, len(numbers) - first)
        for e in range(count):
            present[e] = 0
            for p in range(size):
                given[p, e] = numbers[first + e, kept[p]]
                present[e] += not np.isnan(given[p, e])
        for d in range(2 * width):
            squares[:], log_scales[:] = 0.0, 0.0
            for p in range(size):
                _whiten(given, p, means[p, d], factors, d, whitened, squares, log_scales)
            for e in range(count):
                if d < width:
                    densities[d, e] = -0.5 * squares[e]
                else:
                    densities[d, e] = log_scales[e] - 0.5 * (_FREEDOM + present[e]) * math.log1p(squares[e] / _FREEDOM)
        for e in range(count):
            if present[e]:
                for c in range(width):
                    logs[n, c], logs[n + 1, c] = offsets[c] + densities[c, e], offsets[c] + densities[width + c, e]
                rows[n], rows[n + 1], n = first + e, first + e, n + 2
    return rows[:n], np.arange(n) % 2, logs[:n]


@inlined
def _whiten(
    given: Floats, p: int, mean: float, factors: Floats, d: int, whitened: Floats, squares: Floats, log_scales: Floats
) -> None:
    """One step of forward substitution, for number p under density d. The loops run along events, to be vectorised."""
    own, scale, log_scale = np.uint64(p), factors[p, p, d], math.log(factors[p, p, d])
    for e in range(len(squares)):
        whitened[own, e] = given[own, e] - mean
    for q in range(p):
        factor, earlier = factors[p, q, d], np.uint64(q)
        for e in range(len(squares)):
            whitened[own, e] -= factor * whitened[earlier, e]
    for e in range(len(squares)):
        missing = np.isnan(given[own, e])
        whitened[own, e] = 0.0 if missing else whitened[own, e] * scale
        squares[e] += whitened[own, e] * whitened[own, e]
        log_scales[e] += 0.0 if missing else log_scale
