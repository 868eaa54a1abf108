"""Records in, columns out. Most records take the fast path of columns.py, and the rest go to validation.py."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from operator import itemgetter
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta
from pydantic_core import to_json

from stream_nb.codec.columns import ColumnReader
from stream_nb.codec.mapping import Mapping
from stream_nb.codec.notices import DecimalWatch
from stream_nb.codec.streams import distinct, plain_strings
from stream_nb.codec.times import read_times, time_or_nan
from stream_nb.codec.validation import Rejection, parse_wrapped, validate_record
from stream_nb.data.arrays import Floats, Ints, Mask
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.events import MAX_ID_LENGTH, MAX_NAME_LENGTH
from stream_nb.data.names import Coded
from stream_nb.data.records import Blobs
from stream_nb.data.values import MAX_TIMESTAMP_MS, MAX_WEIGHT, epoch_ms, label_text
from stream_nb.model.kinds.conform import conform
from stream_nb.model.settings import ModelSettings
from stream_nb.settings.fields import STANDARD, Fields, is_among
from stream_nb.settings.output import Output

# Types with which msgspec checks a whole column in C. They are at least as strict as the pydantic models.
_WHOLE = Annotated[int, Meta(gt=-(2**63), le=2**63 - 1)]
_WHOLE_FLOAT = Annotated[float, Meta(multiple_of=1, gt=-(2**53), lt=2**53)]
_PARTS: dict[str, Any] = {
    "id": Annotated[str, Meta(max_length=MAX_ID_LENGTH)] | _WHOLE | None,
    "label": Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)] | _WHOLE | _WHOLE_FLOAT | bool,
    "weight": Annotated[float, Meta(ge=0, le=MAX_WEIGHT)] | None,
    "timestamp": Annotated[float, Meta(ge=0, le=MAX_TIMESTAMP_MS)] | str | None,
}
_COLUMN_READERS = {part: msgspec.msgpack.Decoder(list[kind]).decode for part, kind in _PARTS.items()}  # type: ignore[valid-type]


@dataclass(slots=True)
class Decoded:
    """The valid events of a batch in their order, and why each invalid record was rejected."""

    rows: Ints  # where in the batch each event was
    features: Batch
    parts: dict[str, Sequence[Any]]  # columns: the id and, for labelled events, the label, weight and timestamp
    rejections: dict[int, Rejection]
    scored_times_ms: Floats | None = None  # in place of a timestamp column, for events that get a prediction

    @property
    def ids(self) -> list[Any]:
        return list(self.parts["id"])

    def labels(self) -> Coded[str]:
        labels = Coded.of(self.parts["label"])
        all_text = all(isinstance(label, str) for label in labels.distinct)
        return labels if all_text else Coded.of(map(label_text, self.parts["label"]))

    def weights(self) -> Floats:
        weights = self.parts["weight"]
        return np.ones(len(weights)) if _all_none(weights) else np.nan_to_num(np.array(weights, np.float64), nan=1)

    def times_ms(self) -> Floats:
        """NaN where an event has no timestamp."""
        if self.scored_times_ms is not None:
            return self.scored_times_ms
        times = self.parts["timestamp"]
        if _all_none(times):
            return np.full(len(times), np.nan)
        return np.array([epoch_ms(time) if type(time) is datetime else time for time in times], np.float64)

    def labelled(self, timed: bool = False) -> LabelledBatch:
        """Reading the times costs more than all the rest, so they are left out unless `timed`."""
        return LabelledBatch(self.features, self.labels(), self.weights(), self.times_ms() if timed else None)

    def take(self, events: Ints) -> Self:
        parts: dict[str, Sequence[Any]] = {
            name: list(map(list(column).__getitem__, events.tolist())) for name, column in self.parts.items()
        }
        times = None if self.scored_times_ms is None else self.scored_times_ms[events]
        return type(self)(self.rows[events], self.features[events], parts, self.rejections, times)


class Decoder:
    """The result never depends on what was decoded before; only the speed does. Threads may share it."""

    def __init__(
        self, labelled: bool, settings: ModelSettings, places: Fields = STANDARD, output: Output | None = None
    ) -> None:
        """With `output`, it also reads what predictions repeat: the events' times, and the part "kept"."""
        self._settings, self._mapping = settings, Mapping(places, labelled, output.keep if output else ())
        self._output = output
        self._parts = list(_PARTS) if labelled else ["id"]
        wanted = [*self._parts, "label"] if places.mixed else self._parts
        wanted = [*wanted, "timestamp"] if output else wanted
        paths = [self._mapping.paths[part] for part in wanted if part in self._mapping.paths]
        self._streamed = list(dict.fromkeys([*paths, *self._mapping.conditions, *self._mapping.kept]))
        self._columns = ColumnReader(self._mapping, self._streamed)
        self._decimals = None if places == STANDARD else DecimalWatch(settings.features)

    def decode(self, blobs: Blobs) -> Decoded:
        decoded, settled = self._read_envelopes(blobs) if self._mapping.fields.envelope else self._read_fast(blobs)
        if len(settled) < len(blobs):
            decoded = self._with_validated(decoded, blobs, np.delete(np.arange(len(blobs)), settled).tolist())
        if self._decimals:
            self._decimals.look(decoded.features, blobs, decoded.rows)
        return self.conformed(decoded)

    def conformed(self, decoded: Decoded) -> Decoded:
        """Convert each value to its feature's declared kind, and reject the events where that fails."""
        decoded.features, errors = conform(decoded.features, self._settings)
        if not errors:
            return decoded
        decoded.rejections |= {int(decoded.rows[i]): Rejection("bad_value", reason) for i, reason in errors.items()}
        return decoded.take(np.delete(np.arange(len(decoded.rows)), list(errors)))

    def _read_envelopes(self, blobs: Blobs) -> tuple[Decoded, Ints]:
        """Take each record out of its envelope, then read it by the fast path."""
        contents: list[bytes | None] = [None] * len(blobs)
        passed_over = []
        for row, value in enumerate(blobs.tolist()):
            if isinstance(record := parse_wrapped(value), dict):
                if (opened := self._mapping.envelope.open(record)) is None:
                    passed_over.append(row)
                elif isinstance(opened, dict):
                    contents[row] = to_json(opened)
        decoded, settled = self._read_fast(Blobs.of(contents))
        return decoded, np.append(settled, np.array(passed_over, np.int64))

    def _read_fast(self, blobs: Blobs) -> tuple[Decoded, Ints]:
        """Also returns the rows that need no further validation: the events, and the records filtered out."""
        rows, features, streams = self._columns.read(blobs)
        if _may_hold_vectors(features.names):
            rows, features = rows[:0], Batch.of([])
        decoded, streamed = Decoded(rows, features, {}, {}), dict(zip(self._streamed, streams, strict=True))
        selected, doubtful = self._selected(streamed, len(rows)), list[int]()
        for part in self._parts:
            stream = streamed.get(self._mapping.paths.get(part, "")) if len(rows) else None
            decoded.parts[part] = [None] * len(rows) if stream is None else _read_part(part, stream, doubtful)
        if (times := decoded.parts.get("timestamp")) and not _all_none(times) and str in map(type, times):
            decoded.parts["timestamp"] = _read_times(list(times), doubtful)
        if self._output:
            self._read_repeated(decoded, streamed)
        if not doubtful and selected is None:
            return decoded, rows
        selected, valid = np.ones(len(rows), bool) if selected is None else selected, np.ones(len(rows), bool)
        valid[doubtful] = False
        return decoded.take(np.flatnonzero(selected & valid)), rows[valid | ~selected]

    def _read_repeated(self, decoded: Decoded, streamed: dict[str, memoryview]) -> None:
        count, kept = len(decoded.rows), self._mapping.kept
        times = streamed.get(self._mapping.paths.get("timestamp", "")) if count else None
        decoded.scored_times_ms = np.full(count, np.nan) if times is None else read_times(times, count)
        if kept:
            columns = {name: msgspec.msgpack.decode(streamed[path]) for path, name in kept.items() if count}
            decoded.parts["kept"] = as_rows(columns)

    def _selected(self, streamed: dict[str, memoryview], count: int) -> Mask | None:
        """Which records pass the filters and are of this decoder's kind, labelled or not. None if all do."""
        mapping, selected = self._mapping, np.ones(count, bool)
        for name in mapping.conditions if count else ():
            selected &= _tested(streamed[name], partial(is_among, wanted=mapping.conditions[name]))
        if mapping.fields.mixed and count:
            selected &= _tested(streamed[mapping.paths["label"]], lambda label: (label is not None) == mapping.labelled)
        return selected if np.count_nonzero(selected) < count else None

    def _with_validated(self, decoded: Decoded, blobs: Blobs, rows: list[int]) -> Decoded:
        results = {row: validate_record(blobs.item(row), self._mapping) for row in rows}
        decoded.rejections = {row: result for row, result in results.items() if isinstance(result, Rejection)}
        events = {row: v for row, v in results.items() if v is not None and row not in decoded.rejections}
        if not events:
            return decoded
        for part, column in decoded.parts.items():
            decoded.parts[part] = [*column, *(getattr(event, part) for event in events.values())]
        if decoded.scored_times_ms is not None:
            times = [time_or_nan(event.timestamp) for event in events.values()]
            decoded.scored_times_ms = np.append(decoded.scored_times_ms, times)
        decoded.features = decoded.features.followed_by(Batch.of([event.features for event in events.values()]))
        decoded.rows = np.append(decoded.rows, list(events))
        return decoded.take(np.argsort(decoded.rows, kind="stable"))


