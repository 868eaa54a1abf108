"""Validating one record with pydantic, which has the last word: the result is an event or a rejection."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from stream_nb.codec.advice import for_missing_features, for_missing_label
from stream_nb.codec.connect import Malformed
from stream_nb.codec.envelope import EnvelopeFault
from stream_nb.codec.mapping import Mapping
from stream_nb.data.events import MAX_NESTING, MAX_RECORD_BYTES, Cause, LabelledEvent, UnlabelledEvent
from stream_nb.data.values import MAX_EVENT_FEATURES

_STRINGS = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_PAYLOAD = b'"payload":'


@dataclass(frozen=True, slots=True)
class Rejection:
    cause: Cause
    fault: str
    advice: str = ""  # the setting that would fit a topic of such records

    @property
    def reason(self) -> str:
        return f"{self.fault}: {self.advice}" if self.advice else self.fault


class _EventToScore(UnlabelledEvent):
    """With what its prediction repeats. That is not checked, since no fault in it keeps an event from being scored."""

    timestamp: Any = None
    kept: Any = None


def validate_record(value: bytes | None, mapping: Mapping) -> Any:
    """A LabelledEvent or an UnlabelledEvent, a Rejection, or None for a record that is not for this reader."""
    if not isinstance(found := _parse_and_find(value, mapping), tuple):
        return found
    record, event = found
    if not isinstance(event.get("features"), dict):
        advice = for_missing_features(record, mapping.fields)
        return Rejection("wrong_shape", f'the event has no "{mapping.place_of_features}" object', advice)
    if len(event["features"]) > MAX_EVENT_FEATURES:
        return Rejection("too_large", f"the event has over {MAX_EVENT_FEATURES:,} features")
    result = check(event, LabelledEvent if mapping.labelled else _EventToScore)
    if isinstance(result, Rejection) and result.cause == "no_label":
        return replace(result, advice=for_missing_label(record, event["features"], mapping.fields))
    return result


def find_event(value: bytes | None, mapping: Mapping) -> dict[str, Any] | Rejection | None:
    """Like `validate_record`, but the event's parts are not validated."""
    return found[1] if isinstance(found := _parse_and_find(value, mapping), tuple) else found


def _parse_and_find(value: bytes | None, mapping: Mapping) -> tuple[dict[str, Any], dict[str, Any]] | Rejection | None:
    if value is None and mapping.fields.envelope == "debezium":
        return None  # the tombstone after a delete
    if isinstance(record := parse_wrapped(value) if mapping.fields.envelope else parse(value), Rejection):
        return record
    if isinstance(opened := mapping.envelope.open(record), EnvelopeFault):
        return Rejection("wrong_shape", *opened)
    return None if opened is None or (event := mapping.find(opened)) is None else (record, event)


def parse(value: bytes | None) -> dict[str, Any] | Rejection:
    if rejection := check_bytes(value):
        return rejection
    try:
        record = from_json(value or b"")
    except ValueError as error:
        return Rejection("not_json", f"the record is not JSON: {error}")
    return record if isinstance(record, dict) else Rejection("wrong_shape", "the record is not a JSON object")


def parse_wrapped(value: bytes | None) -> dict[str, Any] | Rejection:
    """Like `parse`, but caches the leading schema that Kafka Connect repeats in every record."""
    if value and len(value) <= MAX_RECORD_BYTES and value.startswith(b'{"schema":'):
        head, _, rest = value.partition(b"," + _PAYLOAD)
        if rest and isinstance(first := _parse_head(head), dict):
            second = parse(b"{" + _PAYLOAD + rest)
            if isinstance(second, dict):
                return first | second
    return parse(value)


@lru_cache(32)
def _parse_head(head: bytes) -> dict[str, Any] | Rejection:
    return parse(head + b"}")


def check[Contract: BaseModel](record: dict[str, Any] | Rejection, contract: type[Contract]) -> Contract | Rejection:
    try:
        return record if isinstance(record, Rejection) else contract.model_validate(record)
    except ValidationError as error:
        return _explain(error)


def check_bytes(value: bytes | None) -> Rejection | None:
    """Check the limits that apply to the whole record, including its ignored fields."""
    if not value:
        return Rejection("empty", f"the record's value is {'null' if value is None else 'empty'}")
    if len(value) > MAX_RECORD_BYTES:
        return Rejection("too_large", f"the record has {len(value):,} bytes; the limit is {MAX_RECORD_BYTES:,}")
    if value[0] == 0 and len(value) >= 5:  # a schema registry's frame that the transport did not turn into JSON
        return Rejection(
            "not_decoded",
            f"the record looks framed for a schema registry (schema {int.from_bytes(value[1:5])}) and was not decoded: "
            "set schema_registry_url or, if it is set, see the log for why",
        )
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
    if place == "label" and (first["type"] == "missing" or first["input"] is None):
        return Rejection("no_label", "the event has no label")
    if isinstance(first["input"], Malformed):
        message = first["input"].reason
    if first["type"] == "string_too_long":
        message = message.replace("String", "a name")
    return Rejection("bad_value", f"{place}: {message}")
