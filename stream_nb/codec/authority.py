"""The verdict on one record: the contract's event, or the reason for a dead letter."""

import re
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeVar

from pydantic import ValidationError

from stream_nb.events import MAX_NESTING, MAX_RECORD_BYTES, Cause, UnlabelledEvent

_STRINGS = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))

Event = TypeVar("Event", bound=UnlabelledEvent)


@dataclass(frozen=True, slots=True)
class Rejection:
    cause: Cause
    reason: str


def judge(value: bytes | None, contract: type[Event]) -> Event | Rejection:
    if rejection := check_bytes(value):
        return rejection
    try:
        return contract.model_validate_json(value or b"")
    except ValidationError as error:
        return _explain(error)


def check_bytes(value: bytes | None) -> Rejection | None:
    """The rules that hold for a whole record, its ignored fields too."""
    if not value:
        return Rejection("empty", f"the record's value is {'null' if value is None else 'empty'}")
    if len(value) > MAX_RECORD_BYTES:
        return Rejection("too_large", f"the record has {len(value):,} bytes; the limit is {MAX_RECORD_BYTES:,}")
    try:
        value.decode()
    except UnicodeDecodeError as error:
        return Rejection("not_utf8", f"the record is not UTF-8 (byte {error.start})")
    if value.count(b"[") + value.count(b"{") > MAX_NESTING and _depth(value) > MAX_NESTING:
        return Rejection("too_deep", f"the record nests more than {MAX_NESTING} levels deep")
    return None


def _depth(value: bytes) -> int:
    brackets = _STRINGS.sub(b"", value).translate(None, _NOT_BRACKETS)
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets), default=0)


def _explain(error: ValidationError) -> Rejection:
    first = error.errors(include_url=False)[0]
    place = ".".join(str(part)[:64] for part in first["loc"] if part != "[key]")
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "json_invalid":
        return Rejection("not_json", f"the record is not JSON: {message.removeprefix('Invalid JSON: ')}")
    if place == "label" and (first["type"] == "missing" or first["input"] is None):
        return Rejection("no_label", "the event has no label")
    if not place:
        return Rejection("wrong_shape", "the record is not a JSON object")
    if first["loc"] == ("features",):
        return Rejection("wrong_shape", 'the event has no "features" object')
    if first["type"] == "string_too_long":
        message = message.replace("String", "a name")
    return Rejection("bad_value", f"{place}: {message}")
