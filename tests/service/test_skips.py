"""`[[skip]]` by a feature's value and by the events' own time, wherever events are learned."""

import logging

import pytest

from stream_nb.devtools.demo.sending import send
from stream_nb.errors import Refusal
from stream_nb.service import Service, loop
from stream_nb.settings import Settings
from stream_nb.transport import Span, read_spans
from stream_nb.validate import validate
from tests.service.joiner.rig import Rig, at
from tests.support.commands import cli

SKIPS = [{"where": {"customer": ["zelda", 987654]}}, {"from_event_time": at(5), "to_event_time": at(6)}]
IGNORING = [{}, {"model": {"features": {"customer": "ignore"}}}, {"fields": {"ignore": ["customer"]}}]


@pytest.fixture
def rig(in_memory, monkeypatch):
    monkeypatch.setattr(loop, "POLL_S", 0.01)
    return Rig(in_memory)


def event(customer, label, day=0):
    return {"features": {"customer": customer, "x": day}, "label": label, "timestamp": at(day)}


@pytest.mark.parametrize("ignoring", IGNORING)
def test_learners_and_validate_skip_alike_and_never_spell_the_values(in_memory, caplog, ignoring):
    caplog.set_level(logging.INFO)
    service = Service(Settings(skip=[*SKIPS, {"where": {"customer": "nobody"}}], **ignoring), in_memory.connect)
    gone = [event(customer, "gone") for customer in ("zelda", 987654, "987654", 987654.0, "987654.0")]
    gone += [event("ann", "gone", day) for day in (5, 6)]
    kept = [event("ann", "a", 1), event("0987654", "a", 2), event(None, "b", 4), event("bo", "b", 7)]
    send(service, "stream-nb.labelled", [each | {"id": str(i)} for i, each in enumerate(gone + kept)])
    service.learn(drain=True)
    published = service.published()
    assert published.model.summary()["classes"] == {"a": 2, "b": 2}
    report = validate(service.connect(), Settings())
    assert (report.outcome, report.events) == ("passed", 4)
    assert "where = { customer = ... } has matched no record" in caplog.text
    shown = f"{caplog.text} {service.settings!r} {published.shape} {published.model.summary()}"
    assert "zelda" not in shown and "nobody" not in shown


@pytest.mark.parametrize("ignoring", IGNORING)
def test_join_writes_no_skipped_event_whether_it_was_waiting_or_comes_later(rig, ignoring):
    settings = {"default_label": "ok", "keep_ignored": True} | ignoring
    for turn, skip in enumerate([[], SKIPS]):
        for customer, day in [("zelda", 0), ("987654", 0), ("ann", 5), ("bo", 0)]:
            rig.send("unlabelled", 7, event(customer, None, day) | {"id": f"{customer[0]}{turn}"})
        rig.label(7, f"z{turn}", "fraud")
        if turn:
            before = rig.transport.spans("stream-nb.join")
        assert rig.drain(**settings, skip=skip) == []
    spans = {p: Span(before[p].end, span.end) for p, span in rig.transport.spans("stream-nb.join").items()}
    later = read_spans(rig.transport, "stream-nb.join", spans)
    assert b"zelda" not in b"".join(value for records in later for value in records.values.tolist())
    rig.event(30, "end")
    assert rig.drain(**settings, skip=SKIPS) == [("b0", "ok"), ("b1", "ok")]
    assert [each["features"]["customer"] for each in rig.read("labelled")] == ["bo", "bo"]
    assert rig.read("dead-letters") == []


@pytest.mark.parametrize("ignoring", IGNORING[1:])
def test_join_skips_by_a_feature_that_it_leaves_out_and_warns(rig, caplog, ignoring):
    for customer in ("zelda", "bo"):
        rig.send("unlabelled", 0, event(customer, None) | {"id": customer})
        rig.label(0, customer, "x")
    assert rig.drain(skip=SKIPS, **ignoring) == [("bo", "x")]
    assert rig.read("labelled")[0]["features"] == {"x": 0}
    assert "a skip goes by customer, which `join` leaves out" in caplog.text


def test_fit_and_evaluate_skip_rows(tmp_path):
    rows = [f"{987654 if i % 4 == 0 else i},{i},{at(i)},{'ab'[i % 2]}" for i in range(20)]
    (data := tmp_path / "rows.csv").write_text("\n".join(["customer,x,when,label", *rows]))
    (config := tmp_path / "config.toml").write_text(
        f'[model.features]\ncustomer = "ignore"\n[[skip]]\nwhere = {{ customer = 987654 }}\n'
        f"[[skip]]\nfrom_event_time = {at(5)}\nto_event_time = {at(6)}\n"
    )
    given = data, "--config", config, "--json"
    assert cli("evaluate", *given, "--timestamp", "when").json["events"] == 13
    assert cli("fit", *given, "--timestamp", "when", "-o", tmp_path / "m").code == 0
    assert cli("model", "--model", tmp_path / "m", "--json").json["classes"] == {"a": 4, "b": 9}
    assert "--timestamp" in cli("evaluate", *given).failure


@pytest.mark.parametrize(
    ("skip", "message"),
    [
        ({"where": {}}, "would skip every event"),
        ({"where": {"user": {"id": "zelda"}}}, "skip.where: .*quote a dotted name"),
        ({"from_event_time": at(1), "to_event_time": at(0)}, "swap them"),
        ({"customer": "zelda"}, "no setting skip.customer: the settings are partition"),
    ],
)
def test_a_bad_skip_is_named_without_its_values(skip, message):
    with pytest.raises(Refusal, match=message) as refusal:
        Settings.load(skip=[skip])
    assert "zelda" not in str(refusal.value)
