"""Events written in the shape of `[fields]` are read back as the same events."""

import json

import pytest

from stream_nb.client import Client
from stream_nb.codec.mapping import Mapping
from stream_nb.data.records import Messages
from stream_nb.errors import Refusal
from stream_nb.service.sending.reshape import record_of, require_writable, reshaped
from stream_nb.settings import Settings
from stream_nb.settings.fields import Fields
from stream_nb.transport import read_spans

EVENT = {"id": "e1", "label": "a", "timestamp": 5, "features": {"x": 1.5, "order.total": 2.0, "review": "fine"}}


@pytest.mark.parametrize(
    "fields",
    [
        {"features": "."},
        {"features": ".", "id": "order.id", "label": "review.verdict", "mixed": True},
        {"features": "data.inputs", "label": "data.outcome", "learn_where": {"meta.type": ["done", "closed"]}},
    ],
)
def test_a_record_is_read_back_as_its_event(fields):
    assert Mapping(Fields(**fields), labelled=True).event(record_of(EVENT, Fields(**fields), True)) == EVENT


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"label": "x"}, "a feature is at 'x'"),
        ({"timestamp": ""}, "have no timestamp"),
        ({"learn_where": {"review": "done"}}, "would pass over"),
    ],
)
def test_an_event_that_would_be_misread_is_refused(fields, reason):
    with pytest.raises(ValueError, match=reason):
        record_of(EVENT, Fields(features=".", **fields), True)


def test_a_registrys_own_records_are_not_imitated():
    with pytest.raises(Refusal, match="schema of their own"):
        require_writable(Fields(features="."), Settings(schema_registry_url="http://127.0.0.1:1"))


def test_a_client_writes_all_of_a_send_in_the_topics_shape_or_nothing(in_memory):
    client = Client(fields={"features": ".", "label": "review.verdict"}, connect=in_memory.connect)
    client.send_labelled({"x": 1}, "a", id="e1")
    with pytest.raises(ValueError, match="have no weight"):
        client.send_labelled({"x": 1}, "a", weight=2)
    transport, topic = in_memory.connect(), client.settings.labelled_topic
    values = [v for records in read_spans(transport, topic, transport.spans(topic)) for v in records.values.tolist()]
    assert list(map(json.loads, values)) == [{"x": 1, "id": "e1", "review": {"verdict": "a"}}]


def test_an_id_that_has_no_place_becomes_the_key():
    events = Messages.of([(None, json.dumps({"id": id, "features": {"x": 1}}).encode()) for id in ("e1", 0, None)])
    records, rejections = reshaped(events, Fields(features=".", id=""), labelled=False)
    assert (records.keys.tolist(), records.values.tolist(), rejections) == ([b"e1", b"0", None], [b'{"x":1}'] * 3, {})
