"""The values of a file's rows that `[output] keep` repeats, taken before they are read as features."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from stream_nb.codec.decode import as_rows
from stream_nb.codec.envelope import value_at

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]{0,99})\.[0-9]+")

Kept = list[dict[str, Any]]


def kept_of_object(features: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value_at(features, name) for name in names}


def kept_of_columns(columns: Mapping[str, list[Any]], names: tuple[str, ...], rows: int) -> Kept:
    """A name that has no column is null."""
    return as_rows({name: columns.get(name) or [None] * rows for name in names})


def typed_cells(cells: pl.Series, features: pl.Series) -> list[Any]:
    """Cells have no types, so a plain numeral is a number. `features` holds what the reader made of each cell."""
    return list(map(_typed, cells.to_list(), features.to_list(), strict=True))


def _typed(cell: str, feature: Any) -> Any:
    """
    >>> _typed("7", 7.0), _typed("7", "7"), _typed("007", "007"), _typed("1,5", 1.5), _typed("", None)
    (7, 7, '007', 1.5, None)
    """
    if _WHOLE.fullmatch(cell):
        return int(cell)
    if not isinstance(feature, str):
        return feature
    return float(cell) if _FRACTION.fullmatch(cell) else cell
