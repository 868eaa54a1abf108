import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from stream_nb import NaiveBayes
from stream_nb.model.classifier import Scores
from stream_nb.quality.figures import Figures
from stream_nb.quality.tally import GradedBatch


def stream(count, seed, rare=0.02, apart=2.0, copies=1):
    rng = np.random.default_rng(seed)
    positive = rng.random(count) < rare
    return np.tile(rng.normal(apart * positive)[:, None], copies), np.where(positive, "fraud", "ok")


@pytest.mark.parametrize(("rate", "copies"), [(0.1, 1), (0.01, 1), (0.005, 30)], ids=["many", "few", "all at 1.0"])
def test_the_alert_rate_is_met_and_survives_a_model_file(rate, copies):
    model = NaiveBayes(alert_rate={"fraud": rate})
    model.learn_many(*stream(15_000, 0, copies=copies))
    X, _ = stream(100_000, 1, copies=copies)
    assert (NaiveBayes.from_bytes(model.to_bytes()).predict_many(X) == "fraud").mean() == pytest.approx(rate, rel=0.25)


def test_the_alert_rate_follows_a_change():
    model = NaiveBayes(alert_rate={"fraud": 0.05}, half_life=1000)
    model.learn_many(*stream(5000, 0))
    model.learn_many(*stream(12_000, 1, rare=0.4))
    assert (model.predict_many(stream(20_000, 2, rare=0.4)[0]) == "fraud").mean() == pytest.approx(0.05, rel=0.25)


@pytest.mark.parametrize("copies", [1, 10], ids=["calibrated", "overconfident"])
def test_the_target_accuracy_is_met_with_as_many_labels_as_it_allows(copies):
    model = NaiveBayes(target_accuracy=0.95)
    model.learn_many(*stream(6000, 0, rare=0.5, copies=copies))
    X, y = stream(50_000, 1, rare=0.5, copies=copies)
    chosen = model.predict_many(X)
    labelled = np.not_equal(chosen, None)
    assert (chosen == y)[labelled].mean() == pytest.approx(0.95, abs=0.012)


def test_a_target_that_cannot_be_met_gives_no_label():
    model = NaiveBayes(target_accuracy=0.95)
    model.learn_many(*stream(3000, 0, rare=0.5, apart=0))
    assert set(model.predict_many(stream(1000, 1)[0])) == {None}


def test_before_enough_is_graded_the_posteriors_are_taken_at_their_word():
    model = NaiveBayes(target_accuracy=0.95, alert_rate={"c": 0.1})
    model.learn_many([[0], [2], [3], [5], [20], [22]], ["a", "a", "b", "b", "c", "c"])
    assert model.predict_many([[0], [2.5], [21]]).tolist() == ["a", None, "c"]
    assert model.pipeline.classifier.decision.in_force().unmet == ["alert_rate of 'c'", "target_accuracy"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alert_rate": 0.01}, "must name its label"),
        ({"alert_rate": {"a": 5}}, "alert_rate of 'a' must be from 0 to 1"),
        ({"alert_rate": {"a": 0}}, "above 0"),
        ({"alert_rate": {"a": 0.1}, "thresholds": {"a": 0.5}}, "remove that label from thresholds"),
        ({"target_accuracy": 95}, "such as 0.95"),
        ({"target_accuracy": 0.9, "min_confidence": 0.5}, "remove one"),
    ],
)
def test_bad_targets_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        NaiveBayes(**settings)


@pytest.mark.parametrize("copies", [1, 30])
def test_average_precision_from_the_histogram_is_close_to_the_exact_one(copies):
    model, (X, y) = NaiveBayes(min_confidence=0.9), stream(20_000, 0, copies=copies)
    model.learn_many(X, y)
    chosen = np.array([{"fraud": 0, "ok": 1, None: -1}[label] for label in model.predict_many(X)])
    figures = Figures.of(GradedBatch(Scores(model.classes, model.predict_proba_many(X), chosen), y.tolist()).tally())
    exact = average_precision_score(y == "fraud", -np.diff(model.predict_log_proba_many(X))[:, 0])
    assert (figures.positive, figures.average_precision) == ("fraud", pytest.approx(exact, abs=0.01))
    assert figures.coverage == pytest.approx((chosen >= 0).mean())
    assert figures.precision_recall[-1].recall == figures.accuracy_coverage[-1].recall == 1


@pytest.mark.parametrize("setting", ["alert_rate", "thresholds"])
def test_a_label_that_is_no_class_draws_a_notice_and_is_not_waited_for(setting):
    model = NaiveBayes(**{setting: {"FRAUD": 0.01}})
    model.learn_many([[0], [9]], ["ok", "fraud"])
    [notice] = model.notices()
    assert notice.subject == f"{setting}.FRAUD"
    assert notice.message.endswith("did you mean 'fraud'?")
    assert not model.pipeline.classifier.decision.in_force().unmet
