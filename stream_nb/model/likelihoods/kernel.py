"""Kernel density: a sum of Gaussian kernels, one for each bin of a number's histogram (John and Langley 1995)."""

import math
from collections.abc import Iterator
from threading import Lock

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled, inlined
from stream_nb.data.pair_table import Buckets, PairTable, insert
from stream_nb.data.text import Documents
from stream_nb.model.likelihoods.estimates import Estimates, Evidence
from stream_nb.model.stats.counts import float_keys, key_float

_CACHED_VALUES = 1 << 20  # in addition to the densities at the edges of the bins
_VALUES_AT_A_TIME = 1 << 12
_CENTRE, _SHARPNESS, _HEIGHT = range(3)  # a kernel is height * exp(-sharpness * (x - centre) ** 2)
_NEGLIGIBLE = 40.0  # an exponent this far below the largest adds nothing
_INFINITY_BITS = 0x7FF << 52
_TAYLOR = tuple(1 / math.factorial(power) for power in range(9, -1, -1))


class Kernel:
    """Once a histogram's bins hold more than one value, densities are computed at bin edges and interpolated."""

    def __init__(self, estimates: Estimates) -> None:
        self._estimates, bins = estimates, estimates.histograms
        self._kernels = _kernels(
            bins.bounds, bins.centres, bins.widths, bins.weights, bins.sums, estimates.statistics.unit
        )
        self._varies = self._kernels[-1].sum(axis=1) > 0
        self._cache, self._lock = PairTable(len(estimates.classes)), Lock()

    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterator[Evidence]:
        estimates, classes = self._estimates, len(self._estimates.classes)
        owners = self._varies[features].nonzero()[0]  # a constant feature is no evidence
        features, keys, logs = features[owners], float_keys(values[owners]), np.empty((len(owners), classes))
        with self._lock:  # the cache of densities is the only state that scoring changes
            for first in range(0, len(owners), _VALUES_AT_A_TIME):
                if self._cache.size * classes > _CACHED_VALUES + 2 * estimates.histograms.weights.size:
                    self._cache = PairTable(classes)
                cache, some = self._cache, slice(first, first + _VALUES_AT_A_TIME)
                cache.reserve(2 * len(keys[some]))
                cache.size = _interpolate(
                    cache.buckets, cache.pairs, cache.values, cache.size, *self._kernels, estimates.alpha,
                    estimates.statistics.bins.shifts, features[some], keys[some], logs[some],
                )  # fmt: skip
        yield Evidence(owners, logs)


@inlined
def _silverman(centres: Floats, weights: Floats, unit: float) -> tuple[float, float]:
    """The total weight, and the bandwidth by Silverman's rule of thumb (1986, eq. 3.31)."""
    if not len(centres):
        return 0.0, 0.0
    total = moment = squares = below = lower = upper = 0.0
    for b in range(len(centres)):  # measured from the first centre, so that a constant has exactly no spread
        total, moment = total + weights[b], moment + weights[b] * (centres[b] - centres[0])
    mean = centres[0] + moment / total
    for b in range(len(centres)):
        lower, upper = centres[b] if below < total / 4 else lower, centres[b] if below < total * 0.75 else upper
        below, squares = below + weights[b], squares + weights[b] * (centres[b] - mean) ** 2
    spread = math.sqrt(squares / total)
    spread = min(spread, (upper - lower) / 1.34) if upper > lower else spread
    width = 0.9 * spread * max(total * unit, 1.0) ** -0.2
    return total, width if width > 1e-150 else 0.0


