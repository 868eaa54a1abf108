import json
from compression import zstd

import numpy as np
import pytest

from stream_nb import NaiveBayes
from stream_nb.codec.decode import Decoder
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.records import Blobs
from stream_nb.model.experts import class_counts, keys
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.settings import ModelSettings
from stream_nb.model.state import State

SETTINGS = ModelSettings(adaptive=True, features={"user": "key"})


def learned(users, amounts, labels=None):
    rows = [{"user": str(user), "amount": amount} for user, amount in zip(users, amounts.tolist(), strict=True)]
    model = Pipeline(SETTINGS)
    model.update(LabelledBatch(Batch.of(rows), labels or ["ok"] * len(rows), np.ones(len(rows))))
    return model


def test_merged_shards_have_each_key_s_mean_and_variance():
    users, amounts = np.arange(90) % 3, np.random.default_rng(0).normal(1e6, 1, 90)
    parts = [learned(users[rows], amounts[rows]).state for rows in (slice(20), slice(20, 90))]
    moments = State.merged(parts, SETTINGS).experts["key distances"].moments.items()[1]
    expected = [(30, amounts[users == user].mean(), 30 * amounts[users == user].var()) for user in range(3)]
    np.testing.assert_allclose(moments, expected, rtol=1e-8)


def test_a_flood_of_keys_takes_bounded_room_and_spares_a_busy_one(monkeypatch):
    for module in (class_counts, keys):
        monkeypatch.setattr(module, "MAX_CELLS", 500)
    users = ["busy" if i % 100 == 0 else i for i in range(20_000)]
    model = learned(users, np.arange(20_000.0), ["bad" if user == "busy" else "ok" for user in users])
    experts = model.state.experts
    assert max(experts["key records"].table.size, experts["key distances"].moments.size) <= 500
    [explanation] = model.explain(Batch.of([{"user": "busy"}]))
    record = explanation["features"]["user's record"]["log_likelihood"]
    assert record["bad"] > record["ok"]


@pytest.mark.parametrize(("declared", "count"), [({"user": "key"}, 3), ({}, 600)])
def test_keys_are_scored_as_categories_and_never_spelled_out(declared, count):
    rows, labels = [{"user": f"marker{i % count}"} for i in range(3000)], [i % count % 2 for i in range(3000)]
    model, categorical = NaiveBayes(features=declared), NaiveBayes(features={"user": "categorical"})
    for each in (model, categorical):
        each.learn_many(rows, labels)
    assert model.predict_proba_one(rows[0]) == categorical.predict_proba_one(rows[0])
    assert model.summary()["features"]["user"] == {"kind": "key", "key": {"distinct": count}}
    stored = [zstd.decompress(each.to_bytes()[10:]) for each in (model, categorical)]
    assert [b"marker" in data for data in stored] == [False, True]


@pytest.mark.parametrize("kind", ["key", "categorical"])
def test_an_id_that_a_float_would_round_is_refused(kind):
    model, row = NaiveBayes(features={"user": kind}), {"user": 2**53 + 1}
    for learn in (lambda: model.learn_one(row, "a"), lambda: model.learn_many([row, row], ["a", "b"])):
        with pytest.raises(ValueError, match="send it as a string"):
            learn()
    decoded = Decoder(False, model.settings).decode(Blobs.of([json.dumps({"features": row}).encode()]))
    assert "send it as a string" in decoded.rejections[0].reason
    model.learn_many([{"user": 2**53 - 1}, {"user": 2**53 - 2}], ["a", "b"])
    assert model.predict_one({"user": 2**53 - 2}) == "b"
