"""Leaves out the rows of a file that `[[skip]]` covers."""

import logging
from collections.abc import Sequence

import numpy as np

from stream_nb.codec.decode import Decoded
from stream_nb.codec.skips import SkipMatcher
from stream_nb.errors import Refusal
from stream_nb.files import Chunk
from stream_nb.settings.skips import Skipped

log = logging.getLogger(__name__)


class FileSkips:
    def __init__(self, skips: Sequence[Skipped]) -> None:
        self._matcher, self._counts = SkipMatcher(skips), np.zeros(len(skips), np.int64)
        self._lacks_times = any(skip.is_timed for skip in skips)

    def kept(self, chunk: Chunk, events: Decoded) -> Decoded:
        if not self._matcher.skips or not len(events.rows):
            return events
        times_ms = events.times_ms()
        self._lacks_times = self._lacks_times and bool(np.isnan(times_ms).all())
        if self._lacks_times:
            raise Refusal("a skip goes by the events' times, but the rows have none: give their column as --timestamp")
        covered = self._matcher.covered(chunk.events.values[events.rows], times_ms)
        self._counts += covered.sum(axis=1)
        return events.take(np.flatnonzero(~covered.any(axis=0)))

    def report(self, any_left: bool) -> None:
        """Call it after the last row."""
        if self._counts.any() and not any_left:
            raise Refusal("every row is covered by a skip: narrow [[skip]] in the config file")
        for skip, count in zip(self._matcher.skips, self._counts.tolist(), strict=True):
            subject = " and ".join([*skip.where, *["the events' times"] * skip.is_timed])
            log.log(logging.INFO if count else logging.WARNING, "the skip by %s matched %s rows", subject, f"{count:,}")
