"""Convert values to match their features' kinds: numbers to strings, and numerals (such as "1.5") to numbers."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stream_nb.data.batch import Batch
from stream_nb.data.rows import Entries, NamedRows
from stream_nb.data.strings import FRACTION, WHOLE
from stream_nb.data.values import Features, Value, check_value, is_ignored, number_text
from stream_nb.model.kinds.number_rules import CODE, suggestions_of
from stream_nb.model.settings import NUMERIC_KINDS, TEXT_KINDS, ModelSettings

_NUMERAL = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)(e[+-]?\d++)?|nan|", re.ASCII | re.IGNORECASE)
_NEGATIVE = "its kind is counts, so it cannot be negative"
_EXACT_BELOW = 2.0**53  # from here on, neighbouring whole numbers are the same float
_INEXACT = "this number is too long to be kept exactly: send it as a string"

Converted = tuple[tuple[str, ...], Entries] | None


def as_kind(value: Value, kind: str) -> Value:
    """Convert a value to `kind`, or raise ValueError.

    >>> as_kind("1.5", "gaussian"), as_kind(7.0, "categorical"), as_kind("x", "ignore")
    (1.5, '7', None)
    """
    if value is None or kind == "ignore":
        return None
    if kind in NUMERIC_KINDS:
        if isinstance(value, str) and _NUMERAL.fullmatch(value.strip()):
            return as_kind(check_value(float(value.strip() or "nan")), kind)
        if isinstance(value, float):
            if value < 0 and kind == "counts":
                raise ValueError(_NEGATIVE)
            return value
    elif isinstance(value, float):
        if abs(value) >= _EXACT_BELOW:
            raise ValueError(_INEXACT)
        return number_text(value)
    elif kind in TEXT_KINDS or not isinstance(value, list):
        return value
    raise ValueError(f"it is declared {kind}, but this value is not: fix the value or the declared kind")


def conform_one(features: Features, settings: ModelSettings) -> Features:
    """Apply `as_kind` to one event's features. The ValueError names the feature at fault."""
    conformed, kinds = {}, settings.features
    for name, value in features.items():
        try:
            if not is_ignored(name, kinds):
                known = name in kinds or isinstance(value, float)
                conformed[name] = as_kind(value, settings.numeric_kind(name)) if known else value
        except ValueError as error:
            raise ValueError(f"feature {name!r}: {error}") from None
    return conformed


def conform(batch: Batch, settings: ModelSettings) -> tuple[Batch, dict[int, str]]:
    """The batch with `as_kind` applied to each declared value, and an error message for each row that failed."""
    errors: dict[int, str] = {}
    if kinds := settings.features:
        batch = batch.without({name for name in batch.names if is_ignored(name, kinds)})
        if batch.symbols is not None:
            batch = _conform_symbols(batch, kinds, errors)
        coded = {name for name in batch.numbers.names if kinds.get(name, "gaussian") not in NUMERIC_KINDS}
        if coded:
            entries, names = batch.numbers.entries(), batch.numbers.names
            codes = entries.in_columns([name in coded for name in names])
            for row, column, _ in zip(*codes.where(np.abs(codes.values) >= _EXACT_BELOW), strict=True):
                errors.setdefault(int(row), f"feature {names[column]!r}: {_INEXACT}")
            batch = numbers_as_strings(batch, coded)
    if settings.has_counts and (batch.numbers.values < 0).any():
        entries, names = batch.numbers.entries(), batch.numbers.names
        counted = entries.in_columns([kind == "counts" for kind in settings.numeric_kinds(names)])
        for row, column, _ in zip(*counted.where(counted.values < 0), strict=True):
            errors.setdefault(int(row), f"feature {names[column]!r}: {_NEGATIVE}")
    return batch, errors


class BothWays(NamedTuple):
    """The result of `both_ways`: the batch to learn, and the converted values as (column names, entries)."""

    batch: Batch
    fractions: Converted = None
    numerals: Converted = None
    codes: Converted = None


