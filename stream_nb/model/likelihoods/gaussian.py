"""The Gaussian likelihood of a number, under each of the three scorings."""

import math
from collections.abc import Iterator

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled, inlined
from stream_nb.data.rows import NamedRows
from stream_nb.data.text import Documents
from stream_nb.model.kinds.readings import Readings
from stream_nb.model.likelihoods.estimates import Estimates, Evidence
from stream_nb.model.stats.clusters import COUNT, MEAN, SQUARES, combine

RIVER_FLOOR = 1e-9  # river adds this to every density
SKLEARN_SMOOTHING = 1e-9  # scikit-learn adds this share of the largest total variance to every variance
SMALLEST_VARIANCE = 1e-300  # below it, only rounding and decay are left
_FAR = -1e4  # a log density below this is an outlier's
_BLOCK = 128  # rows
CENTRE, SHARPNESS, PEAK = 0, 1, 2  # log density = peak - ((x - centre) * sharpness) ** 2


class Gaussian:
    """Each class's Gaussian curve is derived only for the features that a batch holds."""

    def __init__(self, estimates: Estimates) -> None:
        self._estimates, scoring = estimates, estimates.settings.scoring
        self._floor = RIVER_FLOOR if scoring == "river" else 0.0
        self._smoothing = SKLEARN_SMOOTHING * _largest_variance(estimates) if scoring == "sklearn" else 0.0
        self._derived: tuple[tuple[str, ...], Ints, Floats] | None = None

    def add_to(self, scores: Floats, numbers: NamedRows, readings: list[str]) -> None:
        """Add the log likelihood of the numbers that are read as Gaussians to `scores`, up to a constant of the row."""
        derived = self._derived
        if derived is None or derived[0] != numbers.names:
            features = self._estimates.statistics.features.find(numbers.names)
            if readings.count("gaussian") == len(readings):
                curve_of, curves = self._derive(features)
            else:
                curve_of, ours = np.full(len(features), -1), np.array([kind == "gaussian" for kind in readings])
                curve_of[ours], curves = self._derive(features[ours])
            derived = self._derived = numbers.names, curve_of, curves
        _, curve_of, curves = derived
        if numbers.is_dense and len(scores) >= _BLOCK and not self._floor:
            _add_in_blocks(
                numbers.spans, curve_of, numbers.values, curves, scores, np.empty((scores.shape[1] + 2, _BLOCK))
            )
        else:
            _add(numbers.spans, numbers.columns, curve_of, numbers.values, curves, self._floor, _FAR, scores)

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        used = np.bincount(features) > 0
        curve_of, curves = self._derive(used.nonzero()[0])
        each, logs = np.arange(len(values)), np.zeros((len(values), len(self._estimates.classes)))
        spans = np.ones((len(values), 3), np.int64)  # a row for each value
        spans[:, 0] = spans[:, 1] = each
        _add(spans, (used.cumsum() - 1)[features], curve_of, values, curves, self._floor, -np.inf, logs)
        yield Evidence(each, logs)

    def _derive(self, features: Ints) -> tuple[Ints, Floats]:
        """Each feature's row in the curves, or -1 if it gives no evidence; and the curves, (rows, 3, classes)."""
        estimates = self._estimates
        curve_of, curves = np.empty(len(features), np.int64), np.empty((len(features), 3, len(estimates.classes)))
        unit, river = estimates.statistics.unit, self._floor > 0
        _derive(estimates.moments(features), unit, river, self._smoothing, estimates.spread_prior, curve_of, curves)
        return curve_of, curves


def _largest_variance(estimates: Estimates) -> float:
    count, _, squares = estimates.statistics.moments.overall(len(estimates.statistics.features)).T
    count[[kind == "categorical" for kind in Readings(estimates).of_numbers(tuple(estimates.statistics.features))]] = 0
    return float((squares[count > 0] / count[count > 0]).max(initial=0.0))


