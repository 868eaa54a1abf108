"""A fast path that decodes a table without writing it as JSON, when every row is sure to be valid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from stream_nb.codec.decode import Decoded
from stream_nb.data.events import MAX_NAME_LENGTH, MAX_RECORD_BYTES
from stream_nb.data.frames import to_batch
from stream_nb.data.names import Coded
from stream_nb.data.values import MAX_TIMESTAMP_MS

_MOST_ESCAPED = 6  # the most bytes of JSON that one byte of text can become


def decoded_table(events: pl.DataFrame) -> Decoded | None:
    """None if some event may exceed a limit on size or time. The file reader has made the other checks."""
    features = events["features"].struct.unnest()
    parts = {part: events.get_column(part, default=None) for part in ("id", "label", "weight", "timestamp")}
    longest_name = max(len(name.encode()) for name in features.columns)
    size = features.width * (longest_name + 8) + sum(map(_longest, features)) + 4 * MAX_NAME_LENGTH
    times = parts["timestamp"]
    if (
        max(longest_name, _longest(parts["id"]), _longest(parts["label"])) > MAX_NAME_LENGTH
        or size * _MOST_ESCAPED > MAX_RECORD_BYTES
        or (times is not None and not (times.dtype.is_numeric() and times.is_between(0, MAX_TIMESTAMP_MS).all()))
    ):
        return None
    columns = {part: [None] * len(events) if column is None else _listed(column) for part, column in parts.items()}
    return Decoded(np.arange(len(events)), to_batch(features), columns, {})


def _listed(column: pl.Series) -> Sequence[Any]:
    """Labels get one Python object for each class, not for each row."""
    if column.name != "label" or column.dtype != pl.String or column.has_nulls():
        return column.to_list()
    distinct = column.unique(maintain_order=True)
    return Coded(distinct.to_list(), column.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64))


def _longest(column: pl.Series | None) -> int:
    if column is None or column.dtype != pl.String:
        return 0
    return int(column.str.len_bytes().fill_null(0).to_numpy().max(initial=0))
