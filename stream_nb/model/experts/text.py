"""Multinomial and complement naive Bayes (Rennie et al., 2003) on which terms a text has, whatever their number.

A text's terms depend on each other, so their evidence is divided by the square root of how many there are.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.pair_table import ABSENT, Buckets, find, insert
from stream_nb.data.terms import Terms
from stream_nb.data.text import Documents
from stream_nb.data.values import Label
from stream_nb.model.experts.class_counts import ClassCounts
from stream_nb.model.experts.protocol import ExpertEvidence, Piece, Prepared, name_keys
from stream_nb.model.kinds.readings import Readings
from stream_nb.model.likelihoods.combined import Likelihoods
from stream_nb.model.settings import TEXT_KINDS
from stream_nb.model.stats.forgetting import FLOOR

_ALPHA = 0.1  # the multinomial's smoothing
_TERMS_A_LOGARITHM = 12  # they are multiplied first. Many more could overflow.
_TOTAL = 0  # in place of a term: the cell that counts all of a feature's terms


class Text(ClassCounts):
    def __init__(self, terms_of: Callable[[Documents], Terms]) -> None:
        super().__init__()
        self._terms_of = terms_of

    def learn(self, events: LabelledBatch, readings: Readings) -> None:
        """Only the merged statistics can tell if an undeclared feature is a text, so any two words count as one."""
        if (symbols := events.features.symbols) is None:
            return
        documents, kinds = events.features.documents, [readings.settings.features.get(name) for name in symbols.names]
        rows, columns, values = symbols.entries().in_columns([kind in (None, *TEXT_KINDS) for kind in kinds])
        if not len(places := values.astype(np.int64)):
            return
        bounds = documents.words.bounds
        texts = (bounds[places + 1] - bounds[places] > 1) & (documents.shapes[places] == 0)
        if not (texts := texts | np.array([kind is not None for kind in kinds])[columns]).any():
            return
        features, rows, terms = name_keys(symbols.names)[columns[texts]], rows[texts], self._terms_of(documents)
        firsts, ends = terms.bounds[places[texts]], terms.bounds[places[texts] + 1]
        classes, weights, done = self.add_classes(events.labels)[rows], events.weights[rows] / self.unit, 0
        while done < len(rows):
            (table := self.table).reserve(int(ends[done] - firsts[done]) + 1)
            done, table.size = _count(
                table.buckets, table.pairs, table.values, table.size,
                features, firsts, ends, terms.keys, classes, weights, done,
            )  # fmt: skip
            self.keep_to_limits()

    def prepare(self, labels: list[Label], textbook: Likelihoods) -> Prepared:
        return Prepared(partial(self._evidence, self.classes.find(labels), textbook), clip=np.inf)

    def _evidence(self, classes: Ints, textbook: Likelihoods, batch: Batch) -> ExpertEvidence:
        symbols, table = batch.symbols, self.table
        if symbols is None or not table.size:
            return ExpertEvidence.none(len(classes))
        are_texts = [kind in TEXT_KINDS for kind in textbook.readings.of_strings(symbols.names)]
        if not any(are_texts):
            return ExpertEvidence.none(len(classes))
        rows, columns, places = symbols.entries().in_columns(are_texts)
        logs = _log_likelihoods(
            table.buckets, table.pairs, table.values, table.size, self.unit, classes,
            name_keys(symbols.names)[columns], places.astype(np.int64), *self._terms_of(batch.documents),
        )  # fmt: skip
        return ExpertEvidence(_pieces(symbols.names), rows.repeat(2), (2 * columns[:, None] + (0, 1)).ravel(), logs)


@lru_cache(4)
def _pieces(names: tuple[str, ...]) -> tuple[Piece, ...]:
    return tuple(Piece((name,), aspect, 0.3) for name in names for aspect in ("multinomial", "complement"))


@compiled
def _count(
    buckets: Buckets, pairs: Ints, counts: Floats, size: int,
    features: Ints, firsts: Ints, ends: Ints, keys: Ints, classes: Ints, weights: Floats, first: int,
) -> tuple[int, int]:  # fmt: skip
    """Stops before a text whose terms might not fit. Returns that text, and the table's size."""
    rows = np.empty(len(keys), np.uint64)
    for i in range(first, len(features)):
        length, c = ends[i] - firsts[i], np.uint64(classes[i])
        if size + length + 1 >= len(pairs):
            return i, size
        if weights[i]:
            for k in range(length):  # apart, so that the cache misses overlap
                rows[k], size = insert(buckets, pairs, size, features[i], keys[np.uint64(firsts[i] + k)])
            for k in range(length):
                counts[rows[k], c] += weights[i]
            if length:
                row, size = insert(buckets, pairs, size, features[i], _TOTAL)
                counts[row, c] += weights[i] * length
    return len(features), size


@compiled
def _log_likelihoods(
    buckets: Buckets, pairs: Ints, values: Floats, vocabulary: int, unit: float, classes: Ints,
    features: Ints, documents: Ints, bounds: Ints, keys: Ints,
) -> Floats:  # fmt: skip
    """Two rows for each text."""
    width = len(classes)
    logs, products, rows = np.zeros((2 * len(features), width)), np.ones((2, width)), np.empty(len(keys), np.int64)
    totals, counts = np.empty(width), np.empty(width)
    for i in range(len(features)):
        row = find(buckets, pairs, features[i], _TOTAL)
        if row == ABSENT:
            continue
        for c in range(width):
            totals[c] = unit * values[row, classes[c]] if classes[c] >= 0 else 0.0
        whole, found, length = totals.sum(), 0, 0
        for at in range(bounds[documents[i]], bounds[documents[i] + 1]):  # apart, so that the cache misses overlap
            rows[found] = find(buckets, pairs, features[i], keys[np.uint64(at)])
            found += rows[found] != ABSENT
        smoothing = _ALPHA * vocabulary / whole
        for k in range(found):
            own, seen = np.uint64(rows[k]), 0.0
            for c in range(width):
                counts[c] = unit * values[own, np.uint64(classes[c])] if classes[c] >= 0 else 0.0
                seen += counts[c]
            if seen > FLOOR:
                length += 1
                for c in range(width):
                    products[0, c] *= counts[c] + smoothing * seen
                    products[1, c] *= seen - counts[c] + 1
            if (seen > FLOOR and length % _TERMS_A_LOGARITHM == 0) or k == found - 1:
                for c in range(width):
                    logs[2 * i, c] += math.log(products[0, c])
                    logs[2 * i + 1, c] -= math.log(products[1, c])
                    products[0, c] = products[1, c] = 1.0
        for c in range(width if length else 0):
            logs[2 * i, c] = (logs[2 * i, c] - length * math.log(totals[c] + _ALPHA * vocabulary)) / math.sqrt(length)
            logs[2 * i + 1, c] = (logs[2 * i + 1, c] + length * math.log(whole - totals[c] + vocabulary)) / math.sqrt(
                length
            )
    return logs
