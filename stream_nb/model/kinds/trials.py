"""How `auto` chooses: each likelihood is tested on numbers before they are learned, and its log loss is recorded."""

import numpy as np

from stream_nb.data.batch import LabelledBatch
from stream_nb.model.classifier import Classifier, normalise
from stream_nb.model.kinds.conform import both_ways
from stream_nb.model.kinds.readings import AUTO_KINDS
from stream_nb.model.settings import ModelSettings
from stream_nb.model.stats.statistics import GAUSSIAN_LOSS, Statistics

# Trials cost far more than learning. The first ALL_TRIED events are all tried, and later ones at widening gaps.
ALL_TRIED, WIDEST_GAP = 1024, 16_384
_WORST_POSTERIOR = 1e-6  # a floor, so that one outlier cannot decide the choice


def has_trials(settings: ModelSettings) -> bool:
    return settings.numeric == "auto" or "auto" in settings.features.values()


def learn_after_trials(
    statistics: Statistics, events: LabelledBatch, settings: ModelSettings, learned: int, others: int
) -> None:
    """`learned` counts this shard's earlier events, and `others` those of the other shards."""
    first = 0
    while first < len(events):
        # Forgotten events do not count as known. Other shards are assumed to have forgotten the same share.
        done = learned + first
        known = min(float(statistics.weights.sum()) * statistics.unit, done) if settings.half_life else done
        in_all_shards = known * (done + others) / done if done else others
        gap = min(max(int((in_all_shards / ALL_TRIED) ** 2), 1), WIDEST_GAP)
        # Test, then train, in steps that are small compared with the number of events known.
        rows = slice(first, min(first + int(max(known, first) / 16) + gap, len(events)))
        if len(tried := np.arange(first + -done % gap, rows.stop, gap)):
            _hold_trial(statistics, events[tried], settings)
        statistics.learn(events[rows], settings)
        first = rows.stop


def _hold_trial(statistics: Statistics, events: LabelledBatch, settings: ModelSettings) -> None:
    """Add each likelihood's log loss to the profile, predicting the label from the priors and one feature at a time."""
    if len(statistics.classes) < 2:
        return
    batch, weights = events.features, events.weights
    classes, numbers = statistics.classes.find(events.labels), both_ways(batch, settings).batch.numbers
    features = statistics.features.find(numbers.names)
    on_trial = np.array([kind == "auto" for kind in settings.numeric_kinds(numbers.names)], bool) & (features >= 0)
    entries = numbers.entries()
    at, columns, values = entries.where(on_trial[entries.columns] & (classes[entries.rows] >= 0))
    classifier = Classifier(statistics, ModelSettings())  # scoring settings must not shape what is counted
    likelihoods, features, classes = classifier.likelihoods, features[columns], classes[at]
    truth = np.argsort(likelihoods.estimates.classes)[classes]
    for i, kind in enumerate(AUTO_KINDS):
        scores = np.zeros((len(values), len(classifier.labels)))
        for owners, logs, _ in likelihoods.likelihood(kind).evidence(features, values, batch.documents):
            scores[owners] = logs
        losses = -np.log(np.maximum(normalise(scores, classifier.priors)[np.arange(len(at)), truth], _WORST_POSTERIOR))
        statistics.profile.add(features, classes, GAUSSIAN_LOSS + i, losses * weights[at] / statistics.unit)
