"""The statistic of the experts that count: each class's weight in cells that are named by a pair of integers."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import msgspec
import numpy as np

from stream_nb.data.arrays import Ints
from stream_nb.data.names import Names
from stream_nb.data.pair_table import PairTable
from stream_nb.data.values import Label
from stream_nb.model.experts.protocol import renamed_classes
from stream_nb.model.stats.forgetting import FLOOR
from stream_nb.model.stats.stored import array_bytes, floats_of, require

# Past either limit, the lighter half of the cells is dropped.
MAX_CELLS, MAX_WEIGHTS = 1 << 19, 1 << 22


class _Stored(msgspec.Struct):
    labels: list[Label]
    cells: bytes  # int64 (2, cells)
    weights: bytes  # float64 (classes, cells). Most may be 0, which compression makes cheap.
    unit: float


class ClassCounts:
    def __init__(self) -> None:
        self.classes: Names[Label] = Names()
        self.table = PairTable(0)  # a row for each cell, and a column for each class
        self.unit = 1.0  # what a stored weight of 1 counts for, so that scaling touches nothing else

    @property
    def size(self) -> int:
        return self.table.size * len(self.classes)

    def scale(self, factor: float) -> None:
        self.unit *= factor
        if self.unit < 2**-10:  # now and then, free what has faded away
            weights = self.table.items()[1]
            weights *= self.unit
            self.unit = 1.0
            self.table.keep(np.flatnonzero(weights.sum(axis=1) > FLOOR))

    def absorb(self, other: Self, factor: float, renames: Mapping[Label, Label | None]) -> None:
        (cells, weights), (theirs, labels) = other.table.items(), renamed_classes(other.classes, renames)
        weights = weights[:, theirs] * (factor * other.unit / self.unit)
        kept, classes = np.flatnonzero(weights.sum(axis=1) * self.unit > FLOOR / 1000), self.add_classes(labels)
        rows = self.table.rows(cells[kept, 0], cells[kept, 1])
        for column, c in enumerate(classes.tolist()):  # two of them may be renamed to one
            self.table.values[rows, c] += weights[kept, column]
        self.keep_to_limits()

    def stored(self) -> Any:
        cells, weights = self.table.items()
        return _Stored([*self.classes], array_bytes(cells.T), array_bytes(weights.T), self.unit)

    def restore(self, stored: Any) -> None:
        stored = msgspec.convert(stored, _Stored)
        cells, weights = (
            np.frombuffer(stored.cells, "<i8").astype(np.int64).reshape(2, -1),
            floats_of(stored.weights, 1),
        )
        require(bool((weights >= 0).all()) and 0 < stored.unit < np.inf, "weight")
        weights = weights.reshape(len(stored.labels), cells.shape[1])
        self.add_classes(stored.labels)
        rows = self.table.rows(*cells)
        self.table.values[rows], self.unit = weights.T, stored.unit

    def add_classes(self, labels: Iterable[Label]) -> Ints:
        classes = self.classes.add(labels)
        if more := len(self.classes) - self.table.values.shape[1]:
            self.keep_to_limits()
            self.table.values = np.pad(self.table.values, ((0, 0), (0, more)))
        return classes

    def keep_to_limits(self) -> None:
        if self.table.size > MAX_CELLS or self.size > MAX_WEIGHTS:
            heaviest = np.argsort(-self.table.items()[1].sum(axis=1), kind="stable")
            self.table.keep(heaviest[: min(MAX_CELLS, MAX_WEIGHTS // len(self.classes)) // 2])