@compiled
def _kernels(
    bounds: Ints, centres: Floats, widths: Floats, weights: Floats, sums: Floats, unit: float
) -> tuple[Ints, Floats, Floats]:
    """For each feature and class, the span of its kernels; the kernels; and for each feature and class, its weight.

    A constant feature has none. A class without spread uses the overall bandwidth. No kernel is narrower than its bin.
    """
    features, classes = len(bounds) - 1, len(weights)
    spans, totals = np.zeros((features, classes, 2), np.int64), np.zeros((features, classes))
    kernels, n = np.empty((3, weights.size + 1)), 0  # the pages that stay unused cost no memory
    for f in range(features):
        overall = _silverman(centres[bounds[f] : bounds[f + 1]], sums[bounds[f] : bounds[f + 1]], unit)[1]
        for c in range(classes if overall else 0):
            first = n
            for b in range(np.uint64(bounds[f]), np.uint64(bounds[f + 1])):
                at, n = np.uint64(n), n + (weights[c, b] > 0)
                kernels[_CENTRE, at], kernels[_SHARPNESS, at], kernels[_HEIGHT, at] = (
                    centres[b],
                    widths[b],
                    weights[c, b],
                )
            sharpness, heights = kernels[_SHARPNESS, first:n], kernels[_HEIGHT, first:n]
            totals[f, c], own = _silverman(kernels[_CENTRE, first:n], heights, unit)
            variance, spans[f, c, 0], spans[f, c, 1] = (own if own else overall) ** 2, first, n
            for k in range(len(heights)):
                sharpness[k] = 0.5 / (variance + sharpness[k] ** 2 / 4)
                heights[k] *= math.sqrt(sharpness[k] * (1 / math.pi))
    return spans, kernels, totals


@inlined
def _decay(x: float) -> float:
    """exp(-x) to 12 digits, for x from 0 to _NEGLIGIBLE. Unlike `math.exp`, it lets a loop be vectorised."""
    root = 0.0
    for coefficient in _TAYLOR:
        root = root * (x * (-1 / 256)) + coefficient
    for _ in range(8):
        root *= root
    return root


@inlined
def _log_mass(centres: Floats, sharpness: Floats, heights: Floats, value: float, terms: Floats, bits: Ints) -> float:
    """The log of the kernels' sum, which is kept relative to its largest exponential. `bits` is a view of `terms`."""
    least, mass = _INFINITY_BITS, 0.0
    for k in range(len(centres)):
        exponent = (value - centres[k]) ** 2 * sharpness[k]
        terms[k] = exponent if exponent < 1e300 else 1e300
    for k in range(len(centres)):  # positive floats sort as their bits do, and only a minimum of integers is vectorised
        least = min(least, bits[k])
    nearest = key_float(least)
    for k in range(len(centres)):
        terms[k] = heights[k] * _decay(terms[k] - nearest) if terms[k] - nearest < _NEGLIGIBLE else 0.0
    for k in range(len(centres)):
        mass += terms[k]
    return np.log(mass) - nearest  # type: ignore[no-any-return]


@compiled
def _interpolate(
    buckets: Buckets, edges: Ints, densities: Floats, size: int,
    spans: Ints, kernels: Floats, totals: Floats, alpha: float,
    shifts: Ints, features: Ints, keys: Ints, logs: Floats,
) -> int:  # fmt: skip
    """Fills in `logs` from the cached densities at the two edges of each value's bin. Returns the cache's size."""
    terms, classes = np.empty((spans[:, :, 1] - spans[:, :, 0]).max()), logs.shape[1]
    bits = terms.view(np.int64)
    for i in range(len(keys)):
        f, shift = features[i], shifts[features[i]]
        below = keys[i] >> shift << shift
        above = below + (1 << shift if shift else 0)
        width = key_float(above) - key_float(below)
        share = (key_float(keys[i]) - key_float(below)) / width if width > 0 else 0.0
        for side, (key, part) in enumerate(((below, 1 - share), (above, share))):
            known = size
            row, size = insert(buckets, edges, size, f, key)
            if size > known:
                _log_densities(spans[f], kernels, totals[f], alpha, key_float(key), terms, bits, densities[row])
            for c in range(classes):
                logs[i, c] = densities[row, c] * part + (logs[i, c] if side else 0.0)
    return size


@inlined
def _log_densities(
    spans: Ints, kernels: Floats, totals: Floats, alpha: float, value: float, terms: Floats, bits: Ints, out: Floats
) -> None:
    """Each class also gets `alpha` events' worth of the density over all classes, as categories do."""
    overall, everyone = -np.inf, 0.0
    for c in range(len(out)):
        own = slice(spans[c, 0], spans[c, 1])
        out[c] = _log_mass(kernels[_CENTRE][own], kernels[_SHARPNESS][own], kernels[_HEIGHT][own], value, terms, bits)
        overall, everyone = np.logaddexp(overall, out[c]), everyone + totals[c]
    overall -= np.log(everyone)
    for c in range(len(out)):
        mixed = np.logaddexp(out[c], np.log(alpha) + overall) - np.log(totals[c] + alpha)
        out[c] = max(mixed if totals[c] > 0 else overall, -1e300)  # finite, for interpolation
