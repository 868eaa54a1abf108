import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import river.naive_bayes
import sklearn.naive_bayes
from sklearn.datasets import load_digits, load_iris

from stream_nb import NaiveBayes


def trained(**settings):
    model = NaiveBayes(**settings)
    model.learn_many([{"x": 0}, {"x": 2}, {"x": 1}, {"x": 10}, {"x": 12}], ["a", "a", "c", "b", "b"])
    return model


def test_before_any_learning_there_is_no_answer():
    model = NaiveBayes()
    assert (model.predict_proba_one({"x": 1}), model.predict_one({"x": 1})) == ({}, None)
    assert model.predict_proba_many(np.ones((2, 1))).shape == (2, 0)
    assert model.predict_many(np.ones((2, 1))).tolist() == [None, None]


@pytest.mark.parametrize("labels", [[1, 2], [False, True], ["1", 1], [1.0, 2.0]])
def test_labels_come_back_as_they_were_given(labels):
    model = NaiveBayes()
    model.learn_many([[0], [1], [10], [11]], [labels[0], labels[0], labels[1], labels[1]])
    for each in (model, NaiveBayes.from_bytes(model.to_bytes())):
        for found in (each.predict_many([[0], [11]]).tolist(), [each.predict_one({0: x}) for x in (0, 11)]):
            assert [(label, type(label)) for label in found] == [(label, type(label)) for label in labels]


def test_a_tie_goes_to_the_class_that_sorts_first():
    model = NaiveBayes()
    model.learn_many([{}, {}], ["z", "m"])
    assert (model.predict_one({}), model.predict_many([{}])[0]) == ("m", "m")


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        ("empirical", [0.4, 0.4, 0.2]),
        ("uniform", [1 / 3] * 3),
        ({"a": 0.1, "b": 0.2, "c": 0.7}, [0.1, 0.2, 0.7]),
        ({"a": 0.7}, [0.7, 0.2, 0.1]),
        ({"a": 0.25, "b": 0.25, "c": 0, "unseen": 0.5}, [0.5, 0.5, 0]),
        ({"unseen": 1}, [0.4, 0.4, 0.2]),
    ],
)
def test_priors(priors, expected):
    assert list(trained(priors=priors).predict_proba_one({}).values()) == pytest.approx(expected)


@pytest.mark.parametrize("settings", [{"priors": "flat"}, {"priors": {"a": 0.9, "b": 0.9}}, {"scoring": "weka"}])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        NaiveBayes(**settings)


def test_the_peers_scorings_are_reproduced_where_the_peers_disagree():
    X, y = load_digits(return_X_y=True, as_frame=True)
    by_river, by_sklearn = river.naive_bayes.GaussianNB(), sklearn.naive_bayes.GaussianNB().fit(X, y)
    for x, label in zip(X.to_dict("records"), y, strict=True):
        by_river.learn_one(x, label)
    expected = {
        "river": pd.DataFrame(map(by_river.predict_proba_one, X[:200].to_dict("records")))[list(range(10))],
        "sklearn": by_sklearn.predict_proba(X[:200]),
    }
    assert np.abs(expected["river"] - expected["sklearn"]).max().max() > 0.9
    for scoring, posteriors in expected.items():
        model = NaiveBayes(scoring=scoring)
        model.learn_many(X, y)
        np.testing.assert_allclose(model.predict_proba_many(X[:200]), posteriors, atol=1e-9)


def test_a_frame_is_matched_by_column_name_and_keeps_its_index():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = NaiveBayes()
    model.learn_many(X, y)
    shuffled = X.iloc[[140, 3], ::-1].astype("Float64")
    shuffled.iloc[0, 0] = pd.NA
    posteriors = model.predict_proba_many(shuffled)
    assert posteriors.index.tolist() == [140, 3]
    assert posteriors.loc[140].to_dict() == pytest.approx(model.predict_proba_one(X.iloc[140, :3].to_dict()))


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (({"x": 1, "y": b"blue"}, "new"), "feature 'y'"),
        (({"x": float("inf")}, "new"), "finite"),
        (({"x": -1e101}, "new"), "finite"),
        (({"x": 1}, None), "label"),
        (({"x": 1}, 1.5), "label"),
        (({"x": 1}, float("nan")), "label"),
        (({"x": 1}, "new", -1), "weight"),
        (({"x": 1}, "new", float("nan")), "weight"),
    ],
)
def test_bad_input_changes_nothing(row, reason):
    model = trained()
    before = model.to_bytes()
    with pytest.raises(ValueError, match=reason):
        model.learn_one(*row)
    with pytest.raises(ValueError, match=reason):
        model.learn_many(pd.DataFrame([{"x": 5}, row[0]]), ["ok", row[1]], [1, row[2] if len(row) > 2 else 1])
    assert model.to_bytes() == before


def test_rows_and_labels_must_match():
    with pytest.raises(ValueError, match="each of the 2 rows"):
        NaiveBayes().learn_many(np.ones((2, 2)), ["a"])


def test_a_row_is_copied_when_it_is_learned():
    model, x = NaiveBayes(), {"x": 1.0}
    model.learn_one(x, "a")
    x["x"] = 5.0
    assert model.summary()["features"]["x"]["gaussian"]["a"]["mean"] == 1


def test_merging_leaves_both_models_alone():
    one, other = trained(), trained()
    before = one.to_bytes()
    one.merge(other).learn_many([{"x": 3}], ["a"])
    assert one.to_bytes() == other.to_bytes() == before


def test_importing_the_model_loads_no_kafka_client():
    check = "import sys; from stream_nb import NaiveBayes; sys.exit(bool({'kafka', 'pydantic'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_an_array_is_refused_where_its_columns_would_mean_nothing():
    with pytest.raises(ValueError, match="have names"):
        trained().predict_many(np.ones((1, 1)))
