"""A model as data for charts, one feature at a time. The dashboard and the report both draw from it."""

from statistics import fmean
from typing import Any

import numpy as np

from stream_nb.data.arrays import Floats
from stream_nb.data.text import Documents
from stream_nb.model.classifier import Classifier
from stream_nb.model.experts import LONGEST
from stream_nb.model.kinds.readings import NO_EVIDENCE
from stream_nb.model.settings import NUMERIC_KINDS, TEXT_KINDS
from stream_nb.model.stats.clusters import COUNT, MEAN, SQUARES
from stream_nb.model.summary import Summary
from stream_nb.web.sample import Sample

CURVE_POINTS, MOST_BINS = 121, 40  # an odd number, so that a narrow peak in the middle is hit


class Plots:
    """An adaptive model is shown by its longest memory."""

    def __init__(self, classifier: Classifier) -> None:
        self._labels, self._priors, self._likelihoods = classifier.labels, classifier.priors, classifier.likelihoods
        self._estimates, self._summary = self._likelihoods.estimates, Summary(classifier)
        self._names = tuple(self._estimates.statistics.features)

    def overview(self) -> dict[str, Any]:
        """Classes by prior. String features come first, then numeric ones by how well they separate the classes."""
        separations = _separations(self._estimates.statistics.moments.table.items(), len(self._names))
        features: list[dict[str, Any]] = [
            {"name": name, "kind": kind, "separation": share if kind in NUMERIC_KINDS else None}
            for name, share, kind in zip(
                self._names, separations, self._likelihoods.readings.of_features(self._names), strict=True
            )
        ]
        features.sort(key=lambda f: (f["kind"] in NO_EVIDENCE, f["kind"] in NUMERIC_KINDS, -(f["separation"] or 0)))
        order = np.argsort(-self._priors, kind="stable").tolist()
        return {
            "classes": [{"name": str(self._labels[c]), "prior": self._priors[c].item()} for c in order],
            "features": features,
            "trust": _trust(self._summary.of_experts().get("trust")),
        }

    def feature(self, name: str, sample: Sample) -> dict[str, Any] | None:
        readings, features = self._likelihoods.readings, self._estimates.statistics.features.find([name])
        if (f := int(features[0])) < 0:
            return None
        [kind], [as_number], [as_string] = (
            read((name,)) for read in (readings.of_features, readings.of_numbers, readings.of_strings)
        )
        plot = {"name": name, "kind": kind} | self._summary.of_strings(f, as_string, kind)
        if kind in TEXT_KINDS and "text" in plot:
            return plot  # a few of its texts may read as numbers
        if as_number in NUMERIC_KINDS and (moments := self._estimates.moments(features)[0])[:, COUNT].any():
            low, high = next(iter(self._estimates.fences(features)), (-np.inf, np.inf))
            samples = {label: own[(own >= low) & (own <= high)] for label, own in sample.by_class(name).items()}
            plot["numbers"] = self._numbers(f, as_number, moments, {k: own for k, own in samples.items() if len(own)})
        return plot

    def _numbers(self, feature: int, kind: str, moments: Floats, samples: dict[str, Floats]) -> dict[str, Any]:
        """Each class has bins and a grid of its own, so that it is drawn as finely whichever others are beside it."""
        values, seen = np.concatenate([np.empty(0), *samples.values()]), moments[moments[:, COUNT] > 0]
        low, high = _extent(seen, values, abs(seen[0, MEAN]) / 10 + 1)
        classes: dict[str, dict[str, Any]] = {}
        for c in np.flatnonzero(moments[:, COUNT]).tolist():
            label, (count, mean, squares) = str(self._labels[c]), moments[c, : SQUARES + 1].tolist()
            own, deviation = samples.get(label, np.empty(0)), (squares / count) ** 0.5
            span = _extent(moments[c : c + 1], own, (high - low) / 50)
            reach = min(span[0], mean - 4 * deviation), max(span[1], mean + 4 * deviation)
            drawn = {"count": count * self._estimates.statistics.unit, "mean": mean, "deviation": deviation}
            classes[label] = drawn | {"span": span, "reach": reach} | self._curve(feature, kind, c, reach)
            if len(own):
                edges = _edges(own, *span)
                density = np.histogram(own, edges)[0] / (len(own) * np.diff(edges))
                classes[label] |= {"span": edges[[0, -1]].tolist(), "histogram": _rounded(density), "box": _box(own)}
        return {"sampled": len(values), "classes": classes}

    def _curve(self, feature: int, kind: str, column: int, reach: tuple[float, float]) -> dict[str, list[float]]:
        """Empty for a constant feature."""
        grid, likelihood = np.linspace(*reach, CURVE_POINTS), self._likelihoods.likelihood(kind)
        pieces = likelihood.evidence(np.full(CURVE_POINTS, feature), grid, Documents([]))
        return next(({"curve": _rounded(np.exp(logs[:, column]))} for _, logs, _ in pieces if logs.any()), {})


