"""Learning a batch, with the trials that some settings hold first."""

from collections.abc import Sequence

from stream_nb.arrays import Floats
from stream_nb.model.batch import Batch
from stream_nb.model.settings import ModelSettings
from stream_nb.model.statistics import Statistics
from stream_nb.model.trials import hold_trial
from stream_nb.model.values import Label


def train(statistics: Statistics, batch: Batch, labels: Sequence[Label], weights: Floats, settings: ModelSettings) -> None:
    if settings.numeric != "auto" and "auto" not in settings.features.values():
        statistics.learn(batch, labels, weights, settings)
        return
    first = 0
    while first < len(batch):
        # Test, then train, in steps that are small beside what is known already.
        rows = slice(first, first + int(min(statistics.weights.sum() * statistics.unit / 16, len(batch))) + 1 + first // 16)
        hold_trial(statistics, batch[rows], labels[rows], weights[rows], settings)
        statistics.learn(batch[rows], labels[rows], weights[rows], settings)
        first = rows.stop
