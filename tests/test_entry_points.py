"""Every `[model]` and `[output]` setting gives the same predictions, whichever way the model is called."""

import csv
import json
from dataclasses import asdict, fields

import numpy as np
import pandas as pd
import polars as pl
import pytest

from stream_nb import Client, NaiveBayes
from stream_nb.compat import RiverClassifier, SklearnClassifier
from stream_nb.model.settings import ModelSettings
from stream_nb.service import Service
from stream_nb.settings import Settings
from tests.support.commands import cli
from tests.support.servers import serving

SETTINGS = [
    {},
    {"priors": "uniform"},
    {"priors": {"a": 0.7}},
    {"scoring": "river"},
    {"scoring": "sklearn"},
    *({"numeric": kind} for kind in ("kernel", "binned", "auto", "counts")),
    {"features": {"x": "binned", "n": "counts", "note": "bernoulli", "size": "categorical", "colour": "ignore"}},
    {"features": {"note": "complement", "row": "gaussian"}},
    {"alpha": 0.1},
    {"smoothing": "laplace"},
    {"thresholds": {"c": 0.05}},
    {"min_confidence": 0.95},
    {"alert_rate": {"c": 0.1}},
    {"target_accuracy": 0.9},
    {"half_life": "1h"},
    {"half_life": 50},
    {"adaptive": True},
    {"classes": {"a": "b", "c": "d"}},
    {"classes": {"c": ""}},
]
COUNT = 160


def events(count, first=0):
    rng = np.random.default_rng(first)
    rows = [
        {
            "x": round(abs(rng.normal(3 + c)), 3) if i != 9 else 999_999.5,
            "n": int(rng.poisson(2 + c)),
            "size": int(rng.integers(3) + c),
            "shop_id": int(rng.integers(3) + c),
            "row": i,
            "colour": ["red", "green", "blue", "grey"][rng.integers(2) + c],
            "note": " ".join(f"w{n}" for n in rng.integers(30, size=5) + 4 * c),
        }
        for i, c in enumerate(rng.integers(3, size=count).tolist(), first)
    ]
    labels = ["abc"[c] for c in np.random.default_rng(first).integers(3, size=count)]
    times = [f"2025-03-01T{i // 60:02}:{i % 60:02}:00Z" for i in range(count)]
    return pd.DataFrame(rows), labels, times


def as_table(predictions):
    return [(each["label"], each["posteriors"]) for each in predictions]


def of_library(model, rows):
    return [{"label": model.predict_one(row), "posteriors": model.predict_proba_one(row)} for row in rows]


def test_every_setting_is_tried():
    assert {name for each in SETTINGS for name in each} == {field.name for field in fields(ModelSettings)}