def both_ways(batch: Batch, settings: ModelSettings) -> BothWays:
    """Count ambiguous values as both numbers and strings: only the merged statistics can tell codes from quantities.

    A string such as "12" also counts as a number. A whole number under a name like `shop_id` also counts as a string.
    A string such as "1.5" counts only as a number.
    """
    numbers, symbols = batch.numbers, batch.symbols
    fractions = numerals = codes = None
    if symbols is not None and (names := with_numerals(batch, settings)):
        entries = symbols.entries().in_columns(symbols.among(set(names)).tolist())
        shapes = batch.documents.shapes[entries.values.astype(np.int64)]
        fractions, numerals = ((symbols.names, entries.where(shapes == shape)) for shape in (FRACTION, WHOLE))
        batch = numerals_as_numbers(batch, names, keep_whole=True)
    if settings.numeric != "counts" and CODE in (suggestions := suggestions_of(numbers.names)).tolist():
        is_code = (suggestions == CODE) & ~numbers.among(settings.features)
        entries = numbers.entries().in_columns(is_code.tolist())
        if len((entries := entries.where(entries.values % 1 == 0)).rows):
            batch, codes = _with_strings(batch, numbers, entries), (numbers.names, entries)
    return BothWays(batch, fractions, numerals, codes)


def with_numerals(batch: Batch, settings: ModelSettings) -> tuple[str, ...]:
    """The undeclared features that have numerals among their strings."""
    if batch.symbols is None or not batch.documents.has_numerals or settings.numeric == "counts":
        return ()
    names, (_, columns, places) = batch.symbols.names, batch.symbols.entries()
    found = np.bincount(columns[~np.isnan(batch.documents.numerals[places.astype(np.int64)])]).nonzero()[0]
    declared = settings.features.keys() | batch.categorical
    return tuple(names[column] for column in found.tolist() if names[column] not in declared)


def numerals_as_numbers(batch: Batch, names: Collection[str], keep_whole: bool = False) -> Batch:
    symbols, documents = batch.symbols, batch.documents
    if symbols is None or not names:
        return batch
    entries = symbols.entries()
    places = entries.values.astype(np.int64)
    moved = symbols.among(set(names))[entries.columns] & ~np.isnan(documents.numerals[places])
    numbers = batch.numbers.plus(symbols.names, entries._replace(values=documents.numerals[places]).where(moved))
    gone = moved & (documents.shapes[places] == FRACTION) if keep_whole else moved
    return replace(batch, numbers=numbers, symbols=NamedRows.of(symbols.names, len(batch), entries.where(~gone)))


def numbers_as_strings(batch: Batch, names: Collection[str]) -> Batch:
    numbers, entries = batch.numbers, batch.numbers.entries()
    rest = replace(batch, numbers=numbers.without(names))
    return _with_strings(rest, numbers, entries.where(numbers.among(names)[entries.columns]))


def _with_strings(batch: Batch, numbers: NamedRows, entries: Entries) -> Batch:
    distinct, positions = np.unique(entries.values, return_inverse=True)
    texts, places = list(map(number_text, distinct.tolist())), entries._replace(values=positions.astype(np.float64))
    return batch.with_symbols(numbers.names, places, texts)


def _conform_symbols(batch: Batch, kinds: Mapping[str, str], errors: dict[int, str]) -> Batch:
    symbols, documents = batch.symbols, batch.documents
    assert symbols is not None
    numeric = {name for name in symbols.names if kinds.get(name) in NUMERIC_KINDS}
    if not numeric and not documents.has_lists:
        return batch
    entries = symbols.entries()
    is_numeric = symbols.among(numeric)[entries.columns]
    to_check = is_numeric | (symbols.among(kinds)[entries.columns] & documents.listed[entries.values.astype(np.int64)])
    numbers = np.full(len(to_check), np.nan)
    for i in np.flatnonzero(to_check).tolist():
        name = symbols.names[entries.columns[i]]
        try:
            value = as_kind(documents.values[int(entries.values[i])], kinds[name])
            numbers[i] = value if isinstance(value, float) else np.nan
        except ValueError as error:
            errors.setdefault(int(entries.rows[i]), f"feature {name!r}: {error}")
    read = entries._replace(values=numbers).where(~np.isnan(numbers))
    return replace(batch, numbers=batch.numbers.plus(symbols.names, read), symbols=symbols.without(numeric))
