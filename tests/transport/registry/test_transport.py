"""Learners and scorers behind a registry."""

import json
import sys

import pytest
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from google.protobuf.message_factory import GetMessageClass

from stream_nb.data.records import Messages
from stream_nb.errors import Refusal
from stream_nb.service import Service
from stream_nb.service.topics import create_topics
from stream_nb.settings import Settings
from stream_nb.settings.fields import Fields
from stream_nb.transport import NewTopic, read_spans
from stream_nb.transport.in_memory import InMemoryTransport
from stream_nb.transport.registry import formats
from stream_nb.transport.registry.protobuf_schema import describe
from tests.support.peer import as_bytes
from tests.transport.registry.server import record, value_of

ROW = record("Row", id="long", amount=["null", "double"], city="string", abroad="boolean", label="string")
ROWS = [
    {"id": i, "amount": i / 7 + i % 3 if i % 11 else None, "city": "가나다라"[i % 3 + i % 2], "abroad": i % 5 <= i % 3}
    | {"label": "abc"[i % 3]}
    for i in range(300)
]
FLAT = Fields(features=".")
READERS = {"avro": AvroDeserializer, "json-schema": lambda client: JSONDeserializer(None, None, client)}


def message_class(text):
    [descriptor] = describe([formats.SchemaSource("test.proto", text)]).message_types_by_name.values()
    return GetMessageClass(descriptor)


class InMemory(Service):
    def __init__(self, *topics, fields=FLAT, **settings):
        self.log = InMemoryTransport()
        super().__init__(Settings(fields=fields, **settings), lambda: self.log)
        self.log.create(topics)
        create_topics(self.log, self.settings)

    def send(self, kind, values):
        self.log.append(f"stream-nb.{kind}", 0, Messages.of([(None, as_bytes(value)) for value in values]))

    def read(self, kind):
        batches = read_spans(self.log, f"stream-nb.{kind}", self.log.spans(f"stream-nb.{kind}"))
        return [value for records in batches for value in records.values.tolist()]

    def learn_and_score(self, labelled, unlabelled):
        self.send("labelled", labelled)
        self.learn(drain=True)
        self.send("unlabelled", unlabelled)
        self.score(drain=True)
        return self


def test_flat_debezium_and_avro_topics_give_the_same_model(bootstrap, name, peer, registry):
    changes = [{"before": None, "after": row, "op": "c", "ts_ms": 1} for row in ROWS]
    envelope = record("Envelope", before=["null", ROW], after=["null", "Row"], op="string", ts_ms="long")
    topics = {
        "flat": (ROWS, FLAT),
        "debezium": (changes, Fields(envelope="debezium")),
        "avro": (registry.avro(ROW, ROWS), FLAT),
        "debezium-avro": (registry.avro(envelope, changes, "changes"), Fields(envelope="debezium")),
    }
    models = []
    for kind, (values, fields) in topics.items():
        url = registry.url if "avro" in kind else None
        settings = Settings(
            bootstrap_servers=bootstrap, name=f"{name}-{kind}", partitions=1, fields=fields, schema_registry_url=url
        )
        peer.send(peer.create(settings.labelled_topic), values)
        Service(settings).learn(drain=True)
        models.append(Service(settings).published().model)
    expected = [models[0].predict_proba_one(row) for row in ROWS[:30]]
    for model in models:
        assert set(model.pipeline.statistics.features) == {"amount", "city", "abroad"}
        assert model.pipeline.statistics.weights.tolist() == [100, 100, 100]
        for row, posteriors in zip(ROWS, expected, strict=False):  # fetches are cut anywhere, so sums round differently
            assert model.predict_proba_one(row) == pytest.approx(posteriors, rel=1e-9)


def test_avro_in_and_out_on_kafka(bootstrap, name, peer, registry):
    framing = {"schema_registry_url": registry.url, "predictions_format": "avro"}
    service = Service(
        settings := Settings(bootstrap_servers=bootstrap, name=name, partitions=1, fields=FLAT, **framing)
    )
    peer.send(peer.create(settings.labelled_topic), registry.avro(ROW, ROWS))
    service.learn(drain=True)
    peer.send(settings.unlabelled_topic, registry.avro(ROW, [ROWS[1]]), [b"key"])
    service.score(drain=True)
    [sent] = peer.read(settings.predictions_topic)
    prediction = AvroDeserializer(registry.client)(sent.value(), value_of(sent.topic()))
    assert (sent.key(), prediction["id"], prediction["model_version"]) == (b"key", 1, 300)
    assert prediction["posteriors"] == pytest.approx(service.published().model.predict_proba_one(ROWS[1]))


