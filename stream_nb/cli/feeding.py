"""The `feed` command."""

from contextlib import closing
from itertools import chain, islice
from typing import Any

from stream_nb.cli.output import print_json, progress_bar
from stream_nb.cli.reading import BadRows, size_of
from stream_nb.errors import Interruption, Refusal
from stream_nb.feed import Feeder
from stream_nb.files import BadRow, Layout, read_events
from stream_nb.offline.layouts import as_declared
from stream_nb.runtime.topics import create_topics
from stream_nb.service import Service
from stream_nb.settings import Settings


def feed(
    settings: Settings,
    file: str,
    unlabelled: bool = False,
    rate: float | None = None,
    as_json: bool = False,
    **layout: Any,
) -> int:
    topic = settings.unlabelled_topic if unlabelled else settings.labelled_topic
    chunks = read_events(file, as_declared(Layout(labelled=not unlabelled, **layout), settings.model))
    first = list(islice(chunks, 1))  # a wrong file is refused before any topic is created
    size, bad = size_of(file), BadRows()
    with closing(Service(settings).connect()) as transport, progress_bar(f"Feeding {topic}") as show:
        create_topics(transport, settings)
        feeder, bytes_done = Feeder(transport, topic, rate), 0.0
        try:
            for chunk in chain(first, chunks):
                fits = chunk.events.sizes() <= feeder.capacity
                too_large = [BadRow(line, f"too large for {topic}") for line in chunk.lines[~fits].tolist()]
                bad([*chunk.bad, *too_large])
                bytes_per_event = (chunk.bytes_read - bytes_done) / max(len(chunk.events), 1)
                for count in feeder.send(chunk.events[fits]):
                    bytes_done += count * bytes_per_event
                    show(int(bytes_done), size)
        except (Refusal, KeyboardInterrupt) as error:
            doubt = (
                ", and some after them may have arrived" if isinstance(error, Interruption | KeyboardInterrupt) else ""
            )
            raise Refusal(
                f"{str(error) or 'interrupted'}; the first {feeder.acknowledged:,} events were sent{doubt}"
            ) from None
    if as_json:
        print_json({"topic": topic, "sent": feeder.acknowledged, "bad_rows": bad.count})
    else:
        print(f"Sent {feeder.acknowledged:,} events to {topic}.")
    if bad.count:
        raise Refusal(f"{bad.count:,} bad rows were not sent: mend the lines above, and feed only those")
    return 0
