"""The features of many events: what every statistic learns from and every likelihood scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, compress
from types import NoneType
from typing import Any, Self, cast

import numpy as np

from stream_nb.data.arrays import Floats, Ints, Rows
from stream_nb.data.names import Coded, Names
from stream_nb.data.rows import Entries, NamedRows
from stream_nb.data.text import Documents
from stream_nb.data.values import Features, Label, Symbol

_NUMBER_TYPES = {float, NoneType}
_NO_DOCUMENTS, _NO_NUMBERS = Documents([]), NamedRows.dense((), np.empty((1, 0)))


@dataclass(slots=True)
class Batch:
    """Numbers and symbols (strings, booleans, token lists) are stored apart. Selecting rows copies no values."""

    numbers: NamedRows
    symbols: NamedRows | None = None  # each value is a position in `documents`
    documents: Documents = _NO_DOCUMENTS
    categorical: frozenset[str] = frozenset()  # features that the source types as categorical: never read as numerals
    _by_value: tuple[Ints, Ints, Batch] | None = field(default=None, init=False, repr=False)

    @classmethod
    def of(cls, rows: Sequence[Features]) -> Self:
        """A batch of rows that have passed `check_features`."""
        if len(rows) == 1:
            return cls._of_one(rows[0])
        names: Names[str] = Names()
        alike = len(set(map(tuple, rows))) == 1
        columns = np.tile(names.add(rows[0]), len(rows)) if alike else names.add(chain.from_iterable(rows))
        values: list[Any] = list(chain.from_iterable(map(dict.values, rows)))
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        if _NUMBER_TYPES.issuperset(map(type, values)):
            return cls(NamedRows.sparse(tuple(names), lengths, columns, np.array(values, np.float64)))
        row_of, listed = np.repeat(np.arange(len(rows)), lengths), tuple(names)
        is_number = [type(value) is float for value in values]
        is_symbol = [type(value) not in _NUMBER_TYPES for value in values]
        numbers = np.array(list(compress(values, is_number)), np.float64)
        symbols, at, others = list(compress(values, is_symbol)), np.flatnonzero(is_number), np.flatnonzero(is_symbol)
        documents, positions = Documents.of(symbols)
        return cls(
            NamedRows.of(listed, len(rows), Entries(row_of[at], columns[at], numbers)),
            NamedRows.of(listed, len(rows), Entries(row_of[others], columns[others], positions)),
            documents,
        )

    @classmethod
    def _of_one(cls, row: Features) -> Self:
        values: list[Any] = [*row.values()]
        number_names, symbols, is_number, is_symbol = _layout_of_one(tuple(row), tuple(map(type, values)))
        if symbols is None:
            return cls(NamedRows.dense(number_names, np.array([values], np.float64)))
        if not number_names:
            return cls(_NO_NUMBERS, symbols, Documents(values))
        numbers = NamedRows.dense(number_names, np.array([[*compress(values, is_number)]], np.float64))
        return cls(numbers, symbols, Documents([*compress(values, is_symbol)]))

    @classmethod
    def dense(
        cls, number_names: Sequence[str], numbers: Floats, symbol_names: Sequence[str] = (), symbols: Sequence[Any] = ()
    ) -> Self:
        """A batch in which every row has every name. `symbols` is flat, row after row, with None for missing."""
        if not symbol_names:
            return cls(NamedRows.dense(number_names, numbers))
        if None in symbols:
            present, positions = [symbol is not None for symbol in symbols], np.full(len(symbols), np.nan)
            documents, positions[present] = Documents.of(list(compress(symbols, present)))
        else:
            documents, positions = Documents.of(symbols)
        cells = NamedRows.dense(symbol_names, positions.reshape(len(numbers), len(symbol_names)))
        return cls(NamedRows.dense(number_names, numbers), cells, documents)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Rows) -> Self:
        symbols = None if self.symbols is None else self.symbols[rows]
        return type(self)(self.numbers[rows], symbols, self.documents, self.categorical)

    @property
    def parts(self) -> tuple[NamedRows, ...]:
        return (self.numbers,) if self.symbols is None else (self.numbers, self.symbols)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the numbers, then of the symbols. A name may be in both, or have no value in any row."""
        return self.numbers.names if self.symbols is None else self.numbers.names + self.symbols.names

    def followed_by(self, other: Self) -> Self:
        numbers = self.numbers.followed_by(other.numbers)
        if self.symbols is None and other.symbols is None:
            return type(self)(numbers)
        later = other._symbols()
        symbols = self._symbols().followed_by(replace(later, values=later.values + len(self.documents.values)))
        return type(self)(numbers, symbols, Documents([*self.documents.values, *other.documents.values]))

    def with_symbols(self, names: Sequence[str], places: Entries, symbols: Sequence[Symbol]) -> Self:
        """A copy with more symbols in the same rows. The values of `places` are positions in `symbols`."""
        cells = self._symbols().plus(names, places._replace(values=places.values + len(self.documents.values)))
        return replace(self, symbols=cells, documents=Documents([*self.documents.values, *symbols]))

    def without(self, names: Collection[str]) -> Self:
        symbols = None if self.symbols is None else self.symbols.without(names)
        return replace(self, numbers=self.numbers.without(names), symbols=symbols)

    def value_by_value(self) -> tuple[Ints, Ints, Batch]:
        """Each value's row and its position in `names`, and a batch that has one value in each row."""
        if self._by_value is None:
            rows, columns, _ = self.numbers.entries()
            numbers, symbols = len(rows), None
            if self.symbols is not None:
                more = self.symbols.entries()
                rows, columns = np.append(rows, more.rows), np.append(columns, more.columns + len(self.numbers.names))
                symbols = self.symbols.spread_out(numbers, len(rows))
            self._by_value = rows, columns, Batch(self.numbers.spread_out(0, len(rows)), symbols, self.documents)
        return self._by_value

    def to_dicts(self) -> list[Features]:
        rows: list[Features] = [{} for _ in range(len(self))]
        for cells in self.parts:
            for row, column, value in zip(*(array.tolist() for array in cells.entries()), strict=True):
                rows[row][cells.names[column]] = value if cells is self.numbers else self.documents.values[int(value)]
        return rows

    def _symbols(self) -> NamedRows:
        return NamedRows.dense((), np.empty((len(self), 0))) if self.symbols is None else self.symbols


