"""Arrays, data frames and lists of dicts, checked and turned into batches."""

from collections.abc import Collection, Mapping
from itertools import chain
from types import NoneType
from typing import Any

import narwhals as nw
import numpy as np

from stream_nb.arrays import Floats, kernel
from stream_nb.model.batch import Batch
from stream_nb.model.names import Coded
from stream_nb.model.values import (
    MAX_MAGNITUDE,
    Label,
    check_features,
    check_label,
    check_value,
    check_weight,
    epoch_ms,
)


def to_batch(table: Any, known: Collection[str] = ()) -> Batch:
    """An array's columns are named "0", "1" and so on, which must be among the `known` features if there are any."""
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _from_frame(frame)
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        return Batch.of([check_features(row) for row in table])
    if isinstance(table, Mapping):
        raise TypeError("X must be an array, a data frame or a list of dicts, not one dict")
    matrix = np.asarray(table, object if isinstance(table, list | tuple) else None)
    if matrix.ndim != 2:
        raise ValueError(f"X must have one row per event and one column per feature, not shape {matrix.shape}")
    names = [str(column) for column in range(matrix.shape[1])]
    if known and not any(name in known for name in names):
        raise ValueError("the model's features have names, and an array has none: pass a data frame or dicts")
    if matrix.dtype.kind in "fiu":
        return Batch.dense(names, _numbers(names, matrix))
    return Batch.of([check_features(dict(zip(names, row, strict=True))) for row in matrix.tolist()])


def to_labels(column: Any, rows: int) -> Coded[Label]:
    _require_column(column, rows, "y")
    if rows and getattr(getattr(column, "dtype", None), "char", "-") in "bBhHiIlq":
        numbers = np.asarray(column)
        if numbers.min() >= 0 and numbers.max() < 1 << 16:  # classes by number, which need no Python object each
            present = np.bincount(numbers) > 0
            return Coded([*np.flatnonzero(present).tolist()], (present.cumsum() - 1)[numbers])
    labels = Coded.of(_listed(column, rows, "y"))
    return Coded(list(map(check_label, labels.distinct)), labels.codes)


def to_weights(column: Any, rows: int) -> Floats:
    if column is None:
        return np.ones(rows)
    weights = np.array(_listed(column, rows, "weights"), np.float64)
    check_weight(float(weights.min(initial=0)))
    check_weight(float(weights.max(initial=0)))
    return weights


def to_times_ms(column: Any, rows: int) -> Floats | None:
    if column is None:
        return None
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        column = column.astype("datetime64[ms]")
    return np.array(list(map(epoch_ms, _listed(column, rows, "timestamps"))), np.float64)


def like(table: Any, posteriors: Floats, labels: list[Label]) -> Any:
    """A data frame with a column per label if `table` was a data frame; else the array."""
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return posteriors
    if frame.implementation.is_pandas_like():
        return nw.get_native_namespace(frame).DataFrame(posteriors, index=table.index, columns=labels)
    return nw.from_numpy(posteriors, [str(label) for label in labels], backend=frame.implementation).to_native()


def _require_column(column: Any, rows: int, name: str) -> None:
    if not isinstance(column, Collection) or getattr(column, "ndim", 1) != 1 or len(column) != rows:
        raise ValueError(f"{name} must be a flat sequence with one value for each of the {rows} rows of X")


def _listed(column: Any, rows: int, name: str) -> list[Any]:
    _require_column(column, rows, name)
    return list(column.tolist() if hasattr(column, "tolist") else column)


def _numbers(names: list[str], matrix: Any) -> Floats:
    matrix = np.ascontiguousarray(matrix, np.float64)
    if _count_too_large(np.require(matrix, requirements="W").ravel()):
        row, column = np.argwhere(np.abs(matrix) > MAX_MAGNITUDE)[0]
        try:
            check_value(matrix[row, column])
        except ValueError as error:
            raise ValueError(f"row {row}, feature {names[column]!r}: {error}") from None
    return matrix  # type: ignore[no-any-return]


def _from_frame(frame: nw.DataFrame[Any]) -> Batch:
    if len(set(map(str, frame.columns))) < len(frame.columns):
        raise ValueError("two columns of X have the same name")
    numeric = [name for name, dtype in frame.schema.items() if dtype.is_numeric()]
    names = [str(name) for name in numeric]
    at = [i for i, dtype in enumerate(frame.schema.values()) if dtype.is_numeric()]
    numbers = frame if len(at) == len(frame.columns) else frame[:, at]
    matrix = numbers.to_numpy() if numeric else np.empty((len(frame), 0))
    if matrix.dtype == object:  # columns that can hold a null
        matrix = np.column_stack([column.cast(nw.Float64).to_numpy() for column in numbers.iter_columns()])
    others = {
        str(name): _cells(frame.get_column(name)) for name, dtype in frame.schema.items() if not dtype.is_numeric()
    }
    symbols = list(chain.from_iterable(zip(*others.values(), strict=True)))
    if {str, bool, NoneType}.issuperset(map(type, symbols)):
        return Batch.dense(names, _numbers(names, matrix), list(others), symbols)
    rows = zip(matrix.tolist(), zip(*others.values(), strict=True), strict=True)
    return Batch.of([check_features(dict(zip([*names, *others], [*a, *b], strict=True))) for a, b in rows])


def _cells(column: nw.Series[Any]) -> list[Any]:
    cells = column.to_list()
    for row in np.flatnonzero(column.is_null().to_numpy()).tolist():
        cells[row] = None
    return cells


@kernel
def _count_too_large(values: Floats) -> int:
    count = 0
    for i in range(len(values)):
        count += abs(values[i]) > MAX_MAGNITUDE
    return count
