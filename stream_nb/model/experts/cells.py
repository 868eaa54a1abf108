"""Counts of each number's bins, of categories, and of pairs of them. They find shapes that no Gaussian has.

A number's bin is its sign, its exponent and the first bits of its mantissa. So shards need no grid to agree on, and a
feature that drifts never leaves its bins. There are three widths, and the weights learn which of them matter.
To keep snapshots small, bins that are narrow beside the feature's spread are merged near zero, and left out elsewhere.
Shards that disagree on the spread disagree only on those bins.

A cell's evidence is log((count + 1) / (expected + 1)), where the count is expected under the cells that contain it.
A fine bin or a pair therefore adds only what its parents miss.
"""

import math
from collections.abc import Mapping
from functools import lru_cache, partial
from itertools import combinations, compress
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from stream_nb.data.arrays import Floats, Ints, Mask, compiled, inlined
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.pair_table import ABSENT, Buckets, find, insert
from stream_nb.data.values import Label
from stream_nb.model.experts.class_counts import ClassCounts
from stream_nb.model.experts.protocol import ExpertEvidence, Piece, Prepared, first_names, name_keys
from stream_nb.model.kinds.readings import Readings
from stream_nb.model.likelihoods.combined import Likelihoods
from stream_nb.model.settings import NUMERIC_KINDS

MAX_PAIRED = 16  # features, which make 120 pairs
_MANTISSA_BITS = (0, 3, 6)
_NARROWEST = (-1, -3, -4)  # each width's least, as a power of two times the spread
_WIDTHS = ("wide bins", "bins", "narrow bins")
_COUNTED_KINDS = {*NUMERIC_KINDS, "categorical"} - {"counts"}
_EVENT_CELL = 0  # every event is counted in this cell, which gives the priors
_NONE = -1
_NEAR_ZERO = 1 << 20  # above every other bin
_PIECE, _VALUE, _PARENT, _OTHER_PARENT = range(4)  # the columns of a list of one event's cells
_FIRST_PIECE, _PAIRED, _SCALE = range(3)  # the columns of `_Values.roles`


class Selection(NamedTuple):
    """What to count of a batch."""

    batch: Batch
    used: tuple[bool, ...]  # for each of its names
    spreads: Floats  # of each of its numbers


class _Values(NamedTuple):
    """A selection in arrays. The values are `numbers` numbers and then strings, each in row order."""

    events: int
    numbers: int
    rows: Ints
    columns: Ints
    bits: Ints  # a number's own, or a string's hash
    roles: Ints  # for each name: its first piece, its position among the paired names, and its spread's exponent
    pairs: Ints  # (pairs, 3): the piece, and two positions among the paired names
    keys: Ints  # each piece's first integer in the table


class CellCounts(ClassCounts):
    def __init__(self, most_paired: int = MAX_PAIRED) -> None:
        super().__init__()
        self._most_paired, self.paired = most_paired, tuple[str, ...]()

    def learn(self, events: LabelledBatch, readings: Readings) -> None:
        batch = readings.both_ways(events.features)
        kinds = readings.settings.numeric_kinds(batch.numbers.names)  # a number's reading may yet change
        self.count(events, _selection(batch, kinds, readings))

    def count(self, events: LabelledBatch, selection: Selection) -> None:
        """Learn the events, with the selection as their features."""
        names = tuple(compress(selection.batch.names, selection.used))
        self.paired = first_names(self.paired, names, self._most_paired)
        (pieces, values), table, done = _values_of(selection, self.paired), self.table, 0
        classes, weights = self.add_classes(events.labels), events.weights / self.unit
        while done < len(events):
            table.reserve(len(pieces) + 1)
            done, table.size = _count(
                table.buckets, table.pairs, table.values, table.size, classes, weights, done, *values
            )
            self.keep_to_limits()

    def absorb(self, other: Self, factor: float, renames: Mapping[Label, Label | None]) -> None:
        super().absorb(other, factor, renames)
        self.paired = first_names(self.paired, other.paired, self._most_paired)

    def stored(self) -> Any:
        return super().stored(), self.paired

    def restore(self, stored: Any) -> None:
        counts, self.paired = msgspec.convert(stored, tuple[Any, tuple[str, ...]])
        super().restore(counts)

    def prepare(self, labels: list[Label], textbook: Likelihoods) -> Prepared:
        return Prepared(partial(_of_features, CellEvidence(self, labels), textbook.readings), clip=np.inf)


class CellEvidence:
    """Works out a cell's evidence when it is first met, and keeps it. Threads that race write the same numbers."""

    def __init__(self, counts: CellCounts, labels: list[Label]) -> None:
        self._counts, self.classes = counts, counts.classes.find(labels)
        self._ratios, self._logs = np.empty((2, counts.table.size, len(labels)))
        self._known = np.zeros(counts.table.size, bool)

    def __call__(self, selection: Selection) -> ExpertEvidence:
        (pieces, values), table = _values_of(selection, self._counts.paired), self._counts.table
        rows, columns, logs = _look_up(
            table.buckets, table.pairs, table.values, self._counts.unit, self.classes,
            self._known, self._ratios, self._logs, *values,
        )  # fmt: skip
        return ExpertEvidence(pieces, rows, columns, logs)