@lru_cache(16)  # successive rows usually have the same names and types
def _layout_of_one(
    names: tuple[str, ...], types: tuple[type, ...]
) -> tuple[tuple[str, ...], NamedRows | None, list[bool], list[bool]]:
    """A row's number names; its symbols, which are their own positions; and which values are numbers, or symbols."""
    is_number, is_symbol = [each in _NUMBER_TYPES for each in types], [each not in _NUMBER_TYPES for each in types]
    count = sum(is_symbol)
    symbols = NamedRows.dense([*compress(names, is_symbol)], np.arange(float(count))[None]) if count else None
    return tuple(compress(names, is_number)), symbols, is_number, is_symbol


@dataclass(slots=True)
class LabelledBatch:
    """Events with their labels. An event of weight 0 is not learned."""

    features: Batch
    labels: Sequence[Label]
    weights: Floats
    times_ms: Floats | None = None  # NaN where an event has none

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: slice | Ints) -> Self:
        by_index = isinstance(rows, slice) or type(self.labels) is Coded
        labels = self.labels[cast(slice, rows)] if by_index else [self.labels[row] for row in cast(Ints, rows).tolist()]
        times_ms = None if self.times_ms is None else self.times_ms[rows]
        return type(self)(self.features[rows], labels, self.weights[rows], times_ms)

    def with_weights(self, weights: Floats) -> Self:
        return type(self)(self.features, self.labels, weights, self.times_ms)

    def followed_by(self, other: Self) -> Self:
        features, labels = self.features.followed_by(other.features), [*self.labels, *other.labels]
        times_ms = None if self.times_ms is None or other.times_ms is None else np.append(self.times_ms, other.times_ms)
        return type(self)(features, labels, np.append(self.weights, other.weights), times_ms)
