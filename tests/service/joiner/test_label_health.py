"""No default is given while the labels cannot be used."""

import pytest

from stream_nb.errors import Refusal
from tests.service.joiner.rig import at

SHAPES = {
    "good": lambda i: {"id": f"e{i}", "label": "fraud"},
    "refused": lambda i: {"txn": f"e{i}", "verdict": "fraud"},
    "unmatched": lambda i: {"id": f"txn-{i}", "label": "fraud"},
}


def send(rig, shapes):
    """Ten events a day, of which every other is a fraud. Returns their true labels."""
    for i in range(2 * len(shapes)):
        rig.event(i / 10, f"e{i}")
    for i, shape in enumerate(shapes):
        rig.send("labels", i / 5 + 1, SHAPES[shape](2 * i))
    rig.event(len(shapes) / 5 + 12, "end")
    return sorted((f"e{i}", "ok" if i % 2 else "fraud") for i in range(2 * len(shapes)))


def send_again(rig, shapes):
    for i, shape in enumerate(shapes):
        if shape != "good":
            rig.send("labels", len(shapes) / 5 + 12, SHAPES["good"](2 * i) | {"timestamp": at(i / 5 + 1)})


@pytest.mark.parametrize(
    "shapes",
    [
        pytest.param(["refused"] * 5, id="the only few"),
        pytest.param(["refused", "good", "refused"] * 20, id="most"),
        pytest.param(["good"] * 100 + ["refused"] * 25, id="the newest"),
        pytest.param(["unmatched"] * 30, id="other ids"),
        pytest.param(["good"] * 100 + ["unmatched"] * 25, id="other ids of late"),
    ],
)
def test_a_drain_refuses_until_the_labels_are_sent_again_and_loses_nothing(rig, shapes):
    truth = send(rig, shapes)
    for _ in range(2):
        with pytest.raises(Refusal, match=r"`stream-nb resend`.* send those labels again"):
            rig.drain(default_label="ok")
    assert rig.joined() == []
    send_again(rig, shapes)
    assert rig.drain(default_label="ok") == truth
    assert len(rig.read("dead-letters")) == len(shapes) - shapes.count("good")


def test_a_running_joiner_holds_its_events_and_goes_on_by_itself(rig, caplog):
    shapes = ["refused"] * 30
    truth = send(rig, shapes)
    with rig.running(default_label="ok"):
        rig.clock.advance_until(lambda: "30 could not be read" in caplog.text)
        assert rig.joined() == []
        send_again(rig, shapes)
        rig.clock.advance_until(lambda: len(rig.joined()) == len(truth))
    assert rig.joined() == truth


@pytest.mark.parametrize(
    ("shapes", "settings"),
    [
        (["good", "good", "refused"] * 20, {}),
        (["unmatched", "unmatched", "good"] * 20, {}),
        (["refused"] * 30, {"trust_labels": True}),
    ],
)
def test_some_bad_labels_stop_nothing(rig, shapes, settings):
    truth = send(rig, shapes)
    joined = rig.drain(default_label="ok", **settings)
    assert (len(joined), sum("fraud" in pair for pair in joined)) == (len(truth), shapes.count("good"))


def test_a_stray_stops_nothing_once_labels_have_worked_however_rare_they_are(rig):
    send(rig, ["good"])
    rig.drain(default_label="ok")
    for i in range(20):
        rig.event(20, f"later{i}")
    rig.send("labels", 21, b"junk")
    rig.event(40, "last")
    assert len(rig.drain(default_label="ok")) == 23


def test_rare_labels_that_keep_failing_are_no_strays(rig):
    send(rig, ["good"])
    rig.drain(default_label="ok")

    def five_more(day):
        for i in range(5):
            rig.event(day, f"{day}.{i}")
            rig.send("labels", day + 1, b"junk")
        rig.event(day + 12, f"after {day}")
        rig.drain(default_label="ok")

    for day in (20, 40, 60):
        five_more(day)
    with pytest.raises(Refusal, match="20 could not be read"):
        five_more(80)


def test_labels_that_are_ahead_of_their_events_stop_nothing(rig):
    truth = send(rig, ["good"] * 30)
    for i in range(50):
        rig.label(18, f"coming{i}", "fraud")
    assert rig.drain(default_label="ok") == truth


@pytest.mark.parametrize("path", ["at", "ta"])
def test_a_timestamp_path_that_no_label_has_is_warned_of_and_the_outcomes_are_counted(rig, caplog, path):
    caplog.set_level("INFO")
    for i in range(3):
        rig.event(0, f"e{i}")
    rig.send("labels", 1, SHAPES["good"](0))
    rig.send("labels", 1, SHAPES["good"](1) | {"at": at(1)})
    rig.event(12, "end")
    rig.drain(default_label="ok", label_fields={"timestamp": path})
    assert ("2 labels took their records' times, as none so far has" in caplog.text) == (path == "ta")
    assert "2 events were paired with a label, 1 got the default label, and 1 are still held" in caplog.text
