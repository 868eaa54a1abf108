"""Rows of named values in arrays, dense and sparse in one layout."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from stream_nb.data.arrays import Floats, Ints, Mask, Rows, compiled
from stream_nb.data.names import Names


class Entries(NamedTuple):
    """Values one by one, in row order."""

    rows: Ints
    columns: Ints
    values: Floats

    def where(self, kept: Rows) -> Entries:
        return Entries(self.rows[kept], self.columns[kept], self.values[kept])

    def in_columns(self, chosen: list[bool]) -> Entries:
        return self if all(chosen) else self.where(np.array(chosen)[self.columns])


@dataclass(slots=True)
class NamedRows:
    """Row i has the span (value, column, length). For each k below the length it holds `values[value + k]` under
    `names[columns[column + k]]`. Dense rows all share one run of `columns`. NaN is missing. Never changed in place.
    """

    names: tuple[str, ...]
    spans: Ints  # (rows, 3)
    columns: Ints
    values: Floats
    is_dense: bool = False  # whether every row has every name, in their order
    _entries: Entries | None = field(default=None, init=False, repr=False)

    @classmethod
    def dense(cls, names: Sequence[str], matrix: Floats) -> Self:
        rows, width = matrix.shape
        matrix = matrix if matrix.flags.writeable else matrix.copy()  # numba would compile again for read-only arrays
        spans, columns = _layout(rows, width) if rows > 1 else _small_layout(rows, width)
        return cls(tuple(names), spans, columns, matrix.ravel(), True)

    @classmethod
    def sparse(cls, names: Sequence[str], lengths: Ints, columns: Ints, values: Floats) -> Self:
        spans = np.empty((len(lengths), 3), np.int64)
        spans[:, 0] = spans[:, 1] = lengths.cumsum() - lengths
        spans[:, 2] = lengths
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
        return type(self)(self.names, self.spans[rows], self.columns, self.values, self.is_dense)

    def followed_by(self, other: Self) -> Self:
        names, renumbered = self._joint_names(other.names)
        spans = np.concatenate([self.spans, other.spans + np.array([len(self.values), len(self.columns), 0])])
        columns = np.concatenate([self.columns, renumbered[other.columns]])
        return type(self)(names, spans, columns, np.concatenate([self.values, other.values]))

    def plus(self, names: Sequence[str], entries: Entries) -> Self:
        """A copy with more values in the same rows."""
        joint, renumbered = self._joint_names(names)
        rows, columns, values = self.entries()
        rows, columns = np.append(rows, entries.rows), np.append(columns, renumbered[entries.columns])
        return self.of(joint, len(self), Entries(rows, columns, np.append(values, entries.values)))

    def without(self, names: Collection[str]) -> Self:
        dropped = self.among(names)
        if not dropped.any():
            return self
        entries = self.entries()
        return self.of(self.names, len(self), entries.where(~dropped[entries.columns]))

    def spread_out(self, first: int, count: int) -> Self:
        """`count` rows. From row `first` on, each has one of the values, until they run out."""
        _, columns, values = self.entries()
        lengths = np.zeros(count, np.int64)
        lengths[first : first + len(values)] = 1
        return self.sparse(self.names, lengths, columns, values)

    def among(self, names: Collection[str]) -> Mask:
        return np.array([name in names for name in self.names], bool)

    def matrix(self, names: tuple[str, ...]) -> Floats:
        """(rows, names), with NaN where a value is missing."""
        return _matrix(self.spans, self.columns, self.values, _places(self.names, names), len(names))

    def filled(self) -> Mask:
        """Which names have a value in some row."""
        first = np.bincount(self[:1].entries().columns, minlength=len(self.names)) > 0
        return first if first.all() else np.bincount(self.entries().columns, minlength=len(self.names)) > 0

    def entries(self) -> Entries:
        """All the values that are not missing."""
        if self._entries is None:
            most = len(self) * len(self.names) if self.is_dense else int(self.spans[:, 2].sum())
            room = Entries(np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most))
            count = _entries(self.spans, self.columns, self.values, *room)
            self._entries = room if count == most else room.where(slice(count))
        return self._entries

    def _joint_names(self, other: Sequence[str]) -> tuple[tuple[str, ...], Ints]:
        names = Names({name: i for i, name in enumerate(self.names)})
        renumbered = names.add(other)
        return tuple(names), renumbered


def _layout(rows: int, width: int) -> tuple[Ints, Ints]:
    spans = np.zeros((rows, 3), np.int64)
    spans[:, 0], spans[:, 2] = np.arange(rows) * width, width
    return spans, np.arange(width)


_small_layout = lru_cache(256)(_layout)


@compiled
def _entries(spans: Ints, columns: Ints, values: Floats, rows: Ints, kept_columns: Ints, kept: Floats) -> int:
    n = 0
    for i in range(len(spans)):
        for k in range(spans[i, 2]):
            rows[n], kept_columns[n], kept[n] = i, columns[spans[i, 1] + k], values[spans[i, 0] + k]
            n += not np.isnan(kept[n])
    return n


@lru_cache(16)
def _places(names: tuple[str, ...], among: tuple[str, ...]) -> Ints:
    return Names({name: i for i, name in enumerate(among)}).find(names)


@compiled
def _matrix(spans: Ints, columns: Ints, values: Floats, places: Ints, width: int) -> Floats:
    matrix = np.full((len(spans), width), np.nan)
    for i in range(len(spans)):
        for k in range(spans[i, 2]):
            if places[columns[spans[i, 1] + k]] >= 0:
                matrix[i, places[columns[spans[i, 1] + k]]] = values[spans[i, 0] + k]
    return matrix
