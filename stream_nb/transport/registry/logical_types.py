"""Turns logical types, such as decimals, dates and times, into plain JSON values.

A value that cannot be converted becomes None and never raises, because it may be in a field that nobody uses.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from io import BytesIO
from typing import Any
from uuid import UUID

lazy import fastavro  # only Avro needs it, and the other formats work without its extra

from stream_nb.codec import connect

_AVRO_TIMESTAMPS = {"timestamp-millis": 1, "timestamp-micros": 1000, "timestamp-nanos": 1_000_000}
_UNITS_PER_MS = _AVRO_TIMESTAMPS | connect.TIMESTAMPS | connect.TIMES
_MAX_DECIMAL_BYTES = 1024  # the time to convert grows with the square of the length
_MAX_SCALE = 3000  # beyond this, a decimal of that length is zero or too large for a float
_DAY_US = 86_400_000_000


def converter(schema: dict[str, Any]) -> connect.Convert | None:
    """The conversion for an Avro schema. None for an unknown or invalid logical type, which Avro says to ignore."""
    name = str(schema.get("logicalType") or schema.get("connect.name")).removeprefix("local-")
    match name, schema["type"]:
        case _, "long" if name in _UNITS_PER_MS:
            return partial(connect.timestamp_ms, _UNITS_PER_MS[name])
        case _, "int" if name in ("date", *connect.DATES):
            return connect.iso_date
        case "time-millis", "int":
            return lambda millis: iso_time(millis * 1000)
        case "time-micros", "long":
            return iso_time
        case "uuid", "string" | "fixed":
            return _uuid
        case _, "bytes" | "fixed" if name in ("decimal", connect.DECIMAL):
            with suppress(AttributeError, TypeError, ValueError):
                scale = schema.get("scale", schema.get("connect.parameters", {}).get("scale", 0))
                return partial(decimal, scale=int(scale))
        case "big-decimal", "bytes":
            return _big_decimal
        case _, "record" if name == connect.VARIABLE_DECIMAL:
            return _variable_scale_decimal
    return None


def decimal(unscaled: bytes, scale: int) -> int | float | None:
    """An int if the type has no decimal places and the number fits 64 bits. Otherwise a float."""
    if len(unscaled) <= _MAX_DECIMAL_BYTES:
        with suppress(OverflowError):
            number = connect.decimal_number(unscaled, max(-_MAX_SCALE, min(scale, _MAX_SCALE)))
            return number if scale <= 0 and -(2**63) <= number < 2**64 else float(number)
    return None


def iso_time(microseconds: int) -> str | None:
    """From microseconds since midnight. None if that is not within one day."""
    if not 0 <= microseconds < _DAY_US:
        return None
    return (datetime.min + timedelta(microseconds=microseconds)).time().isoformat()


def _uuid(value: str | bytes) -> str | bytes:
    try:
        return str(UUID(value) if isinstance(value, str) else UUID(bytes=value))
    except ValueError:
        return value


def _big_decimal(value: bytes) -> object:
    stream = BytesIO(value)
    try:
        parts: list[Any] = [fastavro.schemaless_reader(stream, type) for type in ("bytes", "int")]
    except Exception:  # fastavro has no error of its own for bad bytes
        return None
    return decimal(*parts)


def _variable_scale_decimal(record: dict[str, Any]) -> object:
    match record:
        case {"value": bytes(unscaled), "scale": int(scale)}:
            return decimal(unscaled, scale)
    return None