def _of_features(evidence: CellEvidence, readings: Readings, batch: Batch) -> ExpertEvidence:
    return evidence(_selection(batch, readings.of_numbers(batch.numbers.names), readings))


def _selection(batch: Batch, number_kinds: list[str], readings: Readings) -> Selection:
    kinds = number_kinds + ([] if batch.symbols is None else readings.of_strings(batch.symbols.names))
    return Selection(batch, tuple(map(_COUNTED_KINDS.__contains__, kinds)), readings.spreads(batch.numbers.names))


def _values_of(selection: Selection, paired: tuple[str, ...]) -> tuple[tuple[Piece, ...], _Values]:
    batch, used, spreads = selection
    pieces, roles, pairs, keys = _layout(batch.names, len(spreads), used, paired)
    rows, columns, numbers = batch.numbers.entries()
    bits = numbers.view(np.int64)
    if batch.symbols is not None and any(used[len(spreads) :]):
        more = batch.symbols.entries()
        if batch.documents.has_lists:
            more = more.where(~batch.documents.listed[more.values.astype(np.int64)])
        rows, columns = np.concatenate([rows, more.rows]), np.concatenate([columns, more.columns + len(spreads)])
        bits = np.concatenate([bits, batch.documents.categories.keys[more.values.astype(np.int64)]])
    return pieces, _Values(len(batch), len(numbers), rows, columns, bits, _with_scales(roles, spreads), pairs, keys)


@lru_cache(16)
def _layout(
    names: tuple[str, ...], numbers: int, used: tuple[bool, ...], paired: tuple[str, ...]
) -> tuple[tuple[Piece, ...], Ints, Ints, Ints]:
    """The pieces, and the last three fields of `_Values`."""
    pieces: list[Piece] = []
    keys: list[int] = []
    hashes, roles, pairs = name_keys(names).tolist(), np.full((len(names), 3), _NONE), []
    for i in np.flatnonzero(used).tolist():
        roles[i, _FIRST_PIECE] = len(pieces)
        for level, aspect in enumerate(_WIDTHS, 1) if i < numbers else [(4, "categories")]:
            pieces.append(Piece((names[i],), aspect, first_weight=0.1))
            keys.append(8 * hashes[i] + level)
    chosen = sorted((i for i, name in enumerate(names) if used[i] and name in paired), key=names.__getitem__)
    roles[chosen, _PAIRED] = range(len(chosen))
    for (p, a), (q, b) in combinations(enumerate(chosen), 2):
        if names[a] != names[b]:
            pairs.append((len(pieces), p, q))
            pieces.append(Piece((names[a], names[b]), "pairs", first_weight=0.0, rate=0.015))
            keys.append(-1 - (hashes[a] << 31 ^ hashes[b]))
    return tuple(pieces), roles, np.array(pairs, np.int64).reshape(-1, 3), np.array(keys, np.int64)


@compiled
def _with_scales(roles: Ints, spreads: Floats) -> Ints:
    roles = roles.copy()
    for i in range(len(spreads)):  # with the bias that a float stores its exponent with
        roles[i, _SCALE] = round(math.log2(spreads[i])) + 1023 if spreads[i] > 0 else 0
    return roles


@inlined
def _put(cells: Ints, at: int, piece: int, value: int, parent: int, other: int) -> int:
    row = np.uint64(at)
    cells[row, _PIECE], cells[row, _VALUE], cells[row, _PARENT], cells[row, _OTHER_PARENT] = piece, value, parent, other
    return at + 1


@inlined
def _list_cells(
    event: int, next_values: Ints, numbers: int, rows: Ints, columns: Ints, bits: Ints, roles: Ints, pairs: Ints,
    singles: Ints, cells: Ints,
) -> int:  # fmt: skip
    """List one event's cells, each after its parents, and return how many there are.

    `next_values` has the position of the event's first number and of its first string, and is moved past them.
    """
    count = 0
    for p in range(len(singles)):
        singles[p] = _NONE
    for strings in range(2):
        at, end = next_values[strings], len(rows) if strings else numbers
        while at < end and rows[at] == event:
            column, own, at = np.uint64(columns[at]), bits[at], at + 1
            piece, scale = roles[column, _FIRST_PIECE], roles[column, _SCALE]
            if piece == _NONE:
                continue
            if roles[column, _PAIRED] != _NONE:
                singles[roles[column, _PAIRED]] = count
            if strings:
                count = _put(cells, count, piece, own, _NONE, _NONE)
                continue
            own = own if own << 1 else 0  # -0.0 is 0.0
            above, near_zero = (own >> 52 & 0x7FF) - scale, _NEAR_ZERO + scale if own else 0
            count = _put(cells, count, piece, near_zero if above < _NARROWEST[0] else own >> 52, _NONE, _NONE)
            for level in (1, 2):
                value = own >> 52 - _MANTISSA_BITS[level]
                _put(cells, count, piece + level, value, count - 1, count - 2 if level > 1 else _NONE)
                count += above - _MANTISSA_BITS[level] >= _NARROWEST[level]
        next_values[strings] = at
    for k in range(len(pairs)):
        a, b = singles[np.uint64(pairs[k, 1])], singles[np.uint64(pairs[k, 2])]
        if a != _NONE and b != _NONE:
            value = cells[np.uint64(a), _VALUE] * 0x1E3779B97F4A7C15 + cells[np.uint64(b), _VALUE]
            count = _put(cells, count, pairs[k, 0], value, a, b)
    return count


