"""A Protobuf message as plain values.

The library's own JSON leaves out zeros, writes int64 as text, and raises on a timestamp that is out of range.
"""

from collections.abc import Callable, Sequence
from datetime import date
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor
from msgspec import UNSET, defstruct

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
    """An ordinary message becomes a msgspec Struct, which is ten times as quick to make as a dict."""
    return _message(message, [_MAX_FIELDS])


_Room = list[int]  # one number: how many more fields the record may have
_Convert = Callable[[Any, _Room], object]


class _Plan(NamedTuple):
    """What a message type's descriptor says, which is slow to ask for each message."""

    values: Callable[[Any], Sequence[Any]]
    special: list[tuple[int, str, _Convert | None]]  # a field's position, its name if it is optional, its conversion
    make: Callable[..., object]
    size: int  # how many fields count against the limit: none of a well-known type


def _message(message: Any, room: _Room) -> object:
    values, special, make, size = _plan(message.__class__)
    fields = values(message)
    if special:
        fields = list(fields)
        for i, optional, convert in special:
            if optional and not message.HasField(optional):
                fields[i], size = UNSET, size - 1
            elif convert:
                fields[i] = convert(fields[i], room)
    room[0] -= size if size > 0 else 0
    if room[0] < 0:
        raise OverflowError("too many fields")
    return make(*fields)


@lru_cache(1024)
def _plan(message_type: Any) -> _Plan:
    fields, well_known = message_type.DESCRIPTOR.fields, _WELL_KNOWN.get(message_type.DESCRIPTOR.full_name)
    names = [field.name for field in fields]
    # With fewer than two names, attrgetter gives no tuple.
    values = attrgetter(*names) if len(names) > 1 else lambda message: [getattr(message, name) for name in names]
    special = [(i, field.name if field.has_presence else "", _converter(field)) for i, field in enumerate(fields)]
    special = [each for each in special if each[1] or each[2]]
    if well_known:
        return _Plan(values, special, lambda *given: well_known(_those_set(names, given)), 0)
    renames = {f"field_{i}": name for i, name in enumerate(names)}  # a name may be one that Python does not allow
    return _Plan(values, special, defstruct("Message", [*renames], rename=renames, gc=False), len(names))


def _those_set(names: list[str], values: Sequence[Any]) -> dict[str, Any]:
    return {name: value for name, value in zip(names, values, strict=True) if value is not UNSET}


def _converter(field: FieldDescriptor) -> _Convert | None:
    """None if the field's value is plain already."""
    if not field.is_repeated:
        return _item_converter(field)
    if field.message_type and field.message_type.GetOptions().map_entry:
        convert = _item_converter(field.message_type.fields_by_name["value"]) or (lambda value, _: value)
        return lambda items, room: {_key(key): convert(items[key], room) for key in sorted(items)}
    if each := _item_converter(field):
        return lambda items, room: [each(item, room) for item in items]
    return lambda items, _: list(items)


def _item_converter(field: FieldDescriptor) -> _Convert | None:
    if field.message_type:
        return _message
    if not (enum := field.enum_type):
        return None
    if enum.full_name == "google.protobuf.NullValue":
        return lambda *_: None
    names = {number: value.name for number, value in enum.values_by_number.items()}
    return lambda number, _: names.get(number) or str(number)


def _key(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)
