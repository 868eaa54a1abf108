"""The Gaussian likelihood of a number, under each of the three scorings."""

import math

import numpy as np

from stream_nb.arrays import Floats, Ints, inlined, kernel
from stream_nb.model.batch import Numbers
from stream_nb.model.moments import COUNT, MEAN, SQUARES, combine
from stream_nb.model.settings import Scoring
from stream_nb.model.statistics import Statistics

RIVER_FLOOR = 1e-9  # river adds this to every density
SKLEARN_SMOOTHING = 1e-9  # scikit-learn adds this share of the largest total variance to every variance
SMALLEST_VARIANCE = 1e-300  # below it, only rounding and decay are left
CENTRE, SHARPNESS, PEAK = 0, 1, 2  # log density = peak - ((x - centre) * sharpness) ** 2


class Gaussian:
    """The curves of one state of the statistics, derived for the features that batches ask about."""

    def __init__(self, statistics: Statistics, classes: Ints, scoring: Scoring) -> None:
        self._statistics, self._classes, self._scoring = statistics, classes, scoring
        self._smoothing = SKLEARN_SMOOTHING * _largest_variance(statistics) if scoring == "sklearn" else 0.0
        self._derived: tuple[tuple[str, ...], Ints, Floats] | None = None

    def add_evidence(self, numbers: Numbers, scores: Floats) -> None:
        """Add each row's log likelihood to `scores`, (rows, classes), up to a constant of the row."""
        if self._derived is None or self._derived[0] != numbers.names:
            self._derived = numbers.names, *self._derive(numbers.names)
        _, curve_of, curves = self._derived
        floor = RIVER_FLOOR if self._scoring == "river" else 0.0
        _add_evidence(numbers.spans, curve_of[numbers.columns], numbers.values, curves, floor, scores)

    def _derive(self, names: tuple[str, ...]) -> tuple[Ints, Floats]:
        """For each name, its row of the curves or -1 if it is no evidence; and the curves, (rows, 3, classes)."""
        features = self._statistics.features.find(names)
        known = np.flatnonzero(features >= 0)
        moments = self._statistics.moments.gather(features[known], self._classes)
        curve_of, curves = np.full(len(names), -1), np.empty((len(known), 3, len(self._classes)))
        _derive(moments, known, self._scoring == "river", self._smoothing, curve_of, curves)
        return curve_of, curves


def _largest_variance(statistics: Statistics) -> float:
    count, _, squares = statistics.moments.overall(len(statistics.features)).T
    return float((squares[count > 0] / count[count > 0]).max(initial=0.0))


@kernel
def _derive(moments: Floats, known: Ints, river: bool, smoothing: float, curve_of: Ints, curves: Floats) -> None:
    for f in range(len(moments)):
        total = overall_mean = overall_squares = within = 0.0
        for c in range(moments.shape[1]):
            total, overall_mean, overall_squares = combine(
                total, overall_mean, overall_squares, moments[f, c, COUNT], moments[f, c, MEAN], moments[f, c, SQUARES]
            )
            within += moments[f, c, SQUARES]
        overall = overall_squares / total
        if not overall > SMALLEST_VARIANCE:
            continue  # constant everywhere
        curve_of[known[f]] = f
        pooled = within / total if within / total > SMALLEST_VARIANCE else overall
        for c in range(moments.shape[1]):
            count, mean = moments[f, c, COUNT], moments[f, c, MEAN]
            variance = moments[f, c, SQUARES] / count + smoothing
            if not variance > SMALLEST_VARIANCE:
                if river:
                    curves[f, CENTRE, c], curves[f, SHARPNESS, c], curves[f, PEAK, c] = 0.0, 0.0, -np.inf
                    continue
                mean, variance = (mean, pooled / count) if count > 0 else (overall_mean, overall + smoothing)
                variance = min(max(variance, SMALLEST_VARIANCE), 1 / SMALLEST_VARIANCE)
            curves[f, CENTRE, c] = mean
            curves[f, SHARPNESS, c] = math.sqrt(0.5 / variance)
            curves[f, PEAK, c] = -0.5 * math.log(2 * math.pi * variance)


@inlined
def _log_density(curves: Floats, f: int, c: int, value: float) -> float:
    distance = (value - curves[f, CENTRE, c]) * curves[f, SHARPNESS, c]
    return curves[f, PEAK, c] - min(distance * distance, 1e300)  # type: ignore[no-any-return]


@kernel
def _add_evidence(spans: Ints, curve_of: Ints, values: Floats, curves: Floats, floor: float, scores: Floats) -> None:
    classes = scores.shape[1]
    for i in range(len(spans)):
        for k in range(spans[i, 2]):
            value, f = values[np.uint64(spans[i, 0] + k)], curve_of[np.uint64(spans[i, 1] + k)]
            if np.isnan(value) or f < 0:
                continue
            if floor:
                for c in range(classes):
                    scores[i, c] += math.log(floor + math.exp(_log_density(curves, f, c, value)))
                continue
            # What all classes share of a far outlier's log density would round the other features' evidence away.
            shared = _log_density(curves, f, 0, value)
            if shared < -1e4:
                for c in range(classes):
                    shared = max(shared, _log_density(curves, f, c, value))
            else:
                shared = 0.0
            for c in range(classes):
                scores[i, c] += _log_density(curves, f, c, value) - shared
