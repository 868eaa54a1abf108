import json
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from stream_nb import Client
from stream_nb.errors import Interruption, NotWritten, OutcomeUnknown, Refusal
from stream_nb.settings import Settings
from stream_nb.transport import NewTopic, read_spans
from stream_nb.transport.in_memory import InMemoryTransport


@pytest.fixture
def client(in_memory):
    with Client(in_memory.settings, connect=in_memory.connect) as client:
        yield client


def sent(service, kind):
    transport, topic = service.connect(), f"stream-nb.{kind}"
    transport.create([NewTopic(topic, 1)])
    found = [json.loads(v) for r in read_spans(transport, topic, transport.spans(topic)) for v in r.values.tolist()]
    return sorted(found, key=lambda event: str(event.get("id")))


def test_the_model_alone_loads_no_kafka_client():
    code = "import sys; from stream_nb import NaiveBayes; assert 'kafka' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_from_events_to_predictions_on_kafka(service, peer, bootstrap, name):
    with Client(bootstrap_servers=bootstrap, name=name) as client:
        client.send_labelled_frame(pd.DataFrame({"x": [1, 2, 8, 9], "kind": list("aabb")}), label="kind")
        service.learn(drain=True)
        assert client.model().predict_one({"x": 1.4}) == "a"
        client.send_unlabelled({"x": 1}, id="earlier")
        service.score(drain=True)
        predictions = client.predictions()
        id = client.send_unlabelled({"x": 8.5})
        service.score(drain=True)
        first = next(predictions)
        predictions.close()
        assert (first.id, first.label, first.model_version) == (id, "b", sum(peer.ends(f"{name}.labelled").values()))
        client.send_label(id, np.int64(1))
    assert [(r.key().decode(), json.loads(r.value())) for r in peer.read(f"{name}.labels")] == [
        (id, {"id": id, "label": 1})
    ]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_frame_gives_the_events_of_its_rows(client, in_memory, make):
    at = datetime(2026, 1, 2, tzinfo=UTC)
    frame = make({"id": [1, 2], "x": [0.5, None], "c": [None, "u"], "label": ["a", "b"], "w": [2, 3], "t": [at, None]})
    client.send_labelled_frame(frame, weight="w", timestamp="t")
    assert sent(in_memory, "labelled") == [
        {"id": 1, "features": {"x": 0.5, "c": None}, "label": "a", "weight": 2, "timestamp": at.isoformat()},
        {"id": 2, "features": {"x": None, "c": "u"}, "label": "b", "weight": 3},
    ]
    client.send_label_frame(frame)
    assert sent(in_memory, "labels") == [{"id": 1, "label": "a"}, {"id": 2, "label": "b"}]
    ids = client.send_unlabelled_frame(frame[["x", "label"]])
    assert {e["id"]: e["features"] for e in sent(in_memory, "unlabelled")} == {ids[0]: {"x": 0.5}, ids[1]: {"x": None}}


@pytest.mark.parametrize(
    ("spoiled", "named"),
    [
        ({"x": [1, np.inf]}, "event 1: feature 'x'"),
        ({"label": ["a", None]}, "event 1: the event has no label"),
        ({"label": [1, 1.5]}, "event 1: label"),
        ({"w": [1, -1]}, "event 1: weight"),
        ({"w": [1, np.inf]}, "event 1: the weight is inf"),
        ({"x": ["a", "b" * 600]}, "event 1: the event passes its topic's limit"),
    ],
)
def test_one_bad_row_sends_nothing(client, in_memory, spoiled, named):
    in_memory.connect().create([NewTopic("stream-nb.labelled", 2, {"max.message.bytes": "500"})])
    with pytest.raises(ValueError, match=named):
        client.send_labelled_frame(pd.DataFrame({"x": [1, 2], "label": ["a", "b"], "w": [1, 1]} | spoiled), weight="w")
    assert sent(in_memory, "labelled") == []


def test_dates_in_a_frame_are_text_as_in_a_file(client, in_memory):
    client.send_unlabelled_frame(pd.DataFrame({"day": pd.to_datetime(["2026-01-02"])}))
    assert sent(in_memory, "unlabelled")[0]["features"] == {"day": "2026-01-02T00:00:00"}


def test_what_is_missing_is_named(client):
    with pytest.raises(ValueError, match="no column 'label'"):
        client.send_labelled_frame(pd.DataFrame({"x": [1]}))
    with pytest.raises(ValueError, match="event 0: id"):
        client.send_label(None, "a")


def test_a_failed_send_raises_and_the_next_connects_anew():
    class Down(InMemoryTransport):
        def append(self, *_):
            raise Interruption("the broker is down")

    with Client(Settings(), connect=iter([Down(), up := InMemoryTransport()]).__next__) as client:
        with pytest.raises(OutcomeUnknown, match="may have been written"):
            client.send_labelled({"x": 1}, "a")
        client.send_labelled({"x": 1}, "a")
    assert sum(span.end for span in up.spans("stream-nb.labelled").values()) == 1


def test_a_frame_that_was_not_written_says_so_and_is_not_written_later():
    class Flaky(InMemoryTransport):
        failures = 1

        def writer(self, *transactional):
            writer = super().writer(*transactional)
            writer.flush = self.flush
            return writer

        def flush(self):
            self.failures -= 1
            if self.failures == 0:
                raise Interruption("the broker is down")

    transport, frame = Flaky(), pd.DataFrame({"x": [1, 2, 3], "label": list("abc")})
    with Client(Settings(), connect=lambda: transport) as client:
        with pytest.raises(NotWritten, match="safe to send"):
            client.send_labelled_frame(frame)
        client.send_labelled_frame(frame)
    assert sum(span.end for span in transport.spans("stream-nb.labelled").values()) == 3


def test_only_a_frame_needs_a_transactional_id_and_its_lack_names_the_grant():
    class Denying(InMemoryTransport):
        def writer(self, transactional_id=None, timeout_s=None):
            if transactional_id:
                raise Refusal("Kafka does not allow it")
            return super().writer()

    with Client(name="n", connect=Denying) as client:
        with pytest.raises(Refusal, match=r"Write on the transactional ids n\.senders\.\*"):
            client.send_unlabelled_frame(pd.DataFrame({"x": [1, 2]}))
        client.send_unlabelled({"x": 1})


def test_topics_of_another_shape_are_refused(in_memory):
    with pytest.raises(Refusal, match=r"\[fields\] envelope"):
        Client(fields={"envelope": "connect"}, connect=in_memory.connect).send_unlabelled({"x": 1})
    Client(fields={"ignore": ["y"]}, connect=in_memory.connect).send_unlabelled({"x": 1})
    assert len(sent(in_memory, "unlabelled")) == 1
