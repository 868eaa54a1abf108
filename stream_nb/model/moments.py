"""Weight, mean and sum of squared deviations for each feature and class: the statistic of the Gaussian likelihood."""

import numpy as np

from stream_nb.arrays import Floats, Ints, inlined, kernel
from stream_nb.model.cells import Cells
from stream_nb.model.table import Buckets, Table, insert

COUNT, MEAN, SQUARES = 0, 1, 2
_DENSE_ROWS_A_CLASS = 200


class Moments:
    """Learning goes row by row, so the result is the same to the last bit however the rows are cut into batches."""

    def __init__(self) -> None:
        self.table = Table(3)

    def learn(self, numbers: Cells, features: Ints, classes: Ints, weights: Floats, class_count: int) -> None:
        """`features` numbers each of the batch's names, and `classes` each of its rows."""
        table = self.table
        if numbers.is_dense and len(numbers) >= _DENSE_ROWS_A_CLASS * class_count:
            self._learn_dense(numbers, features, classes, weights, class_count)
            return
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

    def _learn_dense(self, numbers: Cells, features: Ints, classes: Ints, weights: Floats, class_count: int) -> None:
        """On a copy in which a class's features lie side by side, so that the processor takes several at once."""
        moments = self.table.gather(features, np.arange(class_count)).transpose(2, 1, 0).copy()
        _learn_dense(moments[COUNT], moments[MEAN], moments[SQUARES], numbers.spans, numbers.values, classes, weights)
        seen_classes, columns = moments[COUNT].nonzero()
        rows = self.table.rows(features[columns], seen_classes)
        self.table.values[rows] = moments[:, seen_classes, columns].T


@inlined
def combine(
    count_a: float, mean_a: float, squares_a: float, count_b: float, mean_b: float, squares_b: float
) -> tuple[float, float, float]:
    """Chan, Golub and LeVeque's merge (1979). With one observation as b, it is Welford's update (1962).

    Equal means give a step of exactly zero, so a constant column keeps a variance of exactly zero.
    """
    count, step = count_a + count_b, mean_b - mean_a
    # Moving from the heavier side keeps its digits when the weights differ by many orders.
    from_a = count_b <= count_a
    share = (count_b if from_a else count_a) / count if count_b else 0.0
    mean = mean_a + step * share if from_a else mean_b - step * share
    return count, mean, squares_a + squares_b + step * step * (share * (count_a if from_a else count_b))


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
def _learn_dense(
    counts: Floats, means: Floats, squares: Floats, spans: Ints, values: Floats, classes: Ints, weights: Floats
) -> None:
    for i in range(len(spans)):
        c, weight, start = np.uint64(classes[i]), weights[i], np.uint64(spans[i, 0])
        for j in range(counts.shape[1]):
            value = values[start + np.uint64(j)]
            missing = np.isnan(value)
            counts[c, j], means[c, j], squares[c, j] = combine(
                counts[c, j], means[c, j], squares[c, j], 0.0 if missing else weight, 0.0 if missing else value, 0.0
            )


@kernel
def _absorb(table: Floats, rows: Ints, moments: Floats) -> None:
    for i in range(len(rows)):
        _add(table, rows[i], moments[i, COUNT], moments[i, MEAN], moments[i, SQUARES])
