"""What every file reader yields: chunks of events, with the bad rows that were skipped."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from stream_nb.data.arrays import Ints
from stream_nb.data.records import NULL, Blobs, Messages


class BadRow(NamedTuple):
    line: int
    reason: str


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a file. There may be no events, if every row was bad."""

    content: Messages | pl.DataFrame  # JSON events, or a table with the columns id, label, features, ...
    lines: Ints
    bad: list[BadRow]
    bytes_read: int = 0
    kept: list[dict[str, Any]] = field(default_factory=list)  # for each event, if the layout keeps any feature

    @cached_property
    def events(self) -> Messages:
        return self.content if isinstance(self.content, Messages) else _as_json(self.content)

    def steps(self, size: int) -> Iterator[Self]:
        """Split into chunks of at most `size` events. The first one carries all the bad rows."""
        for first in range(0, max(len(self.lines), 1), size):
            rows = slice(first, first + size)
            bad = [] if first else self.bad
            yield replace(self, content=self.content[rows], lines=self.lines[rows], bad=bad, kept=self.kept[rows])


def _as_json(events: pl.DataFrame) -> Messages:
    """An event's id is also its Kafka key."""
    events.write_ndjson(text := io.BytesIO())
    ids = events.get_column("id", default=pl.repeat(None, len(events), dtype=pl.String, eager=True))
    lengths = ids.str.len_bytes().cast(pl.Int64).fill_null(NULL).to_numpy(writable=True)
    sizes = np.maximum(lengths, 0)
    keys = Blobs(np.frombuffer(ids.str.join().item().encode(), np.uint8), np.cumsum(sizes) - sizes, lengths)
    return Messages(keys, Blobs.lines(text.getvalue()))


def shown(value: object) -> str:
    """A user's value, quoted and shortened for a one-line message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listed(names: Iterable[str]) -> str:
    return ", ".join(shown(name) for name in names if name)
