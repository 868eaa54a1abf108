"""Weight, mean and sum of squared deviations for each feature and class: the statistic of the Gaussian likelihood."""

import numpy as np

from stream_nb.arrays import Floats, Ints, inlined, kernel
from stream_nb.model.cells import Cells
from stream_nb.model.table import Buckets, Table, insert

COUNT, MEAN, SQUARES = 0, 1, 2


class Moments:
    """Learning goes row by row, so the result is the same to the last bit however the rows are cut into batches."""

    def __init__(self) -> None:
        self.table = Table(3)

    def learn(self, numbers: Cells, features: Ints, classes: Ints, weights: Floats, class_count: int) -> None:
        """`features` numbers each of the batch's names, and `classes` each of its rows."""
        table = self.table
        table.reserve(min(len(numbers.values), len(features) * class_count))
        table.size = _learn(
            table.buckets, table.pairs, table.values, table.size,
            numbers.spans, numbers.columns, features, numbers.values, classes, weights,
        )  # fmt: skip

    def absorb(self, features: Ints, classes: Ints, moments: Floats) -> None:
        """Merge in `moments`, (n, 3), row i under features[i] and classes[i]."""
        rows = self.table.rows(features, classes)
        _absorb(self.table.values, rows, np.require(moments, requirements=["C", "W"]))

    def overall(self, feature_count: int) -> Floats:
        """(features, 3): each feature's moments over all classes."""
        pairs, moments = self.table.items()
        out = np.zeros((feature_count, 3))
        _absorb(out, pairs[:, 0].copy(), moments)
        return out


@inlined
def combine(
    count_a: float, mean_a: float, squares_a: float, count_b: float, mean_b: float, squares_b: float
) -> tuple[float, float, float]:
    """Chan, Golub and LeVeque's merge (1979). With one observation as b, it is Welford's update (1962).

    Equal means give a step of exactly zero, so a constant column keeps a variance of exactly zero.
    """
    if count_b == 0:
        return count_a, mean_a, squares_a
    count, step = count_a + count_b, mean_b - mean_a
    # Moving from the heavier side keeps its digits when the weights differ by many orders.
    if count_b <= count_a:
        share = count_b / count
        return count, mean_a + step * share, squares_a + squares_b + step * step * (share * count_a)
    share = count_a / count
    return count, mean_b - step * share, squares_a + squares_b + step * step * (share * count_b)


@inlined
def _add(table: Floats, row: int, count: float, mean: float, squares: float) -> None:
    at = np.uint64(row)
    table[at, COUNT], table[at, MEAN], table[at, SQUARES] = combine(
        table[at, COUNT], table[at, MEAN], table[at, SQUARES], count, mean, squares
    )


@kernel
def _learn(
    buckets: Buckets, pairs: Ints, table: Floats, size: int,
    spans: Ints, columns: Ints, features: Ints, values: Floats, classes: Ints, weights: Floats,
) -> int:  # fmt: skip
    for i in range(len(spans)):
        row = 0
        for k in range(spans[i, 2]):
            value, feature = (
                values[np.uint64(spans[i, 0] + k)],
                features[np.uint64(columns[np.uint64(spans[i, 1] + k)])],
            )
            if np.isnan(value):
                continue
            row += 1  # a class's features were mostly inserted one after another, which saves the hashing
            if row >= size or pairs[np.uint64(row), 0] != feature or pairs[np.uint64(row), 1] != classes[i]:
                row, size = insert(buckets, pairs, size, feature, classes[i])
            _add(table, row, weights[i], value, 0.0)
    return size


@kernel
def _absorb(table: Floats, rows: Ints, moments: Floats) -> None:
    for i in range(len(rows)):
        _add(table, rows[i], moments[i, COUNT], moments[i, MEAN], moments[i, SQUARES])
