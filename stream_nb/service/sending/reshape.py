"""Writing events in the shape that `[fields]` gives their topics."""

from typing import Any

import msgspec

from stream_nb.codec.validation import Rejection, parse
from stream_nb.data.records import Blobs, Messages
from stream_nb.data.values import flat_features
from stream_nb.errors import Refusal
from stream_nb.settings import Settings
from stream_nb.settings.fields import FLAT, PARTS, Fields, choices

Record = dict[str, Any]


def require_writable(fields: Fields, settings: Settings) -> None:
    """Call before writing events: plain JSON would break the other consumers of a connector's or a registry's topic."""
    if fields.envelope:
        why = f'[fields] envelope = "{fields.envelope}" means that a connector writes the topics'
    elif settings.schema_registry_url and not fields.is_standard:
        why = "[fields] and schema_registry_url together mean that the topics' records have a schema of their own"
    else:
        return
    raise Refusal(f"{why}, and stream-nb sends only plain JSON: send these events with the topics' own producer")


def reshaped(events: Messages, fields: Fields, labelled: bool) -> tuple[Messages, dict[int, Rejection]]:
    """The events as their topic's records, and why some have no such record. All other values stay as they are."""
    if fields.is_standard:
        return events, {}
    keys, values, rejections = events.keys.tolist(), events.values.tolist(), {}
    for row, value in enumerate(values):
        if isinstance(event := parse(value), dict) and is_standard_event(event, fields):
            if not fields.id and event.get("id") is not None:
                keys[row] = str(event["id"]).encode()
            try:
                values[row] = msgspec.json.encode(record_of(event, fields, labelled))
            except ValueError as why:
                rejections[row] = Rejection("wrong_shape", str(why))
    return Messages(Blobs.of(keys), Blobs.of(values)), rejections


def is_standard_event(record: Record, fields: Fields) -> bool:
    """False for a record that is in the topics' shape already, which may have a "features" object too."""
    shares_name = fields.features.partition(".")[0] == "features"
    return isinstance(record.get("features"), dict) and (not shares_name or record.keys() <= {"features", *PARTS})


def record_of(event: Record, fields: Fields, labelled: bool) -> Record:
    """Raises ValueError if the record would not be read back as this event.

    >>> record_of({"features": {"x": 1}, "label": "a"}, Fields(features=".", label="review.verdict"), True)
    {'x': 1, 'review': {'verdict': 'a'}}
    """
    record: Record = {}
    if fields.features == FLAT:
        record |= event["features"]
    else:
        _put(record, fields.features, dict(event["features"]))
    taken = flat_features(record)
    for part in PARTS:
        path, value = getattr(fields, part), event.get(part)
        if taken.get(path) is not None and (value is not None or part == "label"):
            raise ValueError(f"a feature is at {path!r}, where [fields] has the {part}: give it as the {part}")
        if path and value is not None:
            _put(record, path, value)
        elif value is not None and part != "id":  # the record's key carries the id
            raise ValueError(f"the topic's records have no {part}: leave it out, or set [fields] {part}")
    for path, wanted in choices(fields.learn_where if labelled else fields.score_where).items():
        if (given := flat_features(record).get(path)) is None:
            _put(record, path, wanted[0])
        elif given not in wanted:
            raise ValueError(f"{path!r} is {given!r}, so the filter in [fields] would pass over the event")
    return record


def _put(node: Record, path: str, value: Any) -> None:
    """Nests the value. Where a key is in the way, the rest of the path is one dotted key, which is read alike."""
    key, dot, rest = path.partition(".")
    if dot and path not in node and isinstance(node.setdefault(key, {}), dict):
        _put(node[key], rest, value)
    else:
        node[path] = value
