"""Bayes' rule: priors and likelihoods in; posteriors, decisions and explanations out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled
from stream_nb.data.batch import Batch
from stream_nb.data.names import Names
from stream_nb.data.values import Label, label_key, label_order
from stream_nb.model.decision import Decision
from stream_nb.model.explain import explain
from stream_nb.model.likelihoods.combined import Likelihoods, Pieces
from stream_nb.model.likelihoods.estimates import Estimates
from stream_nb.model.score_counts import ScoreCounts
from stream_nb.model.settings import ModelSettings
from stream_nb.model.stacking import StackedEvidence
from stream_nb.model.stats.statistics import Statistics


@dataclass(slots=True)
class Scores:
    """A model's predictions for a batch."""

    labels: list[Label]
    posteriors: Floats
    chosen: Ints
    evidence: StackedEvidence | None = None  # kept so that an adaptive model can train its weights

    def truths(self, labels: Sequence[Label]) -> Ints:
        """For each true label, its column in `posteriors`, or -1 if the model lacks that class."""
        columns = Names({label: i for i, label in enumerate(self.labels)}).find(labels)
        if len(unmatched := (columns < 0).nonzero()[0].tolist()):
            by_key = {label_key(label): i for i, label in enumerate(self.labels)}
            columns = columns.copy()
            columns[unmatched] = [by_key.get(label_key(labels[row]), -1) for row in unmatched]
        return columns


class Classifier:
    """Scores from statistics that no longer change. After more learning, make a new one."""

    def __init__(self, statistics: Statistics, settings: ModelSettings, graded: ScoreCounts | None = None) -> None:
        self.settings, self._graded = settings, graded
        self.labels, classes = statistics.classes.in_order(label_order)  # the columns of every result
        self.priors = _priors(self.labels, statistics.weights[classes], settings)
        self.likelihoods = Likelihoods(Estimates(statistics, classes, settings))

    @cached_property
    def decision(self) -> Decision:
        return Decision(self.labels, self.settings, self._graded or ScoreCounts())

    def posteriors(self, batch: Batch) -> Floats:
        """(rows, classes). Each row sums to 1."""
        return normalise(self.log_likelihoods(batch), self.priors)

    def log_posteriors(self, batch: Batch) -> Floats:
        """The logs of `posteriors`. They stay finite where a posterior would underflow to 0."""
        with np.errstate(divide="ignore"):
            joint = self.log_likelihoods(batch) + np.log(self.priors)
            joint[np.isneginf(joint).all(axis=1)] = np.log(self.priors)
        joint -= joint.max(axis=1, keepdims=True, initial=-np.inf)
        logs: Floats = joint - np.logaddexp.reduce(joint, axis=1, keepdims=True)
        return logs

    def log_likelihoods(self, batch: Batch) -> Floats:
        """(rows, classes), each row up to a constant."""
        return self.likelihoods.total(self.likelihoods.readings.conformed(batch))

    def pieces(self, batch: Batch) -> Iterator[Pieces]:
        return self.likelihoods.pieces(batch)

    def predict(self, batch: Batch, for_learning: bool = False) -> Scores:
        posteriors = self.posteriors(batch)
        return Scores(self.labels, posteriors, self.decision.choose(posteriors))

    def explain(self, batch: Batch) -> list[dict[str, Any]]:
        """For each row, the parts of Bayes' rule. docs/model.md describes them."""
        if not self.labels:
            return [{} for _ in range(len(batch))]
        logs = self.log_posteriors(batch)
        posteriors, batch = self.posteriors(batch), self.likelihoods.readings.conformed(batch)
        return explain(self.labels, self.priors, self.pieces(batch), posteriors, logs, self.decision.choose(posteriors))


def _priors(labels: list[Label], weights: Floats, settings: ModelSettings) -> Floats:
    if isinstance(settings.priors, dict):
        # Classes that the table does not list share the remaining probability, in proportion to their weights.
        stated = np.array([settings.priors.get(label_key(label), np.nan) for label in labels])
        unlisted = np.isnan(stated)
        stated[unlisted] = max(1 - sum(settings.priors.values()), 0) * weights[unlisted] / weights[unlisted].sum()
        weights = stated if stated.any() else weights
    elif settings.priors == "uniform":
        weights = np.ones(len(labels))
    priors: Floats = weights / math.fsum(weights.tolist())
    return priors


@compiled
def normalise(scores: Floats, priors: Floats) -> Floats:
    """Turn log likelihoods into posteriors, in place. A row in which every class is impossible gets the priors."""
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
    return scores
