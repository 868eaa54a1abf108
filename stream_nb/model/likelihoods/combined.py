"""The evidence in a batch: each value sent to the likelihood that reads it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled
from stream_nb.data.batch import Batch
from stream_nb.data.names import UNKNOWN
from stream_nb.data.rows import Entries, NamedRows
from stream_nb.data.text import Documents, Tokens
from stream_nb.model.kinds.readings import Readings
from stream_nb.model.likelihoods.by_kind import LIKELIHOODS
from stream_nb.model.likelihoods.estimates import Estimates, Likelihood
from stream_nb.model.likelihoods.gaussian import Gaussian

_PIECES_AT_A_TIME = 1 << 20  # pieces x classes
_OTHER_KINDS = LIKELIHOODS.keys() - {"gaussian"}


class Pieces(NamedTuple):
    """Log likelihoods, (pieces, classes), each of one value or one word."""

    names: tuple[str, ...]
    rows: Ints
    columns: Ints  # positions in `names`
    entries: Ints  # positions among the entries of the numbers, or of the symbols
    log_likelihoods: Floats
    words: tuple[Tokens, Ints] | None = None


class Likelihoods:
    """All the likelihoods over one set of estimates. Each is built when first needed."""

    def __init__(self, estimates: Estimates, readings: Readings | None = None) -> None:
        """`readings` picks each feature's likelihood. By default the readings are derived from `estimates`."""
        self.estimates, self.readings = estimates, readings or Readings(estimates)
        self._gaussian = Gaussian(estimates)
        self._likelihoods: dict[str, Likelihood] = {"gaussian": self._gaussian}

    def total(self, batch: Batch) -> Floats:
        """Log likelihoods, (rows, classes), each row up to a constant."""
        scores = np.zeros((len(batch), len(self.estimates.classes)))
        if not scores.size:
            return scores
        # Most models are all Gaussian, and adding straight into `scores` is several times as fast as making pieces.
        readings = self.readings.of_numbers(batch.numbers.names)
        if gaussians := readings.count("gaussian"):
            self._gaussian.add_to(scores, batch.numbers, readings)
        if batch.symbols is not None or (gaussians < len(readings) and not _OTHER_KINDS.isdisjoint(readings)):
            for first, part in in_steps(batch, scores.shape[1]):
                for pieces in self.pieces(part, skipped="gaussian"):
                    add_rows(scores[first:], pieces.rows, pieces.log_likelihoods)
        return scores

    def pieces(self, batch: Batch, skipped: str = "") -> Iterator[Pieces]:
        first_column = 0
        for cells, read in zip(batch.parts, (self.readings.of_numbers, self.readings.of_strings), strict=False):
            if cells.names and len(self.estimates.classes):
                features = self.estimates.statistics.features.find(cells.names)
                readings = zip(read(cells.names), features.tolist(), strict=True)
                kinds = [kind if feature != UNKNOWN and kind != skipped else "" for kind, feature in readings]
                lists = batch.documents if cells is batch.symbols and batch.documents.has_lists else None
                for kind, (at, columns, values) in self._by_kind(cells, kinds, lists):
                    likelihood = self.likelihood(kind)
                    for owners, logs, words in likelihood.evidence(features[columns], values, batch.documents):
                        rows = cells.entries().rows[entries := at[owners]]
                        yield Pieces(batch.names, rows, columns[owners] + first_column, entries, logs, words)
            first_column += len(cells.names)

    def likelihood(self, kind: str) -> Likelihood:
        if kind not in self._likelihoods:
            self._likelihoods[kind] = LIKELIHOODS[kind](self.estimates)
        return self._likelihoods[kind]

    def _by_kind(self, cells: NamedRows, kinds: list[str], lists: Documents | None) -> Iterator[tuple[str, Entries]]:
        """Group the entries by `kinds`, one for each name. Their `rows` field holds each entry's position instead."""
        if not any(kinds):
            return
        _, columns, values = cells.entries()
        entries = Entries(np.arange(len(values)), columns, values)
        if lists:  # in an undeclared feature, a list is always read as text, even if its strings are categories
            known, declared = self.estimates.statistics.features, self.estimates.settings.features
            undeclared = cells.among(known) & ~cells.among(declared)
            listed = lists.listed[entries.values.astype(np.int64)] & undeclared[entries.columns]
            yield "text", entries.where(listed)
            entries = entries.where(~listed)
        for kind in sorted(LIKELIHOODS.keys() & kinds):
            if len((chosen := entries.in_columns([each == kind for each in kinds])).rows):
                yield kind, chosen


def in_steps(batch: Batch, classes: int) -> Iterator[tuple[int, Batch]]:
    """Split a batch so that each part's pieces take little RAM. Yields (first row, part)."""
    if len(batch) == 1:
        yield 0, batch
        return
    size = int(batch.numbers.spans[:, 2].sum())
    if batch.symbols is not None:
        size += int(batch.documents.sizes[batch.symbols.entries().values.astype(np.int64)].sum())
    step = max(_PIECES_AT_A_TIME * len(batch) // (classes * size + 1), 1)
    for first in range(0, len(batch), step):
        yield first, batch[first : first + step]


@compiled
def add_rows(target: Floats, rows: Ints, addends: Floats) -> None:
    for i in range(len(rows)):
        for c in range(addends.shape[1]):
            target[rows[i], c] += addends[i, c]
