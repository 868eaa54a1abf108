"""The history of keys, such as customers or terminals: each one's record of classes, and its usual numbers."""

import math
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, Self

import msgspec
import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.pair_table import ABSENT, Buckets, PairTable, find, insert
from stream_nb.data.rows import NamedRows
from stream_nb.data.values import Label
from stream_nb.model.experts.cells import CellCounts, CellEvidence, Selection
from stream_nb.model.experts.class_counts import MAX_CELLS
from stream_nb.model.experts.protocol import ExpertEvidence, Piece, Prepared, first_names, name_keys
from stream_nb.model.kinds.readings import Readings
from stream_nb.model.likelihoods.combined import Likelihoods
from stream_nb.model.stats.clusters import COUNT, MEAN, SQUARES
from stream_nb.model.stats.moments import add_moments
from stream_nb.model.stats.stored import array_bytes, floats_of, require

MAX_NUMBERS = 8  # that are compared with each key's usual values
_STRENGTHS, _WEAKEST = 20, 0.001  # steps up to 6 nats, finest among the weak; below the second a record fades out
_RECORD_RATE, _DISTANCE_RATE = 0.2, 0.1  # above the usual rate: the events that these tell most about are rare
_FEWEST_EVENTS = 5  # of a key, before its mean is used
_JOINT = "\0"  # between the names of a number and a key


class KeyRecords(CellCounts):
    """One fraud at a terminal may mean little and three a lot, so a record has a weight for each strength."""

    def __init__(self) -> None:
        super().__init__(0)

    def learn(self, events: LabelledBatch, readings: Readings) -> None:
        if keys := _keys_of(batch := readings.both_ways(events.features), readings):
            self.count(events, _only_strings(batch, keys))

    def prepare(self, labels: list[Label], textbook: Likelihoods) -> Prepared:
        weights = textbook.estimates.statistics.weights[textbook.estimates.classes]
        commonest = int(weights.argmax()) if labels else 0
        return Prepared(partial(_records, CellEvidence(self, labels), commonest, textbook.readings))


def _records(evidence: CellEvidence, commonest: int, readings: Readings, batch: Batch) -> ExpertEvidence:
    if not (keys := _keys_of(batch, readings)):
        return ExpertEvidence.none(len(evidence.classes))
    pieces, rows, columns, logs = evidence(_only_strings(batch, keys))
    _grade_records(columns, logs, commonest)
    return ExpertEvidence(_by_strength(pieces), rows, columns, logs)


