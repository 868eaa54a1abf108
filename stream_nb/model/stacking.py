"""The adaptive model's weight for each piece of evidence, learned online by AdaGrad on the log loss.

An event's pieces of one kind, such as every feature's bins, also take a step together. Their gradients' noise cancels
in that step, so a model with hundreds of weak features learns how far to trust them as soon as one with few.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled, inlined
from stream_nb.data.names import Names
from stream_nb.data.values import Label

RATE, SQUARES_DECAY, CLIP = 0.03, 0.9995, 5.0
BIAS_RATE = 0.01  # lower than RATE: with late labels, a bias that follows the latest run of one class does harm
START, PRIOR_START = 0.03, 0.075  # the first weights of a piece and of priors
VALUE, SQUARES = 0, 1  # columns: a parameter, and the decayed sum of its squared gradients
_JOINT_RATE, _FEW_PIECES = 0.01, 4  # the more pieces of a kind past these few, the smaller their own steps
_FIRST_SQUARES = 0.3  # or the first gradient, however small, would make a full step

WeightName = tuple[str, ...]  # an expert's name, and then the features that its piece is about


def prior_name(expert: str) -> WeightName:
    return (f"{expert} priors",)


class StackedEvidence(NamedTuple):
    """All experts' evidence on a batch, each piece relative to its best class and clipped."""

    names: tuple[WeightName, ...]
    first_weights: Floats  # for the names that have no weight yet
    rates: Floats  # for each name
    kinds: Ints  # for each name: a number that it shares with the names of the same expert and aspect
    rows: Ints
    columns: Ints  # each piece's position in `names`
    log_likelihoods: Floats  # (pieces, classes)
    prior_names: tuple[WeightName, ...]
    log_priors: Floats  # (prior names, classes)


class Stacking:
    """One weight for each name of a piece, and one bias for each class."""

    def __init__(self) -> None:
        self.names: Names[WeightName] = Names()
        self.classes: Names[Label] = Names()
        self.weights, self.biases = np.zeros((0, 2)), np.zeros((0, 2))

    @classmethod
    def mean(
        cls, parts: Sequence[tuple[Stacking, float]], features: Collection[str], classes: Collection[Label]
    ) -> Self:
        """Each parameter's weighted mean over the parts that have it. Keeps only these features and classes."""
        whole, known = cls(), set(features)
        whole._widen([name for part, _ in parts for name in part.names if known.issuperset(name[1:])], classes)
        _average(whole.weights, whole.names, [(part.weights, part.names, share) for part, share in parts])
        _average(whole.biases, whole.classes, [(part.biases, part.classes, share) for part, share in parts])
        return whole

    def weights_of(self, names: Sequence[WeightName], first_weights: Floats | float = PRIOR_START) -> Floats:
        return _values(self.weights, self.names.find(names), first_weights + np.zeros(len(names)))

    def biases_of(self, labels: Sequence[Label]) -> Floats:
        return _values(self.biases, self.classes.find(labels), np.zeros(len(labels)))

    def learn(self, evidence: StackedEvidence, labels: Sequence[Label], truths: Ints, weights: Floats) -> None:
        """`truths` holds each row's position in `labels`, or -1. Rows with -1 or with weight 0 are skipped."""
        if len(new := ((names := self.names.find(evidence.names)) < 0).nonzero()[0]):
            names = self._widen(evidence.names, ())[0]
            self.weights[names[new], VALUE] = evidence.first_weights[new]
        prior_names, classes = self._widen(evidence.prior_names, labels)
        order = np.argsort(evidence.rows, kind="stable")
        _descend(
            evidence.rows[order].searchsorted(np.arange(len(truths) + 1)), order, evidence.columns, names,
            evidence.rates, evidence.kinds, evidence.log_likelihoods, prior_names, evidence.log_priors,
            classes, truths, weights, self.weights, self.biases,
        )  # fmt: skip

    def _widen(self, names: Collection[WeightName], labels: Collection[Label]) -> tuple[Ints, Ints]:
        numbers = self.names.add(names), self.classes.add(labels)
        if more := len(self.names) - len(self.weights):
            self.weights = np.concatenate([self.weights, np.tile([PRIOR_START, _FIRST_SQUARES], (more, 1))])
        if more := len(self.classes) - len(self.biases):
            self.biases = np.concatenate([self.biases, np.zeros((more, 2))])
        return numbers


