"""Snapshots and model files: every format ever written still opens, and damage is an error."""

import json
from compression import zstd
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb import NaiveBayes
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.model.stats.stored import Damaged
from stream_nb.model.storage import FORMAT_VERSION, NewerFormat, seal
from stream_nb.service.published import PublishedModel
from stream_nb.service.snapshots.shard import MAGIC, Shard
from stream_nb.settings import Settings

FIXTURES = sorted((Path(__file__).parents[2] / "fixtures").iterdir())
SNAPSHOT = (FIXTURES[-1] / "snapshot.bin").read_bytes()


def model_of(snapshot):
    return PublishedModel({0: Shard.from_bytes(snapshot)}, Settings().model).model


def but_for_rounding(expected, derived=False):
    """Stored numbers are exact. Likelihoods go through `log` and `exp`, which differ by processor."""
    if isinstance(expected, dict):
        return {key: but_for_rounding(v, derived or key == "likelihood") for key, v in expected.items()}
    if isinstance(expected, list):
        return [but_for_rounding(each, derived) for each in expected]
    return pytest.approx(expected, rel=1e-12, abs=1e-14) if derived and isinstance(expected, float) else expected


def as_stored(feature):
    """Without log odds, which are no part of a format: the fixtures' did not come from the likelihood that scores."""
    if "text" in feature:
        return feature | {"text": feature["text"] | {"words": list(feature["text"]["words"])}}
    for row in feature.get("categorical", {}).get("values", {}).values():
        for cell in row.values():
            cell.pop("log_odds", None)
    return feature


@pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: folder.name)
def test_every_format_opens_whole(folder):
    """Never rewrite these files. A new format gets a new folder."""
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    snapshot = (folder / "snapshot.bin").read_bytes()
    for model in (model_of(snapshot), NaiveBayes.from_bytes((folder / "model.bin").read_bytes())):
        summary = model.summary()
        assert summary["classes"] == expected["summary"]["classes"]
        for name, statistics in expected["summary"]["features"].items():
            found = {kind: summary["features"][name][kind] for kind in statistics}
            assert as_stored(found) == but_for_rounding(as_stored(statistics))
            for label, words in statistics.get("text", {}).get("words", {}).items():
                assert {word for word, odds in words if odds > 0.25} <= dict(found["text"]["words"][label]).keys()
        assert model.predict_proba_one(expected["event"]) == pytest.approx(expected["posteriors"], rel=1e-9)
    shard = Shard.from_bytes(snapshot)
    assert [shard.partition, shard.topic_id, shard.first_offset, shard.next_offset, shard.left_out] == expected["shard"]


def test_an_adaptive_model_whose_weights_are_untrained_opens():
    model = NaiveBayes(adaptive=True)
    model.pipeline.update(LabelledBatch(Batch.of([{"x": 1.0}, {"x": 5.0}]), ["a", "b"], np.ones(2)))
    merged = model.merge(NaiveBayes(adaptive=True))
    assert NaiveBayes.from_bytes(merged.to_bytes()).predict_proba_one({"x": 2}) == merged.predict_proba_one({"x": 2})


def test_an_adaptive_model_of_format_2_goes_on_learning_with_the_new_experts():
    model = NaiveBayes.from_bytes((FIXTURES[1] / "model.bin").read_bytes())
    assert model.summary()["trust"]["experts"] == {}
    model.learn_many([{"f0": i % 7, "f1": i % 5} for i in range(40)], ["c0", "c1"] * 20)
    assert {"covariances", "cells"} <= NaiveBayes.from_bytes(model.to_bytes()).summary()["trust"]["experts"].keys()


def test_the_current_format_has_a_fixture():
    assert int.from_bytes(SNAPSHOT[4:6]) == FORMAT_VERSION


def test_a_newer_format_is_told_from_damage():
    with pytest.raises(NewerFormat, match="upgrade"):
        Shard.from_bytes(seal(MAGIC, {}, FORMAT_VERSION + 1))


@given(st.integers(0, len(SNAPSHOT) - 1), st.integers(1, 255))
def test_any_changed_or_missing_byte_is_damage(at, flip):
    for data in (SNAPSHOT[:at], SNAPSHOT[:at] + bytes([SNAPSHOT[at] ^ flip]) + SNAPSHOT[at + 1 :]):
        with pytest.raises(Damaged):
            Shard.from_bytes(data)


@settings(max_examples=300)
@given(st.data())
def test_nonsense_under_a_valid_checksum_is_damage_or_a_usable_model(data):
    content = msgspec.msgpack.decode(zstd.decompress(SNAPSHOT[10:]))
    parts = [content["statistics"], *(part for part in content["statistics"].values() if isinstance(part, dict))]
    part = data.draw(st.sampled_from(parts))
    field = data.draw(st.sampled_from([name for name, value in part.items() if isinstance(value, bytes | list)]))
    old = part[field]
    at = data.draw(st.integers(0, len(old)))
    patch = data.draw(
        st.binary(max_size=8) if isinstance(old, bytes) else st.lists(st.text() | st.integers(0, 9), max_size=2)
    )
    part[field] = old[:at] + patch + old[at + data.draw(st.sampled_from([len(patch), 0, 16])) :]
    with suppress(Damaged):
        model = model_of(seal(MAGIC, content))
        pairs, _ = model.pipeline.statistics.moments.table.items()
        assert ((pairs >= 0) & (pairs < [len(model.pipeline.statistics.features), len(model.classes)])).all()
        assert len(model.predict_proba_one({"f0": 1, "f1": 2, "colour": "red", "note": "some words"})) == len(
            model.classes
        )
