"""Converts input records to entries of the join topic, and entries to labelled events or dead letters."""

import json
from collections import Counter
from dataclasses import dataclass, field
from itertools import compress

import msgspec
import numpy as np
from pydantic_core import from_json

from stream_nb.codec.connect import Malformed
from stream_nb.codec.decode import Decoder
from stream_nb.codec.encode import DEAD_LETTER_KEY_BYTES, dead_letters
from stream_nb.codec.mapping import Mapping
from stream_nb.codec.skips import SkipMatcher
from stream_nb.codec.validation import Rejection
from stream_nb.data.events import MAX_NAME_LENGTH
from stream_nb.data.records import Blobs, Records
from stream_nb.data.values import epoch_ms, is_ignored
from stream_nb.service.joiner.join_topic import Entry, encode
from stream_nb.service.joiner.labels import LabelReader
from stream_nb.settings import Settings
from stream_nb.settings.fields import STANDARD

NO_EVENT = Rejection("no_event", "no event with this id came within the wait")
_NO_ID = b"\xff"  # not UTF-8, so no id starts with it
_LABEL_ROOM = 6 * MAX_NAME_LENGTH + 72  # bytes for the timing's header and the longest label, all of it escaped

_json = msgspec.json.Encoder().encode


@dataclass
class Converted:
    pairs: list[tuple[bytes, bytes]] = field(default_factory=list)  # id and entry
    rejections: dict[int, Rejection] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)


class _Event(msgspec.Struct, omit_defaults=True, gc=False):
    """The parts that a labelled event keeps. The learner validates the timestamp and the weight."""

    features: msgspec.Raw
    id: object = None
    timestamp: object = None
    weight: object = None


class _Label(msgspec.Struct, array_like=True, gc=False):
    """A label, with enough of its record for a dead letter."""

    label: str
    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes


_read_event = msgspec.json.Decoder(_Event).decode
_read_label = msgspec.msgpack.Decoder(_Label).decode


class EventConverter:
    """Keeps of each event only what its labelled event needs, in the shape that learners are set to read."""

    def __init__(self, settings: Settings, capacity: int) -> None:
        self._decoder = Decoder(labelled=False, settings=settings.model, places=settings.fields)
        fields = settings.fields.model_copy(update={"use": (), "ignore": ()} if settings.keep_ignored else {})
        self._reading, self._writing = Mapping(fields, labelled=False), Mapping(fields, labelled=True)
        self._room = capacity - _LABEL_ROOM - len(_json(self._writing.paths["label"]))
        self._kinds = {} if settings.keep_ignored else settings.model.features
        self._as_written = fields == STANDARD and "ignore" not in self._kinds.values()
        self._matcher = SkipMatcher(settings.event_skips, settings.fields)

    def convert(self, records: Records, times_ms: list[int]) -> Converted:
        """Bad events are only counted. The scorer writes their dead letters, and a record must not get two."""
        decoded, values, converted = self._decoder.decode(records.values), records.values.tolist(), Converted()
        converted.left_out["events cannot be joined: they are not valid"] = len(decoded.rejections)
        entries: dict[int, tuple[bytes, Entry]] = {}
        for row, id in zip(decoded.rows.tolist(), decoded.ids, strict=True):
            if id is None:
                converted.left_out['events cannot be joined: they have no "id"'] += 1
                continue
            key, value, time_ms = str(id).encode(), values[row] or b"", times_ms[row]
            body, timestamp = self._trimmed(value, time_ms) or self._rewritten(value, time_ms)
            if len(key) + len(body) > self._room:
                converted.left_out["events cannot be joined: they are too large to add a label to"] += 1
            else:
                entries[row] = key, Entry(False, time_ms, body, _own_ms(timestamp, time_ms))
        if self._matcher.skips:
            self._empty_skipped(records.values[np.array([*entries], np.int64)], [e for _, e in entries.values()])
        converted.pairs = [(key, encode(entry)) for key, entry in entries.values()]
        return converted

    def _empty_skipped(self, values: Blobs, entries: list[Entry]) -> None:
        """A skipped event still waits, without its features, so that its label does not look like a stray one."""
        own_ms = np.array([entry.time_ms if entry.own_ms is None else entry.own_ms for entry in entries], np.float64)
        for entry in compress(entries, self._matcher.any_covers(values, own_ms)):
            entry.body = b""

    def _trimmed(self, value: bytes, time_ms: int) -> tuple[bytes, object] | None:
        """The fast path: copy the features as they were written. None if they must be rewritten."""
        if not self._as_written:
            return None
        try:
            event = _read_event(value)
        except msgspec.DecodeError:  # such as for NaN, which events may contain
            return None
        if (timestamp := event.timestamp) is None:
            event.timestamp = time_ms
        return _json(event), timestamp

    def _rewritten(self, value: bytes, time_ms: int) -> tuple[bytes, object]:
        given = self._reading.event(from_json(value)) or {}
        kept = {part: given[part] for part in _Event.__struct_fields__ if given.get(part) is not None}
        kept["features"] = {
            name: v
            for name, v in given["features"].items()
            # The decoder has not checked the features that `[fields]` leaves out.
            if not (is_ignored(name, self._kinds) or isinstance(v, Malformed) or len(name) > MAX_NAME_LENGTH)
        }
        record = self._writing.record({"timestamp": time_ms} | kept)
        return json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode(), kept.get("timestamp")


