"""Large batches and single rows take shortcuts. Each must give what the plain way gives."""

import numpy as np
import pandas as pd
import pytest

from stream_nb import NaiveBayes
from stream_nb.model.kinds import trials


def test_a_dense_array_is_learned_to_the_same_bits_as_its_rows():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(1e6, 1, (3000, 6)), rng.choice([0, 2, 7], 3000), rng.choice([0, 1e-9, 0.3, 1, 1e9], 3000)
    X[rng.random(X.shape) < 0.3], X[:, 4], X[:, 5], X[y == 2, 0] = np.nan, 0.1, np.nan, np.nan
    whole, by_rows = NaiveBayes(), NaiveBayes()
    for half in np.split(np.arange(3000), 2):
        whole.learn_many(X[half], y[half], weights[half])
    for row, label, weight in zip(X.tolist(), y.tolist(), weights.tolist(), strict=True):
        by_rows.learn_one({str(j): value for j, value in enumerate(row)}, label, weight)
    assert whole.summary() == by_rows.summary()
    assert whole.classes == [0, 2, 7]


@pytest.mark.parametrize("classes", [1, 3, 30])
def test_a_dense_array_is_scored_to_the_same_bits_as_its_rows(classes):
    rng, model = np.random.default_rng(0), NaiveBayes(scoring="sklearn")  # which scores outliers too
    X = rng.normal(size=(300, 5))
    X[:, 3] = 0.1
    model.learn_many(X[:, :4], rng.integers(classes, size=300))
    X[rng.random(X.shape) < 0.2], X[::7, 0], X[::11, 1] = np.nan, 1e9, -1e100
    expected = [[*model.predict_proba_one({str(j): x for j, x in enumerate(row)}).values()] for row in X.tolist()]
    assert model.predict_proba_many(X).tolist() == expected


@pytest.mark.parametrize("kind", ["categorical", "text", "bernoulli", "complement", None])
def test_repeated_symbols_in_a_batch_count_and_score_as_they_do_one_by_one(kind):
    rng, values = np.random.default_rng(0), ["red red fox", "blue fox", "", "hen", True, None]
    rows = [{name: values[rng.integers(len(values))] for name in "ab"} | {"x": rng.normal()} for _ in range(400)]
    labels = rng.choice(["p", "q", "r"], len(rows)).tolist()
    whole, by_rows = (NaiveBayes(features={"a": kind} if kind else {}) for _ in range(2))
    whole.learn_many(rows, labels)
    for row, label in zip(rows, labels, strict=True):
        by_rows.predict_one(row)
        by_rows.learn_one(row, label)
    rows.append({"a": "unseen fox", "new": "hen"})
    expected = [list(by_rows.predict_proba_one(row).values()) for row in rows]
    np.testing.assert_allclose(whole.predict_proba_many(rows), expected, rtol=1e-12)


def test_a_row_that_only_looks_like_the_one_just_scored_is_learned_as_itself():
    model = NaiveBayes()
    model.predict_one({"x": 1.0})
    model.learn_one({"x": True}, "a")
    assert list(model.summary()["features"]["x"]["categorical"]["values"]) == ["true"]


def test_columns_that_share_a_name_as_text_are_refused():
    with pytest.raises(ValueError, match="same name"):
        NaiveBayes().learn_many(pd.DataFrame({1: [0.5], "1": [0.7]}), ["a"])


def test_auto_tries_ever_fewer_events_but_never_stops(monkeypatch):
    tried = []
    monkeypatch.setattr(trials, "_hold_trial", lambda _, batch, *rest: tried.append(len(batch)))
    model, counts = NaiveBayes(numeric="auto"), []
    for size in (1000, 200_000, 100_000):
        model.learn_many(np.zeros((size, 1)), np.zeros(size, int))
        counts.append(sum(tried) - sum(counts))
    assert counts[0] == 1000
    assert 500 < counts[1] < 2000
    assert 0 < counts[2] < 10
