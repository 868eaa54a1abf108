"""The predictions' schemas against their earlier versions, by each format's own rules."""

import json
from io import BytesIO

import fastavro
import jsonschema
from google.protobuf.message_factory import GetMessageClass

from stream_nb.transport.registry import formats
from stream_nb.transport.registry.protobuf_schema import describe

OLD = {"id": 7, "label": "a", "posteriors": {"a": 1.0}, "model_version": 9}
NEW = OLD | {"model": "fraud", "timestamp": 1701011200000, "kept": {"card": 2**63 + 1}}
OLD_AVRO = {
    "type": "record",
    "name": "stream_nb.Prediction",
    "fields": [
        {"name": "id", "type": ["string", "long"]},
        {"name": "label", "type": ["null", "string"]},
        {"name": "posteriors", "type": {"type": "map", "values": "double"}},
        {"name": "model_version", "type": "long"},
        {"name": "explanation", "type": ["null", "string"], "default": None},
    ],
}
OLD_PROTOBUF = """syntax = "proto3"; package stream_nb; message Prediction {
  oneof id { string id_text = 1; int64 id_number = 2; }
  optional string label = 3; map<string, double> posteriors = 4; int64 model_version = 5;
  optional string explanation = 6; }"""


def test_each_avro_schema_reads_the_others_records():
    format, old_record = formats.load("avro"), BytesIO()
    schema, new_record = json.loads(format.prediction_schema), format.encode_prediction(json.dumps(NEW).encode())
    assert fastavro.schemaless_reader(BytesIO(new_record), schema, OLD_AVRO) == OLD | {"explanation": None}
    fastavro.schemaless_writer(old_record, OLD_AVRO, OLD)
    read = fastavro.schemaless_reader(BytesIO(old_record.getvalue()), OLD_AVRO, schema)
    assert read == OLD | dict.fromkeys(["explanation", "model", "timestamp", "kept"])


def test_an_old_protobuf_class_reads_a_new_record():
    old = GetMessageClass(describe([formats.SchemaSource("old", OLD_PROTOBUF)]).message_types_by_name["Prediction"])
    read = old.FromString(formats.load("protobuf").encode_prediction(json.dumps(NEW).encode())[1:])
    read.DiscardUnknownFields()
    assert read == old(id_number=7, label="a", posteriors={"a": 1.0}, model_version=9)


def test_the_json_schema_restricts_no_field_that_the_first_one_left_open():
    schema = json.loads(formats.load("json-schema").prediction_schema)
    later = [rules for name, rules in schema["properties"].items() if name not in [*OLD, "explanation"]]
    assert [list(rules) for rules in later] == [["description"]] * 3
    assert schema["required"] == list(OLD)
    assert "additionalProperties" not in schema
    jsonschema.validate(NEW, schema)
