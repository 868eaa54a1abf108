"""Decodes Avro into the JSON that a plain producer would have sent, and encodes predictions as Avro."""

import json
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import fastavro
import msgspec

from stream_nb.transport.registry import formats
from stream_nb.transport.registry.avro_schema import for_decoding, full_name
from stream_nb.transport.registry.formats import PREDICTION_NAME, Format, SchemaSource, Translate

_PREDICTION = {
    "type": "record",
    "name": PREDICTION_NAME,
    "fields": [
        {"name": "id", "type": ["string", "long"]},
        {"name": "label", "type": ["null", "string"]},
        {"name": "posteriors", "type": {"type": "map", "values": "double"}},
        {"name": "model_version", "type": "long"},
        {"name": "explanation", "type": ["null", "string"], "default": None, "doc": "JSON"},
        {"name": "model", "type": ["null", "string"], "default": None},
        {"name": "timestamp", "type": ["null", "long"], "default": None, "doc": "Epoch milliseconds"},
        {"name": "kept", "type": ["null", "string"], "default": None, "doc": "JSON"},
    ],
}
_PARSED_PREDICTION = fastavro.parse_schema(_PREDICTION)


def _translator(sources: Sequence[SchemaSource]) -> Translate:
    schemas = [json.loads(source.text) for source in sources]
    parsed, last = for_decoding(schemas), schemas[-1]
    is_prediction = isinstance(last, dict) and "name" in last and full_name(last) == PREDICTION_NAME

    def translate(body: bytes) -> bytes:
        stream = BytesIO(body)
        root: Any = fastavro.schemaless_reader(stream, parsed, handle_unicode_errors="replace")  # as Java does
        if stream.tell() < len(body):
            raise ValueError("bytes are left over")
        return msgspec.json.encode(formats.restored_prediction(root["value"]) if is_prediction else root["value"])

    return translate


def _encode_prediction(prediction: bytes) -> bytes:
    body = BytesIO()
    fastavro.schemaless_writer(body, _PARSED_PREDICTION, formats.typed_prediction(prediction))
    return body.getvalue()


# The worst case: the posterior `"a":0.0,` is eight bytes in JSON and ten in Avro.
FORMAT = Format("AVRO", _translator, json.dumps(_PREDICTION), _encode_prediction, max_growth=10 / 8)
