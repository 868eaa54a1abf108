"""JSON Schema records are JSON already. Only the logical types that Kafka Connect names in titles need decoding."""

import base64
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from stream_nb.codec.connect import Convert, convert_fields, convert_items
from stream_nb.data.events import Prediction
from stream_nb.transport.registry.formats import Format, SchemaSource, Translate
from stream_nb.transport.registry.logical_types import converter

_AVRO_TYPES = {"int32": "int", "int64": "long", "bytes": "bytes"}


def _translator(sources: Sequence[SchemaSource]) -> Translate:
    if not (convert := _converter(json.loads(sources[-1].text))):
        return bytes

    def translate(body: bytes) -> bytes:
        try:
            return json.dumps(convert(json.loads(body.decode())), ensure_ascii=False, separators=(",", ":")).encode()
        except ValueError, RecursionError:
            return body  # the event decoder will report what is wrong with it

    return translate


def _converter(schema: Any) -> Convert | None:
    """None if the schema has no logical types."""
    match schema:
        case {"oneOf": [{"type": "null"}, optional] | [optional, {"type": "null"}]}:
            return _converter(optional)
        case {"properties": dict(properties)}:
            converters = {name: each for name, inner in properties.items() if (each := _converter(inner))}
            return partial(convert_fields, converters) if converters else None
        case {"items": inner} | {"additionalProperties": inner} if each := _converter(inner):
            return partial(convert_items, each)
        case {"title": name, "connect.type": str(type)} if type in _AVRO_TYPES:
            if convert := converter(schema | {"type": _AVRO_TYPES[type], "connect.name": name}):
                return partial(_convert_base64 if type == "bytes" else _convert_integer, convert)
    return None


def _convert_base64(convert: Convert, value: Any) -> Any:
    """With decimal.format=NUMERIC the value is a number already, and is left alone."""
    with suppress(TypeError, ValueError):
        return convert(base64.b64decode(value, validate=True))
    return value


def _convert_integer(convert: Convert, value: Any) -> Any:
    return convert(value) if type(value) is int else value


def _prediction_schema() -> str:
    """The first release's schema allows any value under other names, so a type for a later field would narrow it.

    A registry refuses that as incompatible. So later fields are only described.
    """
    schema = Prediction.model_json_schema()
    for name in ("model", "timestamp", "kept"):
        schema["properties"][name] = {"description": schema["properties"][name]["description"]}
    return json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **schema})


FORMAT = Format("JSON", _translator, _prediction_schema(), bytes, max_growth=1)
