"""Arrays, data frames and lists of dicts, checked and turned into batches."""

from collections.abc import Collection, Mapping
from typing import Any

import narwhals as nw
import numpy as np

from stream_nb.arrays import Floats
from stream_nb.model.batch import Numbers
from stream_nb.model.values import MAX_MAGNITUDE, Label, check_features, check_label, check_value, check_weight


def to_batch(table: Any, known: Collection[str] = ()) -> Numbers:
    """An array's columns are named "0", "1" and so on, which must mean something to a model that has `known` features."""
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        names = [str(name) for name in frame.columns]
        if all(dtype.is_numeric() for dtype in frame.schema.dtypes()) and (matrix := frame.to_numpy()).dtype != object:
            return _dense(names, matrix)
        cells = np.array(frame.rows(), object).reshape(frame.shape)
        cells[frame.select(nw.all().is_null()).to_numpy()] = None
        return _by_row(names, cells)
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        return Numbers.sparse([check_features(row) for row in table])
    if isinstance(table, Mapping):
        raise TypeError("X must be an array, a data frame or a list of dicts, not one dict")
    matrix = np.asarray(table, object if isinstance(table, list | tuple) else None)
    if matrix.ndim != 2:
        raise ValueError(f"X must have one row per event and one column per feature, not shape {matrix.shape}")
    names = [str(column) for column in range(matrix.shape[1])]
    if known and not any(name in known for name in names):
        raise ValueError(
            "the model's features have names, and an array's columns have none: pass a data frame or dicts"
        )
    return _dense(names, matrix) if matrix.dtype.kind in "fiu" else _by_row(names, matrix)


def to_labels(column: Any, rows: int) -> list[Label]:
    labels: list[Any] = _listed(column, rows, "y")
    checked = {label: check_label(label) for label in set(labels)}
    return list(map(checked.__getitem__, labels))


def to_weights(column: Any, rows: int) -> Floats:
    if column is None:
        return np.ones(rows)
    weights = np.array(_listed(column, rows, "weights"), np.float64)
    check_weight(float(weights.min(initial=0)))
    check_weight(float(weights.max(initial=0)))
    return weights


def like(table: Any, posteriors: Floats, labels: list[Label]) -> Any:
    """A data frame with a column per label if `table` was a data frame; else the array."""
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return posteriors
    if frame.implementation.is_pandas_like():
        return nw.get_native_namespace(frame).DataFrame(posteriors, index=table.index, columns=labels)
    return nw.from_numpy(posteriors, [str(label) for label in labels], backend=frame.implementation).to_native()


def _listed(column: Any, rows: int, name: str) -> list[Any]:
    if not isinstance(column, Collection) or getattr(column, "ndim", 1) != 1 or len(column) != rows:
        raise ValueError(f"{name} must be a flat sequence with one value for each of the {rows} rows of X")
    return list(column.tolist() if hasattr(column, "tolist") else column)


def _dense(names: list[str], matrix: Any) -> Numbers:
    matrix = np.ascontiguousarray(matrix, np.float64)
    extremes = (np.fmin.reduce(matrix, axis=None, initial=0), np.fmax.reduce(matrix, axis=None, initial=0))
    if max(map(abs, extremes)) > MAX_MAGNITUDE:
        row, column = np.argwhere(np.abs(matrix) > MAX_MAGNITUDE)[0]
        try:
            check_value(matrix[row, column])
        except ValueError as error:
            raise ValueError(f"row {row}, feature {names[column]!r}: {error}") from None
    return Numbers.dense(names, matrix)


def _by_row(names: list[str], matrix: Any) -> Numbers:
    return Numbers.sparse([check_features(dict(zip(names, row, strict=True))) for row in matrix.tolist()])
