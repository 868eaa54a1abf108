"""An Avro body as the JSON that a plain producer would have sent."""

import base64
import json
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from io import BytesIO
from typing import Any

import fastavro
import orjson

from stream_nb.registry.predictions import AVRO_NAME, restored

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def translator(texts: Sequence[str]) -> Callable[[bytes], bytes]:
    """For bodies written with the last of these schemas, which may use the names that the others define."""
    named: dict[str, Any] = {}
    schema: Any = [fastavro.parse_schema(json.loads(text), named) for text in texts][-1]
    _takes_bytes(schema, named, {})
    is_prediction = isinstance(schema, dict) and schema.get("name") == AVRO_NAME

    def translate(body: bytes) -> bytes:
        stream = BytesIO(body)
        record: Any = fastavro.schemaless_reader(stream, schema)
        if stream.tell() < len(body):
            raise ValueError("bytes are left over")
        return orjson.dumps(restored(record) if is_prediction else record, _plain, orjson.OPT_PASSTHROUGH_DATETIME)

    return translate


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return ((value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH) // timedelta(milliseconds=1)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return orjson.Fragment(f"{value:f}")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    raise TypeError


def _takes_bytes(schema: Any, named: dict[str, Any], known: dict[str, bool | None]) -> bool:
    """Whether a value takes any. Raises for a schema under which one record could exhaust the stack or the memory."""
    match schema:
        case str() if schema in named:
            return _takes_bytes(named[schema], named, known)
        case list():
            for branch in schema:
                _takes_bytes(branch, named, known)
        case {"type": "record" | "error", "name": name, "fields": fields}:
            if name not in known:
                known[name] = None
                known[name] = sum(_takes_bytes(field["type"], named, known) for field in fields) > 0
            if known[name] is None:
                raise ValueError(f"{name} contains itself")
            return bool(known[name])
        case {"type": "array", "items": items}:
            if not _takes_bytes(items, named, known):
                raise ValueError("an array's items are always empty")
        case {"type": "map", "values": values}:
            _takes_bytes(values, named, known)
        case "null" | {"type": "null"} | {"type": "fixed", "size": 0}:
            return False
    return True