@pytest.mark.parametrize("given", SETTINGS, ids=str)
def test_every_entry_point_gives_the_same_posteriors(given, bootstrap, name, tmp_path, monkeypatch):
    (X, y, times), asked = events(COUNT), events(12, COUNT)[0]
    rows, table = asked.to_dict("records"), X.assign(label=y, at=times)
    for setting, value in given.items():
        monkeypatch.setenv(f"STREAM_NB_MODEL_{setting.upper()}", json.dumps(value).strip('"'))
    settings = Settings.load(bootstrap_servers=bootstrap, name=name, partitions=1)
    assert asdict(settings.model) == asdict(ModelSettings(**given))

    # One model, learned on Kafka, through every way to ask it.
    with Client(settings) as client:
        client.send_labelled_frame(table, timestamp="at")
        Service(settings).learn(drain=True)
        client.send_unlabelled_frame(asked)
        Service(settings).score(drain=True)
        served = client.model()
        expected = [(label, pytest.approx(each, abs=1e-9)) for label, each in as_table(of_library(served, rows))]
        assert as_table(each.model_dump() for each in client.predictions(drain=True)) == expected
    with serving(Service(settings)) as http:
        assert as_table(http.post("/predict", json=[{"features": row} for row in rows]).json()) == expected
    asked.to_csv(tmp_path / "asked.csv", index=False)
    (tmp_path / "served.model").write_bytes(served.to_bytes())

    def predicted(model_file):
        return as_table(map(json.loads, cli("predict", tmp_path / "asked.csv", "--model", model_file).out.splitlines()))

    assert predicted(tmp_path / "served.model") == expected
    assert served.predict_many(asked).tolist() == [label for label, _ in expected]

    # Every way to learn. What depends on timing or on the cut into batches is held only to the same entry point.
    if given.keys() & {"adaptive", "alert_rate", "target_accuracy"} or given.get("numeric") == "auto":
        return
    in_python, by_rows = NaiveBayes(**given), NaiveBayes(**given)
    in_python.learn_many(X, y, timestamps=times)
    for row, label, time in zip(X.to_dict("records"), y, times, strict=True):
        by_rows.learn_one(row, label, timestamp=time)
    assert as_table(of_library(in_python, rows)) == expected == as_table(of_library(by_rows, rows))
    table.to_csv(tmp_path / "train.csv", index=False)
    assert cli("fit", tmp_path / "train.csv", "--timestamp", "at", "-o", tmp_path / "fitted.model").code == 0
    assert predicted(tmp_path / "fitted.model") == expected
    if given.get("half_life") == "1h":  # the adapters take no timestamps
        return
    for_river, for_sklearn = RiverClassifier(**given), SklearnClassifier(**given).fit(X, y)
    for_river.learn_many(X, y)
    assert as_table(of_library(for_river, rows)) == expected
    posteriors = [dict(zip(for_sklearn.classes_, row, strict=True)) for row in for_sklearn.predict_proba(asked)]
    assert list(zip(for_sklearn.predict(asked), posteriors, strict=True)) == expected


@pytest.mark.parametrize("given", SETTINGS, ids=str)
def test_evaluate_grades_what_the_library_predicts(given, tmp_path, monkeypatch):
    (X, y, times), model, losses, right = events(COUNT), NaiveBayes(**given), [], []
    for row, label, time in zip(X.to_dict("records"), y, times, strict=True):
        if truth := given.get("classes", {}).get(label, label):
            losses.append(-np.log(max(model.predict_proba_one(row).get(truth, 0), 1e-15)))
            right.append(model.predict_one(row) == truth)
        model.learn_one(row, label, timestamp=time)
    for setting, value in given.items():
        monkeypatch.setenv(f"STREAM_NB_MODEL_{setting.upper()}", json.dumps(value).strip('"'))
    X.assign(label=y, at=times).to_csv(tmp_path / "a.csv", index=False)
    result = cli("evaluate", tmp_path / "a.csv", "--timestamp", "at", "--json").json
    assert [result["accuracy"], result["log_loss"]] == pytest.approx([np.mean(right), np.mean(losses)], abs=1e-9)


