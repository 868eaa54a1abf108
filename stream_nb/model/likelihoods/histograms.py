"""The histograms of numeric features, sorted for the kernel and binned likelihoods."""

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled
from stream_nb.model.stats.counts import Counts, key_float


class Histograms:
    """Feature f has the bins from `bounds[f]` up to `bounds[f + 1]`, in ascending order."""

    def __init__(self, bins: Counts, classes: Ints, fences: Floats) -> None:
        """Bins beyond their feature's `fences`, if there are any, hold strays and are left out."""
        vocabulary = bins.vocabulary
        terms, self.bounds, self.centres, self.widths = _bins(
            vocabulary.sorted_rows(), vocabulary.pairs, bins.shifts, fences
        )
        self.weights: Floats = bins.by_class(terms, classes)  # (classes, bins)
        self.sums: Floats = self.weights.sum(axis=0)


@compiled
def _bins(order: Ints, pairs: Ints, shifts: Ints, fences: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    terms, centres, widths = np.empty(len(order), np.int64), np.empty(len(order)), np.empty(len(order))
    bounds, n = np.zeros(len(shifts) + 1, np.int64), 0
    for term in order:
        f, key = np.uint64(pairs[np.uint64(term), 0]), pairs[np.uint64(term), 1]
        lowest, highest = key_float(key << shifts[f]), key_float(((key + 1) << shifts[f]) - 1)
        if not len(fences) or (highest >= fences[f, 0] and lowest <= fences[f, 1]):
            at, n = np.uint64(n), n + 1
            terms[at], centres[at], widths[at], bounds[f + np.uint64(1)] = (
                term,
                (lowest + highest) / 2,
                highest - lowest,
                n,
            )
    for k in range(len(shifts)):  # for the features without bins
        bounds[k + 1] = max(bounds[k + 1], bounds[k])
    return terms[:n], bounds, centres[:n], widths[:n]
