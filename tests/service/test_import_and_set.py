"""Starting from a model file, and the scoring settings that are stored with a model."""

import numpy as np
import pytest

from stream_nb import NaiveBayes
from stream_nb.errors import Refusal
from stream_nb.service.importing import import_model
from stream_nb.service.scoring import clear_scoring, store_scoring
from stream_nb.validate import validate
from tests.support.commands import cli
from tests.support.in_memory import answer, events, learn, pin, put, running, status_of, under
from tests.support.peer import wait_until


def fitted(given, **settings):
    model = NaiveBayes(**settings)
    model.learn_many([event["features"] for event in given], [event["label"] for event in given])
    return model


def imported(service, model, digest="digest"):
    import_model(service.connect(), service.settings, model.pipeline, model.pipeline.state.events, digest)


def store(service, **model):
    store_scoring(service.connect(), under(service, model=model).settings)


def test_learners_add_to_an_imported_model_and_validate_allows_for_it(in_memory):
    history, later = events(1, 0) + events(2, 3), events(1, 1) + events(3, 6)
    imported(in_memory, fitted(history))
    assert (answer(in_memory).label, answer(in_memory).model_version) == ("1", 100)
    whole, model = fitted(history + later), learn(in_memory, later[:70], later[70:]).model
    assert model.classes == ["1", "2", "3"]
    np.testing.assert_allclose(model.predict_proba_many([{"x": 2}]), whole.predict_proba_many([{"x": 2}]))
    report = validate(in_memory.connect(), in_memory.settings)
    assert (report.outcome, report.events, report.model_version) == ("passed", 100, 200)
    pin(in_memory, 200)
    assert answer(in_memory, 6).label == "3"


def test_only_a_name_without_a_model_imports_and_doing_so_again_changes_nothing(in_memory):
    model, other = fitted(events("a", 0)), under(in_memory, name="other")
    for _ in range(2):
        imported(in_memory, model)
    assert in_memory.published().version == 50
    learn(other, events("a", 0))
    for service in (in_memory, other):
        with pytest.raises(Refusal, match="has a model already"):
            imported(service, model, "another file")


def test_an_import_needs_no_fields_but_learners_must_count_as_it_did(in_memory):
    imported(in_memory, fitted(events("a", 0) + events("b", 5), adaptive=True))
    flat = under(in_memory, fields={"features": "."})
    put(flat, [{"x": 5}], kind="unlabelled")
    flat.score(drain=True)
    assert [each.label for each in flat.predictions(drain=True)] == ["b"]
    with pytest.raises(Refusal, match="learned with adaptive = True"):
        flat.learn(drain=True)


def test_an_import_leaves_the_start_to_the_learners(in_memory):
    put(in_memory, events("a", 0))
    imported(in_memory, fitted(events("a", 0)))
    under(in_memory, start="now").learn(drain=True)
    assert in_memory.published().pipeline.state.events == 50


def test_a_joined_event_is_graded_by_the_model_that_scored_it_whatever_its_own_time(in_memory):
    imported(in_memory, fitted(events("a", 0) + events("b", 10)))
    put(in_memory, [{"id": 1, "features": {"x": 0}, "timestamp": "2018-08-01T00:00:00Z"}], kind="unlabelled")
    before = learn(in_memory, events("a", 10, 5000), events("b", 0, 5000)).quality.overall
    in_memory.join(drain=True)
    put(in_memory, [{"id": 1, "label": "a"}], kind="labels")
    in_memory.join(drain=True)
    assert answer(in_memory).label == "b"
    assert learn(in_memory).quality.overall.confusion["a"] == before.confusion["a"] | {"a": 1}


def test_stored_settings_hold_for_running_scorers_the_grading_and_a_pin(in_memory):
    learn(in_memory, events("a", 0), events("b", 2))
    scorer = under(in_memory, model={"priors": {"a": 1e-9}})

    def says(label):
        put(in_memory, [{"features": {"x": 0}}], kind="unlabelled")
        return [each.label for each in in_memory.predictions(drain=True)][-1:] == [label]

    with running(scorer.score):
        wait_until(lambda: says("b"))
        store(in_memory, min_confidence=1)
        wait_until(lambda: says(None))
        learn(in_memory, events("a", 0))
        assert status_of(in_memory).quality.overall.coverage == 0
        pin(in_memory, 100)
        store(in_memory, min_confidence=0.5)
        wait_until(lambda: says("a"))
        clear_scoring(in_memory.connect(), in_memory.settings)
        wait_until(lambda: says("b"))
    with pytest.raises(Refusal, match=r"model\.adaptive decides what is counted"):
        store(in_memory, adaptive=True)