def _average(out: Floats, names: Names[Any], parts: list[tuple[Floats, Names[Any], float]]) -> None:
    sums, shares = np.zeros_like(out), np.zeros((len(out), 1))
    for parameters, own_names, share in parts:
        rows = names.find(list(own_names))
        sums[rows[rows >= 0]] += share * parameters[rows >= 0]
        shares[rows[rows >= 0]] += share
    np.divide(sums, shares, out=out, where=shares > 0)


@compiled
def _values(parameters: Floats, rows: Ints, otherwise: Floats) -> Floats:
    values = np.empty(len(rows))
    for i in range(len(rows)):
        values[i] = parameters[rows[i], VALUE] if rows[i] >= 0 else otherwise[i]
    return values


@compiled
def relative(logs: Floats, clip: float) -> None:
    """Subtract each row's maximum from the row, in place, and raise values below -clip to -clip."""
    for i in range(len(logs)):
        best = -np.inf
        for c in range(logs.shape[1]):
            best = max(best, logs[i, c])
        for c in range(logs.shape[1]):
            logs[i, c] = max(logs[i, c] - best, -clip) if best > -np.inf else 0.0


@inlined
def _step(parameters: Floats, row: int, gradient: float, rate: float) -> None:
    parameters[row, SQUARES] = SQUARES_DECAY * parameters[row, SQUARES] + gradient**2
    parameters[row, VALUE] -= rate * gradient / math.sqrt(parameters[row, SQUARES] + 1e-8)


@compiled
def _descend(
    bounds: Ints, order: Ints, columns: Ints, names: Ints, rates: Floats, kinds: Ints, logs: Floats, prior_names: Ints,
    log_priors: Floats, classes: Ints, truths: Ints, row_weights: Floats, weights: Floats, biases: Floats,
) -> None:  # fmt: skip
    """Row i has the pieces `order[bounds[i] : bounds[i + 1]]`. `names` and `classes` give the parameters' rows."""
    errors, counts = np.empty(len(classes)), np.empty(len(kinds))
    gradients, squares = np.empty(len(kinds)), np.empty(len(kinds))
    for i in range(len(truths)):
        if truths[i] < 0 or row_weights[i] == 0:
            continue
        for c in range(len(classes)):
            errors[c] = biases[classes[c], VALUE]
            for k in range(len(prior_names)):
                errors[c] += weights[prior_names[k], VALUE] * log_priors[k, c]
        pieces = order[bounds[i] : bounds[i + 1]]
        for k in pieces:
            counts[kinds[columns[k]]] = gradients[kinds[columns[k]]] = squares[kinds[columns[k]]] = 0.0
        for k in pieces:
            counts[kinds[columns[k]]] += 1
            for c in range(len(classes)):
                errors[c] += weights[names[columns[k]], VALUE] * logs[k, c]
        best, total = errors.max(), 0.0
        for c in range(len(classes)):
            errors[c] = math.exp(errors[c] - best)
            total += errors[c]
        for c in range(len(classes)):
            errors[c] = (errors[c] / total - (c == truths[i])) * row_weights[i]
            _step(biases, classes[c], errors[c], BIAS_RATE)
        for k in range(len(prior_names)):
            _step(weights, prior_names[k], _dot(errors, log_priors, k), RATE)
        for k in pieces:
            name, kind, gradient = names[columns[k]], kinds[columns[k]], _dot(errors, logs, k)
            _step(weights, name, gradient, rates[columns[k]] * math.sqrt(min(_FEW_PIECES / counts[kind], 1.0)))
            gradients[kind] += gradient
            squares[kind] += weights[name, SQUARES]
        for k in pieces:
            kind = kinds[columns[k]]
            weights[names[columns[k]], VALUE] -= _JOINT_RATE * gradients[kind] / math.sqrt(squares[kind] + 1e-8)


@inlined
def _dot(errors: Floats, logs: Floats, row: int) -> float:
    total = 0.0
    for c in range(len(errors)):
        total += errors[c] * logs[row, c]
    return total
