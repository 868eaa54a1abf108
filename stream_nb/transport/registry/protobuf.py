"""Decodes Protobuf into the JSON that a plain producer would have sent, and encodes predictions as Protobuf."""

from collections.abc import Sequence
from functools import cache
from io import BytesIO
from typing import Any

import msgspec
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from stream_nb.transport.registry import formats
from stream_nb.transport.registry.formats import PREDICTION_NAME, Format, SchemaSource, Translate
from stream_nb.transport.registry.protobuf_schema import describe
from stream_nb.transport.registry.protobuf_types import plain

_PREDICTION = """\
syntax = "proto3";
package stream_nb;

message Prediction {
  oneof id {
    string id_text = 1;
    int64 id_number = 2;
  }
  optional string label = 3;
  map<string, double> posteriors = 4;
  int64 model_version = 5;
  optional string explanation = 6;
  optional string model = 7;
  optional int64 timestamp = 8;
  optional string kept = 9;
}
"""
_FIRST_MESSAGE = b"\0"


def _translator(sources: Sequence[SchemaSource]) -> Translate:
    file = describe(sources)
    outermost = dict(enumerate(file.message_types_by_name.values()))

    def message_type(stream: BytesIO) -> tuple[type[Message], bool]:
        """A body starts with the path to its type: a count, then that many indexes. An empty path means [0]."""
        first, *inner = [_index(stream) for _ in range(_index(stream))] or [0]
        descriptor = outermost[first]
        for index in inner:
            descriptor = descriptor.nested_types[index]
        return GetMessageClass(descriptor), descriptor.full_name == PREDICTION_NAME

    first_type = cache(lambda: message_type(BytesIO(_FIRST_MESSAGE)))

    def translate(body: bytes) -> bytes:
        if body.startswith(_FIRST_MESSAGE):
            (message, is_prediction), body = first_type(), body[1:]
        else:
            (message, is_prediction), body = message_type(stream := BytesIO(body)), stream.read()
        record = plain(message.FromString(body))
        return msgspec.json.encode(_restored(msgspec.to_builtins(record)) if is_prediction else record)

    return translate


def _index(stream: BytesIO) -> int:
    """A zigzag varint that is not negative."""
    zigzag = 0
    for shift in range(0, 35, 7):
        [byte] = stream.read(1)
        zigzag |= (byte & 0x7F) << shift
        if byte < 0x80 and not zigzag & 1:
            return zigzag >> 1
    raise ValueError("not a message index")


@cache
def _prediction_class() -> type[Message]:
    return GetMessageClass(
        describe([SchemaSource("prediction.proto", _PREDICTION)]).message_types_by_name["Prediction"]
    )


def _encode_prediction(prediction: bytes) -> bytes:
    record = formats.typed_prediction(prediction)
    id = record.pop("id")
    record["id_text" if isinstance(id, str) else "id_number"] = id
    return _FIRST_MESSAGE + _prediction_class()(**record).SerializeToString(deterministic=True)


def _restored(record: dict[str, Any]) -> dict[str, Any]:
    id = record.pop("id_text", record.pop("id_number", None))
    # A map keeps no order, and `[output] top` promises the highest first.
    record["posteriors"] = dict(sorted(record["posteriors"].items(), key=lambda pair: -pair[1]))
    return formats.restored_prediction({"id": id, "label": None} | record)


# The worst case: the posterior `"a":0.0,` is eight bytes in JSON and fourteen in Protobuf.
FORMAT = Format("PROTOBUF", _translator, _PREDICTION, _encode_prediction, max_growth=14 / 8)
