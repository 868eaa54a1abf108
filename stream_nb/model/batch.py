"""The features of many events, in arrays: what every statistic learns from and every likelihood scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from stream_nb.arrays import Floats, Ints, Rows
from stream_nb.model.names import Names
from stream_nb.model.values import Features


@dataclass(frozen=True, slots=True)
class Numbers:
    """Dense and sparse rows in one layout. NaN is missing.

    Row i has the span (value, column, length): it holds `values[value + k]` for the feature
    `names[columns[column + k]]`, for each k below length. Dense rows all share one run of `columns`.
    """

    names: tuple[str, ...]
    spans: Ints  # (rows, 3)
    columns: Ints
    values: Floats

    @classmethod
    def dense(cls, names: Sequence[str], matrix: Floats) -> Self:
        rows, width = matrix.shape
        spans = np.zeros((rows, 3), np.int64)
        spans[:, 0], spans[:, 2] = np.arange(rows) * width, width
        return cls(tuple(names), spans, np.arange(width), np.require(matrix, requirements=["C", "W"]).ravel())

    @classmethod
    def sparse(cls, rows: Sequence[Features]) -> Self:
        names: Names[str] = Names()
        columns = names.add(chain.from_iterable(rows))
        values = np.array(list(chain.from_iterable(map(dict.values, rows))), np.float64)
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        starts = np.cumsum(lengths) - lengths
        return cls(tuple(names), np.column_stack([starts, starts, lengths]), columns, values)

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, spans=self.spans[rows])

    def followed_by(self, other: Self) -> Self:
        names = Names({name: i for i, name in enumerate(self.names)})
        columns = np.concatenate([self.columns, names.add(other.names)[other.columns]])
        spans = np.concatenate([self.spans, other.spans + np.array([len(self.values), len(self.columns), 0])])
        return type(self)(tuple(names), spans, columns, np.concatenate([self.values, other.values]))

    def present(self) -> tuple[Ints, Ints, Floats]:
        """The row, column and value of everything that is not missing, in row order."""
        value, column, lengths = self.spans.T
        rows = np.repeat(np.arange(len(self)), lengths)
        steps = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
        values = self.values[value[rows] + steps]
        kept = ~np.isnan(values)
        return rows[kept], self.columns[column[rows] + steps][kept], values[kept]
