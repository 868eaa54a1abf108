"""The evidence in a batch: each value sent to the likelihood that reads it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stream_nb.data.arrays import Floats, Ints, Mask, compiled
from stream_nb.data.batch import Batch
from stream_nb.data.names import UNKNOWN
from stream_nb.data.rows import NamedRows
from stream_nb.data.text import Tokens
from stream_nb.model.kinds.readings import Readings
from stream_nb.model.likelihoods.by_kind import LIKELIHOODS
from stream_nb.model.likelihoods.estimates import Estimates, Evidence, Likelihood
from stream_nb.model.likelihoods.gaussian import Gaussian

_PIECES_AT_A_TIME = 1 << 20  # pieces x classes
_OTHER_KINDS = LIKELIHOODS.keys() - {"gaussian"}
_NO_LISTS = np.zeros(0, bool)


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
                for places, (owners, logs, _) in self._evidence(part, skipped="gaussian"):
                    add_rows(scores[first:], places[0][owners], logs)
        return scores

    def pieces(self, batch: Batch) -> Iterator[Pieces]:
        for places, (owners, logs, words) in self._evidence(batch):
            yield Pieces(batch.names, places[0][owners], places[1][owners], places[2][owners], logs, words)

    def _evidence(self, batch: Batch, skipped: str = "") -> Iterator[tuple[Ints, Evidence]]:
        """Each with the places of the values that it is of, as `_select` gives them."""
        first_column = 0
        for cells in batch.parts if len(self.estimates.classes) else ():
            for kind, places, values in self._values_by_kind(batch, cells, first_column, skipped):
                for evidence in self.likelihood(kind).evidence(places[3], values, batch.documents):
                    yield places, evidence
            first_column += len(cells.names)

    def _values_by_kind(
        self, batch: Batch, cells: NamedRows, first_column: int, skipped: str
    ) -> Iterator[tuple[str, Ints, Floats]]:
        """For each likelihood that reads some of the batch's numbers or symbols: their places, and the values."""
        if not cells.names:
            return
        read = self.readings.of_numbers if cells is batch.numbers else self.readings.of_strings
        kinds = of_lists = tuple(read(cells.names))
        features, listed = self.estimates.statistics.features.find(cells.names), _NO_LISTS
        if cells is not batch.numbers and batch.documents.has_lists:
            # In an undeclared feature, a list is always read as text, even if its strings are categories.
            declared, listed = self.estimates.settings.features, batch.documents.listed
            of_lists = tuple(k if name in declared else "text" for name, k in zip(cells.names, kinds, strict=True))
        for kind, chosen in _by_kind(kinds, of_lists, skipped):
            places, values = _select(*cells.entries(), chosen, listed, features, first_column)
            if len(values):
                yield kind, places, values

    def likelihood(self, kind: str) -> Likelihood:
        if kind not in self._likelihoods:
            self._likelihoods[kind] = LIKELIHOODS[kind](self.estimates)
        return self._likelihoods[kind]


@lru_cache(16)
def _by_kind(kinds: tuple[str, ...], of_lists: tuple[str, ...], skipped: str) -> list[tuple[str, Mask]]:
    """Each likelihood that is needed, with (2, names): whether it reads a name's single values, and its lists."""
    needed = sorted(LIKELIHOODS.keys() & {*kinds, *of_lists} - {skipped})
    return [(kind, np.array([kinds, of_lists]) == kind) for kind in needed]


@compiled
def _select(
    rows: Ints, columns: Ints, values: Floats, chosen: Mask, listed: Mask, features: Ints, first_column: int
) -> tuple[Ints, Floats]:
    """The chosen entries of known features: (4, entries) their rows, columns, positions and features; their values."""
    places, kept, n = np.empty((4, len(rows)), np.int64), np.empty(len(rows)), 0
    for i in range(len(rows)):
        feature, is_list = features[columns[i]], len(listed) > 0 and listed[int(values[i])]
        places[0, n], places[1, n], places[2, n], places[3, n] = rows[i], first_column + columns[i], i, feature
        kept[n], n = values[i], n + (chosen[int(is_list), columns[i]] and feature != UNKNOWN)
    return places[:, :n], kept[:n]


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
