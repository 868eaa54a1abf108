"""How `auto` chooses: before numbers are learned, each likelihood is tried on them, and its losses are noted."""

from collections.abc import Sequence

import numpy as np

from stream_nb.arrays import Floats
from stream_nb.model.batch import Batch
from stream_nb.model.classifier import Classifier, normalise
from stream_nb.model.readings import CONTENDERS
from stream_nb.model.settings import ModelSettings
from stream_nb.model.statistics import GAUSSIAN_LOSS, Statistics
from stream_nb.model.values import Label

ROWS_A_TRIAL = 64
_WORST_POSTERIOR = 1e-6  # one outlier must not decide


def learn_after_trials(
    statistics: Statistics, batch: Batch, labels: Sequence[Label], weights: Floats, settings: ModelSettings
) -> None:
    if settings.numeric != "auto" and "auto" not in settings.features.values():
        statistics.learn(batch, labels, weights, settings)
        return
    first = 0
    while first < len(batch):
        # Test, then train, in steps that are small beside what is known already.
        rows = slice(
            first, first + int(min(statistics.weights.sum() * statistics.unit / 16, len(batch))) + 1 + first // 16
        )
        _hold_trial(statistics, batch[rows], labels[rows], weights[rows], settings)
        statistics.learn(batch[rows], labels[rows], weights[rows], settings)
        first = rows.stop


def _hold_trial(
    statistics: Statistics, batch: Batch, labels: Sequence[Label], weights: Floats, settings: ModelSettings
) -> None:
    """The loss is that of predicting the label from the priors and the one feature."""
    if len(statistics.classes) < 2:
        return
    rows = np.arange(0, len(batch), -(-len(batch) // ROWS_A_TRIAL))
    classes, numbers = statistics.classes.find([labels[row] for row in rows.tolist()]), batch.numbers[rows]
    features = statistics.features.find(numbers.names)
    on_trial = np.array([settings.numeric_kind(name) == "auto" for name in numbers.names], bool) & (features >= 0)
    entries = numbers.entries()
    at, columns, values = entries.where(on_trial[entries.columns] & (classes[entries.rows] >= 0))
    classifier = Classifier(statistics, ModelSettings())  # scoring settings must not shape what is counted
    truth = np.argsort(classifier.witness.view.classes)[classes[at]]
    for i, kind in enumerate(CONTENDERS):
        scores = np.zeros((len(values), len(classifier.labels)))
        for owners, logs, _ in classifier.witness.likelihood(kind).evidence(features[columns], values, batch.documents):
            scores[owners] = logs
        losses = -np.log(np.maximum(normalise(scores, classifier.priors)[np.arange(len(at)), truth], _WORST_POSTERIOR))
        statistics.note(features[columns], classes[at], GAUSSIAN_LOSS + i, losses * weights[rows][at] / statistics.unit)