@pytest.mark.parametrize(
    "written",
    ["2024-03-02t09:30:00z", "1701011200000", " 2024-03-02 09:30+02:00", "20240302", "1969-12-31T23:00:00.0005"],
)
def test_files_events_and_the_library_read_a_timestamp_alike(written, in_memory, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAM_NB_MODEL_HALF_LIFE", "5000w")
    rows = [{"x": 1.0, "label": "a", "at": written}, {"x": 2.0, "label": "b", "at": "2025-01-01"}]
    model, client = NaiveBayes(half_life="5000w"), Client(connect=in_memory.connect, partitions=1)
    model.learn_many([{"x": 1.0}, {"x": 2.0}], ["a", "b"], timestamps=[written, "2025-01-01"])
    client.send_labelled_frame(pd.DataFrame(rows), timestamp="at")
    Service(client.settings, in_memory.connect).learn(drain=True)
    others = [client.model()]
    for file, write in [("a.csv", pl.DataFrame.write_csv), ("a.parquet", pl.DataFrame.write_parquet)]:
        write(pl.DataFrame(rows), tmp_path / file)
        assert cli("fit", tmp_path / file, "--timestamp", "at", "-o", tmp_path / "m").code == 0
        others.append(NaiveBayes.from_bytes((tmp_path / "m").read_bytes()))
    assert 0.5 < model.summary()["classes"]["a"] < 1
    assert [each.summary()["classes"] for each in others] == [pytest.approx(model.summary()["classes"], rel=1e-12)] * 3


OUTPUT = {"keep": ["card", "n", "x", "mail", "absent"], "top": 2}
CARD = 1234567890123456789


def test_every_entry_point_repeats_the_same_of_an_event(in_memory, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAM_NB_OUTPUT", json.dumps(OUTPUT))
    monkeypatch.setenv("STREAM_NB_NAME", "fraud")
    monkeypatch.setenv("STREAM_NB_MODEL_FEATURES", '{"card": "ignore", "mail": "ignore"}')
    (X, y, _), times = events(COUNT), ["1970-01-01T00:00:01.5Z", None]
    rows = [{"card": CARD + i, "n": 7, "x": 2.5 + i, "mail": "=a@b.c"} for i in range(2)]
    asked = [{"id": f"e{i}", "timestamp": times[i], "features": row} for i, row in enumerate(rows)]
    expected = [{"id": f"e{i}", "model": "fraud", "kept": row | {"absent": None}} for i, row in enumerate(rows)]
    expected[0]["timestamp"] = 1500

    def check(predictions):
        repeated = [{key: each[key] for key in each.keys() & expected[0].keys()} for each in predictions]
        assert json.dumps(repeated, sort_keys=True) == json.dumps(expected, sort_keys=True)  # 7 is not 7.0
        return [list(each["posteriors"].items()) for each in predictions]

    service = Service(settings := Settings.load(partitions=1), in_memory.connect)
    client = Client(settings, connect=in_memory.connect)
    client.send_labelled_frame(X[["x", "n"]].assign(label=y))
    service.learn(drain=True)
    with serving(service) as http:
        top = check(http.post("/predict", json=asked).json())
    for row, found in zip(rows, top, strict=True):
        assert found == sorted(client.model().predict_proba_one(row).items(), key=lambda pair: -pair[1])[:2]
    client.send_unlabelled(rows[0], id="e0", timestamp=times[0])
    client.send_unlabelled_frame(pl.DataFrame([rows[1] | {"id": "e1", "at": times[1]}]), timestamp="at")
    service.score(drain=True)
    assert check([each.model_dump(exclude_none=True) for each in client.predictions(drain=True)]) == top

    (model := tmp_path / "m").write_bytes(client.model().to_bytes())
    table = pl.DataFrame(rows).with_columns(id=pl.Series(["e0", "e1"]), timestamp=pl.Series(times), label=pl.lit("a"))
    table.write_csv(tmp_path / "a.csv")
    table.write_parquet(tmp_path / "a.parquet")
    table.write_ndjson(tmp_path / "flat.jsonl")
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps(each | {"label": "a"}) for each in asked))
    for file in ("a.csv", "a.parquet", "flat.jsonl", "a.jsonl"):
        read = tmp_path / file, "--timestamp", "timestamp"
        assert check(list(map(json.loads, cli("predict", *read, "--model", model).out.splitlines()))) == top
        assert cli("evaluate", *read, "--predictions", tmp_path / "out").code == 0
        check(list(map(json.loads, (tmp_path / "out").read_text().splitlines())))
    first, _ = csv.DictReader(cli("predict", *read, "--model", model, "--csv").out.lstrip("\ufeff").splitlines())
    assert [(first.pop(f"class_{place}"), float(first.pop(f"p_{place}"))) for place in (1, 2)] == top[0]
    assert first == {
        "id": "e0", "label": top[0][0][0], "model": "fraud", "timestamp": "1500",
        "kept.card": f"'{CARD}", "kept.n": "7", "kept.x": "2.5", "kept.mail": "'=a@b.c", "kept.absent": "",
    }  # fmt: skip
