"""The adaptive model: a weighted sum of the experts' evidence. Being a sum, it can be explained term by term."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled
from stream_nb.data.batch import Batch
from stream_nb.data.names import Coded
from stream_nb.model.classifier import Classifier, Scores, normalise
from stream_nb.model.experts import EXPERTS, LONGEST
from stream_nb.model.experts.memory import Memory
from stream_nb.model.experts.protocol import Expert, Piece
from stream_nb.model.likelihoods.combined import Pieces, in_steps
from stream_nb.model.settings import ModelSettings
from stream_nb.model.stacking import CLIP, StackedEvidence, WeightName, prior_name, relative
from stream_nb.model.state import State

PIECES_A_VALUE = 20  # roughly, over all experts. It sizes the steps that bound the RAM used.


class AdaptiveClassifier(Classifier):
    def __init__(self, state: State, settings: ModelSettings) -> None:
        super().__init__(state.statistics, settings, state.graded)
        experts: dict[str, Expert] = {LONGEST: Memory(state.statistics)}
        experts |= {name: state.experts.get(name) or empty() for name, (empty, _) in EXPERTS.items()}
        self.stacking = state.stacking
        self._last_weights: dict[str, tuple[tuple[Piece, ...], Floats]] = {}
        self._experts = {name: expert.prepare(self.labels, self.likelihoods) for name, expert in experts.items()}
        priors = {name: each.log_priors for name, each in self._experts.items() if each.log_priors is not None}
        self._prior_names, self._log_priors = tuple(map(prior_name, priors)), np.array([*priors.values()])
        relative(self._log_priors, CLIP)
        learned = self.stacking.biases_of(self.labels) + self.stacking.weights_of(self._prior_names) @ self._log_priors
        # If the settings give priors, swap them in for the class shares that the weights were learned under.
        correction = self.priors / state.statistics.weights[self.likelihoods.estimates.classes]
        self.priors = normalise(learned[None], correction)[0]

    def log_likelihoods(self, batch: Batch) -> Floats:
        scores = np.zeros((len(batch), len(self.labels)))
        for first, part in in_steps(self.likelihoods.readings.conformed(batch), PIECES_A_VALUE * len(self.labels)):
            for name, expert in self._experts.items():
                pieces, rows, columns, logs = expert.evidence(part)
                if len(rows):
                    _add_weighted(scores[first:], rows, columns, self._weights_of(name, pieces), logs, expert.clip)
        return scores

    def pieces(self, batch: Batch) -> Iterator[Pieces]:
        evidence, titles = self._evidence(batch)
        weights = self.stacking.weights_of(evidence.names, evidence.first_weights)[evidence.columns, None]
        yield Pieces(titles, evidence.rows, evidence.columns, evidence.rows, weights * evidence.log_likelihoods)

    def predict(self, batch: Batch, for_learning: bool = False) -> Scores:
        if not for_learning:
            return super().predict(batch)
        evidence, _ = self._evidence(self.likelihoods.readings.conformed(batch))
        scores = np.zeros((len(batch), len(self.labels)))
        weights = self.stacking.weights_of(evidence.names, evidence.first_weights)
        _add_weighted(scores, evidence.rows, evidence.columns, weights, evidence.log_likelihoods, np.inf)
        posteriors = normalise(scores, self.priors)
        return Scores(self.labels, posteriors, self.decision.choose(posteriors), evidence)

    def _evidence(self, batch: Batch) -> tuple[StackedEvidence, tuple[str, ...]]:
        """Also returns each name's title in explanations."""
        names, rows, columns, logs = zip(*(each.evidence(batch) for each in self._experts.values()), strict=True)
        places = [own + first for own, first in zip(columns, accumulate(map(len, names), initial=0), strict=False)]
        for expert, own in zip(self._experts.values(), logs, strict=True):
            relative(own, expert.clip)
        pieces = np.concatenate(rows), np.concatenate(places), np.concatenate(logs)
        described, titles = _describe(tuple(self._experts), names)
        return StackedEvidence(*described, *pieces, self._prior_names, self._log_priors), titles

    def _weights_of(self, expert: str, pieces: tuple[Piece, ...]) -> Floats:
        last = self._last_weights.get(expert)
        if last is None or last[0] is not pieces:
            (names, first_weights, _, _), _ = _describe((expert,), (pieces,))
            last = self._last_weights[expert] = pieces, self.stacking.weights_of(names, first_weights)
        return last[1]


@lru_cache(32)  # successive batches usually have the same features
def _describe(
    experts: tuple[str, ...], names: tuple[tuple[Piece, ...], ...]
) -> tuple[tuple[tuple[WeightName, ...], Floats, Floats, Ints], tuple[str, ...]]:
    """For all experts' pieces: the first four fields of `StackedEvidence`, and their titles."""
    pieces = [(expert, piece) for expert, own in zip(experts, names, strict=True) for piece in own]
    weight_names = tuple((f"{expert}: {p.aspect}" if p.aspect else expert, *p.features) for expert, p in pieces)
    first_weights, rates = np.array([p.first_weight for _, p in pieces]), np.array([p.rate for _, p in pieces])
    kinds = Coded.of(name[0] for name in weight_names).codes
    titles = tuple(p.title or " & ".join(p.features) or f"({expert})" for expert, p in pieces)
    return (weight_names, first_weights, rates, kinds), titles


@compiled
def _add_weighted(scores: Floats, rows: Ints, columns: Ints, weights: Floats, logs: Floats, clip: float) -> None:
    """Add the pieces as `relative` would leave them, up to a constant of the row."""
    for i in range(len(rows)):
        row, weight, best = np.uint64(rows[i]), weights[np.uint64(columns[i])], 0.0
        if clip < np.inf:
            best = logs[i, 0]
            for c in range(logs.shape[1]):
                best = logs[i, c] if logs[i, c] > best else best
        for c in range(logs.shape[1] if best > -np.inf else 0):
            below = logs[i, c] - best
            scores[row, c] += weight * (below if below > -clip else -clip)
