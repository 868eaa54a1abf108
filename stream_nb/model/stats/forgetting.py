"""Forgetting: an event's weight halves with every half-life that has passed since it."""

import numpy as np

from stream_nb.data.arrays import Floats
from stream_nb.model.stats.statistics import Statistics

FLOOR = 1e-9  # entries of this weight or less are dropped: an event of weight 1 after 30 half-lives


def faded(statistics: Statistics, factor: float, half_lives: int = 2) -> Statistics:
    """Scale in place. Every few `half_lives`, return a copy without the entries below FLOOR instead, to free space."""
    statistics.scale(factor)
    if statistics.unit > 0.5**half_lives:
        return statistics
    (copy := Statistics()).absorb(statistics, floor=FLOOR)
    return copy


def discounted(weights: Floats, half_lives: Floats) -> Floats:
    weights = weights * np.exp2(-half_lives)
    weights[weights < FLOOR / 1000] = 0
    return weights
