"""How far the adaptive model trusts each piece of evidence: weights that follow the log loss online, by AdaGrad."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from stream_nb.arrays import Floats, Ints, kernel
from stream_nb.model.names import Names
from stream_nb.model.values import Label

MEMORIES = 4
RATE, SQUARES_DECAY, CLIP = 0.03, 0.9995, 5.0
BIAS_RATE = 0.01  # slower: with late labels, a bias that chases the last run of one class does harm
START = np.full(MEMORIES, 0.3 / MEMORIES)
VALUE, SQUARES = 0, 1  # a parameter, and the decayed sum of its squared gradients


class Testimony(NamedTuple):
    """Each memory's evidence on a batch, relative to its best class and clipped."""

    names: tuple[str, ...]
    bounds: Ints  # row i has the values from bounds[i] up to bounds[i + 1]
    columns: Ints  # each value's position in `names`
    of_values: Floats  # (memories, values, classes)
    of_priors: Floats  # (memories, classes)


class Trust:
    def __init__(self) -> None:
        self.features: Names[str] = Names()
        self.classes: Names[Label] = Names()
        self.weights = _fresh(1)  # (1 + features, 2, memories); the first is the priors'
        self.biases = np.zeros((0, 2))

    @classmethod
    def mean(
        cls, parts: Sequence[tuple["Trust", float]], features: Collection[str], classes: Collection[Label]
    ) -> Self:
        """The weighted mean of the parts that know each parameter, for these features and classes only."""
        whole = cls()
        whole._widen([name for name in features if any(name in part.features for part, _ in parts)], classes)
        weights, biases = np.zeros_like(whole.weights), np.zeros_like(whole.biases)
        weight_shares, bias_shares = np.zeros((len(weights), 1, 1)), np.zeros((len(biases), 1))
        for part, share in parts:
            rows, columns = (
                np.append(0, whole.features.find(list(part.features)) + 1),
                whole.classes.find(list(part.classes)),
            )
            kept = np.append(True, rows[1:] > 0)
            weights[rows[kept]] += share * part.weights[kept]
            weight_shares[rows[kept]] += share
            biases[columns[columns >= 0]] += share * part.biases[columns >= 0]
            bias_shares[columns[columns >= 0]] += share
        np.divide(weights, weight_shares, out=whole.weights, where=weight_shares > 0)
        np.divide(biases, bias_shares, out=whole.biases, where=bias_shares > 0)
        return whole

    def of_features(self, names: Sequence[str]) -> Floats:
        """(names, memories)"""
        rows = self.features.find(names) + 1
        return np.where(rows[:, None] > 0, self.weights[rows, VALUE], START)

    def of_classes(self, labels: Sequence[Label], of_priors: Floats) -> Floats:
        """Each class's score before any feature."""
        biases = np.append(self.biases[:, VALUE], 0.0)[self.classes.find(labels)]
        scores: Floats = biases + self.weights[0, VALUE] @ of_priors
        return scores

    def learn(self, testimony: Testimony, labels: Sequence[Label], truths: Ints, weights: Floats) -> None:
        """`truths` holds each row's position in `labels`, or -1. A row of weight 0 is passed over."""
        features, classes = self._widen(testimony.names, labels)
        _descend(
            testimony.bounds, features[testimony.columns] + 1, testimony.of_values, testimony.of_priors,
            classes, truths, weights, self.weights, self.biases, RATE, SQUARES_DECAY,
        )  # fmt: skip

    def _widen(self, names: Collection[str], labels: Collection[Label]) -> tuple[Ints, Ints]:
        features, classes = self.features.add(names), self.classes.add(labels)
        if more := len(self.features) + 1 - len(self.weights):
            self.weights = np.concatenate([self.weights, _fresh(more)])
        if more := len(self.classes) - len(self.biases):
            self.biases = np.concatenate([self.biases, np.zeros((more, 2))])
        return features, classes


def _fresh(count: int) -> Floats:
    weights = np.zeros((count, 2, MEMORIES))
    weights[:, VALUE] = START
    return weights


@kernel
def relative(logs: Floats, clip: float) -> None:
    """Make each row relative to its best, and no lower than -clip."""
    for i in range(len(logs)):
        best = -np.inf
        for c in range(logs.shape[1]):
            best = max(best, logs[i, c])
        for c in range(logs.shape[1]):
            logs[i, c] = max(logs[i, c] - best, -clip) if best > -np.inf else 0.0


@kernel
def _descend(
    bounds: Ints, features: Ints, of_values: Floats, of_priors: Floats,
    classes: Ints, truths: Ints, row_weights: Floats, weights: Floats, biases: Floats, rate: float, decay: float,
) -> None:  # fmt: skip
    errors = np.empty(len(classes))
    for i in range(len(truths)):
        if truths[i] < 0 or row_weights[i] == 0:
            continue
        for c in range(len(classes)):
            errors[c] = biases[classes[c], VALUE]
        for m in range(len(of_priors)):
            for k in range(bounds[i] - 1, bounds[i + 1]):  # the priors, and then each value
                weight = weights[features[k] if k >= bounds[i] else 0, VALUE, m]
                for c in range(len(classes)):
                    errors[c] += weight * (of_values[m, k, c] if k >= bounds[i] else of_priors[m, c])
        best, total = -np.inf, 0.0
        for c in range(len(classes)):
            best = max(best, errors[c])
        for c in range(len(classes)):
            errors[c] = math.exp(errors[c] - best)
            total += errors[c]
        for c in range(len(classes)):
            errors[c] = (errors[c] / total - (c == truths[i])) * row_weights[i]
            biases[classes[c], SQUARES] = decay * biases[classes[c], SQUARES] + errors[c] ** 2
            biases[classes[c], VALUE] -= BIAS_RATE * errors[c] / math.sqrt(biases[classes[c], SQUARES] + 1e-8)
        for m in range(len(of_priors)):
            for k in range(bounds[i] - 1, bounds[i + 1]):
                row, gradient = features[k] if k >= bounds[i] else 0, 0.0
                for c in range(len(classes)):
                    gradient += errors[c] * (of_values[m, k, c] if k >= bounds[i] else of_priors[m, c])
                weights[row, SQUARES, m] = decay * weights[row, SQUARES, m] + gradient**2
                weights[row, VALUE, m] -= rate * gradient / math.sqrt(weights[row, SQUARES, m] + 1e-8)
