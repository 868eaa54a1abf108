"""Records in, columns out. Each record goes to the quickest decoder that takes it, and last to the authority."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from stream_nb.arrays import Bytes, Floats, Ints, kernel
from stream_nb.codec.authority import Rejection, check_bytes, judge, parse
from stream_nb.codec.mapping import Mapping
from stream_nb.codec.shapes import DEFAULT_WEIGHT, Decode, Shape, event_type, fitting_shape
from stream_nb.events import MAX_NESTING, MAX_RECORD_BYTES
from stream_nb.fields import STANDARD, Fields
from stream_nb.model.batch import Batch
from stream_nb.model.kinds import conform
from stream_nb.model.settings import ModelSettings
from stream_nb.model.values import epoch_ms, label_text
from stream_nb.records import Blobs

_SAMPLE = 64  # misfits to look at before a shape is rebuilt
_BLOCK_VALUES = 4096  # so few Python floats at a time stay in the processor's cache
_LONG_DIGITS = 2000  # pydantic refuses numbers over twice this long, even in a field that msgspec only skips
_PLAIN, _UNUSUAL, _LONG_NUMBER = 0, 1, 2


@dataclass(frozen=True, slots=True)
class Decoded:
    """The valid events of a batch in their order, and why the other records are not."""

    rows: Ints  # where in the batch each event was
    features: Batch
    fields: dict[str, list[Any]]  # the top-level fields that were asked for
    rejections: dict[int, Rejection]

    def labels(self) -> list[str]:
        labels = self.fields["label"]
        return labels if all(isinstance(label, str) for label in set(labels)) else list(map(label_text, labels))

    def weights(self) -> Floats:
        weights = self.fields["weight"]
        return np.ones(len(weights)) if weights.count(DEFAULT_WEIGHT) == len(weights) else np.array(weights, np.float64)

    def times_ms(self) -> Floats:
        """NaN where an event has no timestamp."""
        times = self.fields["timestamp"]
        if times.count(None) == len(times):
            return np.full(len(times), np.nan)
        return np.array(list(map(epoch_ms, times)) if datetime in set(map(type, times)) else times, np.float64)

    def take(self, events: Ints, rejections: dict[int, Rejection]) -> "Decoded":
        fields = {name: list(map(column.__getitem__, events.tolist())) for name, column in self.fields.items()}
        return Decoded(self.rows[events], self.features[events], fields, self.rejections | rejections)


class Decoder:
    """The result never depends on what was decoded before; only the speed does."""

    def __init__(
        self, labelled: bool, fields: Sequence[str], settings: ModelSettings, places: Fields = STANDARD
    ) -> None:
        """`fields` are the parts of the events that are wanted beside their features."""
        self._fields, self._kinds, self._mapping = fields, settings.features, Mapping(places, labelled)
        self._event = event_type(labelled)
        self._decode_any: Decode = (
            msgspec.json.Decoder(self._event).decode if places == STANDARD else self._decode_mapped
        )
        self._shape: Shape | None = None
        self._misfits: list[bytes | None] = []
        self._patience = self._countdown = _SAMPLE

    def decode(self, blobs: Blobs) -> Decoded:
        decoded = self._parse(blobs)
        features, errors = conform(decoded.features, self._kinds)
        decoded = replace(decoded, features=features)
        if not errors:
            return decoded
        rejections = {int(decoded.rows[i]): Rejection("bad_value", reason) for i, reason in errors.items()}
        return decoded.take(np.delete(np.arange(len(features)), list(errors)), rejections)

    def _parse(self, blobs: Blobs) -> Decoded:
        values = blobs.tolist()
        self._screen(blobs, values)
        fields: dict[str, list[Any]] = {name: [] for name in self._fields}
        fitting, misfit_rows = self._decode_fitting(values, fields)
        if not misfit_rows:
            return Decoded(np.arange(len(values)), fitting, fields, {})

        events, declined = _attempt(self._decode_any, [values[row] for row in misfit_rows])
        verdicts = dict(zip(np.delete(misfit_rows, declined).tolist(), events, strict=True))
        verdicts |= {misfit_rows[i]: judge(blobs.item(misfit_rows[i]), self._mapping) for i in declined}
        rejections = {
            row: verdicts[row] for row in map(misfit_rows.__getitem__, declined) if isinstance(verdicts[row], Rejection)
        }
        accepted = [row for row, verdict in verdicts.items() if verdict is not None and row not in rejections]
        self._observe([values[row] for row in accepted[:_SAMPLE]], len(accepted))
        events = list(map(verdicts.__getitem__, accepted))
        for name, column in fields.items():
            column += map(attrgetter(name), events)
        features = Batch.of(list(map(attrgetter("features"), events)))
        features = fitting.followed_by(features) if len(fitting) else features
        rows = np.append(np.delete(np.arange(len(values)), misfit_rows), accepted).astype(np.int64)
        return Decoded(rows, features, fields, {}).take(np.argsort(rows, kind="stable"), rejections)

    def _decode_mapped(self, value: bytes) -> Any:
        if not isinstance(record := msgspec.json.decode(value), dict):
            raise msgspec.DecodeError
        return None if (event := self._mapping.event(record)) is None else msgspec.convert(event, self._event)

    def _decode_fitting(self, values: list[bytes | None], fields: dict[str, list[Any]]) -> tuple[Batch, list[int]]:
        """The features of the events that fit the shape, and the rows that do not."""
        if not (shape := self._shape):
            return Batch.of([]), list(range(len(values)))
        numbers, symbols = shape.numbers, shape.symbols
        matrix, found, count, misfit_rows = np.empty((len(values), len(numbers))), list[Any](), 0, []
        step = _BLOCK_VALUES // (len(numbers) + len(symbols) + 4) + 1
        for first in range(0, len(values), step):
            events, declined = _attempt(shape.decode, values[first : first + step])
            shape.unpack(events, matrix[count : count + len(events)], found, fields)
            count += len(events)
            misfit_rows += [first + row for row in declined]
        return Batch.dense(numbers, matrix[:count], symbols, found), misfit_rows

    def _screen(self, blobs: Blobs, values: list[bytes | None]) -> None:
        """Blank what msgspec would let pass in the fields it skips, so that it is left to the authority."""
        kinds = np.zeros(len(blobs), np.uint8)
        _classify(blobs.data, blobs.starts, blobs.lengths, kinds)
        for row in np.flatnonzero(kinds).tolist():
            if kinds[row] == _LONG_NUMBER or check_bytes(values[row]):
                values[row] = b""

    def _observe(self, sample: list[bytes | None], misfits: int) -> None:
        """Reshape once enough events have not fitted, and ever more rarely, so that new keys cannot force rebuilds."""
        self._misfits = (self._misfits + sample)[-_SAMPLE:]
        self._countdown -= misfits
        if self._countdown <= 0:
            records = [record for record in map(parse, self._misfits) if isinstance(record, dict)]
            self._shape = fitting_shape(self._mapping, self._shape, records)
            self._patience = self._countdown = min(2 * self._patience, 100_000)


def _attempt(decode: Decode, values: Sequence[bytes | None]) -> tuple[list[Any], list[int]]:
    """The events that `decode` accepts, and the positions of the values that it declines."""
    events: list[Any] = []
    declined: list[int] = []
    remaining = map(decode, values)
    while True:
        try:
            events.extend(remaining)  # keeps what came before a failure, and goes on after it
        except msgspec.DecodeError:
            declined.append(len(events) + len(declined))
        else:
            return events, declined


@kernel
def _classify(data: Bytes, starts: Ints, lengths: Ints, kinds: Bytes) -> None:
    for i in range(len(starts)):
        start, length = starts[i], lengths[i]
        brackets, bits = np.uint32(0), np.uint8(0)
        for k in range(length):
            byte = data[np.uint64(start + k)]
            brackets = np.uint32(brackets + (np.uint8(byte | 0x20) == 0x7B))  # [ or {
            bits = np.uint8(bits | byte)
        if not 0 < length <= MAX_RECORD_BYTES or brackets > MAX_NESTING or bits >= 0x80:
            kinds[i] = _UNUSUAL
        for at in range(start, start + length - _LONG_DIGITS, _LONG_DIGITS):
            digits = 0
            while digits < _LONG_DIGITS and 0x30 <= data[at + digits] <= 0x39:
                digits += 1
            if digits == _LONG_DIGITS:
                kinds[i] = _LONG_NUMBER
