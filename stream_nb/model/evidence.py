"""The evidence in a batch: each value sent to the likelihood that reads it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Floats, Ints, kernel
from stream_nb.model.batch import Batch
from stream_nb.model.cells import Cells
from stream_nb.model.likelihoods import LIKELIHOODS
from stream_nb.model.likelihoods.gaussian import Gaussian
from stream_nb.model.likelihoods.view import Likelihood, View
from stream_nb.model.names import UNKNOWN
from stream_nb.model.readings import number_readings, string_readings

_PIECES_AT_A_TIME = 1 << 20  # times classes


class Pieces(NamedTuple):
    """Log likelihoods, (pieces, classes), each of one value or one word."""

    rows: Ints
    columns: Ints  # positions in the batch's names
    log_likelihoods: Floats
    tokens: Ints | None


class Witness:
    """Gives the evidence of one view of the statistics."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._gaussian = Gaussian(view)
        self._likelihoods: dict[str, Likelihood] = {"gaussian": self._gaussian}
        self._all_gaussian = view.settings.numeric == "gaussian" and not view.settings.features

    def total(self, batch: Batch) -> Floats:
        """Log likelihoods, (rows, classes), each row up to a constant."""
        scores = np.zeros((len(batch), len(self.view.classes)))
        if not scores.size:
            return scores
        names, others = batch.numbers.names, []
        if not self._all_gaussian:
            readings = number_readings(self.view, names, self.view.statistics.features.find(names))
            others = [name for name, reading in zip(names, readings, strict=True) if reading != "gaussian"]
        # Most models are all Gaussian, and adding their evidence as it is made is several times as fast.
        self._gaussian.add_to(scores, batch.numbers.without(set(others)) if others else batch.numbers)
        if others or batch.symbols is not None:
            step = _rows_at_a_time(batch, scores.shape[1])
            for first in range(0, len(batch), step):
                for pieces in self.pieces(batch[first : first + step], skipped="gaussian"):
                    add_rows(scores[first:], pieces.rows, pieces.log_likelihoods)
        return scores

    def pieces(self, batch: Batch, skipped: str = "") -> Iterator[Pieces]:
        if not len(self.view.classes) or not self.view.statistics.features:
            return
        for cells, first_column in zip(batch.parts, (0, len(batch.numbers.names)), strict=False):
            if cells.names:
                for pieces in self._read(batch, cells, skipped):
                    yield pieces._replace(columns=pieces.columns + first_column) if first_column else pieces

    def likelihood(self, kind: str) -> Likelihood:
        if kind not in self._likelihoods:
            self._likelihoods[kind] = LIKELIHOODS[kind](self.view)
        return self._likelihoods[kind]

    def _read(self, batch: Batch, cells: Cells, skipped: str) -> Iterator[Pieces]:
        features, are_numbers = self.view.statistics.features.find(cells.names), cells is batch.numbers
        readings = (number_readings if are_numbers else string_readings)(self.view, cells.names, features)
        readings = [kind if f != UNKNOWN else "" for kind, f in zip(readings, features.tolist(), strict=True)]
        has_lists = not are_numbers and batch.documents.has_lists
        kinds = LIKELIHOODS.keys() & {*readings, "text" if has_lists else ""} - {skipped}
        entries = cells.entries() if kinds else None
        for kind in sorted(kinds):
            assert entries is not None
            chosen = np.array([reading == kind for reading in readings])[entries.columns]
            if has_lists and kind in ("text", "categorical"):  # a list is text, whatever its feature's strings are
                listed = batch.documents.listed[entries.values.astype(np.int64)]
                undeclared = ~cells.among(self.view.settings.features) & (features != UNKNOWN)
                chosen = np.where(listed & undeclared[entries.columns], kind == "text", chosen)
            rows, columns, values = entries if chosen.all() else entries.where(chosen)
            if len(rows):
                for owners, logs, tokens in self.likelihood(kind).evidence(features[columns], values, batch.documents):
                    yield Pieces(rows[owners], columns[owners], logs, tokens)


def _rows_at_a_time(batch: Batch, classes: int) -> int:
    if len(batch) == 1:
        return 1
    size = sum(len(cells.values) for cells in batch.parts) + batch.documents.size // 3
    return max(_PIECES_AT_A_TIME * len(batch) // (classes * size + 1), 1)


@kernel
def add_rows(target: Floats, rows: Ints, addends: Floats) -> None:
    for i in range(len(rows)):
        for c in range(addends.shape[1]):
            target[rows[i], c] += addends[i, c]