@pytest.mark.parametrize("rounds", [1, 8], ids=["one backlog", "live"])
def test_thresholds_follow_from_all_partitions(in_memory, rounds):
    rng = np.random.default_rng(0)
    store(in_memory, alert_rate={"b": 0.05})
    for _ in range(rounds):
        values = [[{"features": {"x": x}, "label": y} for x in rng.normal(y == "b", 1, 4000 // rounds)] for y in "aab"]
        model = learn(in_memory, *values).model
    alerts = model.predict_many([{"x": x} for x in rng.normal(np.arange(30_000) % 3 == 2)]) == "b"
    assert alerts.mean() == pytest.approx(0.05, rel=0.25)


def test_the_commands_on_kafka(flags, tmp_path, peer, name):
    (model := tmp_path / "m.model").write_bytes(fitted(events("a", 0) + events("b", 3)).to_bytes())
    (config := tmp_path / "c.toml").write_text("[model]\nthresholds = { b = 1e-12 }")
    assert cli("model", "import", model, *flags, "--json").json["model_version"] == 100
    assert cli("model", "set", "--config", config, *flags, "--json").json["decision"]["thresholds"] == {"b": 1e-12}
    (new := tmp_path / "new.csv").write_text("x\n0.5\n")
    cli("feed", new, "--unlabelled", *flags)
    cli("score", "--drain", *flags)
    assert [each["label"] for each in peer.read_json(f"{name}.predictions")] == ["b"]


@pytest.fixture
def commands(in_memory, monkeypatch, tmp_path):
    """Commands run on the in-memory transport, in a folder with a history and a config that skips a customer."""
    monkeypatch.setattr("stream_nb.service.KafkaTransport", lambda _: in_memory.connect())
    monkeypatch.chdir(tmp_path)
    (tmp_path / "history.csv").write_text("customer,x,label\nc1,0,a\nc2,1,a\nc3,5,b\n")
    (tmp_path / "skip.toml").write_text('[model]\nalpha = 2\n[[skip]]\nwhere = { customer = "c1" }')


def test_a_file_is_imported_only_under_skips_that_it_was_learned_with(commands, caplog):
    skip = ("--config", "skip.toml")
    cli("fit", "history.csv", "-o", "whole.model")
    cli("model", "export", "--model", "whole.model", "-o", "copy.model", *skip)
    for file in ("whole.model", "copy.model"):
        assert "learned without a [[skip]]" in cli("model", "import", file, *skip).failure
    cli("fit", "history.csv", "-o", "erased.model", *skip)
    assert "starts from" in cli("model", "import", "erased.model", *skip).out
    assert "Nothing changed" in cli("model", "import", "erased.model", *skip).out
    assert cli("learn", "--drain", *skip).code == 0
    cli("model", "export", "-o", "exported.model")
    assert cli("model", "import", "exported.model", "--name", "next", *skip).code == 0
    assert "imported without a [[skip]]" not in caplog.text
    cli("model", "import", "whole.model", "--name", "late")
    cli("learn", "--drain", "--name", "late", *skip)
    assert "imported without a [[skip]]" in caplog.text


def test_setting_a_new_name_says_that_it_has_no_model(commands, caplog):
    assert "Once fruad has learned" in cli("model", "set", "--config", "skip.toml", "--name", "fruad").out
    assert "the name fruad is new and has no model" in caplog.text


def test_validate_describes_the_stored_scoring(in_memory):
    learn(in_memory, events("a", 0), events("b", 1))
    before = validate(in_memory.connect(), in_memory.settings)
    store(in_memory, priors={"a": 0.999})
    after = validate(in_memory.connect(), in_memory.settings)
    assert (before.outcome, after.outcome) == ("passed", "passed")
    assert max(each.other_label for each in before.differences) < 0.05 < min(d.other_label for d in after.differences)
