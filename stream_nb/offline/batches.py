"""A file's rows as batches for the model, checked by the same decoder as the service uses."""

from collections.abc import Callable, Iterable, Iterator
from typing import cast

import numpy as np
import polars as pl

from stream_nb.codec.decode import Decoded, Decoder
from stream_nb.codec.encode import Repeated
from stream_nb.data.arrays import Ints
from stream_nb.data.batch import LabelledBatch
from stream_nb.data.names import Coded
from stream_nb.errors import Refusal
from stream_nb.files import BadRow, Chunk
from stream_nb.model.pipeline import MANY_ROWS, LaggingModel, Pipeline
from stream_nb.model.settings import ModelSettings
from stream_nb.offline.delay import NO_DELAY, Delay
from stream_nb.offline.skips import FileSkips
from stream_nb.offline.tables import decoded_table
from stream_nb.settings import Settings

Reject = Callable[[list[BadRow]], None]
Note = Callable[[Repeated], None]


def labelled(
    chunks: Iterable[Chunk], settings: Settings, reject: Reject, timed: bool = False, note: Note | None = None
) -> Iterator[LabelledBatch]:
    """The batches have their events' times if `timed`. `note` is given what their predictions repeat."""
    classes: set[str] = set()
    skips = FileSkips(settings.event_skips)
    for events, lines in decoded(chunks, Decoder(True, settings.model), reject, skips):
        batch = events.labelled(timed or bool(settings.model.half_life_ms))
        if note:
            note(repeated_of(events, lines))
        classes.update(cast(Coded[str], batch.labels).distinct)
        if len(classes) > settings.max_classes:
            raise Refusal(f"there are over {settings.max_classes:,} classes: check --label, or raise max_classes")
        yield batch
    skips.report(any_left=bool(classes))
    if not classes:
        raise Refusal("no row could be used: fix the lines listed above")


def decoded(
    chunks: Iterable[Chunk], decoder: Decoder, reject: Reject, skips: FileSkips | None = None
) -> Iterator[tuple[Decoded, Ints]]:
    """Each chunk's valid events and their line numbers. Invalid rows are passed to `reject`."""
    for chunk in chunks:
        reject(chunk.bad)
        table = decoded_table(chunk.content) if isinstance(chunk.content, pl.DataFrame) and len(chunk.lines) else None
        events = decoder.conformed(table) if table else decoder.decode(chunk.events.values)
        reject([BadRow(int(chunk.lines[row]), events.rejections[row].reason) for row in sorted(events.rejections)])
        if chunk.kept:
            events.parts["kept"] = [chunk.kept[row] for row in events.rows.tolist()]
        events = skips.kept(chunk, events) if skips else events
        if len(events.rows):
            yield events, chunk.lines[events.rows]


def repeated_of(events: Decoded, lines: Ints) -> Repeated:
    """An event without an id gets its line number as one."""
    ids, numbers = events.ids, lines.tolist()
    if ids.count(None) == len(ids):
        return Repeated.of(events, numbers)
    return Repeated.of(events, [line if id_ is None else id_ for id_, line in zip(ids, numbers, strict=True)])


def fit(batches: Iterable[LabelledBatch], settings: ModelSettings, delay: Delay = NO_DELAY) -> Pipeline:
    """The delay only changes an adaptive model's weights, and derived thresholds: every event is learned in the end."""
    model = Pipeline(settings)
    lagging = LaggingModel(model, MANY_ROWS) if delay.duration else LaggingModel(model)
    for batch, asked, due in delay.clocked(batches):
        if (settings.adaptive or settings.has_targets) and delay.amount:
            lagging.train(model.timed(batch), asked, due)
        else:
            model.learn(batch)
    lagging.catch_up(np.inf)
    return model
