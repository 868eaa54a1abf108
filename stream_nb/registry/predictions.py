"""The schemas that predictions are registered under, and a prediction in Avro."""

import json
from io import BytesIO
from typing import Any

import fastavro
import orjson
from confluent_kafka.schema_registry import Schema

from stream_nb.events import Prediction

AVRO_NAME = "stream_nb.Prediction"

_AVRO = {
    "type": "record",
    "name": AVRO_NAME,
    "fields": [
        {"name": "id", "type": ["string", "long"]},
        {"name": "label", "type": ["null", "string"]},
        {"name": "posteriors", "type": {"type": "map", "values": "double"}},
        {"name": "model_version", "type": "long"},
        {"name": "explanation", "type": ["null", "string"], "default": None, "doc": "JSON"},
    ],
}
_PARSED = fastavro.parse_schema(_AVRO)

SCHEMAS = {
    "avro": Schema(json.dumps(_AVRO), "AVRO"),
    "json-schema": Schema(
        json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **Prediction.model_json_schema()}), "JSON"
    ),
}


def as_avro(prediction: bytes) -> bytes:
    record = json.loads(prediction)  # orjson would round an id below -2**63
    if isinstance(record["id"], int) and not -(2**63) <= record["id"] < 2**63:
        record["id"] = str(record["id"])
    if "explanation" in record:
        record["explanation"] = orjson.dumps(record["explanation"]).decode()
    body = BytesIO()
    fastavro.schemaless_writer(body, _PARSED, record)
    return body.getvalue()


def restored(record: dict[str, Any]) -> dict[str, Any]:
    """A prediction that was read from Avro, as it is in JSON."""
    explanation = record.pop("explanation", None)
    return record | {"explanation": orjson.loads(explanation)} if explanation else record
