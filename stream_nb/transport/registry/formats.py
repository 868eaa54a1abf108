"""The interface of a format. Each is imported only when needed, because its library is an optional extra."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import msgspec

from stream_nb.errors import Refusal

PREDICTION_NAME = "stream_nb.Prediction"
_JSON_TEXTS = ("kept", "explanation")
_MODULES = {"avro": "avro", "protobuf": "protobuf", "json": "json_schema", "json-schema": "json_schema"}

Translate = Callable[[bytes], bytes]


@dataclass(frozen=True)
class SchemaSource:
    """A schema's text, and the name by which others refer to it."""

    name: str
    text: str


@dataclass(frozen=True)
class Format:
    schema_type: str  # as the registry names it
    translator: Callable[[Sequence[SchemaSource]], Translate]  # decodes by the last schema, which refers to the others
    prediction_schema: str
    encode_prediction: Translate
    max_growth: float  # the largest ratio of an encoded prediction's size to its size in JSON


def load(name: str) -> Format:
    """`name` is a value of `predictions_format`, or a schema type from the registry."""
    if (name := name.lower()) not in _MODULES:
        raise ValueError(f"the schema's type is {name.upper()}, and only Avro, Protobuf and JSON Schema are read")
    try:
        format: Format = import_module(f"stream_nb.transport.registry.{_MODULES[name]}").FORMAT
    except ImportError as error:
        raise Refusal(
            f"{name.title()} needs {error.name}, from the {name} extra: run `pip install '.[{name}]'` in the clone"
        ) from None
    return format


def typed_prediction(prediction: bytes) -> dict[str, Any]:
    """Fits a JSON prediction to a typed schema: an id beyond 64 bits becomes text, and so do the free-form objects."""
    record: dict[str, Any] = json.loads(prediction)
    if isinstance(record["id"], int) and not -(2**63) <= record["id"] < 2**63:
        record["id"] = str(record["id"])
    return record | {name: msgspec.json.encode(record[name]).decode() for name in _JSON_TEXTS if name in record}


def restored_prediction(record: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `typed_prediction`. Optional fields that are null are left out, as they are in JSON."""
    given = {name: value for name, value in record.items() if value is not None or name == "label"}
    return given | {name: msgspec.json.decode(given[name]) for name in _JSON_TEXTS if given.get(name)}
