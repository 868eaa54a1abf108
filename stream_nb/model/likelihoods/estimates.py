"""What every likelihood is given, and what it gives back."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled, inlined
from stream_nb.data.text import Documents, Tokens
from stream_nb.model.likelihoods.histograms import Histograms
from stream_nb.model.settings import ModelSettings
from stream_nb.model.stats.statistics import Statistics
from stream_nb.model.stats.strays import NO_FENCES, fences_of

Smoothing = tuple[float, bool, bool]  # alpha; whether it is pooled; whether it is the textbook's


@dataclass
class Estimates:
    """Frozen statistics, and values derived from them. `classes` lists the classes to score; -1 is one they lack."""

    statistics: Statistics
    classes: Ints
    settings: ModelSettings
    spread_prior: float = 0.0  # each class's variance is mixed with this many events' worth of the total variance
    longest: Estimates | None = None  # a short memory has too few values to find strays, so uses these fences
    _last_fences: tuple[Ints, Floats] | None = None
    _last_moments: tuple[Ints, Floats] | None = None

    @property
    def uses_heuristics(self) -> bool:
        """Whether scoring leaves out strays, clocks and the like. River and scikit-learn scoring do not."""
        return self.settings.scoring == "standard"

    @property
    def alpha(self) -> float:
        """The setting `alpha`, in the units of the stored weights."""
        return self.settings.alpha / self.statistics.unit

    @property
    def pooled(self) -> bool:
        return self.settings.smoothing == "pooled" and self.settings.scoring == "standard"

    @cached_property
    def histograms(self) -> Histograms:
        return Histograms(self.statistics.bins, self.classes, self.fences(np.arange(len(self.statistics.features))))

    def fences(self, features: Ints) -> Floats:
        """(features, 2): the bounds beyond which values are strays. Empty if no feature has strays."""
        source = self.longest or self
        statistics = source.statistics
        if not self.uses_heuristics or not statistics.moments.clusters.size:
            return NO_FENCES
        if (last := self._last_fences) is None or last[0] is not features:
            numbers = features if source is self else statistics.features.find(self.statistics.features.at(features))
            last = self._last_fences = features, fences_of(statistics, numbers, source.classes)
        return last[1]

    def moments(self, features: Ints) -> Floats:
        """(features, classes, 6), without strays. The answer may be shared, so do not change it."""
        if (last := self._last_moments) is None or last[0] is not features:
            moments = self.statistics.moments.within(features, self.classes, self.fences(features))
            last = self._last_moments = features, moments
        return last[1]

    def log_shares(self, counts: Floats, totals: Floats, distinct: Ints) -> Floats:
        """Smoothed log(counts / totals), all (values, classes). `distinct` counts the values of each one's feature.

        Laplace gives each value a pseudo-count of alpha. Pooled smoothing hands out the same alpha x distinct by the
        values' shares over all classes, so a small class is not drowned in pseudo-counts of words that nobody uses.
        """
        return _log_shares(counts, totals, distinct, self.smoothing)

    @property
    def smoothing(self) -> Smoothing:
        return self.alpha, self.pooled, self.settings.scoring == "standard" or not self.alpha


class Evidence(NamedTuple):
    """Log likelihoods, (pieces, classes). A value may give no piece, or for a text one for each word."""

    owners: Ints  # for each piece, the position of its value
    log_likelihoods: Floats
    words: tuple[Tokens, Ints] | None = None  # if the pieces are words: the batch's tokens, and each piece's position


class Likelihood(Protocol):
    def evidence(self, features: Ints, values: Floats, documents: Documents) -> Iterable[Evidence]:
        """The evidence of each value, whose feature is known. A symbol's value is its position in `documents`."""


@inlined
def smoothed(count: float, total: float, overall_share: float, distinct: int, smoothing: Smoothing) -> float:
    """One class's share of a value. It is 1, which is no evidence, if no class has seen the value."""
    alpha, pooled, textbook = smoothing
    share = (count + (alpha * distinct * overall_share if pooled else alpha)) / (total + alpha * distinct)
    return 1.0 if not overall_share > 0 else overall_share if total == 0 and textbook else share


@compiled
def _log_shares(counts: Floats, totals: Floats, distinct: Ints, smoothing: Smoothing) -> Floats:
    out = np.empty(counts.shape)
    for i in range(len(counts)):
        count = total = 0.0
        for c in range(counts.shape[1]):
            count, total = count + counts[i, c], total + totals[i, c]
        for c in range(counts.shape[1]):
            out[i, c] = np.log(smoothed(counts[i, c], totals[i, c], count / total, distinct[i], smoothing))
    return out
