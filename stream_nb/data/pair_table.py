"""The sparse table behind every statistic. Its size follows the data seen, not features times classes."""

import numpy as np
from numpy.typing import NDArray

from stream_nb.data.arrays import Floats, Ints, compiled, inlined

ABSENT = -1

Buckets = NDArray[np.int32]


class PairTable:
    """A hash table from a pair of integers to a row of floats, in arrays that compiled code can update in place.

    Rows are numbered in order of insertion, start as zeros, and never move. Before compiled code inserts rows, call
    `reserve`; afterwards, set `size` to the size that `insert` returned.
    """

    def __init__(self, width: int) -> None:
        self.size = 0
        self.pairs: Ints = np.zeros((1, 2), np.int64)
        self.values: Floats = np.zeros((1, width))
        self.buckets: Buckets = np.full(2, ABSENT, np.int32)
        self._sorted: Ints = np.zeros(0, np.int64)

    def reserve(self, extra: int) -> None:
        if self.size + extra < len(self.pairs):
            return
        capacity = 1 << (self.size + extra).bit_length()
        pairs, values = self.items()
        self.pairs = np.zeros((capacity, 2), np.int64)
        self.values = np.zeros((capacity, values.shape[1]))
        self.buckets = np.full(2 * capacity, ABSENT, np.int32)
        self.values[: self.size] = values
        if self.size:
            first, second = pairs.T.copy()
            _insert_all(self.buckets, self.pairs, 0, first, second, np.empty(self.size, np.int64))

    def keep(self, rows: Ints) -> None:
        """Drop every other row. These are numbered anew, in this order."""
        kept = PairTable(self.values.shape[1])
        kept.rows(self.pairs[rows, 0], self.pairs[rows, 1])
        kept.values[: len(rows)] = self.values[rows]
        vars(self).update(vars(kept))

    def rows(self, first: Ints, second: Ints) -> Ints:
        """The row of each pair, inserted if need be."""
        self.reserve(len(first))
        rows = np.empty(len(first), np.int64)
        first, second = np.ascontiguousarray(first), np.ascontiguousarray(second)
        self.size = _insert_all(self.buckets, self.pairs, self.size, first, second, rows)
        return rows

    def add(self, first: Ints, second: Ints, column: int, amounts: Floats) -> None:
        self.reserve(len(first))
        self.size = _add_all(self.buckets, self.pairs, self.values, self.size, first, second, column, amounts)

    def find(self, first: Ints, second: Ints) -> Ints:
        """The row of each pair, or ABSENT."""
        return _find_all(self.buckets, self.pairs, first, second)

    def gather(self, first: Ints, second: Ints) -> Floats:
        """The values of every combination, (first, second, width), with zeros where there are none."""
        out = np.zeros((len(first), len(second), self.values.shape[1]))
        _gather(self.buckets, self.pairs, self.values, first, second, out)
        return out

    def sums(self, first: Ints, second: Ints) -> Floats:
        """As `gather`, summed over `second`: (first, width)."""
        out = np.zeros((len(first), 1, self.values.shape[1]))
        _gather(self.buckets, self.pairs, self.values, first, second, out)
        return out[:, 0]

    def sorted_rows(self) -> Ints:
        if (known := len(old := self._sorted)) < self.size:
            self._sorted = _merge_sorted(self.pairs, old, known + np.lexsort(self.pairs[known : self.size].T[::-1]))
        return self._sorted

    def items(self) -> tuple[Ints, Floats]:
        return self.pairs[: self.size], self.values[: self.size]


@inlined
def _bucket(buckets: Buckets, pairs: Ints, first: int, second: int) -> int:
    """Where the pair is, or would go: multiplicative hashing and linear probing, in a table at most half full."""
    mixed = (np.uint64(first) * np.uint64(0x9E3779B97F4A7C15)) ^ np.uint64(second)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    mask = np.uint64(len(buckets) - 1)
    at = (mixed >> np.uint64(33)) & mask  # unsigned, or each index would be checked for counting from the end
    while buckets[at] != ABSENT:
        row = np.uint64(buckets[at])
        if (pairs[row, 0] == first) & (pairs[row, 1] == second):
            break
        at = (at + np.uint64(1)) & mask
    return at  # type: ignore[return-value]


@inlined
def find(buckets: Buckets, pairs: Ints, first: int, second: int) -> int:
    return np.int64(buckets[_bucket(buckets, pairs, first, second)])  # type: ignore[return-value]


@inlined
def insert(buckets: Buckets, pairs: Ints, size: int, first: int, second: int) -> tuple[int, int]:
    """The pair's row, and the table's size afterwards."""
    at = _bucket(buckets, pairs, first, second)
    if buckets[at] == ABSENT:
        buckets[at], pairs[size, 0], pairs[size, 1] = size, first, second
        size += 1
    return np.int64(buckets[at]), size  # type: ignore[return-value]


@compiled
def _insert_all(buckets: Buckets, pairs: Ints, size: int, first: Ints, second: Ints, rows: Ints) -> int:
    for i in range(len(rows)):
        rows[i], size = insert(buckets, pairs, size, first[i], second[i])
    return size


@compiled
def _add_all(
    buckets: Buckets, pairs: Ints, values: Floats, size: int, first: Ints, second: Ints, column: int, amounts: Floats
) -> int:
    for i in range(len(first)):
        row, size = insert(buckets, pairs, size, first[i], second[i])
        values[row, column] += amounts[i]
    return size


@compiled
def _merge_sorted(pairs: Ints, old: Ints, new: Ints) -> Ints:
    merged, taken = np.empty(len(old) + len(new), np.int64), 0
    for i in range(len(new) + 1):
        low, high = len(old) if i == len(new) else taken, len(old)
        while low < high:
            middle = (low + high) // 2
            is_before = (pairs[old[middle], 0], pairs[old[middle], 1]) < (pairs[new[i], 0], pairs[new[i], 1])
            low, high = (middle + 1, high) if is_before else (low, middle)
        for k in range(np.uint64(taken), np.uint64(low)):
            merged[k + np.uint64(i)] = old[k]
        if i < len(new):
            merged[low + i], taken = new[i], low
    return merged


@compiled
def _find_all(buckets: Buckets, pairs: Ints, first: Ints, second: Ints) -> Ints:
    rows = np.empty(len(first), np.int64)
    for i in range(len(rows)):
        rows[i] = find(buckets, pairs, first[i], second[i])
    return rows


@compiled
def _gather(buckets: Buckets, pairs: Ints, values: Floats, first: Ints, second: Ints, out: Floats) -> None:
    for i in range(len(first)):
        for j in range(len(second)):
            row = find(buckets, pairs, first[i], second[j])
            if row != ABSENT:
                for k in range(values.shape[1]):
                    out[i, min(j, out.shape[1] - 1), k] += values[row, k]
