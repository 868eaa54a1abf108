"""A bounded sample of records, spread over a file or a topic so that their order cannot hide a class."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import msgspec
import numpy as np

from stream_nb.files import BadRow, Chunk, Layout
from stream_nb.settings.fields import PARTS
from stream_nb.transport import Span, Transport, read_spans

MOST_RECORDS, MOST_BYTES = 50_000, 16 << 20  # in a sample
MOST_ROWS_READ, LONGEST_READ_S = 5_000_000, 30.0
_WINDOWS, _MOST_PARTITIONS = 16, 64


@dataclass(frozen=True)
class Sample:
    values: list[bytes]  # JSON records, oldest first
    total: int  # how many they were drawn from
    notes: list[str]
    parts: dict[str, str] = field(default_factory=dict)  # the columns that a file's reader took as the id and so on


def of_file(chunks: Iterable[Chunk], layout: Layout, reject: Callable[[list[BadRow]], None]) -> Sample:
    """Rows drawn evenly at random, as flat records under their columns' names."""
    random, deadline, notes = np.random.default_rng(0), time.monotonic() + LONGEST_READ_S, []
    values: list[bytes] = []
    draws, limit, total = np.empty(0), 1.0, 0  # a row is in the sample while its draw is below the limit
    for chunk in chunks:
        reject(chunk.bad)
        total += len(new := random.random(len(chunk.lines)))
        if len(rows := np.flatnonzero(new < limit)):
            values += filter(None, Chunk(chunk.content[rows], chunk.lines[rows], []).events.values.tolist())
            draws = np.append(draws, new[rows])
        most = min(MOST_RECORDS, MOST_BYTES * len(values) // max(sum(map(len, values)), 1))
        if len(values) > most:
            limit = float(np.partition(draws, most)[most])
            values, draws = [values[i] for i in np.flatnonzero(draws < limit)], draws[draws < limit]
        if total >= MOST_ROWS_READ or time.monotonic() > deadline:
            notes.append(f"Only the first {total:,} rows were read: if the file is sorted, shuffle it first.")
            break
    events = [json.loads(value, parse_float=_number) for value in values]
    parts = {part: layout.field_columns.get(part, part) for part in PARTS if any(part in event for event in events)}
    rows_of_file = (event["features"] | {name: event.get(part) for part, name in parts.items()} for event in events)
    return Sample(list(map(msgspec.json.encode, rows_of_file)), total, notes, parts)


def _number(text: str) -> float:
    """A table's numbers are all read as floats, but only an integer can be an id."""
    return int(number) if (number := float(text)).is_integer() and abs(number) < 2**53 else number


def of_topic(transport: Transport, topic: str, most: int = MOST_RECORDS) -> Sample:
    """Stretches of each partition, from its oldest records to its newest. It joins no group and writes nothing."""
    transport.describe(topic)
    spans = {partition: span for partition, span in transport.spans(topic).items() if span.start < span.end}
    total, windows = sum(span.end - span.start for span in spans.values()), list(_windows(spans, most))
    wanted = sum(span.end - span.start for _, span in windows)
    deadline, notes = time.monotonic() + LONGEST_READ_S, []
    found: list[tuple[int, bytes]] = []
    for i in np.random.default_rng(0).permutation(len(windows)).tolist():
        if time.monotonic() > deadline:
            notes.append(f"Reading {topic} was slow, so the sample is of only a part of it.")
            break
        partition, span = windows[i]
        found += _read(transport, topic, partition, span, MOST_BYTES * (span.end - span.start) // wanted)
    return Sample([value for _, value in sorted(found, key=lambda pair: pair[0])], total, notes)


def _windows(spans: dict[int, Span], most: int) -> Iterator[tuple[int, Span]]:
    """Each partition gives its share of the sample."""
    partitions = sorted(spans)[:: len(spans) // (_MOST_PARTITIONS + 1) + 1]
    total = sum(spans[partition].end - spans[partition].start for partition in partitions)
    for partition in partitions:
        start, end = spans[partition]
        count = min(max(_WINDOWS // len(partitions), 2), (end - start) // 100 + 1)
        bounds = [start + (end - start) * i // count for i in range(count + 1)]
        for first, stop in pairwise(bounds):
            yield partition, Span(max(first, stop - 1 - (stop - first) * most // total), stop)


def _read(transport: Transport, topic: str, partition: int, span: Span, room: int) -> Iterator[tuple[int, bytes]]:
    """The records' times and values, up to about `room` bytes."""
    for records in read_spans(transport, topic, {partition: span}):
        for time_ms, value in zip(records.timestamps_ms.tolist(), records.values.tolist(), strict=True):
            if value:
                yield time_ms, value
                if (room := room - len(value)) < 0:
                    return
