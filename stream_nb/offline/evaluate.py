"""The two ways to evaluate a model on events that it has not learned: test-then-train, and cross-validation."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from itertools import accumulate, groupby

import numpy as np
from numpy.typing import NDArray

from stream_nb.data.arrays import Ints
from stream_nb.data.batch import LabelledBatch
from stream_nb.errors import Refusal
from stream_nb.model.classifier import Scores
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.settings import ModelSettings
from stream_nb.offline.batches import fit
from stream_nb.offline.delay import NO_DELAY, Delay
from stream_nb.quality.evaluation import Evaluation, Evaluator
from stream_nb.quality.tally import GradedBatch

OnScores = Callable[[Iterable[int], Pipeline, Scores], None]  # gets the positions of the events among all events


class _Baselines:
    """Predictors that ignore the features. They learn each label at the same moment as the model."""

    def __init__(self) -> None:
        self.right = {"majority": 0, "repeat_last": 0}
        self._counts: Counter[str] = Counter()
        self._majority: str | None = None
        self._last: str | None = None

    def guess(self, truth: str) -> None:
        self.right["majority"] += truth == self._majority
        self.right["repeat_last"] += truth == self._last

    def learn(self, label: str) -> None:
        self._counts[label] += 1
        self._last, rival = label, self._majority
        if rival is None or (self._counts[label], rival) > (self._counts[rival], label):  # a tie goes to the first
            self._majority = label


def prequential(
    batches: Iterable[LabelledBatch],
    model: Pipeline,
    delay: Delay = NO_DELAY,
    positive: str | None = None,
    on_scores: OnScores | None = None,
) -> Evaluation:
    """Test, then train: each event is scored, and is learned once its label's `delay` has passed."""
    evaluator, baselines, first = Evaluator(), _Baselines(), 0
    waiting: deque[tuple[float, LabelledBatch, NDArray[np.object_], Scores]] = deque()  # by when their labels are due

    def learn_until(now: float) -> None:
        while waiting and waiting[0][0] <= now:
            _, events, truths, scores = waiting.popleft()
            model.learn(events, scores)
            for truth in filter(None, truths):
                baselines.learn(truth)

    for batch, asked, due in delay.clocked(batches):
        scored, all_truths = [], _truths(batch, model)
        for rows in delay.steps(asked, model):
            learn_until(asked[rows].min())
            events, truths = batch[rows], all_truths[rows]
            scores = model.predict(events.features, for_learning=True)
            if on_scores:
                on_scores(range(first + rows.start, first + rows.stop), model, scores)
            for truth in filter(None, truths):
                baselines.guess(truth)
            scored.append((truths, scores))
            waiting.append((due[rows].max(), events, truths, scores))
        first += len(batch)
        for labels, run in groupby(scored, lambda pair: pair[1].labels):
            truths, posteriors, chosen = map(
                np.concatenate, zip(*((t, s.posteriors, s.chosen) for t, s in run), strict=True)
            )
            if (graded := truths != "").any():
                evaluator.add(GradedBatch(Scores(labels, posteriors[graded], chosen[graded]), truths[graded].tolist()))
    learn_until(np.inf)
    method = f"test-then-train, labels {delay} late" if delay.amount else "test-then-train"
    return evaluator.result(method, baselines.right, positive)


def cross_validated(
    batches: list[LabelledBatch],
    settings: ModelSettings,
    folds: int,
    seed: int = 0,
    positive: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    on_scores: OnScores | None = None,
) -> Evaluation:
    """Each fold is scored by a model that has learned the other folds."""
    truths = [_truths(batch, Pipeline(settings)) for batch in batches]
    labels = [label for each in truths for label in each]
    if len(labels) < folds:
        raise Refusal(f"{len(labels):,} events cannot fill {folds:,} folds: lower --folds")
    random = np.random.default_rng(seed)
    fold_ids = np.split(deal(labels, folds, random), np.cumsum([len(batch) for batch in batches])[:-1])
    parts = list(zip(batches, truths, fold_ids, strict=True))
    evaluator, counts, majority = Evaluator(), Counter(filter(None, labels)), 0
    for fold in range(folds):
        progress(fold, folds)
        # Shuffled, because a file sorted by class would mislead the parts of the model that learn from their own loss.
        shuffled = (parts[i] for i in random.permutation(len(parts)))
        model = fit((batch[random.permutation(np.flatnonzero(ids != fold))] for batch, _, ids in shuffled), settings)
        held_out: Counter[str] = Counter()
        for (batch, batch_truths, ids), first in zip(parts, accumulate(map(len, batches), initial=0), strict=False):
            if len(rows := np.flatnonzero((ids == fold) & (batch_truths != ""))):
                graded = batch_truths[rows].tolist()
                scores = model.predict(batch[rows].features)
                if on_scores:
                    on_scores(rows + first, model, scores)
                evaluator.add(GradedBatch(scores, graded))
                held_out.update(graded)
        learned = counts - held_out
        majority += held_out[max(sorted(learned), key=learned.__getitem__, default="")]
    return evaluator.result(f"{folds}-fold cross-validation, seed {seed}", {"majority": majority}, positive)


def _truths(batch: LabelledBatch, model: Pipeline) -> NDArray[np.object_]:
    """The label that each event is graded by. An event of a retired class gets "", and is not graded."""
    truths = np.full(len(batch), "", object)
    rows, labels = model.truths(batch.labels)
    truths[rows] = list(labels)
    return truths


def deal(labels: list[str], folds: int, random: np.random.Generator) -> Ints:
    """The fold of each event: every class is shuffled and dealt out in turn, so that each fold gets its share."""
    order = sorted(random.permutation(len(labels)).tolist(), key=labels.__getitem__)
    fold_ids = np.empty(len(labels), np.int64)
    fold_ids[order] = np.arange(len(labels)) % folds
    return fold_ids
