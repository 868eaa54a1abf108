"""Weight, mean and sum of squared deviations for each feature and class: the statistic of the Gaussian likelihood."""

import numpy as np

from stream_nb.data.arrays import Floats, Ints, Mask, compiled, inlined
from stream_nb.data.pair_table import ABSENT, Buckets, PairTable, find, insert
from stream_nb.data.rows import NamedRows
from stream_nb.model.stats.clusters import (
    COUNT,
    FRACTIONAL,
    HIGH,
    LOW,
    MEAN,
    SLOTS,
    SQUARES,
    cluster_at,
    combine,
    joined,
    place,
    single,
)

_DENSE_ROWS_A_CLASS = 200


class Moments:
    """Learning goes row by row, so the result is the same to the last bit however the rows are cut into batches."""

    def __init__(self) -> None:
        self.table = PairTable(6)  # (feature, class)
        self.clusters = PairTable(5)  # (feature, class * SLOTS + slot); a count of 0 marks a free slot

    def learn(self, numbers: NamedRows, features: Ints, classes: Ints, weights: Floats, class_count: int) -> None:
        """`features` has the feature number of each name in `numbers`, and `classes` the class number of each row."""
        table, clusters, done = self.table, self.clusters, 0
        if numbers.is_dense and len(numbers) >= _DENSE_ROWS_A_CLASS * class_count:
            self._learn_dense(numbers, features, classes, weights, class_count)
            return
        table.reserve(min(len(numbers.values), len(features) * class_count))
        while True:
            done, table.size, clusters.size = _learn(
                table.buckets, table.pairs, table.values, table.size,
                clusters.buckets, clusters.pairs, clusters.values, clusters.size,
                numbers.spans, numbers.columns, features, numbers.values, classes, weights, done,
            )  # fmt: skip
            if done == len(numbers):
                return
            clusters.reserve(2 * int(numbers.spans[done, 2]))

    def absorb(self, other: Moments, features: Ints, classes: Ints, factor: float, kept: Mask, floor: float) -> None:
        """Add `other`'s `kept` rows, times `factor`. `features` and `classes` map its numbering to ours."""
        table, clusters = self.table, self.clusters
        (pairs, moments), parts = other.table.items(), other.clusters.items()[1]
        rows = np.full(len(pairs), ABSENT)
        rows[kept] = table.rows(features[pairs[kept, 0]], classes[pairs[kept, 1]])
        totals, scale = table.items()[1].copy(), np.array([factor, 1, factor, 1, 1, 1])
        _absorb(totals, rows[kept], moments[kept] * scale)

        whole, owners = kept & (moments[:, LOW] <= moments[:, HIGH]), other.owners_of_clusters()
        alive = kept[owners] & (parts[:, COUNT] > floor)
        targets = np.append(rows[whole], rows[owners[alive]])
        parts, done = np.concatenate([moments[whole, :FRACTIONAL], parts[alive]]) * scale[:FRACTIONAL], 0
        while done < len(parts):
            clusters.reserve(2)
            done, clusters.size = _absorb_clusters(
                table.pairs, table.values, clusters.buckets, clusters.pairs, clusters.values, clusters.size,
                targets, parts, done,
            )  # fmt: skip
        totals[:, LOW : HIGH + 1] = table.items()[1][:, LOW : HIGH + 1]
        table.values[: table.size] = totals  # summing the clusters instead would change the last bits

    def assume(self, features: Ints, classes: Ints, moments: Floats) -> None:
        """Set (n, 3) moments whose extremes are unknown. The values are assumed to lie within three deviations."""
        reach = 3 * np.sqrt(moments[:, SQUARES] / np.maximum(moments[:, COUNT], 1e-300))
        rows = self.table.rows(features, classes)
        extremes = moments[:, MEAN] - reach, moments[:, MEAN] + reach
        self.table.values[rows] = np.column_stack([moments, *extremes, np.ones(len(rows))])

    def owners_of_clusters(self) -> Ints:
        slots = self.clusters.items()[0]
        return self.table.find(slots[:, 0].copy(), slots[:, 1] // SLOTS)

    def overall(self, feature_count: int) -> Floats:
        """(features, 3): each feature's moments over all classes."""
        pairs, moments = self.table.items()
        out = np.zeros((feature_count, 6))
        _absorb(out, pairs[:, 0].copy(), moments)
        return out[:, :LOW]

    def within(self, features: Ints, classes: Ints, fences: Floats) -> Floats:
        """(features, classes, 6): the moments of the values between each feature's two `fences`, if there are any."""
        table, clusters, out = self.table, self.clusters, np.zeros((len(features), len(classes), 6))
        _within(
            table.buckets, table.pairs, table.values, clusters.buckets, clusters.pairs, clusters.values,
            features, classes, fences, out,
        )  # fmt: skip
        return out

    def _learn_dense(
        self, numbers: NamedRows, features: Ints, classes: Ints, weights: Floats, class_count: int
    ) -> None:
        """Learn on a copy in which each class's features are contiguous, so that the loop is vectorised."""
        moments = self.table.gather(features, np.arange(class_count)).transpose(2, 1, 0).copy()
        clusters, done = self.clusters, 0
        while done < len(numbers):
            clusters.reserve(2 * len(features))
            done, clusters.size = _learn_dense(
                moments[COUNT], moments[MEAN], moments[SQUARES], moments[LOW], moments[HIGH], moments[FRACTIONAL],
                clusters.buckets, clusters.pairs, clusters.values, clusters.size,
                numbers.spans, features, numbers.values, classes, weights, done,
            )  # fmt: skip
        seen_classes, columns = moments[COUNT].nonzero()
        rows = self.table.rows(features[columns], seen_classes)
        self.table.values[rows] = moments[:, seen_classes, columns].T


@inlined
def add_moments(table: Floats, row: int, count: float, mean: float, squares: float) -> None:
    at = np.uint64(row)
    table[at, COUNT], table[at, MEAN], table[at, SQUARES] = combine(
        table[at, COUNT], table[at, MEAN], table[at, SQUARES], count, mean, squares
    )


@compiled
def _learn(
    buckets: Buckets, pairs: Ints, table: Floats, size: int,
    slot_buckets: Buckets, slots: Ints, clusters: Floats, used: int,
    spans: Ints, columns: Ints, features: Ints, values: Floats, classes: Ints, weights: Floats, first: int,
) -> tuple[int, int, int]:  # fmt: skip
    """Stops before a row whose clusters might not fit. Returns that row, and the sizes of the two tables."""
    for i in range(first, len(spans)):
        if used + 2 * spans[i, 2] >= len(slots):
            return i, size, used
        row = 0
        for k in range(spans[i, 2]):
            value = values[np.uint64(spans[i, 0] + k)]
            feature = features[np.uint64(columns[np.uint64(spans[i, 1] + k)])]
            if np.isnan(value):
                continue
            row += 1  # try the next row before hashing: a class's features are usually in consecutive rows
            if row >= size or pairs[np.uint64(row), 0] != feature or pairs[np.uint64(row), 1] != classes[i]:
                row, size = insert(buckets, pairs, size, feature, classes[i])
            at = np.uint64(row)
            if (value < table[at, LOW]) | (value > table[at, HIGH]):
                cell, new = cluster_at(table, row), single(value, weights[i])
                used, table[at, LOW], table[at, HIGH] = place(
                    slot_buckets, slots, clusters, used, feature, classes[i], cell, new
                )
            table[at, FRACTIONAL] = max(table[at, FRACTIONAL], value - np.floor(value))
            add_moments(table, row, weights[i], value, 0.0)
    return len(spans), size, used


@compiled
def _learn_dense(
    counts: Floats, means: Floats, squares: Floats, lows: Floats, highs: Floats, fractional: Floats,
    buckets: Buckets, slots: Ints, clusters: Floats, used: int,
    spans: Ints, features: Ints, values: Floats, classes: Ints, weights: Floats, first: int,
) -> tuple[int, int]:  # fmt: skip
    for i in range(first, len(spans)):
        if used + 2 * len(features) >= len(slots):
            return i, used
        c, weight, start, outside = np.uint64(classes[i]), weights[i], np.uint64(spans[i, 0]), 0
        for j in range(counts.shape[1]):
            value = values[start + np.uint64(j)]
            outside += (value < lows[c, j]) | (value > highs[c, j])
            fraction = value - np.floor(value)
            fractional[c, j] = fraction if fraction > fractional[c, j] else fractional[c, j]
        for j in range(counts.shape[1] if outside else 0):
            value = values[start + np.uint64(j)]
            if value < lows[c, j] or value > highs[c, j]:
                cell = counts[c, j], means[c, j], squares[c, j], lows[c, j], highs[c, j]
                used, lows[c, j], highs[c, j] = place(
                    buckets, slots, clusters, used, features[j], classes[i], cell, single(value, weight)
                )
        for j in range(counts.shape[1]):
            value = values[start + np.uint64(j)]
            missing = np.isnan(value)
            counts[c, j], means[c, j], squares[c, j] = combine(
                counts[c, j], means[c, j], squares[c, j], 0.0 if missing else weight, 0.0 if missing else value, 0.0
            )
    return len(spans), used


@compiled
def _absorb(table: Floats, rows: Ints, moments: Floats) -> None:
    for i in range(len(rows)):
        add_moments(table, rows[i], moments[i, COUNT], moments[i, MEAN], moments[i, SQUARES])
        table[rows[i], FRACTIONAL] = max(table[rows[i], FRACTIONAL], moments[i, FRACTIONAL])


@compiled
def _absorb_clusters(
    pairs: Ints, table: Floats, buckets: Buckets, slots: Ints, clusters: Floats, used: int,
    rows: Ints, parts: Floats, first: int,
) -> tuple[int, int]:  # fmt: skip
    for i in range(first, len(rows)):
        if used + 2 >= len(slots):
            return i, used
        row, new = rows[i], cluster_at(parts, i)
        used, table[row, LOW], table[row, HIGH] = place(
            buckets, slots, clusters, used, pairs[row, 0], pairs[row, 1], cluster_at(table, row), new
        )
        add_moments(table, row, new[0], new[1], new[2])
    return len(rows), used


@compiled
def _within(
    buckets: Buckets, pairs: Ints, table: Floats, slot_buckets: Buckets, slots: Ints, clusters: Floats,
    features: Ints, classes: Ints, fences: Floats, out: Floats,
) -> None:  # fmt: skip
    for f in range(len(features)):
        low, high = (fences[f, 0], fences[f, 1]) if len(fences) else (-np.inf, np.inf)
        for c in range(len(classes)):
            row = find(buckets, pairs, features[f], classes[c])
            if row == ABSENT:
                continue
            cell, kept, strays = cluster_at(table, row), (0.0, 0.0, 0.0, 0.0, 0.0), False
            if cell[3] <= cell[4]:
                kept = cell if low <= cell[1] <= high else kept
            else:
                for slot in range(classes[c] * SLOTS, (classes[c] + 1) * SLOTS):
                    at = find(slot_buckets, slots, features[f], slot)
                    if at == ABSENT:
                        break
                    part = cluster_at(clusters, at)
                    strays |= part[0] > 0 and not low <= part[1] <= high
                    kept = joined(kept, part) if low <= part[1] <= high else kept
                kept = kept if strays else (cell[0], cell[1], cell[2], kept[3], kept[4])
            out[f, c, COUNT], out[f, c, MEAN], out[f, c, SQUARES], out[f, c, LOW], out[f, c, HIGH] = kept
            out[f, c, FRACTIONAL] = table[row, FRACTIONAL]