def test_protobuf_in_and_out_on_kafka(bootstrap, name, peer, registry):
    row = message_class(
        'syntax = "proto3"; message Row '
        "{ int64 id = 1; optional double amount = 2; string city = 3; bool abroad = 4; string label = 5; }"
    )
    serialize = ProtobufSerializer(row, registry.client)
    values = [serialize(row(**each), value_of("events")) for each in ROWS]
    framing = {"schema_registry_url": registry.url, "predictions_format": "protobuf"}
    service = Service(
        settings := Settings(bootstrap_servers=bootstrap, name=name, partitions=1, fields=FLAT, **framing)
    )
    peer.send(peer.create(settings.labelled_topic), values)
    service.learn(drain=True)
    peer.send(settings.unlabelled_topic, values[:1])
    service.score(drain=True)
    [sent] = peer.read(settings.predictions_topic)
    registered = message_class(registry.client.get_schema(int.from_bytes(sent.value()[:5])).schema_str)
    prediction = ProtobufDeserializer(registered)(sent.value(), value_of(sent.topic()))
    [plain] = InMemory().learn_and_score(ROWS, ROWS[:1]).predictions(drain=True)
    assert (prediction.WhichOneof("id"), prediction.label, prediction.model_version) == ("id_number", plain.label, 300)
    assert dict(prediction.posteriors) == pytest.approx(plain.posteriors)


@pytest.mark.parametrize(
    "prediction",
    [
        {"id": 0, "label": None, "posteriors": {}, "model_version": 0},
        {"id": "", "label": "a", "posteriors": dict.fromkeys("abcdefghijklmnopqrstuvwxyz", 0.0), "model_version": 9},
        {"id": -1, "label": "a", "posteriors": {"a": 1.0}, "model_version": 2**40, "explanation": {"x": [1]}},
        {"id": 1, "label": "b", "posteriors": {"b": 0.7, "a": 0.2}, "model_version": 1, "model": "m", "timestamp": 0}
        | {"kept": {"card": 10**30 + 1, "n": 7, "x": 7.0, "none": None}},
    ],
)
@pytest.mark.parametrize("name", ["avro", "protobuf"])
def test_a_typed_prediction_reads_back_the_same_and_is_no_longer_than_promised(name, prediction):
    format, plain = formats.load(name), json.dumps(prediction, separators=(",", ":")).encode()
    body = format.encode_prediction(plain)
    assert format.translator([formats.SchemaSource("prediction", format.prediction_schema)])(body) == plain
    assert len(body) <= len(plain) * format.max_growth


@pytest.mark.parametrize("explain", [False, True])
@pytest.mark.parametrize("format", READERS)
def test_framed_predictions_say_what_plain_ones_do(registry, format, explain):
    events, output = [ROWS[1], ROWS[2] | {"id": "two", "timestamp": 5}], {"keep": ["city", "amount"], "top": 2}
    plain = InMemory(explain=explain, output=output).learn_and_score(ROWS, events)
    framed = InMemory(explain=explain, output=output, schema_registry_url=registry.url, predictions_format=format)
    framed.learn_and_score(ROWS, events)
    assert registry.client.get_subjects() == ["stream-nb.predictions-value"]
    assert list(framed.predictions(drain=True)) == list(plain.predictions(drain=True))
    read = READERS[format](registry.client)
    for ours, expected in zip(framed.read("predictions"), map(json.loads, plain.read("predictions")), strict=True):
        theirs = read(ours, value_of("stream-nb.predictions"))
        if format == "avro":
            theirs = {name: value for name, value in theirs.items() if value is not None}
            theirs |= {name: json.loads(theirs[name]) for name in theirs.keys() & {"kept", "explanation"}}
        assert theirs == expected


def test_late_labels_are_joined_with_their_events(registry):
    service = InMemory(NewTopic("stream-nb.labels", 1), fields=Fields(), schema_registry_url=registry.url)
    event = record("Event", id="long", features=record("Features", amount="double"))
    service.send("unlabelled", registry.avro(event, [{"id": 7, "features": {"amount": 1.5}}]))
    service.send("labels", registry.avro(record("Label", id="long", label="string"), [{"id": 7, "label": "a"}], "late"))
    service.join(drain=True)
    service.learn(drain=True)
    model = service.published().model
    assert (list(model.classes), list(model.pipeline.statistics.features)) == (["a"], ["amount"])


