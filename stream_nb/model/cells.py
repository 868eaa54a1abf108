"""Rows of named values in arrays, dense and sparse in one layout."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from stream_nb.arrays import Floats, Ints, Mask, Rows, kernel
from stream_nb.model.names import Names


class Entries(NamedTuple):
    """Values one by one, in row order."""

    rows: Ints
    columns: Ints
    values: Floats

    def where(self, kept: Mask) -> "Entries":
        return Entries(self.rows[kept], self.columns[kept], self.values[kept])

    def then(self, more: "Entries") -> "Entries":
        return Entries(
            np.append(self.rows, more.rows), np.append(self.columns, more.columns), np.append(self.values, more.values)
        )


@dataclass(slots=True)
class Cells:
    """Row i has the span (value, column, length). For each k below the length it holds `values[value + k]` under
    `names[columns[column + k]]`. Dense rows all share one run of `columns`. NaN is missing. Never changed in place.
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
    def sparse(cls, names: Sequence[str], lengths: Ints, columns: Ints, values: Floats) -> Self:
        spans = np.empty((len(lengths), 3), np.int64)
        _spans(lengths, spans)
        return cls(tuple(names), spans, columns, values)

    @classmethod
    def of(cls, names: Sequence[str], count: int, entries: Entries) -> Self:
        """`count` rows, from entries in any order. Names that no entry has are dropped."""
        order = np.argsort(entries.rows, kind="stable")
        used = np.bincount(entries.columns, minlength=len(names)) > 0
        names = [name for name, is_used in zip(names, used.tolist(), strict=True) if is_used]
        columns = (np.cumsum(used) - 1)[entries.columns[order]]
        return cls.sparse(names, np.bincount(entries.rows, minlength=count), columns, entries.values[order])

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(self.names, self.spans[rows], self.columns, self.values)

    def followed_by(self, other: Self) -> Self:
        names, renumbered = self._joint_names(other.names)
        spans = np.concatenate([self.spans, other.spans + np.array([len(self.values), len(self.columns), 0])])
        columns = np.concatenate([self.columns, renumbered[other.columns]])
        return type(self)(names, spans, columns, np.concatenate([self.values, other.values]))

    def plus(self, names: Sequence[str], entries: Entries) -> Self:
        """With more values in the same rows."""
        joint, renumbered = self._joint_names(names)
        return self.of(joint, len(self), self.entries().then(entries._replace(columns=renumbered[entries.columns])))

    def without(self, names: Collection[str]) -> Self:
        dropped = self.among(names)
        if not dropped.any():
            return self
        entries = self.entries()
        return self.of(self.names, len(self), entries.where(~dropped[entries.columns]))

    def among(self, names: Collection[str]) -> Mask:
        return np.array([name in names for name in self.names], bool)

    def entries(self) -> Entries:
        """Everything that is not missing."""
        return Entries(*_entries(self.spans, self.columns, self.values))

    def _joint_names(self, other: Sequence[str]) -> tuple[tuple[str, ...], Ints]:
        names = Names({name: i for i, name in enumerate(self.names)})
        renumbered = names.add(other)
        return tuple(names), renumbered


@kernel
def _spans(lengths: Ints, spans: Ints) -> None:
    start = 0
    for i in range(len(lengths)):
        spans[i, 0], spans[i, 1], spans[i, 2] = start, start, lengths[i]
        start += lengths[i]


@kernel
def _entries(spans: Ints, columns: Ints, values: Floats) -> tuple[Ints, Ints, Floats]:
    most = 0
    for i in range(len(spans)):
        most += spans[i, 2]
    rows, kept_columns, kept, n = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most), 0
    for i in range(len(spans)):
        for k in range(spans[i, 2]):
            rows[n], kept_columns[n], kept[n] = i, columns[spans[i, 1] + k], values[spans[i, 0] + k]
            n += not np.isnan(kept[n])
    return rows[:n], kept_columns[:n], kept[:n]
