"""Histograms of graded events' scores. Thresholds, average precision and coverage are read from them."""

from collections.abc import Callable, Collection, Sequence
from typing import Annotated, Self

import msgspec
import numpy as np

from stream_nb.data.arrays import Floats, Ints
from stream_nb.data.values import Label, label_key

CONFIDENCE = ""  # in place of a label: the histogram of each event's highest posterior
# Naive Bayes crowds its posteriors at 0 and 1, so bins are of log-odds: 1/16 nat wide near 0, and wider further out.
_BINS_A_SIDE, _BINS_A_STEP = 213, 32
BINS = 2 * _BINS_A_SIDE
_BYTES = 2 * BINS * 8


class ScoreCounts(msgspec.Struct):
    """By label, and for CONFIDENCE: the weight of wrong and of right events in each bin, as float64 (2, BINS)."""

    histograms: dict[str, Annotated[bytes, msgspec.Meta(min_length=_BYTES, max_length=_BYTES)]] = {}

    @classmethod
    def of(
        cls, labels: Sequence[Label], posteriors: Floats, truths: Ints, weights_of: Callable[[str], Floats],
        wanted: Collection[str] = (),
    ) -> Self:  # fmt: skip
        """`truths` are columns of `posteriors`, or -1. Of more than two classes, only those `wanted` are counted."""
        counts = cls()
        if len(labels) > 1:
            keys = {key: c for c, key in enumerate(map(label_key, labels)) if len(labels) == 2 or key in wanted}
            for key, columns in (keys | {CONFIDENCE: posteriors.argmax(axis=1)}).items():
                places = _BINS_A_STEP * np.arcsinh(log_odds(posteriors, columns) / 2) + _BINS_A_SIDE
                cells = places.astype(np.int64) + BINS * (truths == columns)
                counts.histograms[key] = np.bincount(cells, weights_of(key), 2 * BINS).astype("<f8").tobytes()
        return counts

    def __getitem__(self, key: str) -> Floats:
        return np.frombuffer(self.histograms.get(key) or bytes(_BYTES), "<f8").reshape(2, BINS)

    def add(self, other: ScoreCounts, factor_of: Callable[[str], float] = lambda key: 1.0) -> None:
        """Add `other`'s histograms, each times its factor. What has faded to a millionth of an event is dropped."""
        for key in other.histograms:
            theirs = other[key] * factor_of(key)
            if (kept := theirs > 1e-6).any():
                self.histograms[key] = (self[key] + np.where(kept, theirs, 0)).astype("<f8").tobytes()

    def from_the_top(self, key: str) -> tuple[Floats, Floats, Floats]:
        """For each bin, highest first: its lower edge in log-odds, and the events and right events from there up."""
        wrong, right = self[key][:, ::-1].cumsum(axis=1)
        return 2 * np.sinh((np.arange(BINS)[::-1] - _BINS_A_SIDE) / _BINS_A_STEP), wrong + right, right


def log_odds(posteriors: Floats, columns: Ints | int) -> Floats:
    """Of one class in each row. Summing the other classes keeps apart posteriors that have all been rounded to 1."""
    rows, others = np.arange(len(posteriors)), posteriors.copy()
    others[rows, columns] = 0
    odds: Floats = np.log(posteriors[rows, columns] + 1e-300) - np.log(others.sum(axis=1) + 1e-300)
    return odds


def probability(log_odds: float) -> float:
    return float(np.exp(-np.logaddexp(0, -log_odds)))
