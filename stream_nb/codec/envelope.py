"""Taking a record out of Kafka Connect's or Debezium's envelope, with its values decoded."""

from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json

from stream_nb.codec.connect import Convert, converter, decode_untyped, decode_without_schema, event_time
from stream_nb.codec.notices import NO_BEFORE, warn_once
from stream_nb.data.values import check_label, children, label_text
from stream_nb.settings.fields import FLAT, Fields, choices, is_among

ROW = "after."  # what the paths in Debezium's row start with
_ROW_CHANGES = ("c", "r", "u")  # create, snapshot read and update
_OPERATIONS = (*_ROW_CHANGES, "d", "t", "m")  # delete, truncate and message
_BODIES = ("before", "after", "source", "message")  # a change has one or more of these
_ABSENT: Any = object()


class EnvelopeFault(NamedTuple):
    """Why a record cannot be opened."""

    fault: str
    advice: str = ""


_UNWRAPPED = EnvelopeFault(
    'the record is not in Debezium\'s envelope, with its "op" and "after"',
    f'for unwrapped rows, set [fields] envelope = "connect" and features = "{FLAT}"',
)


class Envelope:
    def __init__(self, fields: Fields, labelled: bool) -> None:
        self._fields, self._labelled = fields, labelled
        self._where = choices(fields.learn_where if labelled else fields.score_where)
        self._outer_paths = [path for path in (*self._where, fields.timestamp) if path]
        self._converters: deque[tuple[Any, Convert | None]] = deque(maxlen=32)  # of the latest schemas

    def open(self, record: dict[str, Any]) -> dict[str, Any] | EnvelopeFault | None:
        """The object that the `[fields]` paths refer to. None for deletes, tombstones and repeated labels."""
        if not self._fields.envelope:
            return record
        content = {key: value for key, value in record.items() if key not in ("schema", "payload")}
        payload = _parsed(record.get("payload")) if "schema" in record else record.get("payload")
        if isinstance(payload, dict):  # converters wrap records only if told to
            content |= payload
        if self._fields.envelope == "connect":
            return self._with_id_and_time(self._decoded(content, record.get("schema")))
        if not content and record.get("payload", _ABSENT) is None:
            return None  # the tombstone after a delete, as older converters wrap it
        if content.get("op") not in _OPERATIONS or not any(key.partition(".")[0] in _BODIES for key in content):
            return _UNWRAPPED
        return self._open_change(content, record.get("schema")) if content["op"] in _ROW_CHANGES else None

    def wrap(self, content: dict[str, Any]) -> dict[str, Any]:
        """The inverse of `open`."""
        if self._fields.envelope == "debezium":
            content = {"op": "c"} | content
        return {"payload": content} if self._fields.envelope else content

    def _open_change(self, change: dict[str, Any], schema: Any) -> dict[str, Any] | EnvelopeFault | None:
        is_update = self._labelled and change["op"] == "u" and "after" in change
        rows = {side: _parsed(change.get(side)) for side in (("before", "after") if is_update else ("after",))}
        rows = self._decoded(rows, schema)
        if isinstance(after := rows["after"], str):
            return EnvelopeFault('"after" is text, but not that of a JSON object')
        dotted = {key.removeprefix(ROW): value for key, value in change.items() if key.startswith(ROW)}  # from `wrap`
        row = after | dotted if isinstance(after, dict) else dotted
        # Filters and the timestamp may name a field of the envelope, where the row has none of that name.
        outer = {path: _at(change, path) for path in self._outer_paths if _at(row, path) is _ABSENT}
        outer = {path: value for path, value in outer.items() if value is not _ABSENT}
        if not row and not isinstance(after, dict):  # no row: rejected later, unless it is filtered out
            return {ROW + path: value for path, value in outer.items()}
        row |= outer
        if is_update and self._is_learned_already(row, rows["before"], outer, isinstance(change["after"], str)):
            return None
        return {"after": self._with_id_and_time(row)}

    def _is_learned_already(self, row: dict[str, Any], before: Any, outer: dict[str, Any], is_document: bool) -> bool:
        if (label := self._label_to_learn(row)) is None:
            return False
        # In a document a missing label means that there was none. In a table's row it means that it was not logged.
        if not isinstance(before, dict) or (not is_document and _at(before, self._fields.label) is _ABSENT):
            warn_once(NO_BEFORE)
            return False
        return self._label_to_learn(before | outer) == label

    def _label_to_learn(self, row: dict[str, Any]) -> str | None:
        """None for a row that is filtered out, so that the first update to pass the filter is learned."""
        if all(is_among(_at(row, path), wanted) for path, wanted in self._where.items()):
            with suppress(ValueError):
                return label_text(check_label(_at(row, self._fields.label)))
        return None

    def _with_id_and_time(self, row: dict[str, Any]) -> dict[str, Any]:
        if type(id := _at(row, self._fields.id)) is int and abs(id) >= 2**64:  # a decimal key may have 38 digits
            row = row | {self._fields.id: str(id)}
        given = _at(row, path) if (path := self._fields.timestamp) else None
        return row if (time := event_time(given)) is given else row | {path: time}

    def _decoded(self, content: dict[str, Any], schema: Any) -> dict[str, Any]:
        content = {key: decode_untyped(value) for key, value in content.items()}
        convert = self._converter(schema) if schema else decode_without_schema
        return convert(content) if convert else content

    def _converter(self, schema: Any) -> Convert | None:
        for known, convert in self._converters:
            if known is schema or known == schema:
                return convert
        self._converters.appendleft((schema, convert := converter(schema)))
        return convert


def _parsed(value: Any) -> Any:
    """MongoDB's connectors send a document as JSON text."""
    if isinstance(value, str):
        with suppress(ValueError):
            if isinstance(document := from_json(value), dict):
                return document
    return value


def value_at(node: Any, path: str) -> Any:
    """The value at a dotted path, or None."""
    return None if (value := _at(node, path)) is _ABSENT else value


def _at(node: Any, path: str) -> Any:
    """The value at a dotted path. Keys may have dots of their own."""
    if isinstance(node, dict) and (path in node or "." not in path):
        return node.get(path, _ABSENT)
    for key, value in children(node) or ():
        if str(key) == path:
            return value
        if path.startswith(f"{key}.") and (found := _at(value, path.removeprefix(f"{key}."))) is not _ABSENT:
            return found
    return _ABSENT
