"""Decodes the values that Kafka Connect and Debezium encode into the JSON that a plain producer would have sent.

Decimals become numbers, timestamps become epoch milliseconds, dates become ISO 8601 text, and times of day become
milliseconds since midnight. The schema registry's formats use the same conversions.
"""

import base64
import math
from collections.abc import Callable
from datetime import date
from functools import partial
from hashlib import md5
from typing import Any, Self
from uuid import UUID

from stream_nb.data.values import MAX_TIMESTAMP_MS, epoch_ms

Convert = Callable[[Any], Any]

_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."
DECIMAL, VARIABLE_DECIMAL = f"{_CONNECT}Decimal", "io.debezium.data.VariableScaleDecimal"
DATES = f"{_CONNECT}Date", f"{_DEBEZIUM}Date"
# Each type's name, and how many of its units make a millisecond.
TIMES = {f"{_CONNECT}Time": 1, f"{_DEBEZIUM}Time": 1, f"{_DEBEZIUM}MicroTime": 1000, f"{_DEBEZIUM}NanoTime": 1_000_000}
TIMESTAMPS = {f"{name}stamp": units for name, units in TIMES.items()}

_DAY_MS = 86_400_000
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_MAX_DAYS = 100_000  # a smaller timestamp counts days: as milliseconds it would be in the first two minutes of 1970
_MAX_DECIMAL_SIZE = 1000  # bounds both a decimal's bytes and its scale
_NUMBERS = (int, float)

# Debezium's placeholder for a large value that an update did not change, in each type that such a column can have.
_TEXT = "__debezium_unavailable_value"
_BYTES = _TEXT.encode()
_UNAVAILABLE_TEXTS = {
    _TEXT,
    base64.b64encode(_BYTES).decode(),
    _BYTES.hex(),
    str(UUID(bytes=md5(_BYTES, usedforsecurity=False).digest(), version=3)),
    f'{{"{_TEXT}":"{_TEXT}"}}',
}
_UNAVAILABLE_OTHERS = [list(_BYTES), {_TEXT: _TEXT}, *([text] for text in _UNAVAILABLE_TEXTS)]


class Malformed(float):
    """Stands for a value that cannot be decoded.

    It is infinity, which no part of an event accepts, so the record is rejected only if this field is used.
    """

    reason: str

    def __new__(cls, reason: str) -> Self:
        self = super().__new__(cls, math.inf)
        self.reason = reason
        return self


class TimeOfDay(int):
    """Milliseconds since midnight. It can be a feature, but not an event's timestamp."""


def decode_untyped(value: Any) -> Any:
    """Decodes what no schema describes: Debezium's placeholders, and MongoDB's extended JSON."""
    kind = type(value)
    if kind is str:
        return None if value in _UNAVAILABLE_TEXTS else value
    if kind is not dict and kind is not list:
        return value
    if value in _UNAVAILABLE_OTHERS:
        return None
    if kind is list:
        return list(map(decode_untyped, value))
    if len(value) <= 2 and (wrapper := next((key for key in value if key in _EXTENDED_JSON), None)):
        try:
            return _EXTENDED_JSON[wrapper](value[wrapper])
        except ValueError, TypeError, KeyError, OverflowError:
            return Malformed(f"it is not a valid {wrapper}")
    return {key: item if type(item) in _NUMBERS else decode_untyped(item) for key, item in value.items()}


def decode_without_schema(value: Any) -> Any:
    """Decodes VariableScaleDecimal, the only logical type that can be recognised without a schema."""
    if type(value) is list:
        return list(map(decode_without_schema, value))
    if type(value) is not dict:
        return value
    if value.keys() == {"scale", "value"} and type(value["scale"]) is int and type(value["value"]) is str:
        return value if isinstance(number := _variable_decimal(value), Malformed) else number
    return value | {key: decode_without_schema(item) for key, item in value.items() if type(item) in (dict, list)}


def converter(schema: Any) -> Convert | None:
    """A function that decodes the logical types in a value of this Connect schema, or None if there are none."""
    match schema:
        case {"name": name} if name == DECIMAL:
            parameters = schema.get("parameters")
            return partial(_decimal, parameters.get("scale") if isinstance(parameters, dict) else None)
        case {"name": name} if name == VARIABLE_DECIMAL:
            return _variable_decimal
        case {"name": str(name)} if name in _TEMPORAL:
            convert = _TEMPORAL[name]
            return lambda value: convert(value) if type(value) is int else value
        case {"type": "struct", "fields": list(fields)}:
            named = [field for field in fields if isinstance(field, dict) and isinstance(field.get("field"), str)]
            converters = {field["field"]: each for field in named if (each := converter(field))}
            return partial(convert_fields, converters) if converters else None
        case {"type": "array", "items": items} | {"type": "map", "values": items} if each := converter(items):
            return partial(convert_list if schema["type"] == "array" else _convert_map, each)
    return None


