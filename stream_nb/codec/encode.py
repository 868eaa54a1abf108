"""Predictions and dead letters as JSON. Libraries write every string and number; compiled code only joins them."""

import base64
import codecs
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from stream_nb.codec import yyjson
from stream_nb.codec.decode import Decoded
from stream_nb.codec.streams import JsonLines
from stream_nb.codec.times import whole_ms
from stream_nb.codec.validation import Rejection
from stream_nb.data.arrays import Bytes, Floats, Ints, Mask, compiled, copy_bytes, inlined
from stream_nb.data.batch import Batch
from stream_nb.data.events import DeadLetter, Reader
from stream_nb.data.records import Blobs, Messages, Records
from stream_nb.data.values import label_text
from stream_nb.model.classifier import Scores
from stream_nb.model.pipeline import Pipeline
from stream_nb.settings import Settings

DEAD_LETTER_VALUE_BYTES = 16_384
DEAD_LETTER_KEY_BYTES = 1024

# The positions of an encoder's pieces. The piece for no label comes just before those of the labels.
_ID, _MODEL, _TIMESTAMP, _KEPT, _END, _, _LABELS = range(7)
_ALL_COLUMNS = np.zeros((0, 0), np.int64)

_json = msgspec.json.Encoder()


def _array_as_json(numbers: Floats | Ints) -> bytes:
    """yyjson is twice as fast as msgspec, because it needs no Python floats."""
    if not yyjson.AVAILABLE:
        return _json.encode(numbers.tolist())
    kind = yyjson.REAL if numbers.dtype == np.float64 else yyjson.SIGNED
    return yyjson.write_array(kind, numbers.view(np.int64)).tobytes()


class Repeated(NamedTuple):
    """What predictions repeat of their events."""

    ids: Sequence[object]
    times_ms: Floats  # NaN where an event has none
    kept: Sequence[Mapping[str, Any]] = ()  # empty without `[output] keep`

    @classmethod
    def of(cls, events: Decoded, ids: Sequence[object]) -> Self:
        return cls(ids, events.times_ms(), events.parts.get("kept", ()))


def top_columns(scores: Scores, top: int) -> Ints:
    """Each row's `top` likeliest columns, highest first. A chosen one that is not among them takes the last place."""
    columns = np.ascontiguousarray(np.argsort(-scores.posteriors, axis=1, kind="stable")[:, :top])
    left_out = (scores.chosen >= 0) & (columns != scores.chosen[:, None]).all(axis=1)
    columns[left_out, -1:] = scores.chosen[left_out, None]
    return columns


class PredictionEncoder:
    """Writes the predictions of one version of the model. The settings give its name and `[output] top`.

    In the buffer of the result, each prediction is a line.
    """

    def __init__(self, pipeline: Pipeline, version: int) -> None:
        self._pipeline, names = pipeline, [_json.encode(label_text(label)) for label in pipeline.labels]
        after_id = [b',"label":%s,"posteriors":{' % name for name in [b"null", *names]]
        before_number = [b",%s:" % name for name in names]
        fixed = [b'{"id":', b'},"model_version":%d,"model":' % version, b',"timestamp":', b',"kept":', b"}\n"]
        self._pieces = Blobs.of([*fixed, *after_id, *before_number])
        self._most_fixed_bytes = max(map(len, after_id)) + sum(map(len, before_number + fixed))

    def predictions(self, events: Repeated, batch: Batch, settings: Settings, explain: bool = False) -> Blobs:
        values = self.encode(events, self._pipeline.predict(batch), settings)
        if not explain:
            return values
        pairs = zip(filter(None, values.tolist()), map(_json.encode, self._pipeline.explain(batch)), strict=True)
        return Blobs.lines(
            b"".join([b'%s,"explanation":%s}\n' % (value[:-1], explained) for value, explained in pairs])
        )

    def encode(self, events: Repeated, scores: Scores, settings: Settings) -> Blobs:
        posteriors, columns, count = scores.posteriors, _ALL_COLUMNS, len(events.ids)
        if top := settings.output.top:
            posteriors = np.take_along_axis(posteriors, columns := top_columns(scores, top), axis=1)
        timed = ~np.isnan(events.times_ms)
        texts = (
            _json.encode(settings.name),
            events.ids.text if isinstance(events.ids, JsonLines) else _json.encode_lines(events.ids),
            _array_as_json(posteriors.ravel()),
            _array_as_json(whole_ms(events.times_ms[timed])) if timed.any() else b"",
            _json.encode_lines(events.kept),
        )
        name, ids, numbers, times, kept = (np.frombuffer(text, np.uint8) for text in texts)
        out = np.empty(sum(map(len, texts)) + count * (self._most_fixed_bytes + len(name)), np.uint8)
        bounds, pieces = np.zeros(count + 1, np.int64), self._pieces
        _splice(
            pieces.data, pieces.starts, pieces.lengths, name,
            ids, scores.chosen, columns, numbers, timed, times, kept, out, bounds,
        )  # fmt: skip
        out.flags.writeable = False
        return Blobs(out, bounds[:-1], bounds[1:] - bounds[:-1] - 1)


