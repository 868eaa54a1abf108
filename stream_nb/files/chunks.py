"""What the reader hands out: events by the chunk, and the rows that gave none."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from stream_nb.arrays import Ints
from stream_nb.records import NULL, Blobs, Messages


class BadRow(NamedTuple):
    line: int
    reason: str


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a file. There may be no events, if every row was bad."""

    events: Messages
    lines: Ints
    bad: list[BadRow]
    bytes_read: int = 0

    def split(self, size_bytes: int) -> Iterator[Self]:
        """Even parts of about `size_bytes` at most. The first has the bad rows."""
        parts = int(self.events.sizes().sum()) // size_bytes + 1
        for part, rows in enumerate(np.array_split(np.arange(len(self.events)), parts)):
            yield replace(self, events=self.events[rows], lines=self.lines[rows], bad=[] if part else self.bad)


def messages_of(events: pl.DataFrame) -> Messages:
    """A row is an event, with a column for each of its parts. Its id is also its key."""
    events.write_ndjson(text := io.BytesIO())
    ids = events.get_column("id", default=pl.repeat(None, len(events), dtype=pl.String, eager=True))
    lengths = ids.str.len_bytes().cast(pl.Int64).fill_null(NULL).to_numpy(writable=True)
    sizes = np.maximum(lengths, 0)
    keys = Blobs(np.frombuffer(ids.str.join().item().encode(), np.uint8), np.cumsum(sizes) - sizes, lengths)
    return Messages(keys, Blobs.lines(text.getvalue()))


def shown(value: object) -> str:
    """A user's value, fit for a one-line message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
