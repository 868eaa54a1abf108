"""The `feed` command."""

import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain, islice
from typing import Any

import numpy as np

from stream_nb.cli.input_file import BadRows, size_of
from stream_nb.cli.output import print_json, progress_bar
from stream_nb.errors import Refusal
from stream_nb.files import BadRow, Chunk, Layout, read_events
from stream_nb.offline.layouts import as_declared
from stream_nb.service import Service
from stream_nb.service.sending.feeder import Feeder
from stream_nb.service.sending.reshape import require_writable, reshaped
from stream_nb.service.topics import create_topics
from stream_nb.settings import Settings
from stream_nb.settings.fields import PARTS, Fields

_SEND_BYTES = 4 << 20  # per send; after a failure, at most this much has an unknown outcome


def main(
    settings: Settings,
    file: str,
    unlabelled: bool = False,
    rate: float | None = None,
    as_json: bool = False,
    **layout: Any,
) -> None:
    require_writable(settings.fields, settings)
    topic = settings.unlabelled_topic if unlabelled else settings.labelled_topic
    layout = _columns_named_in(settings.fields, file, layout) | layout
    chunks = read_events(file, as_declared(Layout(labelled=not unlabelled, **layout), settings.model))
    chunks = chunks if settings.fields.is_standard else (_shaped(c, settings.fields, not unlabelled) for c in chunks)
    first = list(islice(chunks, 1))  # a wrong file is refused before any topic is created
    size, bad = size_of(file), BadRows()
    with closing(Service(settings).connect()) as transport, progress_bar(f"Feeding {topic}") as show:
        create_topics(transport, settings)
        upload = _Upload(Feeder(transport, topic, rate), lambda done: show(done, size))
        try:
            upload.run(_sendable(chain(first, chunks), upload.feeder.capacity, topic, bad))
        except (Refusal, KeyboardInterrupt) as error:
            if as_json:
                doubt = {"in_doubt": upload.feeder.in_doubt, "of_which_acknowledged": upload.feeder.acknowledged_later}
                print_json(upload.result(topic, bad) | doubt | {"line": upload.line})
            raise Refusal(f"{str(error) or 'interrupted'}; {upload.progress_message()}") from None
    if as_json:
        print_json(upload.result(topic, bad))
    else:
        print(f"Sent {upload.feeder.acknowledged:,} events to {topic}.")
    if bad.count:
        raise Refusal(f"{bad} not sent: fix the lines listed above, and feed only those lines")


def _columns_named_in(fields: Fields, file: str, layout: dict[str, Any]) -> dict[str, str]:
    """A column that is named as a path in `[fields]` is that part of the event, with no need of a flag."""
    if fields.is_standard:
        return {}
    if size_of(file) is None:  # a pipe cannot be read twice
        return {"label": fields.label} if fields.label != "label" else {}
    first = next(read_events(file, Layout(labelled=False, **layout))).events.values[:200].tolist()
    columns = {name for event in first for name in json.loads(event or b"")["features"]}
    return {part: path for part in PARTS if (path := getattr(fields, part)) in columns}


def _shaped(chunk: Chunk, fields: Fields, labelled: bool) -> Chunk:
    records, rejections = reshaped(chunk.events, fields, labelled)
    bad = [BadRow(int(chunk.lines[row]), why.reason) for row, why in rejections.items()]
    good = np.delete(np.arange(len(records)), list(rejections))
    return Chunk(records[good], chunk.lines[good], sorted(chunk.bad + bad), chunk.bytes_read)


def _sendable(chunks: Iterable[Chunk], capacity: int, topic: str, bad: BadRows) -> Iterator[Chunk]:
    """Chunks of at most _SEND_BYTES, without the events that are too large for the topic."""
    for chunk in chunks:
        fits = chunk.events.sizes() <= capacity
        bad([*chunk.bad, *(BadRow(line, f"too large for {topic}") for line in chunk.lines[~fits].tolist())])
        events, lines = chunk.events[fits], chunk.lines[fits]
        for rows in np.array_split(np.arange(len(events)), int(events.sizes().sum()) // _SEND_BYTES + 1):
            yield Chunk(events[rows], lines[rows], [], chunk.bytes_read)


class _Upload:
    """Sends one chunk on a thread while the next is read, and knows how far Kafka has acknowledged."""

    def __init__(self, feeder: Feeder, show: Callable[[int], None]) -> None:
        self.feeder, self.line = feeder, 0
        self._show, self._bytes_done, self._stopped = show, 0.0, False

    def run(self, chunks: Iterable[Chunk]) -> None:
        """Always waits for the send in progress, so the outcome is unknown only if Kafka itself fails."""
        with ThreadPoolExecutor(1) as sender:
            sending = sender.submit(lambda: None)
            try:
                for chunk in chunks:
                    sending.result()
                    sending = sender.submit(self._send, chunk)
                sending.result()
            except KeyboardInterrupt:
                self._stopped = True
                raise
            finally:
                sending.result()

    def result(self, topic: str, bad: BadRows) -> dict[str, object]:
        return {"topic": topic, "sent": self.feeder.acknowledged, "bad_rows": bad.count}

    def progress_message(self) -> str:
        reach = f", up to line {self.line}" if self.line else ""
        doubt, later = self.feeder.in_doubt, self.feeder.acknowledged_later
        rest = f"{later:,} of the next {doubt:,}, of which more may have arrived" if doubt else "no others were sent"
        return f"Kafka acknowledged the first {self.feeder.acknowledged:,} events{reach}, and {rest}"

    def _send(self, chunk: Chunk) -> None:
        done, bytes_per_event = 0, (chunk.bytes_read - self._bytes_done) / max(len(chunk.events), 1)
        for count in self.feeder.send(chunk.events):
            done += count
            self.line = int(chunk.lines[done - 1])
            self._bytes_done += count * bytes_per_event
            self._show(int(self._bytes_done))
            if self._stopped:
                return
