"""What each threshold would have given on graded events."""

from dataclasses import dataclass

import numpy as np

from stream_nb.model.score_counts import ScoreCounts, probability

MOST_POINTS = 60


@dataclass(frozen=True)
class CurvePoint:
    """Of the events whose posterior reaches `threshold`."""

    threshold: float
    share: float  # of all events: the alert rate, or the coverage
    precision: float  # how often the label is right for them
    recall: float  # their share of all the events that it is right for


def curve(scores: ScoreCounts, key: str) -> list[CurvePoint]:
    """Highest threshold first, at about even steps of recall, and more where precision falls fast."""
    edges, events, right = scores.from_the_top(key)
    if not right[-1] > 0:
        return []
    bins = right.searchsorted(np.linspace(0, right[-1], MOST_POINTS * 2 // 3 + 1)[1:])
    fall = -np.maximum.accumulate((right / (events + 1e-300))[::-1])[::-1]  # the best precision from here down, negated
    bins = np.union1d(bins, fall.searchsorted(np.linspace(fall[0], fall[-1], MOST_POINTS // 3 + 1)[1:]))
    bins = bins[events[bins] > 0]
    return [
        CurvePoint(probability(edge), count / float(events[-1]), hits / count, hits / float(right[-1]))
        for edge, count, hits in zip(edges[bins].tolist(), events[bins].tolist(), right[bins].tolist(), strict=True)
    ]


def average_precision(scores: ScoreCounts, label: str) -> float | None:
    _, events, right = scores.from_the_top(label)
    return float(np.diff(right, prepend=0) @ (right / (events + 1e-300)) / right[-1]) if right[-1] > 0 else None
