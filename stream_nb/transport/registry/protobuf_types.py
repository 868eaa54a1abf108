"""A Protobuf message as plain values.

The library's own JSON leaves out zeros, writes int64 as text, and raises on a timestamp that is out of range.
"""

from collections.abc import Callable
from datetime import date
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor

from stream_nb.codec.connect import timestamp_ms
from stream_nb.data.events import MAX_RECORD_BYTES
from stream_nb.transport.registry.logical_types import decimal, iso_time

# A field at its default takes no bytes, so a small body can expand to any number. More than this cannot fit a record.
_MAX_FIELDS = MAX_RECORD_BYTES // len('"a":0')

_WRAPPERS = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")


def _date(fields: dict[str, Any]) -> str | None:
    try:
        return date(fields["year"], fields["month"], fields["day"]).isoformat()
    except ValueError:
        return None


def _time(fields: dict[str, Any]) -> str | None:
    seconds = (fields["hours"] * 60 + fields["minutes"]) * 60 + fields["seconds"]
    return iso_time(seconds * 1_000_000 + fields["nanos"] // 1000)


def _numeral(fields: dict[str, Any]) -> float | None:
    try:
        return float(fields["value"])
    except ValueError:
        return None


def _only_field(fields: dict[str, Any]) -> object:
    return next(iter(fields.values()), None)


_WELL_KNOWN: dict[str, Callable[[dict[str, Any]], object]] = {
    **{f"google.protobuf.{name}Value": _only_field for name in (*_WRAPPERS, "List", "")},
    "google.protobuf.Struct": _only_field,
    "google.protobuf.Timestamp": lambda fields: timestamp_ms(1_000_000, fields["seconds"] * 10**9 + fields["nanos"]),
    "google.protobuf.Duration": lambda fields: fields["seconds"] + fields["nanos"] / 1e9,
    "google.type.Date": _date,
    "google.type.TimeOfDay": _time,
    "google.type.Decimal": _numeral,
    "confluent.type.Decimal": lambda fields: decimal(fields["value"], fields["scale"]),
}


def plain(message: Any) -> Any:
    return _Converter().message(message)


class _Plan(NamedTuple):
    """What a message type's descriptor says, which is slow to ask for each message."""

    names: list[str]
    values: Callable[[Any], tuple[Any, ...]]
    optional: list[str]
    compound: list[tuple[str, FieldDescriptor]]  # the fields whose values are not plain already
    well_known: Callable[[dict[str, Any]], object] | None


@lru_cache(1024)
def _plan(message_type: Any) -> _Plan:
    fields = {field.name: field for field in message_type.DESCRIPTOR.fields}
    return _Plan(
        [*fields],
        attrgetter(*fields, "DESCRIPTOR", "DESCRIPTOR"),  # with fewer than two names it would give no tuple
        [name for name, field in fields.items() if field.has_presence],
        [(name, f) for name, f in fields.items() if f.is_repeated or f.message_type or f.enum_type],
        _WELL_KNOWN.get(message_type.DESCRIPTOR.full_name),
    )


class _Converter:
    def __init__(self) -> None:
        self._fields = 0

    def message(self, message: Any) -> object:
        names, values, optional, compound, well_known = _plan(message.__class__)
        fields = dict(zip(names, values(message), strict=False))
        for name in optional:
            if not message.HasField(name):
                del fields[name]
        for name, field in compound:
            if name in fields:
                fields[name] = self._field(field, fields[name])
        if well_known:
            return well_known(fields)
        self._fields += len(fields)
        if self._fields > _MAX_FIELDS:
            raise OverflowError("too many fields")
        return fields

    def _field(self, field: FieldDescriptor, value: Any) -> object:
        if not field.is_repeated:
            return self._value(field, value)
        if field.message_type and field.message_type.GetOptions().map_entry:
            values = field.message_type.fields_by_name["value"]
            return {_key(key): self._value(values, value[key]) for key in sorted(value)}
        return [self._value(field, item) for item in value]

    def _value(self, field: FieldDescriptor, value: Any) -> object:
        if field.message_type:
            return self.message(value)
        if not (enum := field.enum_type):
            return value
        if enum.full_name == "google.protobuf.NullValue":
            return None
        return enum.values_by_number[value].name if value in enum.values_by_number else str(value)


def _key(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)
