"""Making a batch agree with the kinds that its features were declared to have."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stream_nb.model.batch import Batch
from stream_nb.model.settings import NUMERIC_KINDS, TEXT_KINDS
from stream_nb.model.values import Features, Value, check_value

_NUMERAL = re.compile(r"\s*([+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|)\s*", re.ASCII | re.IGNORECASE)


def as_kind(value: Value, kind: str) -> Value:
    """Raises ValueError if the value cannot be one of that kind.

    >>> as_kind("1.5", "gaussian"), as_kind(7.0, "categorical"), as_kind("x", "ignore")
    (1.5, '7', None)
    """
    if value is None or kind == "ignore":
        return None
    if kind in NUMERIC_KINDS:
        if isinstance(value, str) and _NUMERAL.fullmatch(value):
            return check_value(float(value.strip() or "nan"))
        if isinstance(value, float):
            return value
    elif isinstance(value, float):
        return _as_text(value)
    elif kind in TEXT_KINDS or not isinstance(value, list):
        return value
    raise ValueError(f"it is declared {kind}, which this value cannot be")


def _as_text(number: float) -> str:
    return f"{number + 0.0:.0f}" if number.is_integer() else repr(number)


def is_ignored(name: str, kinds: Mapping[str, str]) -> bool:
    """So is all that is nested in an ignored feature.

    >>> is_ignored("user.mail", {"user": "ignore"}), is_ignored("username", {"user": "ignore"})
    (True, False)
    """
    while kinds.get(name) != "ignore":
        name, dot, _ = name.rpartition(".")
        if not dot:
            return False
    return True


def conform_one(features: Features, kinds: Mapping[str, str]) -> Features:
    """Raises ValueError, naming the feature."""
    conformed = {}
    for name, value in features.items():
        try:
            if not is_ignored(name, kinds):
                conformed[name] = as_kind(value, kinds[name]) if name in kinds else value
        except ValueError as error:
            raise ValueError(f"feature {name!r}: {error}") from None
    return conformed


def conform(batch: Batch, kinds: Mapping[str, str]) -> tuple[Batch, dict[int, str]]:
    """The batch with `as_kind` applied to each declared value, and for each row that fails it, why."""
    errors: dict[int, str] = {}
    if not kinds:
        return batch, errors
    batch = batch.without({name for name in batch.names if is_ignored(name, kinds)})
    if batch.symbols is not None:
        batch = _conform_symbols(batch, kinds, errors)
    coded = {name for name in batch.numbers.names if kinds.get(name, "gaussian") not in NUMERIC_KINDS}
    if coded:
        numbers, entries = batch.numbers, batch.numbers.entries()
        entries = entries.where(numbers.among(coded)[entries.columns])
        distinct, positions = np.unique(entries.values, return_inverse=True)
        texts, places = list(map(_as_text, distinct.tolist())), entries._replace(values=positions.astype(np.float64))
        batch = replace(batch, numbers=numbers.without(coded)).with_symbols(numbers.names, places, texts)
    return batch, errors


def _conform_symbols(batch: Batch, kinds: Mapping[str, str], errors: dict[int, str]) -> Batch:
    symbols, documents = batch.symbols, batch.documents
    assert symbols is not None
    numeric = {name for name in symbols.names if kinds.get(name) in NUMERIC_KINDS}
    if not numeric and not documents.has_lists:
        return batch
    entries = symbols.entries()
    is_numeric = symbols.among(numeric)[entries.columns]
    doubtful = is_numeric | (symbols.among(kinds)[entries.columns] & documents.listed[entries.values.astype(np.int64)])
    numbers = np.full(len(doubtful), np.nan)
    for i in np.flatnonzero(doubtful).tolist():
        name = symbols.names[entries.columns[i]]
        try:
            value = as_kind(documents.values[int(entries.values[i])], kinds[name])
            numbers[i] = value if isinstance(value, float) else np.nan
        except ValueError as error:
            errors.setdefault(int(entries.rows[i]), f"feature {name!r}: {error}")
    read = entries._replace(values=numbers).where(~np.isnan(numbers))
    return Batch(batch.numbers.plus(symbols.names, read), symbols.without(numeric), documents)