@compiled
def _count(
    buckets: Buckets, names: Ints, counts: Floats, size: int, classes: Ints, weights: Floats, first: int,
    events: int, numbers: int, rows: Ints, columns: Ints, bits: Ints, roles: Ints, pairs: Ints, keys: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Stops before an event whose cells might not fit. Returns that event, and the table's size."""
    cells, singles = np.empty((len(keys) + 1, 4), np.int64), np.empty(2 * MAX_PAIRED, np.int64)
    next_values = np.array([np.searchsorted(rows[:numbers], first), numbers + np.searchsorted(rows[numbers:], first)])
    for event in range(first, events):
        if size + len(cells) >= len(names):
            return event, size
        count = _list_cells(event, next_values, numbers, rows, columns, bits, roles, pairs, singles, cells)
        c, weight = np.uint64(classes[event]), weights[event]
        if weight:
            row, size = insert(buckets, names, size, _EVENT_CELL, 0)
            counts[row, c] += weight
            for i in range(count):
                row, size = insert(buckets, names, size, keys[np.uint64(cells[i, _PIECE])], cells[i, _VALUE])
                counts[np.uint64(row), c] += weight
    return events, size


@inlined
def _derive(
    counts: Floats, unit: float, classes: Ints, ratios: Floats, logs: Floats, priors: int, row: int, a: int, b: int
) -> None:
    """Fill in (count + 1) / (expected + 1) and its log. `a` and `b` are the parents' rows, or ABSENT."""
    seen = whole = 0.0
    for last_pass in range(2):
        for c in range(len(classes)):
            count = unit * counts[row, classes[c]] if classes[c] >= 0 else 0.0
            share = (unit * counts[priors, classes[c]] if classes[c] >= 0 else 0.0) + 0.1
            share *= (1.0 if a == ABSENT else ratios[a, c]) * (1.0 if b == ABSENT else ratios[b, c])
            if last_pass:
                ratios[row, c] = (count + 1) / (seen / whole * share + 1)
                logs[row, c] = math.log(ratios[row, c])
            else:
                seen, whole = seen + count, whole + share


@compiled
def _look_up(
    buckets: Buckets, names: Ints, counts: Floats, unit: float, classes: Ints,
    known: Mask, ratios: Floats, logs: Floats,
    events: int, numbers: int, rows: Ints, columns: Ints, bits: Ints, roles: Ints, pairs: Ints, keys: Ints,
) -> tuple[Ints, Ints, Floats]:  # fmt: skip
    """The event, the piece and the evidence of each cell that has been seen."""
    cells, singles = np.empty((len(keys) + 1, 4), np.int64), np.empty(2 * MAX_PAIRED, np.int64)
    most, n = 3 * len(rows) + min(events * len(pairs), MAX_PAIRED * len(rows)), 0
    owners, pieces, found = np.empty(most, np.int64), np.empty(most, np.int64), np.empty((most, len(classes)))
    next_values, places = np.array([0, numbers]), np.full(len(cells), ABSENT)  # the last place is that of _NONE
    priors = find(buckets, names, _EVENT_CELL, 0)
    for event in range(events if priors != ABSENT else 0):
        count = _list_cells(event, next_values, numbers, rows, columns, bits, roles, pairs, singles, cells)
        for i in range(count):
            places[i] = find(buckets, names, keys[np.uint64(cells[i, _PIECE])], cells[i, _VALUE])
        for i in range(count):
            if places[i] == ABSENT:
                continue
            row, at = np.uint64(places[i]), np.uint64(n)
            if not known[row]:
                a, b = places[cells[i, _PARENT]], places[cells[i, _OTHER_PARENT]]
                _derive(counts, unit, classes, ratios, logs, priors, places[i], a, b)
                known[row] = True
            for c in range(len(classes)):
                found[at, c] = logs[row, c]
            owners[at], pieces[at], n = event, cells[i, _PIECE], n + 1
    return owners[:n], pieces[:n], found[:n]
