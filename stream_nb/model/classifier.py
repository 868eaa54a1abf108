"""Bayes' rule: priors and likelihoods in, posteriors out."""

import math

import numpy as np

from stream_nb.arrays import Floats, kernel
from stream_nb.model.batch import Numbers
from stream_nb.model.gaussian import Gaussian
from stream_nb.model.settings import ModelSettings
from stream_nb.model.statistics import Statistics
from stream_nb.model.values import Label, label_order, label_text


class Classifier:
    """Scores from statistics that no longer change. After more learning, make a new one."""

    def __init__(self, statistics: Statistics, settings: ModelSettings) -> None:
        self.labels: list[Label] = sorted(statistics.classes, key=label_order)  # the columns of every result
        classes = statistics.classes.find(self.labels)
        self.priors = _priors(self.labels, statistics.weights[classes], settings)
        self._gaussian = Gaussian(statistics, classes, settings.scoring)

    def posteriors(self, batch: Numbers) -> Floats:
        """(rows, classes). Each row sums to 1."""
        scores = self.log_likelihoods(batch)
        _normalise(scores, self.priors)
        return scores

    def log_likelihoods(self, batch: Numbers) -> Floats:
        """(rows, classes), each row up to a constant."""
        scores = np.zeros((len(batch), len(self.labels)))
        self._gaussian.add_evidence(batch, scores)
        return scores


def _priors(labels: list[Label], weights: Floats, settings: ModelSettings) -> Floats:
    if isinstance(settings.priors, dict):
        # Classes that the table does not list share what it leaves over, by their weights.
        stated = np.array([settings.priors.get(label_text(label), np.nan) for label in labels])
        unlisted = np.isnan(stated)
        stated[unlisted] = max(1 - sum(settings.priors.values()), 0) * weights[unlisted] / weights[unlisted].sum()
        weights = stated if stated.any() else weights
    elif settings.priors == "uniform":
        weights = np.ones(len(labels))
    priors: Floats = weights / weights.sum()
    return priors


@kernel
def _normalise(scores: Floats, priors: Floats) -> None:
    """Turn log likelihoods into posteriors, in place. If every class is impossible, the priors stand."""
    classes = len(priors)
    for i in range(len(scores)):
        best = -np.inf
        for c in range(classes):
            if priors[c] > 0:
                best = max(best, scores[i, c])
        total = 0.0
        for c in range(classes):
            scores[i, c] = priors[c] * (math.exp(min(scores[i, c] - best, 0.0)) if best > -np.inf else 1.0)
            total += scores[i, c]
        for c in range(classes):
            scores[i, c] /= total