def origin(records: Records, row: int) -> str:
    return f"{records.topic}:{records.partition}:{records.offsets[row]}"


def dead_letters(records: Records, rejections: Mapping[int, Rejection], reader: Reader, payloads: bool) -> Messages:
    """A reason names fields but never quotes a value, so without `payloads` a letter holds none of the record."""
    if not payloads:
        nothing = Blobs.of([None] * len(records))
        records = replace(records, keys=nothing, values=nothing)
    return Messages.of(
        [
            (origin(records, row).encode(), _dead_letter(records, row, rejections[row], reader))
            for row in sorted(rejections)
        ]
    )


def _dead_letter(records: Records, row: int, rejection: Rejection, reader: Reader) -> bytes:
    parts = [(records.keys.item(row), DEAD_LETTER_KEY_BYTES), (records.values.item(row), DEAD_LETTER_VALUE_BYTES)]
    try:
        # Text that is cut in the middle of a character still counts as UTF-8.
        key, value = (
            None if part is None else codecs.utf_8_decode(part[:cap], "strict", len(part) <= cap)[0]
            for part, cap in parts
        )
        readable = True
    except UnicodeDecodeError:
        key, value = (None if part is None else base64.b64encode(part[:cap]).decode() for part, cap in parts)
        readable = False
    letter = DeadLetter(
        topic=records.topic,
        partition=records.partition,
        offset=int(records.offsets[row]),
        reader=reader,
        cause=rejection.cause,
        reason=rejection.reason,
        key=key,
        value=value,
        encoding="utf-8" if readable else "base64",
        truncated=any(len(part or b"") > cap for part, cap in parts),
    )
    return letter.model_dump_json().encode()


@inlined
def _copy_item(source: Bytes, start: int, separator: int, out: Bytes, at: int) -> tuple[int, int]:
    """Copy up to the next separator or the last byte. Returns the next item's start, and the position in `out`."""
    while start < len(source) - 1 and source[np.uint64(start)] != separator:
        out[np.uint64(at)] = source[np.uint64(start)]
        start, at = start + 1, at + 1
    return start + 1, at


@compiled
def _splice(
    pieces: Bytes, starts: Ints, lengths: Ints, name: Bytes,
    ids: Bytes, chosen: Ints, columns: Ints, numbers: Bytes, timed: Mask, times: Bytes, kept: Bytes,
    out: Bytes, bounds: Ints,
) -> None:  # fmt: skip
    """`ids` and `kept` are JSON lines, and `numbers` and `times` JSON arrays. `chosen` is -1 for no label."""
    line_feed, comma = 0x0A, 0x2C
    classes = (len(starts) - _LABELS) // 2
    at, next_id, next_number, next_time, next_kept = 0, 0, 1, 1, 0
    for i in range(len(chosen)):
        at = copy_bytes(pieces, starts[_ID], lengths[_ID], out, at)
        next_id, at = _copy_item(ids, next_id, line_feed, out, at)
        at = copy_bytes(pieces, starts[_LABELS + chosen[i]], lengths[_LABELS + chosen[i]], out, at)
        for k in range(columns.shape[1] if len(columns) else classes):
            piece, no_comma = _LABELS + classes + (columns[i, k] if len(columns) else k), int(k == 0)
            at = copy_bytes(pieces, starts[piece] + no_comma, lengths[piece] - no_comma, out, at)
            next_number, at = _copy_item(numbers, next_number, comma, out, at)
        at = copy_bytes(name, 0, len(name), out, copy_bytes(pieces, starts[_MODEL], lengths[_MODEL], out, at))
        if timed[i]:
            at = copy_bytes(pieces, starts[_TIMESTAMP], lengths[_TIMESTAMP], out, at)
            next_time, at = _copy_item(times, next_time, comma, out, at)
        if len(kept):
            at = copy_bytes(pieces, starts[_KEPT], lengths[_KEPT], out, at)
            next_kept, at = _copy_item(kept, next_kept, line_feed, out, at)
        bounds[i + 1] = at = copy_bytes(pieces, starts[_END], lengths[_END], out, at)
