"""A bounded sample of labelled numbers, for the histograms and box plots that moments cannot give."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_nb.arrays import Floats, Ints
from stream_nb.model.cells import Cells, Entries
from stream_nb.model.values import Label

RESERVOIR_EVENTS = 2000


@dataclass(frozen=True)
class Sample:
    numbers: Cells
    labels: Sequence[Label]

    def by_class(self, name: str) -> dict[str, Floats]:
        if name not in self.numbers.names:
            return {}
        rows, _, values = self._entries.where(self._entries.columns == self.numbers.names.index(name))
        groups = defaultdict(list)
        for row, value in zip(rows.tolist(), values.tolist(), strict=True):
            groups[str(self.labels[row])].append(value)
        return {label: np.array(group) for label, group in groups.items()}

    def take(self, rows: Ints) -> "Sample":
        """A copy, so that the other rows can be freed."""
        numbers = Cells.of(self.numbers.names, len(rows), self.numbers[rows].entries())
        return Sample(numbers, [self.labels[row] for row in rows.tolist()])

    @cached_property
    def _entries(self) -> Entries:
        return self.numbers.entries()


class Reservoir:
    """An even sample of a whole stream, which may be sorted by class: the rows that draw the lowest random keys."""

    def __init__(self) -> None:
        self.sample = Sample(Cells.dense((), np.empty((0, 0))), [])
        self._keys, self._random = np.empty(0), np.random.default_rng(0)

    def add(self, more: Sample) -> None:
        keys = np.append(self._keys, self._random.random(len(more.labels)))
        kept = np.argsort(keys)[:RESERVOIR_EVENTS]
        both = Sample(self.sample.numbers.followed_by(more.numbers), [*self.sample.labels, *more.labels])
        self.sample, self._keys = both.take(kept), keys[kept]
