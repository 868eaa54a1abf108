"""The loop of every role: join the group, read, process, save. After a failure it resumes from the last save."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from threading import Event
from typing import Any

from stream_nb.data.records import Records
from stream_nb.errors import Interruption, Replaced
from stream_nb.service import metrics
from stream_nb.service.clock import Clock
from stream_nb.service.lookahead import AHEAD, Lookahead
from stream_nb.service.names.notes import ROLES, note_topics
from stream_nb.service.progress import Progress
from stream_nb.service.role import Role, RoleContext
from stream_nb.service.topics import create_topics, nonempty_ends
from stream_nb.settings import Settings
from stream_nb.transport import Connect, Member, Offsets, Transport

POLL_S = 0.5
RECONNECT_PAUSE_S = 0.5
CHECK_EVERY_S = 1.0
MEASURE_LAG_EVERY_S = 5.0
TAKEOVER_S = 2.5  # long enough for a heartbeat to report that another process has joined under our instance id
REPLACED_TWICE_S = 60  # being replaced twice within this time means that two processes share an instance id
DRAIN_PATIENCE_S = 120  # a service waits for the broker for ever, but a drain gives up after this

log = logging.getLogger(__name__)


MakeRole = Callable[[RoleContext], Role]


def keep_connected(
    connect: Connect, work: Callable[[Transport], None], on_failure: Callable[[Exception], None], stop: Event
) -> None:
    """Call `work` with a new connection until it returns or `stop` is set. To give up, `on_failure` raises."""
    while not stop.is_set():
        try:
            with closing(connect()) as transport:
                work(transport)
            return
        except Exception as error:
            on_failure(error)
        stop.wait(RECONNECT_PAUSE_S)


def run(
    make_role: MakeRole, connect: Connect, settings: Settings, clock: Clock, stop: Event, drain: bool = False
) -> None:
    """Work until `stop` is set or, with `drain`, until the group has saved all that the input held at the start."""
    ends: Offsets | None = None
    has_connected, replaced_at = False, -math.inf

    def work(transport: Transport) -> None:
        nonlocal ends, has_connected
        has_connected = True
        create_topics(transport, settings)
        context = RoleContext(transport, settings, progress, clock, stop)
        with closing(make_role(context)) as role, closing(Lookahead()) as lookahead:
            progress.begin(role.group, role.waiting_for)
            if drain and ends is None:
                ends = nonempty_ends(transport, role.topic)
            _Session(role, context, lookahead).work(ends)
            progress.report()
            role.finish()

    def on_failure(error: Exception) -> None:
        nonlocal replaced_at
        if isinstance(error, Replaced):
            if clock.monotonic_s() - replaced_at < REPLACED_TWICE_S:
                raise error
            replaced_at = clock.monotonic_s()
        if not isinstance(error, Interruption) or not has_connected or (drain and progress.idle_s() > DRAIN_PATIENCE_S):
            raise error
        if not stop.is_set():
            log.warning("%s; starting over from what was saved", error)
            progress.interrupted(error)

    with Progress(clock) as progress:
        keep_connected(connect, work, on_failure, stop)


def run_together(jobs: Sequence[Callable[[Event], None]], stop: Event) -> None:
    """Run each job in a thread. The event that jobs are given is set when `stop` is, or when any job ends."""
    halt = Event()
    with ThreadPoolExecutor(len(jobs)) as pool:
        running = [pool.submit(job, halt) for job in jobs]
        try:
            while not stop.is_set() and not wait(running, 0.1, FIRST_COMPLETED).done:
                pass
        finally:
            halt.set()
    for each in running:
        each.result()


class _Session:
    """The work of one connection."""

    def __init__(self, role: Role, context: RoleContext, lookahead: Lookahead) -> None:
        self._transport, settings, self._progress, self._clock, self._stop = context
        self._role, self._lookahead = role, lookahead
        self._positions: Offsets = {}
        self._settings, self._is_noted = settings, False
        self._checked = self._clock.monotonic_s()
        self._has_instance_id = settings.instance_id is not None
        self._measure_at = 0.0 if settings.metrics_port else math.inf  # measuring lag costs a request

    def work(self, ends: Offsets | None) -> None:
        while not self._role.ready():
            if ends == {} or self._stop.wait(0.1):
                return
            self._check()
        member = self._transport.member(self._role.topic, self._role.group)
        try:
            while not self._stop.is_set():
                if member.must_join():
                    self._join(member)
                if ends is not None and self._drained(member, ends):
                    return
                self._poll(member)
                if not member.behind() and ends is None:
                    self._stop.wait(self._role.rest_s)
                self._check()
            self._role.hand_over(member)
        except Interruption:
            if self._has_instance_id and not self._stop.wait(TAKEOVER_S):
                member.must_join()  # raises Replaced if another process took our instance id
            raise

    def _join(self, member: Member) -> None:
        self._role.hand_over(member)  # while the partitions are still ours
        self._lookahead.clear()  # their next owner reads these records again
        self._progress.joining()
        partitions = member.join(self._stop)
        self._progress.awaiting_offsets()
        self._positions = self._role.assign(partitions, member.committed(partitions, self._role.copied_offsets()))
        member.seek(self._positions)
        if not self._is_noted and (kind := self._role.group.rpartition(".")[2]) in ROLES:
            note_topics(self._transport, self._settings, kind)  # only now, so that refused settings are not noted
            self._is_noted = True
        self._progress.joined(len(partitions))
        log.info("reading %s, partitions %s", self._role.topic, ", ".join(map(str, partitions)) or "none")

    def _poll(self, member: Member) -> None:
        for fetched in member.poll(self._save_if_due(member, member.behind())):
            for records in self._role.pieces(fetched):
                if self._lookahead or member.behind():
                    self._lookahead.add(records, self._role.preparation(records))
                    self._process(member, self._lookahead.take(AHEAD))
                else:  # a trickle of records is quicker without a second thread
                    self._process(member, [(records, self._role.preparation(records)())])
        if not member.behind():
            self._process(member, self._lookahead.take(0))

    def _process(self, member: Member, pieces: Iterable[tuple[Records, Any]]) -> None:
        for records, prepared in pieces:
            self._role.process(records, prepared)
            self._positions[records.partition] = records.next_offset
            if self._role.saves_within_poll:
                self._save_if_due(member, behind=True)

    def _save_if_due(self, member: Member, behind: bool) -> float:
        """Returns how long a poll may wait."""
        due_s = self._role.save_in_s(behind)
        if due_s is not None and due_s > 0:
            return min(due_s, POLL_S)
        if due_s is not None:
            with metrics.SAVE_SECONDS.labels(self._role.group).time():
                self._role.save(member)
        return POLL_S

    def _drained(self, member: Member, ends: Offsets) -> bool:
        if any(position < ends.get(partition, 0) for partition, position in self._positions.items()):
            return False
        self._role.hand_over(member)
        others = ends.keys() - self._positions.keys()
        saved = self._transport.group_offsets(self._role.group, self._role.topic) if others else {}
        return all(saved.get(partition, 0) >= ends[partition] for partition in others)

    def _check(self) -> None:
        if self._clock.monotonic_s() - self._checked >= CHECK_EVERY_S:
            self._role.check()
            self._progress.heartbeat()
            self._measure_lag()
            self._checked = self._clock.monotonic_s()

    def _measure_lag(self) -> None:
        if self._positions and self._clock.monotonic_s() >= self._measure_at:
            spans = self._transport.spans(self._role.topic)
            lag = sum(max(span.end - self._positions.get(p, span.end), 0) for p, span in spans.items())
            metrics.LAG.labels(self._role.group).set(lag)
            self._measure_at = self._clock.monotonic_s() + MEASURE_LAG_EVERY_S
