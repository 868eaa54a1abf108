"""Turn JSON objects into events. An object is either an event already, with `features`, or a flat row of a table."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
import polars as pl

from stream_nb.data.records import Messages
from stream_nb.data.values import MAX_MAGNITUDE, flat_features
from stream_nb.files import values
from stream_nb.files.chunks import BadRow, Chunk, shown
from stream_nb.files.kept import kept_of_columns, kept_of_object
from stream_nb.files.kinds import warn_of_numbers_as_text
from stream_nb.files.layout import Layout
from stream_nb.files.values import FIELD_READERS, as_number, as_text

Row = dict[str, Any]
_SAMPLE_ROWS = 200


def _is_event(row: Row) -> bool:
    return isinstance(row.get("features"), dict)


class Objects:
    """Values keep their JSON types, unless the feature is declared, or a flat row has a string in a numeric column."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._roles = lru_cache(256)(layout.roles)
        own = replace(layout, weight=layout.weight or "weight", timestamp=layout.timestamp or "timestamp")
        self._event_roles = lru_cache(256)(own.roles)
        self._numeric: dict[str, bool] = {}
        self._columns_checked = False
        self._fields = {name.strip().casefold() for name in layout.field_columns.values()}

    def events(self, rows: dict[int, Row], bad: list[BadRow]) -> Chunk:
        """`rows` is keyed by line number."""
        flat, pairs, lines = {}, [], []
        for line, row in rows.items():
            try:
                flat[line] = self._flat(row)
            except RecursionError:
                bad.append(BadRow(line, "is nested too deeply"))
            except ValueError as why:
                bad.append(BadRow(line, str(why)))
        self._inspect(list(flat.values()))
        for line, row in flat.items():
            try:
                event = self._event(row)
                pairs.append((event["id"].encode() if "id" in event else None, msgspec.json.encode(event)))
                lines.append(line)
            except ValueError as why:
                bad.append(BadRow(line, str(why)))
        kept = [self._kept(rows[line]) for line in lines] if self._layout.keep else []
        return Chunk(Messages.of(pairs), np.array(lines, np.int64), sorted(bad), kept=kept)

    def events_of_columns(self, frame: pl.DataFrame, first_line: int) -> Chunk | None:
        """The fast path for a flat table: each distinct value is read once. None if `events` must check the rows."""
        if not all(dtype.is_numeric() or dtype in (pl.String, pl.Boolean, pl.Null) for dtype in frame.dtypes):
            return None
        self._inspect(frame.head(_SAMPLE_ROWS).to_dicts())
        roles = self._roles(tuple(frame.columns))
        try:
            event = {field: _map_distinct(frame[key], FIELD_READERS[field]) for field, key in roles.fields.items()}
            features = {name: self._feature_column(name, frame[key]) for name, key in roles.features.items()}
        except ValueError, TypeError, OverflowError:
            return None
        if not features or any(column.has_nulls() for column in event.values()):
            return None
        events = pl.DataFrame(event | {"features": pl.DataFrame(features).to_struct()})
        columns = {name: frame[key].to_list() for name, key in roles.features.items() if name in self._layout.keep}
        kept = kept_of_columns(columns, self._layout.keep, len(frame))
        return Chunk(events, np.arange(first_line, first_line + len(frame)), [], kept=kept)

    def _kept(self, row: Row) -> Row:
        if _is_event(row):
            return kept_of_object(row["features"], self._layout.keep)
        features = {name: row[key] for name, key in self._roles(tuple(row)).features.items()}
        return kept_of_object(features, self._layout.keep)

    def _feature_column(self, name: str, column: pl.Series) -> pl.Series:
        if not column.dtype.is_numeric() or name in self._layout.strings:
            return _map_distinct(column, lambda value: self._feature(name, value, flat=True))
        for extreme in {column.min(), column.max()} - {None}:
            as_number(extreme)
        return column.cast(pl.Float64) if column.dtype.is_float() else column

    def _flat(self, row: Row) -> Row:
        """Give nested values dotted names. An id or a label is not flattened, or its parts would become features."""
        if _is_event(row):
            return row | {"features": flat_features(row["features"])} if _is_nested(row["features"]) else row
        if not _is_nested(row):
            return row
        whole = {key: value for key, value in row.items() if key.strip().casefold() in self._fields}
        return flat_features({key: value for key, value in row.items() if key not in whole}) | whole

    def _inspect(self, rows: list[Row]) -> None:
        """Check the first rows for the named columns, and note which new columns are mostly numbers."""
        if rows and not self._columns_checked:
            self._layout.require(dict.fromkeys(key for row in rows for key in row))
            self._columns_checked = True
            self._warn(rows[:_SAMPLE_ROWS])
        votes = Counter[str]()
        for row in rows[:_SAMPLE_ROWS]:
            for key, value in row.items():
                if key not in self._numeric and value is not None and str(value).lower() not in values.MISSING_NUMBER:
                    votes[key] += 1 if type(value) in (int, float) else -1
        if len(self._numeric) < 100_000:  # bounds memory where new keys keep coming, as in word counts
            self._numeric |= {key: vote >= 0 for key, vote in votes.items()}

    def _warn(self, rows: list[Row]) -> None:
        declared = self._layout.numbers | self._layout.strings
        columns = defaultdict(list)
        for row in rows:
            for name, value in (row["features"] if _is_event(row) else row).items():
                if value is not None and name not in declared and name.strip().casefold() not in self._fields:
                    columns[name].append(value)
        for name, cells in columns.items():
            if all(isinstance(cell, str) and cell.isprintable() for cell in cells):
                warn_of_numbers_as_text(name, pl.Series(cells))

    def _event(self, row: Row) -> Row:
        if _is_event(row):
            roles, features = self._event_roles(tuple(row)), row["features"]
        else:
            roles = self._roles(tuple(row))
            features = {name: row[key] for name, key in roles.features.items()}
        event = {}
        for field, key in roles.fields.items():
            if (value := row[key]) is not None and (value := _read_value(FIELD_READERS[field], key, value)) is not None:
                event[field] = value
        if self._layout.labelled and "label" not in event:
            raise ValueError(values.NO_LABEL)
        if self._layout.strings or not _are_plain_numbers(features):
            features = {name: self._feature(name, value, not _is_event(row)) for name, value in features.items()}
        event["features"] = features
        return event

    def _feature(self, name: str, value: Any, flat: bool) -> Any:
        if value is None or isinstance(value, list):  # of tokens
            return value
        if name in self._layout.strings:
            return as_text(value) or None
        if name in self._layout.numbers or type(value) in (int, float):
            return _read_value(as_number, name, value)
        if isinstance(value, bool) or not flat:
            return value
        if self._numeric.get(name):
            if re.match(values.LEADING_ZERO, value):
                raise ValueError(f"{shown(value)} in {shown(name)} {values.LOSES_ZEROS}")
            return _read_value(as_number, name, value)
        return None if (text := as_text(value)) in values.MISSING_TEXT else text


def _map_distinct(column: pl.Series, read: Callable[[Any], Any]) -> pl.Series:
    distinct = column.drop_nulls().unique()
    if distinct.is_empty():
        return column
    return column.replace_strict(distinct, pl.Series(list(map(read, distinct))), default=None)


def _is_nested(row: Row) -> bool:
    return not {dict, list}.isdisjoint(map(type, row.values()))


def _are_plain_numbers(features: Row) -> bool:
    try:
        return math.hypot(*features.values()) <= MAX_MAGNITUDE
    except TypeError, OverflowError:
        return False


def _read_value(read: Callable[[Any], Any], name: str, value: Any) -> Any:
    try:
        if isinstance(value, dict | list):
            raise ValueError("is not a single value")
        return read(value)
    except ValueError as why:
        raise ValueError(f"{shown(value)} in {shown(name)} {why}") from None
