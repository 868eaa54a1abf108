"""Finds what is amiss in events that are scored all the same, for the scorer's log."""

from collections.abc import Iterator

import numpy as np

from stream_nb.codec.decode import Decoded
from stream_nb.data.batch import Batch
from stream_nb.model.kinds.readings import AUTO_KINDS
from stream_nb.model.pipeline import Pipeline

UNKNOWN_FEATURES = "events got the priors: the model knows none of their features"


class Oddities:
    """Threads may share it."""

    def __init__(self, keep: tuple[str, ...]) -> None:
        self._never_kept = keep
        self._last: tuple[Pipeline, tuple[str, ...], set[str]] | None = None

    def of(self, events: Decoded, model: Pipeline) -> Iterator[tuple[str, int]]:
        """Each warning, with the count that it begins with."""
        if (names := events.features.names) and model.statistics.features.keys().isdisjoint(names):
            yield UNKNOWN_FEATURES, len(events.rows)
        kept = events.parts.get("kept", ())
        self._never_kept = tuple(name for name in self._never_kept if all(row[name] is None for row in kept))
        for name in self._never_kept:
            yield f"predictions kept null for {name!r}, which no event has had so far: check [output] keep", len(kept)
        yield from self._not_numbers(events.features, model)

    def _not_numbers(self, batch: Batch, model: Pipeline) -> Iterator[tuple[str, int]]:
        if (symbols := batch.symbols) is None or not (numeric := self._numeric(symbols.names, model)):
            return
        _, columns, places = symbols.entries()
        odd = symbols.among(numeric)[columns] & np.isnan(batch.documents.numerals[places.astype(np.int64)])
        for column, count in zip(*np.unique(columns[odd], return_counts=True), strict=True):
            name = symbols.names[column]
            yield f"values of {name!r} are no numbers, but the model reads it as one: send it as in 1234.5", int(count)

    def _numeric(self, names: tuple[str, ...], model: Pipeline) -> set[str]:
        """Which of these features the model reads as numbers."""
        if (last := self._last) is None or last[0] is not model or last[1] != names:
            readings = model.classifier.likelihoods.readings
            known = tuple(name for name in names if name in model.statistics.features)
            kinds = readings.of_features(known) if known else []
            last = self._last = model, names, {n for n, kind in zip(known, kinds, strict=True) if kind in AUTO_KINDS}
        return last[2]
