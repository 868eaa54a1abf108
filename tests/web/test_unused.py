"""Which features of an event gave no evidence, and why."""

import numpy as np
import pytest

from stream_nb import NaiveBayes
from stream_nb.web.unused import unused_features

USUAL = {"amount": 1.5, "colour": "red", "words": ["hello"]}


@pytest.fixture(scope="module", params=[False, True], ids=["textbook", "adaptive"])
def model(request):
    random, labels = np.random.default_rng(0), ["a", "b"] * 150
    rows = [
        {
            "amount": random.normal(2 * (label == "a")),
            "colour": "red" if random.random() < (0.8 if label == "a" else 0.3) else "blue",
            "words": ["hello" if label == "a" else "bye", "the"],
            "shop": "main",
            "request": f"r{random.integers(1 << 60):x}",
            "created_at": 1_700_000_000 + 60 * i,
        }
        for i, label in enumerate(labels)
    ]
    rows[7]["amount"] = -9e9
    model = NaiveBayes(adaptive=request.param, features={"user": "ignore"})
    model.learn_many(rows, labels)
    return model


@pytest.mark.parametrize(
    ("name", "value", "why"),
    [
        ("Amuont", 1.5, "no such feature. Did you mean 'amount'?"),
        ("weather", 1.5, "no such feature."),
        ("user.mail", "a@example.com", "ignores it."),
        ("request", "r123", "hardly repeat"),
        ("created_at", 1_700_000_600, "times or dates"),
        ("amount", -9e9, "stray"),
        ("amount", "1,5", "learned numbers"),
        ("amount", None, "missing"),
        ("colour", "green", "not seen this value"),
        ("colour", 3, "not seen this value"),
        ("shop", "main", "favours no class"),
        ("words", 3, "learned words"),
        ("words", ["zzz"], "none of its words"),
    ],
)
def test_a_feature_that_changes_nothing_is_named_with_the_reason(model, name, value, why):
    rest = {"words": ["hello"]} if name != "words" else {"colour": "red"}
    assert model.predict_proba_one(rest | {name: value}) == pytest.approx(model.predict_proba_one(rest))
    [unused] = unused_features(model.pipeline.classifier, rest | {name: value})
    assert unused.feature == name
    assert why in unused.why
    assert ("Did you mean" in unused.why) == ("Did you mean" in why)


def test_a_number_in_quotes_is_used_as_the_number(model):
    quoted = USUAL | {"amount": "1.5"}
    assert model.predict_proba_one(quoted) == model.predict_proba_one(USUAL)
    assert unused_features(model.pipeline.classifier, quoted) == []
