"""Small inputs on which other libraries go wrong, and the textbook's worked examples."""

import json
from pathlib import Path

import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import train_test_split

from stream_nb import NaiveBayes

CASES = json.loads(Path(__file__).with_name("cases.json").read_text("utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    model = NaiveBayes(**case.get("settings", {}))
    for row in case["learn"]:
        model.learn_one(*row)
    for each in (model, NaiveBayes.from_bytes(model.to_bytes())):
        posteriors = each.predict_proba_one(case["ask"])
        assert sum(posteriors.values()) == pytest.approx(1, abs=1e-12)
        for label, expected in case.get("equals", {}).items():
            assert posteriors[label] == pytest.approx(expected, abs=1e-5)
        for label, bound in case.get("above", {}).items():
            assert posteriors[label] > bound


@pytest.mark.parametrize(
    ("load", "test_size", "seed", "accuracy"), [(load_iris, 0.2, 7, 0.8333), (load_wine, 0.3, 109, 0.9074)]
)
def test_the_worked_splits(load, test_size, seed, accuracy):
    X, X_test, y, y_test = train_test_split(*load(return_X_y=True), test_size=test_size, random_state=seed)
    model = NaiveBayes()
    model.learn_many(X, y)
    assert (model.predict_many(X_test) == y_test).mean() == pytest.approx(accuracy, abs=5e-5)


def test_an_outlier_that_tells_nothing_leaves_the_other_evidence_whole():
    model = NaiveBayes()
    for x, label in [({"x": 0}, "a"), ({"x": 2}, "a"), ({"x": 3, "y": 1}, "b"), ({"x": 7, "y": 2}, "b")]:
        model.learn_one(x, label)
    assert model.predict_proba_one({"x": 3, "y": 1e30}) == pytest.approx(model.predict_proba_one({"x": 3}))
