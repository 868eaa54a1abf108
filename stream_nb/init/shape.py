"""Working out `[fields]` from records: their envelope, and where the label, the id and the time are."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import islice
from typing import Any

from stream_nb.codec.connect import event_time
from stream_nb.codec.envelope import Envelope
from stream_nb.codec.validation import Rejection, parse_wrapped
from stream_nb.data.values import MAX_EVENT_FEATURES, epoch_ms, flattened
from stream_nb.errors import Refusal
from stream_nb.files.chunks import listed
from stream_nb.files.layout import find
from stream_nb.model.kinds.number_rules import CLOCK, CODE, NEARLY_ALL, suggestion_of
from stream_nb.settings import Settings
from stream_nb.settings.fields import FLAT, PARTS, Fields

Row = dict[str, Any]
Columns = dict[str, list[Any]]  # the values at each dotted path, without the nulls

_LABEL_NAMES = ("label", "target", "class")
_ID = re.compile(r"\S{1,64}")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_YEARS_MS = 946_684_800_000, 4_102_444_800_000  # 2000 to 2099
_MIXED_SHARE = 0.05  # of records without a label. Fewer are taken for faults, which should be dead letters.


def fields_of(values: list[bytes], given: Mapping[str, str], settings: Settings) -> Fields:
    """The paths in `given` hold, and so does what the settings' own `[fields]` sets."""
    found: Row = settings.fields.model_dump(exclude_defaults=True)
    records = _parsed(values)
    found.setdefault("envelope", _envelope(records))
    if not (opened := _opened(records, found["envelope"])):
        raise Refusal("no sampled record holds a row: check the topic, and [fields] envelope")
    nested = sum(isinstance(record.get("features"), dict) for record in opened) > len(opened) / 2
    root = found.setdefault("features", "features" if nested else FLAT)
    rows = [dict(islice(flattened(record), MAX_EVENT_FEATURES)) for record in opened]
    columns = _columns(rows)
    found |= {part: _path(name, part, columns) for part, name in given.items()}
    label = found["label"] = found.get("label") or _label(columns)
    labelled = [row for row in rows if row.get(label) is not None]
    if len(rows) - len(labelled) > _MIXED_SHARE * len(rows) or settings.labelled_topic == settings.unlabelled_topic:
        found.setdefault("mixed", True)

    # The id and the time must be in the records to be scored too.
    taken = {found.get(part) for part in PARTS}
    free = {
        path: column
        for path, column in _columns(labelled).items()
        if len(columns[path]) >= NEARLY_ALL * len(rows) and path not in taken and not path.startswith(f"{root}.")
    }
    clocks = [path for path, column in free.items() if _is_clock(path, column, bool(found["envelope"]))]
    ids = [path for path, column in free.items() if path not in clocks and _is_id(path, column)]
    id = min(ids, key=lambda path: (path != "id", suggestion_of(path) != CODE, path.count(".")), default=None)
    clock = min(clocks, key=lambda path: _rank_of_clock(path, free[path], label), default=None)
    # A field that only has a part's usual name is a feature in a flat record. Beside "features" it keeps its meaning.
    for part, path in {"id": id, "timestamp": clock}.items():
        found.setdefault(part, path or ("" if part in columns and (root == FLAT or part in taken) else part))
    return Fields(**found)


def _parsed(values: list[bytes]) -> list[Row]:
    parsed = list(map(parse_wrapped, values))
    records = [record for record in parsed if isinstance(record, dict)]
    if len(records) < len(parsed) / 2:
        reasons = Counter(why.reason for why in parsed if isinstance(why, Rejection))
        raise Refusal(f"most of the sampled records cannot be read: {reasons.most_common(1)[0][0]}")
    return records


def _envelope(records: list[Row]) -> str | None:
    def envelope(record: Row) -> str | None:
        wrapped = record.keys() == {"schema", "payload"}
        content = record["payload"] if wrapped else record
        if isinstance(content, dict) and "op" in content and ("after" in content or "before" in content):
            return "debezium"
        return "connect" if wrapped else None

    return Counter(map(envelope, records)).most_common(1)[0][0]


def _opened(records: list[Row], envelope: Any) -> list[Row]:
    opened = map(Envelope(Fields(envelope=envelope, id="", timestamp=""), labelled=False).open, records)
    rows = [record for record in opened if isinstance(record, dict)]
    return [row["after"] for row in rows if "after" in row] if envelope == "debezium" else rows


def _columns(rows: list[Row]) -> Columns:
    columns = defaultdict(list)
    for row in rows:
        for path, value in row.items():
            if value is not None:
                columns[path].append(value)
    return dict(columns)


def _path(name: str, part: str, columns: Columns) -> str:
    """The field of this name, or else the only one whose path ends in it."""
    ending = [path for path in columns if path.endswith(f".{name}")]
    if path := find(name, columns) or (ending[0] if len(ending) == 1 else None):
        return path
    raise Refusal(f"no sampled record has {name!r}: choose one of {listed(list(ending or columns)[:40])} with --{part}")


def _label(columns: Columns) -> str:
    named = [path for path in columns if path.rpartition(".")[2].lower() in _LABEL_NAMES]
    if "label" in named or len(named) == 1:
        return "label" if "label" in named else named[0]
    counts = {path: len(set(map(str, column))) for path, column in columns.items()}
    likely = sorted(counts, key=lambda path: (counts[path] < 2, counts[path]))
    raise Refusal(f"say which field is the label: choose one of {listed(likely[:20])} with --label")


def _is_id(path: str, column: list[Any]) -> bool:
    """Short strings that do not repeat. Numbers must also be named as ids are, and then a few may repeat."""
    named = suggestion_of(path) == CODE
    if not all(_ID.fullmatch(v) if isinstance(v, str) else named and _is_whole(v) for v in column):
        return False
    is_amount = not named and all(re.fullmatch(r"-?\d+\.\d+", value) for value in column)
    return not is_amount and len(set(column)) >= (0.5 if path == "id" else 0.9 if named else 0.99) * len(column)


def _is_whole(value: Any) -> bool:
    return type(value) is int and abs(value) < 2**64


def _is_clock(path: str, column: list[Any], enveloped: bool) -> bool:
    """ISO 8601 dates, or epoch milliseconds under a name such as `created`. Birthdays and the like are too old."""
    named, times = suggestion_of(path) == CLOCK, 0
    for value in column:
        if not (_ISO_DATE.match(value) if isinstance(value, str) else named):
            return False
        try:
            times += _YEARS_MS[0] <= (epoch_ms(event_time(value) if enveloped else value) or 0) < _YEARS_MS[1]
        except ValueError:
            return False
    return times >= NEARLY_ALL * len(column)


def _rank_of_clock(path: str, column: list[Any], label: str) -> tuple[bool, bool, bool]:
    """The event's own time comes before one beside the label, and before one that many events share."""
    beside_label = "." in label and path.startswith(f"{label.rpartition('.')[0]}.")
    return path != "timestamp", beside_label, len(set(column)) < len(column) / 2
