"""NaiveBayes in one process: row by row against river, and in batches against scikit-learn or, for text, river."""

import statistics
import time
from itertools import cycle, islice

import numpy as np
import pandas as pd
from river.feature_extraction import BagOfWords
from river.naive_bayes import MultinomialNB
from sklearn.naive_bayes import GaussianNB

from benchmarks.bench import Figure
from benchmarks.peers.river_model import model_for
from benchmarks.streams import SHAPES, Stream
from stream_nb import NaiveBayes

ROW_GOALS = {"20 numbers": (0.5, 3, 2), "text": (1, 1, 1)} | dict.fromkeys(("20 categories", "mixed"), (None, None, 1))
BY_ROW = (
    "4 numbers, 2 classes", "200 numbers", "50 classes", "sparse, 20 of 2,000", "keys in changing order",
    "20 categories", "text", "mixed", "bernoulli", "complement", "kernel", "binned", "auto", "half-life", "adaptive",
)  # fmt: skip
IN_BATCHES = {
    "20 numbers": (Stream(), 100_000),
    "20 numbers, 100 rows": (Stream(), 100),
    "20 numbers, a million rows": (Stream(), 1_000_000),
    "200 numbers": (Stream(numbers=200), 100_000),
    "50 classes": (Stream(classes=50), 100_000),
}
SECONDS = 0.15


def learn(model, x, y):
    model.learn_one(x, y)


def predict(model, x, y):
    model.predict_proba_one(x)


def test_then_train(model, x, y):
    model.predict_proba_one(x)
    model.learn_one(x, y)


def rows_per_s(step, model, events):
    """Ends with a prediction, so that nothing stays in a buffer."""
    began, done, rows = time.perf_counter(), 0, cycle(events)
    while time.perf_counter() - began < SECONDS:
        for x, y in islice(rows, 100):
            step(model, x, y)
        done += 100
    model.predict_proba_one(x)
    return done / (time.perf_counter() - began)


def calls_per_s(call):
    began, done = time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        call()
        done += 1
    return done / (time.perf_counter() - began)


def in_turns(bench, measure, ours, theirs):
    """Two medians. The first turn only warms up."""
    return map(
        statistics.median, zip(*[(measure(ours), measure(theirs)) for _ in range(2 * bench.rounds)][1:], strict=True)
    )


def row_by_row(bench, name, stream):
    events = list(stream.events(3000))
    models = NaiveBayes(**stream.model), model_for([x for x, _ in events])
    for model in models:
        for x, y in events:
            model.learn_one(x, y)
    steps = {"learn_one": learn, "predict_proba_one": predict, "test-then-train": test_then_train}
    for (what, step), goal in zip(steps.items(), ROW_GOALS.get(name, (None, None, 0.5)), strict=True):
        ours, theirs = in_turns(bench, lambda model, step=step: rows_per_s(step, model, events), *models)
        yield Figure(f"{name}, {what}", ours, "rows/s", "river", theirs, goal)


def in_batches(bench, name, X, y, peer, learners, goal):
    """`learners` each make a new model from X and y, and return its way to predict."""
    predictors = [learner(X, y) for learner in learners]
    for what, measure, pair in (
        ("learn_many", lambda learner: calls_per_s(lambda: learner(X, y)), learners),
        ("predict_proba_many", lambda predictor: calls_per_s(lambda: predictor(X)), predictors),
    ):
        ours, theirs = in_turns(bench, measure, *pair)
        yield Figure(f"{name}, {what}", ours * len(y), "rows/s", peer, theirs * len(y), goal)


def learner_of(make):
    def learner(X, y):
        (model := make()).learn_many(X, y)
        return model.predict_proba_many

    return learner


def sklearn_learner(X, y):
    return GaussianNB().fit(X, y).predict_proba


def river_text_learner(X, y):
    (model := BagOfWords() | MultinomialNB()).learn_many(X["text"], y)
    return lambda X: model.predict_proba_many(X["text"])


def run(bench):
    for name, stream in ({"20 numbers": Stream()} | {name: SHAPES[name] for name in BY_ROW}).items():
        if bench.wants(name):
            yield from row_by_row(bench, name, stream)
    ours = learner_of(NaiveBayes)
    for name, (stream, count) in IN_BATCHES.items():
        X, y = stream.matrix(count)
        if bench.wants(name):
            goal = 2 if name == "20 numbers" else None
            yield from in_batches(bench, name, X, y, "scikit-learn", (ours, sklearn_learner), goal)
        if name == "20 numbers" and bench.wants(name := "20 numbers in a data frame"):
            frame, labels = pd.DataFrame(X).add_prefix("f"), pd.Series(np.char.add("c", y.astype(str)))
            yield from in_batches(bench, name, frame, labels, "scikit-learn", (ours, sklearn_learner), 2)
    if bench.wants("text"):
        features, labels = zip(*SHAPES["text"].events(20_000), strict=True)
        X, y = pd.DataFrame(features), pd.Series(labels)
        yield from in_batches(bench, "text", X, y, "river", (ours, river_text_learner), 5)
