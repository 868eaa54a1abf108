"""A role is the work that the loop drives: that of a learner, a scorer, or a joiner's copier or pairer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from threading import Event
from typing import Any, NamedTuple

from stream_nb.data.records import Records
from stream_nb.service import topics
from stream_nb.service.clock import Clock
from stream_nb.service.progress import Progress
from stream_nb.settings import Settings
from stream_nb.transport import Member, Offsets, Transport

LONGEST_TRANSACTION_S = 0.25  # while catching up; otherwise each poll is committed at once


class RoleContext(NamedTuple):
    transport: Transport
    settings: Settings
    progress: Progress
    clock: Clock
    stop: Event


class Role(ABC):
    """Reads one topic as a member of a group. A role lasts for one connection: after a failure, a new one is made."""

    rest_s = 0.1  # the pause after a poll that caught up, so that a trickle of records is taken in batches
    waiting_for = "waiting for a model"  # what /readyz says until the role is `ready`
    saves_within_poll = True  # which keeps transactions short

    def __init__(self, context: RoleContext, topic: str, group: str) -> None:
        self.topic, self.group = topic, group
        self._transport, self._settings, self._progress, self._clock, _ = context

    def ready(self) -> bool:
        """Whether the role can take records yet."""
        return True

    def copied_offsets(self) -> Offsets:
        """The group's offsets as the role has written them down with its output, in case Kafka gives older ones."""
        return {}

    @abstractmethod
    def assign(self, partitions: list[int], committed: Offsets) -> Offsets:
        """Forget the old partitions and take these. Returns the offsets to read them from."""

    def pieces(self, records: Records) -> Iterable[Records]:
        """Cut the records so that processing one piece takes little time and memory."""
        return [records]

    def preparation(self, records: Records) -> Callable[[], Any]:
        """The part of a piece's work that changes nothing. It may run on any thread, ahead of earlier pieces' work."""
        return lambda: None

    @abstractmethod
    def process(self, records: Records, prepared: Any) -> None:
        """The rest of the work, given what the preparation returned. Pieces come in order."""

    @abstractmethod
    def save_in_s(self, behind: bool) -> float | None:
        """How soon a save is due; None if there is nothing to save."""

    @abstractmethod
    def save(self, member: Member) -> None:
        """Make all that was processed durable, and commit the group's offsets."""

    def hand_over(self, member: Member) -> None:
        """Save for the partitions' next owner."""
        self.save(member)

    @abstractmethod
    def check(self) -> None:
        """Periodic work. Raises if a topic was deleted or replaced since the role started."""

    def finish(self) -> None:  # noqa: B027
        """Called after the last save, unless the work failed."""

    def close(self) -> None:  # noqa: B027
        """Called last, however the work ended."""


class TransactionalRole(Role):
    """Turns each input record into output exactly once, by committing output and offsets in one transaction."""

    def __init__(self, context: RoleContext, topic: str, group: str) -> None:
        super().__init__(context, topic, group)
        # The id stays the same after an interruption, so that starting over aborts the transaction left open.
        self._writer = self._transport.writer(f"{group}.{self._settings.instance_id or self._progress.id}")
        self._uncommitted: Offsets = {}
        self._began = 0.0

    def assign(self, partitions: list[int], committed: Offsets) -> Offsets:
        spans = self._transport.spans(self.topic)
        advice = f"to go on without them, reset the offsets of the group {self.group} to the earliest"
        for partition, offset in committed.items():
            topics.check_position(self.topic, partition, offset, spans[partition], advice)
        # Committed even if no record comes, so that both the group and the copy have these offsets.
        self._uncommitted = {partition: committed.get(partition, spans[partition].start) for partition in partitions}
        return dict(self._uncommitted)

    def save_in_s(self, behind: bool) -> float | None:
        if not self._uncommitted:
            return None
        return self._began + LONGEST_TRANSACTION_S - self._clock.monotonic_s() if behind else 0.0

    def save(self, member: Member) -> None:
        if self._uncommitted:
            self._writer.commit(member, self._uncommitted)
            self._uncommitted = {}

    def _include(self, records: Records) -> None:
        """Add the records' offsets to the next commit."""
        if not self._uncommitted:
            self._began = self._clock.monotonic_s()
        self._uncommitted[records.partition] = records.next_offset
