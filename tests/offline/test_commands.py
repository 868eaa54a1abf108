"""`evaluate`, `fit`, `predict` and `model` on files."""

import json
import math
from collections import Counter

import numpy as np
import pytest
from sklearn import metrics
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from stream_nb import NaiveBayes
from stream_nb.offline.evaluate import deal
from tests.support.commands import cli

MAIL = """id,room,urgent,size,note,label
m1,12,True,1,win cash now,spam
m2,12,True,2,win a prize,spam
m3,b7,False,7,lunch at noon,ham
m4,c9,False,9,see you at lunch,ham
"""


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def stream(file):
    random = np.random.default_rng(0)
    y = np.where(random.random(150) < 0.3, "yes", "no").tolist()
    x = (random.normal(size=150) + np.equal(y, "yes")).tolist()
    return file("stream.csv", "x,label\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True))), x, y


@pytest.fixture
def config(file):
    return ["--config", file("mail.toml", '[model.features]\nnote = "text"')]


@pytest.fixture
def fitted(file, config, tmp_path):
    assert cli("fit", file("mail.csv", MAIL), "-o", tmp_path / "model", *config, "--json").json["classes"] == 2
    return tmp_path / "model"


def lines(result):
    assert result.code == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.mark.parametrize("delay", [0, 7])
def test_test_then_train_is_the_plain_loop(stream, delay):
    path, x, y = stream
    model, guesses, posteriors = NaiveBayes(), [], []
    for i in range(len(y)):
        guesses.append(model.predict_one({"x": x[i]}))
        posteriors.append(model.predict_proba_one({"x": x[i]}))
        if i >= delay:
            model.learn_one({"x": x[i - delay]}, y[i - delay])
    result = cli("evaluate", path, "--label-delay", delay, "--json").json
    assert (result["events"], result["undecided"]) == (150, delay + 1)
    assert result["accuracy"] == pytest.approx(np.mean(np.array(guesses) == y))
    losses = [-math.log(max(p.get(truth, 0), 1e-15)) for p, truth in zip(posteriors, y, strict=True)]
    assert result["log_loss"] == pytest.approx(np.mean(losses))
    roc_auc = metrics.roc_auc_score(y, [p.get("yes", 0) for p in posteriors])
    assert result["binary"]["roc_auc"] == pytest.approx(roc_auc)
    known = [(y[: i - delay], y[i]) for i in range(delay + 1, len(y))]
    assert result["baselines"] == {
        "majority": sum(max(["no", "yes"], key=past.count) == truth for past, truth in known) / 150,
        "repeat_last": sum(past[-1] == truth for past, truth in known) / 150,
    }


def test_a_delay_in_time_gives_what_the_same_delay_in_events_gives(stream, file, tmp_path):
    _, x, y = stream
    rows = "".join(f"e{i},{1_700_000_000_000 + i * 60_000},{x[i]},{y[i]}\n" for i in range(150))
    path, flags = file("timed.csv", "id,time,x,label\n" + rows), ["--timestamp", "time", "--label-delay"]
    adaptive, written, models = ["--config", file("adaptive.toml", "model.adaptive = true")], [], []
    for delay in ("8m", 7, 0):
        cli("evaluate", path, *adaptive, *flags, delay, "--predictions", tmp_path / "out")
        written.append([json.loads(line) for line in (tmp_path / "out").read_text().splitlines()])
        cli("fit", path, *adaptive, *flags, delay, "-o", tmp_path / "model")
        models.append(NaiveBayes.from_bytes((tmp_path / "model").read_bytes()).summary())
    assert written[0] == written[1] != written[2]
    assert [(each["id"], each["model_version"]) for each in written[0]] == [
        (f"e{i}", max(i - 7, 0)) for i in range(150)
    ]
    assert models[0]["trust"] == models[1]["trust"] != models[2]["trust"]
    assert models[0]["classes"] == Counter(y)


@pytest.mark.parametrize("method", [[], ["--folds", 3]])
def test_the_written_predictions_are_those_that_were_graded(stream, method, tmp_path):
    path, _, y = stream
    result = cli("evaluate", path, *method, "--predictions", tmp_path / "out", "--json").json
    labels = {each["id"]: each["label"] for each in map(json.loads, (tmp_path / "out").read_text().splitlines())}
    assert result["accuracy"] == pytest.approx(np.mean([labels[line] == truth for line, truth in enumerate(y, 2)]))


@pytest.mark.parametrize(
    ("days", "fault"),
    [([3, 2, 1], "event 2 is much older"), ([1, 28, 2], "event 3 is much older"), ([1, 0, 2], "event 2 has no time")],
)
def test_a_delay_in_time_needs_times_in_order_and_a_failure_spares_the_output(days, fault, file):
    rows = "".join(f"{f'2027-01-{day:02}' if day else ''},{day},a\n" for day in days)
    path, kept = file("timed.csv", "time,x,label\n" + rows), file("kept", "old")
    for command, output in (("evaluate", "--predictions"), ("fit", "-o")):
        assert fault in cli(command, path, "--timestamp", "time", "--label-delay", "7d", output, kept).failure
        assert kept.read_text() == "old"


def test_folds_give_what_scikit_learn_gives_on_them(stream):
    path, x, y = stream
    folds = deal(y, 5, np.random.default_rng(3))
    assert np.ptp(list(Counter(folds[np.equal(y, "yes")]).values())) <= 1
    theirs = cross_val_predict(GaussianNB(), np.c_[x], y, cv=PredefinedSplit(folds), method="predict_proba")
    result = cli("evaluate", path, "--folds", 5, "--seed", 3, "--json").json
    assert result["log_loss"] == pytest.approx(metrics.log_loss(y, theirs))
    assert result["baselines"] == {"majority": y.count("no") / 150}
    assert cli("evaluate", path, "--folds", 5, "--json").json["log_loss"] != pytest.approx(result["log_loss"])


def test_the_tables(stream, file):
    shown = cli("evaluate", stream[0]).out
    assert f"{cli('evaluate', stream[0], '--json').json['accuracy']:.2%}" in shown
    assert all(part in shown for part in ("Confusion", "ROC AUC", "Flagging yes", "repeating the last label"))
    many = file("many.csv", "x,label\n" + "".join(f"v{i % 12},c{i % 12}\n" for i in range(36)))
    assert "commonest mistakes" in cli("evaluate", many).out
    assert cli("fit", many, "-o", many.with_suffix("")).code == 0
    assert ["v11", "c11", "3"] in [
        row.split()[:3] for row in cli("model", "--model", many.with_suffix("")).out.splitlines()
    ]


def test_bad_rows_are_listed_and_the_rest_are_used(file):
    result = cli("evaluate", file("rows.csv", "x,label\n1,a\n2,\n3,b\n"), "--json")
    assert result.err.startswith("line 3: ")
    assert "1 bad row" in result.failure
    assert json.loads(result.out)["events"] == 2


def test_a_second_file_is_typed_as_the_first_was(fitted, file):
    new = file("new.csv", "room,urgent,size,note\n12,TRUE,5,cash\n")
    [prediction] = lines(cli("predict", new, "--model", fitted))
    model = NaiveBayes.from_bytes(fitted.read_bytes())
    expected = model.predict_proba_one({"room": "12", "urgent": True, "size": 5, "note": "cash"})
    assert prediction.pop("posteriors") == pytest.approx(expected)
    assert prediction == {"id": 2, "label": max(expected, key=expected.get), "model_version": 4, "model": "stream-nb"}
    assert "cash" in json.dumps(lines(cli("predict", new, "--model", fitted, "--explain"))[0]["explanation"])


def test_the_config_may_change_the_scoring_but_not_the_statistics(fitted, file):
    predict = ["predict", file("new.csv", "id,note\nn1,hello\n"), "--model", fitted, "--config"]
    [prediction] = lines(cli(*predict, file("a.toml", "[model]\npriors = {ham = 0.2}\nmin_confidence = 0.9")))
    assert (prediction["id"], prediction["label"]) == ("n1", None)
    assert prediction["posteriors"] == pytest.approx({"ham": 0.2, "spam": 0.8})
    assert "fit again" in cli(*predict, file("b.toml", '[model.features]\nsize = "kernel"')).failure


def test_features_that_the_file_lacks_are_pointed_out(fitted, file):
    assert "lacks 3 of the model's features" in cli("predict", file("a.csv", "size\n1\n"), "--model", fitted).err
    assert cli("predict", file("b.csv", MAIL), "--model", fitted).err == ""


def test_every_kind_is_shown(fitted):
    shown = cli("model", "--model", fitted).out
    assert all(part in shown for part in ("deviation", "room: 3 values", "2 (0.", "win +", "lunch +"))


def test_a_failed_write_leaves_the_old_model(fitted, stream, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before, listing = fitted.read_bytes(), set(fitted.parent.iterdir())
    monkeypatch.setattr("os.fsync", full)
    assert "No space" in cli("fit", stream[0], "-o", fitted).failure
    assert (fitted.read_bytes(), set(fitted.parent.iterdir())) == (before, listing)


def test_export_gives_the_live_model_with_flags_on_either_side(file, flags, tmp_path):
    config = ["--config", file("rooms.toml", '[model.features]\nroom = "categorical"')]
    assert cli("feed", file("rooms.csv", "room,label\n1,a\n2,b\n"), *flags, *config).code == 0
    assert cli("learn", "--drain", *flags, *config).code == 0
    assert cli("model", *flags[:2], "export", "-o", tmp_path / "live", *flags[2:], *config).code == 0
    exported = cli("model", "--model", tmp_path / "live", "--json").json
    assert exported == cli("model", "--json", *flags, *config).json
    assert set(exported["features"]["room"]["categorical"]["values"]) == {"1", "2"}


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("evaluate mail.csv --folds 1", "2 or more"),
        ("evaluate mail.csv --folds 5", "lower --folds"),
        ("evaluate mail.csv --folds 2 --label-delay 1", "not allowed"),
        ("evaluate mail.csv --label-delay soon", "such as 7d"),
        ("evaluate mail.csv --label-delay 7d", "--timestamp"),
        ("evaluate mail.csv --predictions mail.csv", "its own data"),
        ("evaluate mail.csv --predictions .", "not a regular file"),
        ("evaluate mail.csv --positive eggs", "'spam'"),
        ("evaluate mail.csv --label size --config few.toml", "check --label"),
        ("fit mail.csv -o mail.csv", "its own data"),
        ("fit mail.csv -o absent/model", "no folder"),
        ("fit mail.csv -o .", "not a regular file"),
        ("predict mail.csv --model absent", "cannot read"),
        ("predict mail.csv --model mail.csv", "cannot open the model"),
    ],
)
def test_refusals(command, advice, file, monkeypatch):
    monkeypatch.chdir(file("mail.csv", MAIL).parent)
    file("few.toml", "max_classes = 3")
    assert advice in cli(*command.split()).failure


@pytest.mark.parametrize("odd", ["", "e9,1,a,true,,1,-5000000000,p", f"e9,1,a,true,,1,5,{'p' * 300}"])
def test_a_table_gives_what_its_events_give_as_json(odd, tmp_path, monkeypatch):
    rows = [
        f"e{i},{i / 7 if i % 4 else ''},{'abc'[i % 3] * (i % 3)},{i % 2 == 0},,{i % 5},{i},{'pq'[i % 2]}"
        for i in range(99)
    ]
    (file := tmp_path / "rows.csv").write_text("\n".join(["id,x,c,ok,empty,w,at,label", *rows, odd]))

    def results():
        fitted = cli("fit", file, "--weight", "w", "--timestamp", "at", "-o", model := tmp_path / "model")
        predicted = [json.loads(line) for line in cli("predict", file, "--model", model).out.splitlines()]
        return fitted.err, cli("model", "--model", model, "--json").json, predicted

    by_table = results()
    monkeypatch.setattr("stream_nb.offline.batches.decoded_table", lambda _: None)
    assert by_table == results()
    assert bool(by_table[0]) == bool(odd)
