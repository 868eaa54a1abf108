"""How late a file's labels are taken to come: by a number of events, or by a duration."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stream_nb.data.arrays import Floats, Mask
from stream_nb.data.batch import LabelledBatch
from stream_nb.errors import Refusal
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.settings import duration_ms

STEPS = 500  # in a duration. The events of one step are scored together, so a label may be up to two steps later.
_DISORDER = 0.1  # how far a row may be behind an earlier one, as a share of the duration


@dataclass(frozen=True)
class Delay:
    amount: float = 0  # events, or milliseconds
    duration: str = ""  # as the user wrote it, if it is one

    @classmethod
    def parse(cls, text: int | str) -> Delay:
        """
        >>> str(Delay.parse(1000)), str(Delay.parse("7d")), Delay.parse("2s").amount
        ('1,000 events', '7d', 2000.0)
        """
        return cls(text) if isinstance(text, int) else cls(duration_ms(text) or 0, text)

    def __str__(self) -> str:
        return self.duration or f"{self.amount:,} events"

    def clocked(self, batches: Iterable[LabelledBatch]) -> Iterator[tuple[LabelledBatch, Floats, Floats]]:
        """Each batch, with when each of its events is scored, and when its label is due."""
        first, latest_ms = 0, -np.inf
        for batch in batches:
            if self.duration and self.amount:
                times_ms = np.full(len(batch), np.nan) if batch.times_ms is None else batch.times_ms
                latest = np.maximum.accumulate(np.append(latest_ms, times_ms))[1:]
                self._require(~np.isnan(times_ms), first, "has no time: name a column without gaps as --timestamp")
                in_order = times_ms >= latest - _DISORDER * self.amount
                self._require(in_order, first, "is much older than an earlier one: sort the rows by time, oldest first")
                yield batch, times_ms, times_ms + self.amount
                latest_ms = latest[-1]
            else:
                positions = np.arange(first, first + len(batch), dtype=np.float64)
                yield batch, positions, positions + self.amount + 1
            first += len(batch)

    def _require(self, fine: Mask, first: int, fault: str) -> None:
        if not fine.all():
            raise Refusal(f"--label-delay {self} goes by time, but event {first + int(fine.argmin()) + 1:,} {fault}")

    def steps(self, asked: Floats, model: Pipeline) -> Iterator[slice]:
        """The runs of rows that are scored together."""
        ticks = asked // (self.amount / STEPS if self.duration and self.amount else 1)
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(ticks)) + 1).tolist(), len(asked)]):
            most = model.rows_at_a_time() if stop > start + 1 else 1
            yield from (slice(row, min(row + most, stop)) for row in range(start, stop, most))


NO_DELAY = Delay()
