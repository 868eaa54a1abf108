"""The evidence in a batch: each value sent to the likelihood that reads it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Floats, Ints, kernel
from stream_nb.model.batch import Batch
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
    entries: Ints  # positions in the batch's entries
    log_likelihoods: Floats
    tokens: Ints | None


class Witness:
    """Gives the evidence of one view of the statistics."""

    def __init__(self, view: View, reader: View | None = None) -> None:
        """`reader` decides which likelihood reads each feature, if that is not left to the view itself."""
        self.view, self._reader = view, reader or view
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
            readings = number_readings(self.view, names)
            others = [name for name, reading in zip(names, readings, strict=True) if reading != "gaussian"]
        # Most models are all Gaussian, and adding their evidence as it is made is several times as fast.
        self._gaussian.add_to(scores, batch.numbers.without(set(others)) if others else batch.numbers)
        if others or batch.symbols is not None:
            step = rows_at_a_time(batch, scores.shape[1])
            for first in range(0, len(batch), step):
                for pieces in self.pieces(batch[first : first + step], skipped="gaussian"):
                    add_rows(scores[first:], pieces.rows, pieces.log_likelihoods)
        return scores

    def pieces(self, batch: Batch, skipped: str = "") -> Iterator[Pieces]:
        if not len(self.view.classes) or not self.view.statistics.features:
            return
        features, (rows, columns, values) = self.view.statistics.features.find(batch.names), batch.entries
        readings = [
            kind if f != UNKNOWN else "" for kind, f in zip(self._readings(batch), features.tolist(), strict=True)
        ]
        kinds = sorted({*readings, "text"} if batch.documents.has_lists else set(readings))
        read_as = np.array(list(map(kinds.index, readings)), np.int64)[columns]
        if batch.documents.has_lists:  # a list is a text, whatever the strings of its undeclared feature are
            undeclared = np.array([name not in self.view.settings.features for name in batch.names], bool)
            at = np.flatnonzero((columns >= len(batch.numbers.names)) & (undeclared & (features != UNKNOWN))[columns])
            read_as[at[batch.documents.listed[values[at].astype(np.int64)]]] = kinds.index("text")
        for i, kind in enumerate(kinds):
            if kind in LIKELIHOODS and kind != skipped and len(at := (read_as == i).nonzero()[0]):
                for owners, logs, tokens in self.likelihood(kind).evidence(
                    features[columns[at]], values[at], batch.documents
                ):
                    entries = at[owners]
                    yield Pieces(rows[entries], columns[entries], entries, logs, tokens)

    def likelihood(self, kind: str) -> Likelihood:
        if kind not in self._likelihoods:
            self._likelihoods[kind] = LIKELIHOODS[kind](self.view)
        return self._likelihoods[kind]

    def _readings(self, batch: Batch) -> list[str]:
        readings = number_readings(self._reader, batch.numbers.names)
        return readings if batch.symbols is None else readings + string_readings(self._reader, batch.symbols.names)


def rows_at_a_time(batch: Batch, classes: int) -> int:
    if len(batch) == 1:
        return 1
    size = sum(len(cells.values) for cells in batch.parts) + batch.documents.size // 3
    return max(_PIECES_AT_A_TIME * len(batch) // (classes * size + 1), 1)


@kernel
def add_rows(target: Floats, rows: Ints, addends: Floats) -> None:
    for i in range(len(rows)):
        for c in range(addends.shape[1]):
            target[rows[i], c] += addends[i, c]