def as_rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@lru_cache(4)
def _may_hold_vectors(names: tuple[str, ...]) -> bool:
    """Whether the names look like those of Spark's vectors, which only validation.py unpacks."""
    holders = [name.removesuffix("type") for name in names if name == "type" or name.endswith(".type")]
    return bool(holders) and not set(names).isdisjoint(f"{at}values{end}" for at in holders for end in ("", ".0"))


def _tested(stream: memoryview, test: Callable[[Any], bool]) -> Mask:
    values, codes = distinct(stream)
    return np.array([*map(test, msgspec.msgpack.decode(values))])[codes]


def _read_part(part: str, stream: memoryview, doubtful: list[int]) -> Sequence[Any]:
    """Adds to `doubtful` the positions of the values that are not surely valid."""
    if part != "label":
        return (part == "id" and plain_strings(stream, MAX_ID_LENGTH)) or _read_column(part, stream, doubtful)
    (labels, codes), odd = distinct(stream), list[int]()
    column = Coded(_read_column(part, labels, odd), codes)
    doubtful += np.isin(codes, odd).nonzero()[0].tolist() if odd else ()
    return column


def _read_column(part: str, stream: memoryview, doubtful: list[int]) -> list[Any]:
    try:
        return _COLUMN_READERS[part](stream)
    except msgspec.ValidationError:
        column: list[Any] = msgspec.msgpack.decode(stream)
    for i, value in enumerate(column):
        try:
            column[i] = msgspec.convert(value, _PARTS[part])
        except msgspec.ValidationError:
            doubtful.append(i)
    return column


def _read_times(column: list[Any], doubtful: list[int]) -> list[Any]:
    """A column of ISO dates becomes datetimes, to be made numbers only if they are used. Others become numbers."""
    with suppress(TypeError, ValueError, IndexError):
        if set(map(itemgetter(4), column)) == {"-"}:  # none is a numeral, which could pass for a date
            return list(map(datetime.fromisoformat, map(str.upper, column)))
    for i, value in enumerate(column):
        try:
            column[i] = epoch_ms(value)
        except ValueError:
            doubtful.append(i)
    return column


def _all_none(column: Sequence[Any]) -> bool:
    return column.count(None) == len(column)
