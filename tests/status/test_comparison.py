import pytest

from stream_nb import status
from stream_nb.devtools.demo.sending import send
from stream_nb.service import Service
from stream_nb.settings import Settings
from tests.support.data import blobs


def test_names_that_learn_one_topic_are_compared_and_a_lagging_one_is_marked(in_memory, monkeypatch):
    monkeypatch.setattr(status, "SAMPLE_S", 0.001)
    topic, ignored = in_memory.settings.labelled_topic, {"features": {"f0": "ignore", "f1": "ignore"}}
    trial = Service(Settings(name="trial", labelled_topic=topic, model=ignored), in_memory.connect)
    apart = Service(Settings(name="apart"), in_memory.connect)
    for seed in range(2):
        send(apart, "apart.labelled", blobs(10))
        send(in_memory, topic, blobs(300, seed))
        for service in (in_memory, trial, apart):
            service.learn(drain=True)

    def compared():
        return status.status(in_memory.connect(), Settings(name="trial")).comparison

    own, other = compared()
    assert (own.name, other.name, other.records_apart, other.same_events) == ("trial", "stream-nb", 0, True)
    assert own.recent.accuracy < other.recent.accuracy
    send(in_memory, topic, blobs(200))
    trial.learn(drain=True)
    assert [(each.records_apart, each.same_events) for each in compared()] == [(0, True), (200, False)]
    assert status.status(in_memory.connect(), apart.settings).comparison == []


@pytest.mark.parametrize(
    ("settings", "same"),
    [
        ({"skip": [{"where": {"shop": "a"}}]}, False),
        ({"fields": {"learn_where": {"features.shop": "b"}}}, False),
        ({"skip": [{"to_offset": 3}]}, True),
    ],
)
def test_names_that_leave_out_other_recent_events_are_not_graded_on_the_same(in_memory, monkeypatch, settings, same):
    monkeypatch.setattr(status, "SAMPLE_S", 0.001)
    topic = in_memory.settings.labelled_topic
    trial = Service(Settings(name="trial", labelled_topic=topic, **settings), in_memory.connect)
    for seed in range(2):
        events = blobs(300, seed)
        for i, event in enumerate(events):
            event["features"]["shop"] = "b" if i % 20 else "a"
        send(in_memory, topic, events)
        for service in (in_memory, trial):
            service.learn(drain=True)
    _, other = status.status(in_memory.connect(), trial.settings).comparison
    assert (other.records_apart, other.same_filters, other.same_events) == (0, same, same)