def event_time(value: Any) -> Any:
    """An event's timestamp in milliseconds. If no schema gave the unit, it is inferred from the number's size.

    >>> event_time(1_700_000_000_000_000), event_time(1_700_000_000_000_000_000), event_time(19_675)
    (1700000000000, 1700000000000, 1699920000000)
    """
    if type(value) is TimeOfDay:
        return Malformed("it is a time of day, without a date")
    if type(value) is not int or value <= 0:
        return value
    if value <= MAX_TIMESTAMP_MS:
        return value * _DAY_MS if value < _MAX_DAYS else value
    return value // 1000 if value <= 1000 * MAX_TIMESTAMP_MS else value // 1_000_000


def convert_fields(converters: dict[str, Convert], value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return value | {name: convert(value[name]) for name, convert in converters.items() if name in value}


def convert_list(convert: Convert, value: Any) -> Any:
    return list(map(convert, value)) if isinstance(value, list) else value


def convert_items(convert: Convert, value: Any) -> Any:
    """Converts the values of a dict, or the items of a list."""
    if isinstance(value, dict):
        return {key: convert(item) for key, item in value.items()}
    return convert_list(convert, value)


def _convert_map(convert: Convert, value: Any) -> Any:
    """Connect writes a map whose keys are not strings as a list of pairs."""
    if isinstance(value, dict):
        return convert_items(convert, value)
    return convert_list(lambda p: [p[0], convert(p[1])] if isinstance(p, list) and len(p) == 2 else p, value)


def decimal_number(unscaled: bytes, scale: int) -> int | float:
    """Java's BigDecimal, from two's complement. A whole number is an int, because it may be an id or a label.

    The caller must bound both arguments. Raises OverflowError for a fraction that is too large for a float.

    >>> decimal_number(bytes([4, 210]), 2), decimal_number(bytes([255]), -3)
    (12.34, -1000)
    """
    numerator: int = int.from_bytes(unscaled, signed=True) * 10 ** max(-scale, 0)
    denominator: int = 10 ** max(scale, 0)
    return numerator / denominator if numerator % denominator else numerator // denominator


def _decimal(scale: Any, value: Any) -> Any:
    """`value` is the unscaled number in base64."""
    if not isinstance(value, str):
        return value  # null, or a number already under decimal.format=NUMERIC
    try:
        data, places = base64.b64decode(value, validate=True), int(scale)
        if 0 < len(data) <= _MAX_DECIMAL_SIZE and abs(places) <= _MAX_DECIMAL_SIZE:
            return decimal_number(data, places)
    except ValueError, TypeError, OverflowError:
        pass
    return Malformed("it is not a Connect decimal: base64, with a scale in its schema")


def _variable_decimal(value: Any) -> Any:
    return _decimal(value.get("scale"), value.get("value")) if isinstance(value, dict) else value


def iso_date(days: int) -> str | None:
    """From days since 1970. None outside the years 1 to 9999, where PostgreSQL puts its infinite dates."""
    return date.fromordinal(day).isoformat() if 1 <= (day := _EPOCH_DAY + days) <= date.max.toordinal() else None


def timestamp_ms(units_per_ms: int, value: int) -> int | None:
    """None past the year 9999, where producers put "never" and "infinity"."""
    return time_ms if abs(time_ms := value // units_per_ms) <= MAX_TIMESTAMP_MS else None


def _time_of_day(units_per_ms: int, value: int) -> int:
    return TimeOfDay(value // units_per_ms)


def _mongo_date(value: Any) -> Any:
    """In relaxed extended JSON, a date is ISO 8601 text."""
    return epoch_ms(value) if isinstance(value, str) else int(decode_untyped(value))


_TEMPORAL: dict[str, Convert] = {
    **dict.fromkeys(DATES, iso_date),
    **{name: partial(_time_of_day, units) for name, units in TIMES.items()},
    **{name: partial(timestamp_ms, units) for name, units in TIMESTAMPS.items()},
}

_EXTENDED_JSON: dict[str, Convert] = {
    **dict.fromkeys(("$oid", "$uuid", "$symbol", "$code", "$regex"), str),
    **dict.fromkeys(("$undefined", "$minKey", "$maxKey"), lambda _: None),
    **dict.fromkeys(("$numberInt", "$numberLong"), int),
    "$numberDouble": float,
    "$numberDecimal": lambda text: int(text) if str(text).isdecimal() else float(text),
    "$date": _mongo_date,
    "$timestamp": lambda value: int(value["t"]) * 1000,
    "$binary": lambda value: value if isinstance(value, str) else value["base64"],
    "$regularExpression": lambda value: value["pattern"],
}
