"""A file's predictions, as the prediction topic would hold them or as a table."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from stream_nb.codec.decode import Decoder
from stream_nb.codec.encode import PredictionEncoder, Repeated, top_columns
from stream_nb.codec.times import whole_ms
from stream_nb.data.batch import Batch
from stream_nb.data.records import Blobs
from stream_nb.data.values import label_text
from stream_nb.errors import Refusal
from stream_nb.files import Chunk
from stream_nb.files.spreadsheet import as_csv
from stream_nb.model.classifier import Scores
from stream_nb.model.pipeline import Pipeline
from stream_nb.offline.batches import Reject, decoded, repeated_of
from stream_nb.offline.model_file import version
from stream_nb.settings import Settings
from stream_nb.settings.output import Output

_log = logging.getLogger(__name__)


def predictions(model: Pipeline, chunks: Iterable[Chunk], settings: Settings, reject: Reject) -> Iterator[bytes]:
    """Predictions as JSON lines, a chunk at a time."""
    encoder = PredictionEncoder(model, version(model))
    for events, features in _events(model, chunks, settings.output, reject):
        yield _lines(encoder.predictions(events, features, settings, settings.explain))


class ScoreWriter:
    """Writes the predictions that an evaluation makes. It must `note` all events in order, before their scores."""

    def __init__(self, out: BinaryIO, settings: Settings) -> None:
        self._out, self._settings = out, settings
        self._ids, self._times_ms, self._kept = list[object](), list[float](), list[Mapping[str, Any]]()

    def note(self, events: Repeated) -> None:
        self._ids += events.ids
        self._times_ms += events.times_ms.tolist()
        self._kept += events.kept

    def write(self, positions: Iterable[int], model: Pipeline, scores: Scores) -> None:
        rows = list(positions)
        kept = [self._kept[row] for row in rows] if self._kept else []
        events = Repeated([self._ids[row] for row in rows], np.array([self._times_ms[row] for row in rows]), kept)
        self._out.write(_lines(PredictionEncoder(model, version(model)).encode(events, scores, self._settings)))


def _lines(predictions: Blobs) -> bytes:
    return predictions.data[: predictions.lengths.sum() + len(predictions)].tobytes()


def predictions_as_csv(
    model: Pipeline, chunks: Iterable[Chunk], settings: Settings, reject: Reject, timed: bool
) -> Iterator[bytes]:
    """Without `[output]` or a column of times, the posteriors stay the last columns, as programs may expect."""
    output = settings.output
    for part, (events, features) in enumerate(_events(model, chunks, output, reject)):
        table = pl.DataFrame({"id": list(map(str, events.ids)), **_score_columns(model.predict(features), output.top)})
        if timed or output != Output():
            times = pl.Series(whole_ms(np.nan_to_num(events.times_ms))).set(pl.Series(np.isnan(events.times_ms)), None)
            table = table.with_columns(model=pl.lit(settings.name), timestamp=times)
        yield as_csv(table, part == 0, {f"kept.{name}": [row[name] for row in events.kept] for name in output.keep})


def _score_columns(scores: Scores, top: int | None) -> dict[str, pl.Series]:
    labels = list(map(label_text, scores.labels))
    names = pl.Series([*labels, None], dtype=pl.String)  # so that column -1 is no label
    columns = {"label": names.gather(scores.chosen)}
    if not top:
        return columns | {f"p({label})": pl.Series(scores.posteriors[:, i]) for i, label in enumerate(labels)}
    for place, ranked in enumerate(top_columns(scores, top).T, 1):
        columns[f"class_{place}"] = names.gather(ranked)
        columns[f"p_{place}"] = pl.Series(scores.posteriors[np.arange(len(ranked)), ranked])
    return columns


def _events(
    model: Pipeline, chunks: Iterable[Chunk], output: Output, reject: Reject
) -> Iterator[tuple[Repeated, Batch]]:
    if not model.labels:
        raise Refusal("the model has learned nothing: fit it on events that have a weight above 0")
    absent, empty = set(model.statistics.features), set(output.keep)
    # The chunks bring the kept values, because their events hold features only as the model reads them.
    for events, lines in decoded(chunks, Decoder(False, model.settings, output=Output()), reject):
        absent.difference_update(events.features.names)
        repeated = repeated_of(events, lines)
        empty = {name for name in empty if all(row[name] is None for row in repeated.kept)}
        yield repeated, events.features
    if absent:
        _log.warning("the file lacks %d of the model's features, such as %r", len(absent), min(absent))
    if empty:
        _log.warning("no row has the feature %r: check its name in [output] keep", min(empty))
