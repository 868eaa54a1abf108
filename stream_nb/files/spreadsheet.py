"""Write the CSV of `predict --csv`, so that a spreadsheet never reads users' text as a formula, a number or a date."""

from collections.abc import Mapping
from typing import Any

import msgspec
import polars as pl

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_REINTERPRETED = "(?i)" + "|".join(
    [
        r"^[\s=+\-@#'\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]",  # formulas, errors, and our own leading apostrophe
        r"^\P{L}*\d(\P{L}*|[\d.,]*e[+-]?\d+|[\d:. ]*[ap]m?|T[\d:.+Z-]+)$",  # 007, 1/2, 5%, 1E5, 9 am
        rf"^(\d\P{{L}}*{_MONTH}\P{{L}}*|{_MONTH}\P{{L}}*\d)$",  # 2-Sep, MARCH1
        "^(true|false)$",
    ]
)
_SHOWN_AS_IT_IS = "^(0|-?[1-9][0-9]{0,10})$"


def as_csv(table: pl.DataFrame, first: bool, mixed: Mapping[str, list[Any]] | None = None) -> bytes:
    """The `first` part gets the header, which is not escaped, and the byte-order mark that tells Excel it is UTF-8.

    `mixed` adds columns of any JSON values.
    """
    marked = table.with_columns(_marked(pl.col(pl.String)).name.keep())
    marked = marked.with_columns(_cells(values).alias(name) for name, values in (mixed or {}).items())
    return marked.write_csv(include_header=first, quote_style="non_numeric").encode("utf-8-sig" if first else "utf-8")


def _marked(text: pl.Expr) -> pl.Expr:
    at_risk = text.str.contains(_REINTERPRETED) & ~text.str.contains(_SHOWN_AS_IT_IS)
    return pl.when(at_risk).then("'" + text).otherwise(text)


def _cells(values: list[Any]) -> pl.Expr:
    """A long whole number is marked as text too, because a spreadsheet would round it."""
    texts = [value if value is None or type(value) is str else msgspec.json.encode(value).decode() for value in values]
    text = pl.lit(pl.Series(texts, dtype=pl.String))
    is_plain = pl.Series([isinstance(value, float | bool) for value in values], dtype=pl.Boolean)
    return pl.when(is_plain).then(text).otherwise(_marked(text))
