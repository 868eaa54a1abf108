import json
import math

import numpy as np
import pytest

from stream_nb import NaiveBayes

TEXTS = ["red red fox", "red hen", "blue fox", "blue blue jay hen", "green fox", "green green red"]
LABELS = ["a", "a", "a", "b", "b", "c"]


def log_odds(model, event, label):
    posterior = model.predict_proba_one(event)[label]
    return math.log(posterior / (1 - posterior))


@pytest.mark.parametrize("kind", ["text", "complement"])
@pytest.mark.parametrize("settings", [{}, {"alpha": 0.1, "smoothing": "laplace"}, {"alpha": 5, "priors": "uniform"}])
def test_log_odds_are_what_a_word_or_category_adds_to_a_prediction(kind, settings):
    model = NaiveBayes(features={"text": kind, "first": "categorical"}, **settings)
    model.learn_many([{"text": text, "first": text.split()[0]} for text in TEXTS], LABELS)
    features = model.summary()["features"]
    for label, words in features["text"]["text"]["words"].items():
        told = [({"text": word}, odds) for word, odds in words]
        assert told
        told += [
            ({"first": v}, row[label]["log_odds"]) for v, row in features["first"]["categorical"]["values"].items()
        ]
        for event, odds in told:
            assert odds == pytest.approx(log_odds(model, event, label) - log_odds(model, {}, label))


def test_a_bernoulli_words_log_odds_are_against_its_absence():
    model = NaiveBayes(features={"text": "bernoulli"})
    model.learn_many([{"text": text} for text in TEXTS], ["a", "a", "b", "b", "b", "b"])
    odds = dict(model.summary()["features"]["text"]["text"]["words"]["a"])["red"]
    assert odds == pytest.approx(log_odds(model, {"text": "fox red"}, "a") - log_odds(model, {"text": "fox"}, "a"))


@pytest.mark.parametrize("labels", [LABELS, ["a"] * 6])
def test_log_odds_are_finite_without_smoothing(labels):
    model = NaiveBayes(features={"text": "text", "first": "categorical"}, alpha=0)
    model.learn_many([{"text": text, "first": text.split()[0]} for text in TEXTS], labels)
    assert "log_odds" in json.dumps(model.summary(), allow_nan=False)


def test_korean_is_listed_by_words():
    model = NaiveBayes(features={"text": "text", "tags": "text"})
    rows = [{"text": "최고 최고의 재미있어요 꼭", "tags": ["재미", "재미있다"]}, {"text": "쓰레기 별로", "tags": ["x"]}]
    model.learn_many(rows * 3, ["good", "bad"] * 3)
    words, tags = (model.summary()["features"][name]["text"]["words"] for name in ("text", "tags"))
    assert set(dict(words["good"])) == {"최고", "최고의", "재미있어요", "꼭"}
    assert set(dict(words["bad"])) == {"쓰레기", "별로"}
    assert set(dict(tags["good"])) == {"재미", "재미있다"}


def test_the_strongest_pair_is_the_one_that_decides():
    model, bits = NaiveBayes(adaptive=True), np.random.default_rng(0).integers(2, size=(1500, 3)).tolist()
    model.learn_many(
        [{k: "ny"[bit] for k, bit in zip("abc", row, strict=True)} for row in bits], [a ^ c for a, _, c in bits]
    )
    assert model.summary()["trust"]["pairs"][0]["features"] == ["a", "c"]
