"""A memory: a fading copy of the statistics. Its evidence is one piece for each value, and its priors."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, Self

import msgspec
import numpy as np

from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.values import Label
from stream_nb.model.experts.protocol import ExpertEvidence, Piece, Prepared
from stream_nb.model.kinds.readings import Readings
from stream_nb.model.likelihoods.combined import Likelihoods
from stream_nb.model.likelihoods.estimates import Estimates
from stream_nb.model.stats import forgetting
from stream_nb.model.stats.statistics import Statistics
from stream_nb.model.stats.stored import StoredStatistics

SPREAD_PRIOR = 0.5  # a short memory has few events per class, so add this many events' worth of the total variance


class Memory:
    def __init__(self, statistics: Statistics | None = None) -> None:
        self.statistics = statistics or Statistics()

    @property
    def size(self) -> int:
        return self.statistics.size

    def learn(self, events: LabelledBatch, readings: Readings) -> None:
        self.statistics.learn(events, readings.settings, readings.of_strings)

    def scale(self, factor: float) -> None:
        self.statistics = forgetting.faded(self.statistics, factor, half_lives=16)

    def absorb(self, other: Self, factor: float, renames: Mapping[Label, Label | None]) -> None:
        self.statistics.absorb(other.statistics, factor, forgetting.FLOOR, renames)

    def stored(self) -> StoredStatistics:
        return StoredStatistics.of(self.statistics, "nothing")  # never displayed, so it needs no spellings

    def restore(self, stored: Any) -> None:
        self.statistics = msgspec.convert(stored, StoredStatistics).restore()

    def prepare(self, labels: list[Label], textbook: Likelihoods) -> Prepared:
        statistics, longest = self.statistics, textbook.estimates
        estimates = Estimates(statistics, statistics.classes.find(labels), longest.settings, SPREAD_PRIOR, longest)
        weights = np.append(statistics.weights, 1e-300)[estimates.classes]  # index -1: a class this memory lacks
        evidence = partial(_evidence, Likelihoods(estimates, textbook.readings))
        return Prepared(evidence, np.log(np.maximum(weights, 1e-300)))


def _evidence(likelihoods: Likelihoods, batch: Batch) -> ExpertEvidence:
    """One piece for each value. The words of a text are summed into one piece."""
    rows, columns, values = batch.value_by_value()
    return ExpertEvidence(_piece_names(batch.names), rows, columns, likelihoods.total(values))


@lru_cache(4)
def _piece_names(features: tuple[str, ...]) -> tuple[Piece, ...]:
    return tuple(Piece((name,)) for name in features)