class KeyDistances(CellCounts):
    """Counts, by class, how many standard deviations a number is from the mean of its key's earlier events.

    What is earlier depends on the order of events, and on which shard has them, so these counts do too.
    """

    def __init__(self) -> None:
        super().__init__(0)
        self.moments = PairTable(3)  # (a hash of the two names, the key): Welford's, over all classes
        self.numbers: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return super().size + self.moments.size

    def learn(self, events: LabelledBatch, readings: Readings) -> None:
        if keys := _keys_of(batch := readings.both_ways(events.features), readings):
            numbers = tuple(name for name in batch.numbers.names if name not in keys)
            self.numbers = first_names(self.numbers, numbers, MAX_NUMBERS)
            distances = self._distances(batch, keys, events.weights / self.unit)
            self.count(events, _all_numbers(distances))
            self._keep_busiest()

    def scale(self, factor: float) -> None:
        unit = self.unit * factor
        super().scale(factor)
        if self.unit != unit:
            self.moments.values[:, COUNT::SQUARES] *= unit / self.unit

    def absorb(self, other: Self, factor: float, renames: Mapping[Label, Label | None]) -> None:
        super().absorb(other, factor, renames)
        self.numbers, (pairs, theirs) = first_names(self.numbers, other.numbers, MAX_NUMBERS), other.moments.items()
        rows, factor = self.moments.rows(pairs[:, 0], pairs[:, 1]), factor * other.unit / self.unit
        _merge(self.moments.values, rows, theirs, factor)
        self._keep_busiest()

    def stored(self) -> Any:
        return super().stored(), self.numbers, *map(array_bytes, self.moments.items())

    def restore(self, stored: Any) -> None:
        counts, self.numbers, keys, moments = msgspec.convert(stored, tuple[Any, tuple[str, ...], bytes, bytes])
        super().restore(counts)
        rows = self.moments.rows(*np.frombuffer(keys, "<i8").astype(np.int64).reshape(-1, 2).T)
        require(3 * 8 * len(rows) == len(moments), "array length")
        self.moments.values[rows] = floats_of(moments, 3)

    def prepare(self, labels: list[Label], textbook: Likelihoods) -> Prepared:
        return Prepared(partial(self._unusualness, CellEvidence(self, labels), textbook.readings), clip=np.inf)

    def _unusualness(self, evidence: CellEvidence, readings: Readings, batch: Batch) -> ExpertEvidence:
        if not (keys := _keys_of(batch, readings)):
            return ExpertEvidence.none(len(evidence.classes))
        found = evidence(_all_numbers(self._distances(batch, keys, np.zeros(len(batch)))))
        return found._replace(names=_unjoined(found.names))

    def _distances(self, batch: Batch, keys: tuple[str, ...], weights: Floats) -> Batch:
        """Each number's distance for each key. An event that has a weight then counts in the moments."""
        assert batch.symbols is not None
        numbers, table = tuple(name for name in self.numbers if name in batch.numbers.names), self.moments
        names = tuple(number + _JOINT + key for key in keys for number in numbers)
        places, learns = batch.symbols.matrix(keys), bool(weights.any())
        hashes = batch.documents.categories.keys[np.nan_to_num(places).astype(np.int64)]
        if learns:
            table.reserve(len(batch) * len(names))
        distances, size = _distances(
            table.buckets, table.pairs, table.values, table.size, name_keys(names), hashes, np.isnan(places),
            batch.numbers.matrix(numbers), weights, _FEWEST_EVENTS / self.unit,
        )  # fmt: skip
        if learns:
            table.size = size
        return Batch(NamedRows.dense(names, distances))

    def _keep_busiest(self) -> None:
        if self.moments.size > MAX_CELLS:
            self.moments.keep(np.argsort(-self.moments.items()[1][:, COUNT], kind="stable")[: MAX_CELLS // 2])


def _keys_of(batch: Batch, readings: Readings) -> tuple[str, ...]:
    if batch.symbols is None or not batch.documents.values:
        return ()
    names = batch.symbols.names
    return tuple(name for name, kind in zip(names, readings.of_strings(names), strict=True) if kind == "key")


def _only_strings(batch: Batch, names: tuple[str, ...]) -> Selection:
    assert batch.symbols is not None
    strings = Batch(NamedRows.dense((), np.empty((len(batch), 0))), batch.symbols, batch.documents)
    return Selection(strings, tuple(name in names for name in batch.symbols.names), np.ones(0))


def _all_numbers(distances: Batch) -> Selection:
    return Selection(distances, (True,) * len(distances.names), np.ones(len(distances.names)))


@lru_cache(8)
def _by_strength(pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
    return tuple(
        piece._replace(aspect=f"strength {step}, {side}", rate=_RECORD_RATE, title=f"{piece.features[0]}'s record")
        for piece in pieces
        for step in range(_STRENGTHS)
        for side in ("for the commonest class", "for another class")
    )


@lru_cache(8)
def _unjoined(pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
    names = [piece.features[0].split(_JOINT, 1) for piece in pieces]
    return tuple(
        piece._replace(features=(number, key), rate=_DISTANCE_RATE, title=f"{number} against the {key}'s usual")
        for piece, (number, key) in zip(pieces, names, strict=True)
    )


@compiled
def _grade_records(columns: Ints, logs: Floats, commonest: int) -> None:
    """Move each piece to the column of its strength, and scale it to a range of 1: its weight is then its worth."""
    for i in range(len(logs)):
        best, least = 0, logs[i, 0]
        for c in range(logs.shape[1]):
            best, least = c if logs[i, c] > logs[i, best] else best, min(least, logs[i, c])
        extent = logs[i, best] - least
        strength = min(int(8 * math.sqrt(extent)), _STRENGTHS - 1)
        columns[i] = 2 * (columns[i] * _STRENGTHS + strength) + (best != commonest)
        for c in range(logs.shape[1]):
            logs[i, c] /= max(extent, _WEAKEST)


@compiled
def _merge(moments: Floats, rows: Ints, other: Floats, factor: float) -> None:
    for i in range(len(rows)):
        add_moments(moments, rows[i], factor * other[i, COUNT], other[i, MEAN], factor * other[i, SQUARES])


@compiled
def _distances(
    buckets: Buckets, pairs: Ints, moments: Floats, size: int, names: Ints, keys: Ints, keyless: Ints,
    numbers: Floats, weights: Floats, fewest: float,
) -> tuple[Floats, int]:  # fmt: skip
    """(events, keys x numbers), with NaN where a key has too little history; and the table's size."""
    distances = np.full((len(keys), len(names)), np.nan)
    for event in range(len(keys)):
        for column in range(len(names)):
            k, x = column // numbers.shape[1], numbers[event, column % numbers.shape[1]]
            if keyless[event, k] or np.isnan(x):
                continue
            if weights[event]:
                row, size = insert(buckets, pairs, size, names[column], keys[event, k])
            else:
                row = find(buckets, pairs, names[column], keys[event, k])
            if row == ABSENT:
                continue
            weight, step, squares = moments[row, COUNT], x - moments[row, MEAN], moments[row, SQUARES]
            if weight >= fewest and squares > 0:
                distances[event, column] = step / math.sqrt(squares / weight)
            if weights[event]:
                add_moments(moments, row, weights[event], x, 0.0)
    return distances, size