@compiled
def _derive(
    moments: Floats, unit: float, river: bool, smoothing: float, spread_prior: float, curve_of: Ints, curves: Floats
) -> None:
    classes = moments.shape[1]
    for f in range(len(moments)):
        total = overall_mean = overall_squares = within = 0.0
        for c in range(classes):
            total, overall_mean, overall_squares = combine(
                total, overall_mean, overall_squares, moments[f, c, COUNT], moments[f, c, MEAN], moments[f, c, SQUARES]
            )
            within += moments[f, c, SQUARES]
        overall = overall_squares / total
        curve_of[f] = f if overall > SMALLEST_VARIANCE else -1  # unknown, or constant everywhere
        pooled = within / total if within / total > SMALLEST_VARIANCE else overall
        for c in range(classes if curve_of[f] >= 0 else 0):
            count, mean = moments[f, c, COUNT], moments[f, c, MEAN]
            lent = spread_prior / unit
            variance = (moments[f, c, SQUARES] + lent * overall) / (count + lent) + smoothing
            if not (count > 0 and variance > SMALLEST_VARIANCE):
                if river:
                    curves[f, CENTRE, c], curves[f, SHARPNESS, c], curves[f, PEAK, c] = 0.0, 0.0, -np.inf
                    continue
                mean, variance = (mean, pooled / (count * unit)) if count > 0 else (overall_mean, overall + smoothing)
                variance = min(max(variance, SMALLEST_VARIANCE), 1 / SMALLEST_VARIANCE)
            curves[f, CENTRE, c] = mean
            curves[f, SHARPNESS, c] = math.sqrt(0.5 / variance)
            curves[f, PEAK, c] = -0.5 * math.log(2 * math.pi * variance)


@inlined
def _curve(curves: Floats, f: int, c: int) -> tuple[float, float, float]:
    row, column = np.uint64(f), np.uint64(c)
    return curves[row, CENTRE, column], curves[row, SHARPNESS, column], curves[row, PEAK, column]


@inlined
def _log_density(curve: tuple[float, float, float], value: float) -> float:
    distance = (value - curve[CENTRE]) * curve[SHARPNESS]
    return curve[PEAK] - min(distance * distance, 1e300)


@inlined
def _shared(curves: Floats, f: int, value: float, far: float) -> float:
    """An outlier's huge log densities would round away other features' evidence, so their largest is subtracted."""
    shared = _log_density(_curve(curves, f, 0), value)
    if not shared < far:
        return 0.0
    for c in range(curves.shape[2]):
        shared = max(shared, _log_density(_curve(curves, f, c), value))
    return shared


@compiled
def _add(
    spans: Ints, columns: Ints, curve_of: Ints, values: Floats, curves: Floats, floor: float, far: float, scores: Floats
) -> None:
    classes = scores.shape[1]
    for i in range(len(spans)):
        for k in range(spans[i, 2]):
            value, f = values[np.uint64(spans[i, 0] + k)], curve_of[np.uint64(columns[np.uint64(spans[i, 1] + k)])]
            if np.isnan(value) or f < 0:
                continue
            if floor:
                for c in range(classes):
                    scores[i, c] += math.log(floor + math.exp(_log_density(_curve(curves, f, c), value)))
                continue
            shared = _shared(curves, f, value, far)
            for c in range(classes):
                scores[i, c] += _log_density(_curve(curves, f, c), value) - shared


@compiled
def _add_in_blocks(spans: Ints, curve_of: Ints, values: Floats, curves: Floats, scores: Floats, work: Floats) -> None:
    """The same sums as `_add` makes of dense rows. A loop over rows is vectorised even if the classes are few."""
    classes, column, shared = scores.shape[1], work[-1], work[-2]
    for first in range(0, len(spans), _BLOCK):
        starts, block = spans[first : first + _BLOCK], scores[first : first + _BLOCK]
        work[:] = 0.0
        for k in range(len(curve_of)):
            if curve_of[k] < 0:
                continue
            for i in range(len(block)):
                column[i] = values[np.uint64(starts[i, 0] + k)]
                shared[i] = _shared(curves, curve_of[k], column[i], _FAR)
            for c in range(classes):
                curve, sums = _curve(curves, curve_of[k], c), work[c]
                for i in range(len(block)):
                    sums[i] += 0.0 if np.isnan(column[i]) else _log_density(curve, column[i]) - shared[i]
        for i in range(len(block)):
            for c in range(classes):
                block[i, c] += work[c, i]