def _trust(weights: dict[str, Any] | None) -> dict[str, Any] | None:
    """The summary's weights, with each memory as one expert beside the others."""
    if not weights:
        return None
    experts = []
    for i, memory in enumerate(weights["memories"]):
        if own := [row[i] for row in weights["features"].values() if row[i] is not None]:
            name = "naive Bayes" if memory == LONGEST else f"naive Bayes of {memory}"
            experts.append({"name": name, "mean": fmean(own), "largest": max(own)})
    return {"experts": experts + [{"name": k} | v for k, v in weights["experts"].items()], "pairs": weights["pairs"]}


def _separations(items: tuple[Any, Floats], features: int) -> list[float | None]:
    """The share of each feature's variance that lies between the classes. None if it has no numbers."""
    owners, (counts, means, squares) = items[0][:, 0], items[1][:, : SQUARES + 1].T
    totals = np.bincount(owners, counts, features)
    with np.errstate(all="ignore"):
        centres = np.bincount(owners, counts * means, features) / totals
        between = np.bincount(owners, counts * (means - centres[owners]) ** 2, features)
        spread = between + np.bincount(owners, squares, features)
        shares = np.where(spread > totals * (1e-14 * centres) ** 2, between / spread, 0)  # less is only rounding error
    return [share if total > 0 else None for share, total in zip(shares.tolist(), totals.tolist(), strict=True)]


def _extent(moments: Floats, values: Floats, lone_margin: float) -> tuple[float, float]:
    """Covers the classes' means, and the sample without its outliers (the curves, for a small sample)."""
    means, reach = moments[:, MEAN], 3 * np.sqrt(moments[:, SQUARES] / moments[:, COUNT])
    ends = np.quantile(values, [0.005, 0.995], method="nearest") if len(values) >= 5 else [means - reach, means + reach]
    points = np.concatenate([means, np.ravel(ends)])
    low, high = float(points.min()), float(points.max())
    margin = max(0.1 * (high - low) or lone_margin, 1e-12 * abs(high), 1e-300)
    return low - margin, high + margin


def _edges(values: Floats, low: float, high: float) -> Floats:
    """Whole numbers get bins of a whole width, or the histogram would look like a comb.

    >>> _edges(np.array([1.0, 2, 3]), 0.8, 3.2).tolist()
    [0.5, 1.5, 2.5, 3.5]
    """
    bins = int(np.clip(2 * np.sqrt(len(values)), 10, MOST_BINS))
    if (values % 1).any() or not np.ptp(values) or max(-low, high) > 1e9:
        return np.linspace(low, high, bins + 1)
    width = np.ceil((high - low) / bins)
    return np.arange(np.ceil(low) - 0.5, np.floor(high) + width, width)


def _box(values: Floats) -> list[float]:
    """Tukey's box plot: the quartiles, and whiskers at the furthest values within 1.5 interquartile ranges.

    >>> _box(np.array([1.0, 2, 3, 4, 100]))
    [1.0, 2.0, 3.0, 4.0, 4.0]
    """
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
    inside = values[(values >= lower - 1.5 * (upper - lower)) & (values <= upper + 1.5 * (upper - lower))]
    return [float(inside.min(initial=lower)), lower, median, upper, float(inside.max(initial=upper))]


def _rounded(heights: Floats) -> list[float]:
    """Round to what a screen can show, which cuts the JSON to a third."""
    return [float(f"{height:.4g}") for height in np.where(heights < heights.max() * 1e-5, 0, heights).tolist()]
