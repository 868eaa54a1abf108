"""Forgetting: an event's weight halves with every half-life that has passed since it."""

from copy import copy

import numpy as np

from stream_nb.arrays import Floats
from stream_nb.model.statistics import Statistics

FLOOR = 1e-9  # what weighs no more than this is dropped: an ordinary event after 30 half-lives


def aged(statistics: Statistics, half_lives: float) -> Statistics:
    """The same arrays, counting for less."""
    older = copy(statistics)
    older.scale(2.0**-half_lives)
    return older


def advanced(statistics: Statistics, half_lives: float) -> Statistics:
    """Ready to learn that much later. Now and then it is rebuilt without what has faded, which frees the memory."""
    statistics.scale(2.0**-half_lives)
    return statistics if statistics.unit > 0.25 else Statistics.merged([statistics], FLOOR)


def discounted(weights: Floats, half_lives: Floats) -> Floats:
    weights = weights * np.exp2(-half_lives)
    weights[weights < FLOOR / 1000] = 0
    return weights
