"""How many events a learner can afford to grade, and which."""

import time
from collections.abc import Sequence

import numpy as np

from stream_nb.data.arrays import Floats, Ints
from stream_nb.data.names import Names
from stream_nb.data.values import Label

GRADED_PER_S, GRADED_AT_ONCE = 5_000, 20_000  # past these, only a sample is graded, so that learning keeps up
_FEWEST_ROWS = 1024  # of one batch. Fewer would not repay holding the batch until the next save.


class Budget:
    """A token bucket that fills at GRADED_PER_S events a second and holds GRADED_AT_ONCE."""

    def __init__(self) -> None:
        self._left, self._at, self._random = float(GRADED_AT_ONCE), time.monotonic(), np.random.default_rng(0)

    def left(self) -> float:
        now = time.monotonic()
        self._left, self._at = min(self._left + (now - self._at) * GRADED_PER_S, GRADED_AT_ONCE), now
        return max(self._left, 0.0)

    def take(self, count: int) -> None:
        self._left -= count

    def sample(self, labels: Sequence[Label], rows: Ints) -> Floats | None:
        """A weight for each of these rows, 0 if it is not to be graded. None if none is.

        Every event has the same chance, which shrinks as the bucket empties. A rare class has a better one, and a
        lower weight to make up for it.
        """
        left = self.left()
        chance = min(2 * left / GRADED_AT_ONCE, left / len(rows), 1.0)
        within = min(max(chance, _FEWEST_ROWS / len(rows)), 1.0)  # the chance of an event, if its batch is chosen
        if self._random.random() >= chance / within:
            return None
        classes = Names[Label]().add(labels)[rows]
        sizes = np.bincount(classes)
        chances = np.clip(within * len(rows) / (2 * len(sizes) * sizes[classes]), within, 1.0)
        weights = np.where(self._random.random(len(rows)) < chances, within / chances, 0.0)
        self.take(int(np.count_nonzero(weights)))
        return weights
