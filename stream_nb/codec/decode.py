"""Records in, columns out. Each record goes to the quickest decoder that takes it, and last to the authority."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from stream_nb.arrays import Bytes, Floats, Ints, kernel
from stream_nb.codec.authority import Rejection, check_bytes, judge
from stream_nb.codec.shapes import DEFAULT_WEIGHT, Columns, Decode, Shape, event_decoder, features_of, fitting_columns
from stream_nb.events import MAX_NESTING, MAX_RECORD_BYTES, LabelledEvent, UnlabelledEvent
from stream_nb.model.batch import Batch
from stream_nb.model.kinds import conform
from stream_nb.model.settings import ModelSettings
from stream_nb.model.values import Features, epoch_ms, label_text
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

    def __init__(self, labelled: bool, fields: Sequence[str], settings: ModelSettings) -> None:
        self._labelled, self._fields, self._kinds = labelled, fields, settings.features
        self._contract = LabelledEvent if labelled else UnlabelledEvent
        self._decode_any = event_decoder(labelled)
        self._shape: Shape | None = None
        self._misfits: list[Features] = []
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

        misfits, declined = _attempt(self._decode_any, [values[row] for row in misfit_rows])
        self._observe(list(map(features_of, misfits[:_SAMPLE])), len(misfits))
        verdicts = {misfit_rows[i]: judge(blobs.item(misfit_rows[i]), self._contract) for i in declined}
        rejections = {row: verdict for row, verdict in verdicts.items() if isinstance(verdict, Rejection)}
        accepted = [row for row in verdicts if row not in rejections]
        misfits += [verdicts[row] for row in accepted]
        _collect(misfits, fields)
        features = Batch.of(list(map(features_of, misfits)))

        parts = np.delete(np.arange(len(values)), misfit_rows), np.delete(misfit_rows, declined), accepted
        rows = np.concatenate(parts).astype(np.int64)
        features = fitting.followed_by(features) if len(fitting) else features
        return Decoded(rows, features, fields, {}).take(np.argsort(rows, kind="stable"), rejections)

    def _decode_fitting(self, values: list[bytes | None], fields: dict[str, list[Any]]) -> tuple[Batch, list[int]]:
        """The features of the events that fit the shape, and the rows that do not."""
        if not (shape := self._shape):
            return Batch.of([]), list(range(len(values)))
        numbers, symbols = shape.columns
        matrix, found, count, misfit_rows = np.empty((len(values), len(numbers))), list[Any](), 0, []
        step = _BLOCK_VALUES // (len(numbers) + len(symbols) + 4) + 1
        for first in range(0, len(values), step):
            events, declined = _attempt(shape.decode, values[first : first + step])
            shape.unpack(events, matrix[count : count + len(events)], found)
            _collect(events, fields)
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

    def _observe(self, sample: list[Features], misfits: int) -> None:
        """Reshape once enough events have not fitted, and ever more rarely, so that new keys cannot force rebuilds."""
        self._misfits = (self._misfits + sample)[-_SAMPLE:]
        self._countdown -= misfits
        if self._countdown > 0:
            return
        current = self._shape.columns if self._shape else Columns()
        if (columns := fitting_columns(current, self._misfits)) != current:
            self._shape = Shape(self._labelled, columns)
        self._patience = self._countdown = min(2 * self._patience, 100_000)


def _collect(events: list[Any], fields: dict[str, list[Any]]) -> None:
    for name, column in fields.items():
        column.extend(map(attrgetter(name), events))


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