def test_chargebacks_without_a_label_field_are_joined(registry):
    label_fields = {"id": "payment", "value": "fraud"}
    service = InMemory(NewTopic("stream-nb.labels", 1), label_fields=label_fields, schema_registry_url=registry.url)
    service.send("unlabelled", [{"id": 7, "amount": 1.5}])
    service.send("labels", registry.avro(record("Chargeback", payment="long"), [{"payment": 7}], "late"))
    service.join(drain=True)
    assert [json.loads(value)["label"] for value in service.read("labelled")] == ["fraud"]


@pytest.mark.parametrize("format", ["avro", "protobuf"])
def test_an_id_too_large_for_a_long_becomes_text(registry, format):
    service = InMemory(schema_registry_url=registry.url, predictions_format=format)
    service.learn_and_score(ROWS, [ROWS[1] | {"id": id} for id in (2**63 - 1, 2**63, 1 - 2**64)])
    assert [each.id for each in service.predictions(drain=True)] == [2**63 - 1, str(2**63), str(1 - 2**64)]


@pytest.mark.parametrize("format", [*READERS, "protobuf"])
def test_framing_never_passes_the_topics_limit(registry, format):
    topic = NewTopic("stream-nb.predictions", 1, {"max.message.bytes": "400"})
    service = InMemory(topic, schema_registry_url=registry.url, predictions_format=format)
    service.learn_and_score(ROWS, [ROWS[1] | {"id": "x" * length} for length in range(400)])
    assert max(map(len, service.read("predictions"))) <= 400
    assert len(service.read("predictions")) + len(service.read("dead-letters")) == 400


def test_an_outage_delays_records_and_loses_none(registry, caplog):
    service, values = InMemory(schema_registry_url=registry.url, predictions_format="avro"), registry.avro(ROW, ROWS)
    for kind, work in (("labelled", service.learn), ("unlabelled", service.score)):
        service.send(kind, values)
        registry.faults = [(503, b"")] * 2
        work(drain=True)
    assert caplog.text.count("HTTP 503") == 2
    assert service.read("dead-letters") == []
    assert [(each.id, each.model_version) for each in service.predictions(drain=True)] == [(i, 300) for i in range(300)]


def test_a_subject_that_does_not_take_predictions_stops_the_scorer(registry):
    service = InMemory(schema_registry_url=registry.url, predictions_format="avro")
    registry.faults = [(409, {"error_code": 409, "message": "incompatible"})]
    with pytest.raises(Refusal, match=r"under stream-nb\.predictions-value"):
        service.learn_and_score(ROWS, ROWS)
    assert service.read("predictions") == service.read("dead-letters") == []


@pytest.mark.parametrize(("configured", "offsets"), [(True, [1]), (False, [0, 1])])
def test_a_record_that_is_not_decoded_says_so(registry, configured, offsets):
    service, [good] = InMemory(schema_registry_url=registry.url if configured else None), registry.avro(ROW, ROWS[:1])
    service.send("labelled", [good, good[:-1], ROWS[1]])
    service.learn(drain=True)
    letters = list(map(json.loads, service.read("dead-letters")))
    assert [(letter["offset"], letter["cause"]) for letter in letters] == [(at, "not_decoded") for at in offsets]
    assert f"(schema {int.from_bytes(good[:5])}) and was not decoded: set schema_registry_url" in letters[0]["reason"]


def test_without_the_extra_the_setting_says_how_to_install_it(registry, monkeypatch):
    monkeypatch.setitem(sys.modules, "stream_nb.transport.registry.transport", None)
    with pytest.raises(Refusal, match=r"pip install '\.\[avro\]'"):
        InMemory(schema_registry_url=registry.url)


def test_without_the_protobuf_extra_its_records_and_its_predictions_say_so(registry, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "stream_nb.transport.registry.protobuf", None)
    with pytest.raises(Refusal, match=r"pip install '\.\[protobuf\]'"):
        InMemory(schema_registry_url=registry.url, predictions_format="protobuf")
    service = InMemory(schema_registry_url=registry.url)
    service.send("labelled", [registry.header('syntax = "proto3"; message R {}', "PROTOBUF") + b"\0"])
    service.learn(drain=True)
    assert len(service.read("dead-letters")) == 1
    assert "pip install '.[protobuf]'" in caplog.text
