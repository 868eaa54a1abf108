"""A number as a category: which of a few intervals of about equal weight it falls in (Bouckaert 2004)."""

from collections.abc import Iterator

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled
from stream_nb.data.text import Documents
from stream_nb.model.likelihoods.estimates import Estimates, Evidence

FEWEST_INTERVALS, MOST_INTERVALS = 4, 40


class Binned:
    def __init__(self, estimates: Estimates) -> None:
        self._estimates, bins, unit = estimates, estimates.histograms, estimates.statistics.unit
        self._bounds, self._ends, self._weights, self._totals = _intervals(
            bins.bounds, bins.centres, bins.weights, bins.sums, unit
        )
        self._sizes = self._bounds[1:] - self._bounds[:-1]

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        features = features[owners := self._sizes[features].nonzero()[0]]
        intervals = _locate(self._bounds, self._ends, features, values[owners])
        if len(intervals) < len(self._ends):
            yield Evidence(owners, self._logs_of(features, intervals))
        else:
            everything = np.arange(len(self._sizes)).repeat(self._sizes), np.arange(len(self._ends))
            yield Evidence(owners, self._logs_of(*everything).take(intervals, axis=0))

    def _logs_of(self, features: Ints, intervals: Ints) -> Floats:
        # Doubling the counts halves alpha (Jeffreys' prior), or the intervals' pseudo-counts would swamp small classes.
        counts, totals = 2 * self._weights.take(intervals, axis=0), 2 * self._totals.take(features, axis=0)
        return self._estimates.log_shares(counts, totals, self._sizes[features])


@compiled
def _intervals(
    bounds: Ints, centres: Floats, weights: Floats, sums: Floats, unit: float
) -> tuple[Ints, Floats, Floats, Floats]:
    """Returns each feature's range of intervals, the intervals' upper ends and weights, and each feature's totals."""
    features, classes = len(bounds) - 1, len(weights)
    most = min(len(centres), features * (MOST_INTERVALS + 1))
    ranges, ends, firsts = np.zeros(features + 1, np.int64), np.zeros(most), np.empty(most + 1, np.uint64)
    merged, totals, n = np.empty((most, classes)), np.zeros((features, classes)), 0
    for f in range(features):
        total = sums[bounds[f] : bounds[f + 1]].sum()  # 0 if only classes that are not scored have had the feature
        wanted = np.floor(min(max(np.sqrt(total * unit) / 1.5 + 0.5, FEWEST_INTERVALS), MOST_INTERVALS))
        below, current = 0.0, -1.0
        for b in range(np.uint64(bounds[f]), np.uint64(bounds[f + 1] if total else 0)):
            interval = np.floor(wanted * below / total + 1e-9)  # a bin goes whole to the interval that it starts in
            if interval != current:
                if current >= 0:
                    ends[n - 1] = (centres[b - np.uint64(1)] + centres[b]) / 2
                current, firsts[n], n = interval, b, n + 1
            below += sums[b]
        ranges[f + 1], firsts[n] = n, bounds[f + 1]
        for k in range(ranges[f], n):
            for c in range(classes):
                weight = 0.0
                for b in range(firsts[k], firsts[k + 1]):
                    weight += weights[c, b]
                merged[k, c], totals[f, c] = weight, totals[f, c] + weight
    return ranges, ends[:n], merged[:n], totals


@compiled
def _locate(ranges: Ints, ends: Floats, features: Ints, values: Floats) -> Ints:
    found = np.empty(len(values), np.int64)
    for i in range(len(values)):
        low, high = ranges[features[i]], ranges[features[i] + 1] - 1
        while low < high:  # binary search for the first interval that ends above the value
            middle = (low + high) // 2
            low, high = (low, middle) if ends[middle] > values[i] else (middle + 1, high)
        found[i] = low
    return found
