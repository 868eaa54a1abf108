"""The metrics, against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from stream_nb.model.classifier import Scores
from stream_nb.quality import ranking
from stream_nb.quality.evaluation import Evaluator
from stream_nb.quality.tally import GradedBatch


def evaluated(labels, rows=1500, digits=12, **options):
    random = np.random.default_rng(1)
    posteriors = random.dirichlet(np.arange(len(labels), 0, -1) / 2, rows).round(digits)
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    truths = np.array([random.choice(labels, p=row) for row in posteriors])
    evaluator = Evaluator()
    for part in np.array_split(np.arange(rows), 150):
        scores = Scores(labels, posteriors[part], posteriors[part].argmax(axis=1))
        evaluator.add(GradedBatch(scores, truths[part].tolist()))
    return evaluator.result("", {}, **options), truths, np.array(labels)[posteriors.argmax(axis=1)], posteriors


def test_several_classes():
    result, truths, guesses, posteriors = evaluated(labels := ["a", "b", "c", "d"])
    assert result.accuracy == pytest.approx(metrics.accuracy_score(truths, guesses))
    assert result.log_loss == pytest.approx(metrics.log_loss(truths, posteriors))
    assert result.macro_f1 == pytest.approx(metrics.f1_score(truths, guesses, average="macro"))
    assert result.macro_recall == pytest.approx(metrics.balanced_accuracy_score(truths, guesses))
    ours = [(c.precision, c.recall, c.f1, c.events) for c in result.classes.values()]
    theirs = metrics.precision_recall_fscore_support(truths, guesses, average=None)
    assert np.transpose(ours) == pytest.approx(np.array(theirs))
    matrix = [[result.confusion[truth].get(guess, 0) for guess in labels] for truth in labels]
    assert matrix == metrics.confusion_matrix(truths, guesses).tolist()
    assert result.binary is None


def test_the_series_and_the_reliability_curve():
    result, truths, guesses, posteriors = evaluated(["a", "b", "c"])
    ends = [window.events for window in result.series]
    assert ends == [*range(8, 1500, 8), 1500]
    assert [w.accuracy for w in result.series] == [part.mean() for part in np.split(truths == guesses, ends[:-1])]
    curve = calibration_curve(truths == guesses, posteriors.max(axis=1), n_bins=10, strategy="uniform")
    assert np.transpose([(r.accuracy, r.confidence) for r in result.reliability]) == pytest.approx(np.array(curve))


@pytest.mark.parametrize(("digits", "positive", "column"), [(12, None, 1), (1, None, 1), (12, "a", 0)])
def test_two_classes(digits, positive, column):
    result, truths, _, posteriors = evaluated(["a", "b"], digits=digits, positive=positive)
    wanted, scores = truths == "ab"[column], posteriors[:, column]
    assert result.binary.roc_auc == pytest.approx(metrics.roc_auc_score(wanted, scores))
    assert result.binary.average_precision == pytest.approx(metrics.average_precision_score(wanted, scores))
    for row in result.binary.thresholds:
        flagged = scores >= row.threshold
        expected = metrics.precision_recall_fscore_support(wanted, flagged, average="binary", zero_division=0)[:3]
        assert (row.precision, row.recall, row.f1) == pytest.approx(expected)
        assert (row.flagged, row.false_positive_rate) == (flagged.sum(), flagged[~wanted].mean())


def test_too_many_scores_are_rounded_at_little_cost(monkeypatch):
    exact = evaluated(["a", "b"])[0].binary
    monkeypatch.setattr(ranking, "EXACT_SCORES", 100)
    coarse = evaluated(["a", "b"])[0].binary
    assert 0 < abs(coarse.roc_auc - exact.roc_auc) < 1e-3
    assert coarse.thresholds == exact.thresholds
