"""What one loop reports about its work: periodic log lines, metrics and health."""

import logging
import secrets
from collections import Counter
from collections.abc import Collection, Iterable
from typing import ClassVar, Self, get_args

from stream_nb.codec.validation import Rejection
from stream_nb.data.events import Cause
from stream_nb.model.notices import Notice, NoticeLog
from stream_nb.model.pipeline import Pipeline
from stream_nb.service import metrics
from stream_nb.service.clock import Clock

REPORT_EVERY_S = 10.0
SILENCE_S = 30.0  # with no answer from the broker for this long, a loop is unhealthy
FLOOD = 0.1  # this share of dead letters means that something upstream is broken
CHECK_FIELDS = "check envelope, mixed, learn_where and score_where under [fields]"

log = logging.getLogger(__name__)


class Progress:
    running: ClassVar[list[Progress]] = []  # the loops of this process: a joiner has three

    def __init__(self, clock: Clock) -> None:
        self.id, self._clock = secrets.token_hex(6), clock
        self._group = self._stall = ""  # `_stall` is the likely cause if progress stops
        self.has_joined = False  # on any connection so far
        self._answered_at: float | None = None
        self._waiting_for: str | None = None
        self._reported_at = self._active_at = self._clock.monotonic_s()
        self._records = 0  # since the last report
        self._passed_over = self._used = 0  # since the start
        self._warnings: Counter[str] = Counter()
        self._causes: Counter[str] = Counter()
        self._example, self._flooded = "", False
        self._notices, self._noticed_at = NoticeLog(), -REPORT_EVERY_S
        self._noticed: Pipeline | None = None

    def __enter__(self) -> Self:
        self.running.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.running.remove(self)
        self._answered_at = None

    def begin(self, group: str, waiting_for: str = "waiting for a model") -> None:
        """Start this group's counters at 0, or Prometheus would miss their first increase."""
        self._group, self._answered_at = group, self._clock.monotonic_s()
        self._wait(waiting_for)
        metrics.READY.labels(group).set_function(lambda: not self.why_unready())
        metrics.RECORDS.labels(group)
        metrics.INTERRUPTIONS.labels(group)
        for cause in get_args(Cause):
            metrics.DEAD_LETTERS.labels(group, cause)

    def joining(self) -> None:
        self._wait(f"joining the group {self._group}")

    def joined(self, partitions: int) -> None:
        self._waiting_for, self.has_joined = None, True
        metrics.PARTITIONS.labels(self._group).set(partitions)

    def awaiting_offsets(self) -> None:
        self._stall = "the group's offsets may be held by an open transaction, as `stream-nb status` would show"

    def interrupted(self, error: Exception) -> None:
        self._stall = str(error)
        if self._group:
            self._wait("starting over after an interruption")
            metrics.INTERRUPTIONS.labels(self._group).inc()

    def why_unhealthy(self) -> str | None:
        if (answered := self._answered_at) is None:
            return "starting"
        silent_s = self._clock.monotonic_s() - answered
        cause = self._stall or "no answer from the broker"
        return f"no progress for {silent_s:.0f} s: {cause}" if silent_s > SILENCE_S else None

    def why_unready(self) -> str | None:
        return self.why_unhealthy() or self._waiting_for

    def count(self, records: int, rejections: Collection[Rejection], passed_over: int = 0) -> None:
        """`passed_over` are the records that `[fields]` says are not for this reader."""
        self._active_at = self._clock.monotonic_s()
        self._passed_over, self._used = self._passed_over + passed_over, self._used + records - passed_over
        self._records += records
        metrics.RECORDS.labels(self._group).inc(records)
        if rejections:
            causes = Counter(rejection.cause for rejection in rejections)
            for cause, count in causes.items():
                self._causes[cause] += count
                metrics.DEAD_LETTERS.labels(self._group, cause).inc(count)
            self._example = next(iter(rejections)).reason

    def count_warning(self, count: int, what: str) -> None:
        """Add to a count that the next report logs as a warning, followed by `what`."""
        self._warnings[what] += count

    def log_notices(self, model: Pipeline, last: bool = False) -> None:
        """Log the model's new notices. Finding them takes a pass over the model, so the rate is limited."""
        now = self._clock.monotonic_s()
        if model is not self._noticed and (last or now - self._noticed_at >= REPORT_EVERY_S):
            self._notices.say(model.notices())
            self._noticed, self._noticed_at = model, now

    def warn_once(self, warnings: Iterable[str]) -> None:
        self._notices.say([Notice(warning, "", warning) for warning in warnings])

    def idle_s(self) -> float:
        return self._clock.monotonic_s() - self._active_at

    def heartbeat(self) -> None:
        """Record that the broker has just answered, and log a report if one is due."""
        self._answered_at, self._stall = self._clock.monotonic_s(), ""
        # A flood of dead letters is reported at once, since its reasons say which setting to change.
        flood_begins = not self._flooded and self._causes.total() >= max(10, self._records / 2)
        if flood_begins or self._clock.monotonic_s() - self._reported_at >= REPORT_EVERY_S:
            self.report()

    def report(self) -> None:
        self._flooded, now = self._causes.total() > self._records / 2, self._clock.monotonic_s()
        if self._records:
            log.info("%s records in %.1f s, as %s", f"{self._records:,}", now - self._reported_at, self._group)
        if dead := self._causes.total():
            causes = ", ".join(f"{count:,} {cause}" for cause, count in self._causes.most_common())
            log.log(
                logging.ERROR if dead >= FLOOD * self._records else logging.WARNING,
                "%s of %s records became dead letters (%s), such as %r: see `stream-nb tail --dead-letters`",
                *(f"{dead:,}", f"{self._records:,}", causes, self._example),
            )
        if self._records and self._passed_over and not self._used:
            log.warning(
                "%s has passed over all %s records so far: %s", self._group, f"{self._passed_over:,}", CHECK_FIELDS
            )
        for what, count in (+self._warnings).items():
            log.warning("%s %s", f"{count:,}", what)
        self._reported_at, self._records, self._causes, self._warnings = now, 0, Counter(), Counter()

    def _wait(self, why: str) -> None:
        """Zero our gauges too: the partitions may go to another process, which then reports their lag."""
        self._waiting_for = why
        metrics.PARTITIONS.labels(self._group).set(0)
        metrics.LAG.labels(self._group).set(0)
