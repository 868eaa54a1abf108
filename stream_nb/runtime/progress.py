"""What a process says about its work: a line of log now and then, and a sign of life."""

import logging
import secrets
import time
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from stream_nb.codec.authority import Rejection
from stream_nb.errors import Refusal

REPORT_EVERY_S = 10.0
FLOOD = 0.1  # this share of dead letters means that something upstream is broken

log = logging.getLogger(__name__)


class Progress:
    def __init__(self, heartbeat_file: Path | None = None) -> None:
        self.id = secrets.token_hex(6)
        self._heartbeat_file = heartbeat_file
        self._since = self._active = time.monotonic()
        self._records = 0
        self._oddities: Counter[str] = Counter()
        self._causes: Counter[str] = Counter()
        self._example = ""

    def count(self, records: int, rejections: Collection[Rejection]) -> None:
        self._active = time.monotonic()
        self._records += records
        if rejections:
            self._causes.update(rejection.cause for rejection in rejections)
            self._example = next(iter(rejections)).reason

    def note(self, count: int, what: str) -> None:
        """Something to warn of in the next report."""
        self._oddities[what] += count

    def idle_s(self) -> float:
        return time.monotonic() - self._active

    def beat(self) -> None:
        """The broker has just answered."""
        if self._heartbeat_file:
            try:
                self._heartbeat_file.touch()
            except OSError as error:
                raise Refusal(f"cannot write heartbeat_file {self._heartbeat_file}: {error.strerror}") from None
        if time.monotonic() - self._since >= REPORT_EVERY_S:
            self.report()

    def report(self) -> None:
        if self._records:
            log.info("%s records in %.1f s", f"{self._records:,}", time.monotonic() - self._since)
        if dead := self._causes.total():
            causes = ", ".join(f"{count:,} {cause}" for cause, count in self._causes.most_common())
            log.log(
                logging.ERROR if dead >= FLOOD * self._records else logging.WARNING,
                "%s of %s records became dead letters (%s), such as %r: see `stream-nb tail --dead-letters`",
                *(f"{dead:,}", f"{self._records:,}", causes, self._example),
            )
        for what, count in (+self._oddities).items():
            log.warning("%s %s", f"{count:,}", what)
        self._since, self._records, self._causes, self._oddities = time.monotonic(), 0, Counter(), Counter()