def dropped_skip_features(settings: Settings) -> list[str]:
    """The features that a skip names and that are not copied, unless ignored ones are kept."""
    mapping, named = Mapping(settings.fields, labelled=False), {name for s in settings.skip for name in s.where}
    given = mapping.event(mapping.record({"features": dict.fromkeys(named, 0)})) or {}
    kept = {name for name in given.get("features", ()) if not is_ignored(name, settings.model.features)}
    return [] if settings.keep_ignored else sorted(named - kept - {settings.fields.id})


def _own_ms(timestamp: object, time_ms: int) -> int | None:
    """A record's "timestamp" field, if it is valid and before the record's time. A later one is a wrong clock's."""
    try:
        own_ms = None if timestamp is None else epoch_ms(timestamp)
    except ValueError:
        return None
    return int(own_ms) if own_ms is not None and own_ms < time_ms else None


def convert_labels(reader: LabelReader, records: Records, times_ms: list[int], capacity: int) -> Converted:
    converted = Converted()
    rows = zip(records.offsets.tolist(), records.keys.tolist(), records.values.tolist(), strict=True)
    for row, (offset, key, value) in enumerate(rows):
        if (label := reader.read(value, converted.left_out)) is None:
            continue
        if not isinstance(label, Rejection):
            own_ms = _own_ms(label.timestamp, times_ms[row])
            value = _json({"id": label.id, "label": label.label} | ({} if own_ms is None else {"timestamp": own_ms}))
            # Keep one byte more of the key than a dead letter shows, so that the letter is marked as truncated.
            key = key and key[: DEAD_LETTER_KEY_BYTES + 1]
            body = encode(_Label(label.label, records.topic, records.partition, offset, key, value))
            id, entry = str(label.id).encode(), encode(Entry(True, times_ms[row], body, own_ms))
            if len(id) + len(entry) <= capacity:
                converted.pairs.append((id, entry))
                continue
            label = Rejection("too_large", f"it passes the limit of {capacity:,} bytes for joining")
        converted.rejections[row] = label
        # Pairers count unreadable labels, since each may have been some event's label.
        converted.pairs.append((b"%s%d" % (_NO_ID, offset), encode(Entry(True, times_ms[row], b""))))
    if reader.unseen_path:
        warning = (
            f"labels took their records' times, as none so far has {reader.unseen_path!r}, so history is held for the "
            "whole wait: check [label_fields] timestamp and, if it was wrong, send those labels again"
        )
        converted.left_out[warning] = len(converted.pairs) - len(converted.rejections)
    return converted


def label_of(body: bytes) -> str:
    return _read_label(body).label


def labelled_event(event: bytes, path: str, label: str) -> bytes:
    return b"%s,%s:%s}" % (event[:-1], _json(path), _json(label))


def unmatched_letter(body: bytes, payloads: bool) -> tuple[bytes | None, bytes | None]:
    """A label's dead letter, which names the record that the user sent."""
    label = _read_label(body)
    keys, values, offsets = Blobs.of([label.key]), Blobs.of([label.value]), np.array([label.offset])
    records = Records(label.topic, label.partition, offsets, np.zeros(1, np.int64), keys, values, label.offset + 1)
    letter = dead_letters(records, {0: NO_EVENT}, "joiner", payloads)
    return letter.keys.item(0), letter.values.item(0)
