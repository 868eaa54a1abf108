"""Reading a topic from Kafka, alone or as a member of a group."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Any

from kafka import ConsumerGroupMetadata, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor

from stream_nb.data.records import Records
from stream_nb.errors import Interruption
from stream_nb.settings import Settings
from stream_nb.transport import Offsets
from stream_nb.transport.kafka import seams
from stream_nb.transport.kafka.clients import call_within, close_quietly, connect, translate_errors

REJOIN_TIMEOUT_S = 60  # how long a member may take to save and rejoin during a rebalance
_ABORT_DELAY_S = 23  # Kafka looks for transactions that have timed out every 10 s
_TOPIC_ID_PREFIX = "topic-id="
_SMALL_FETCH_BYTES = 64 << 10
_HELD_ADVICE = (
    "`stream-nb status` names a transaction that hangs; if it names none, restart the broker that coordinates the group"
)
_TAKEN_BACK = (
    "Kafka says that %s is at offset %d of partition %d, but it has committed %d, and goes on from there: "
    "restart the broker that coordinates the group, which may be giving other groups old offsets too"
)

log = logging.getLogger(__name__)


class KafkaReader:
    def __init__(self, settings: Settings, topic: str, **config: Any) -> None:
        self._topic, self._timeout_s = topic, settings.request_timeout_s
        self._behind = self.closed = False
        self._consumer = connect(
            KafkaConsumer,
            settings,
            isolation_level="read_committed",
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            auto_offset_reset="none",  # never skip deleted records silently: the caller decides
            fetch_max_bytes=16 << 20,
            max_partition_fetch_bytes=4 << 20,  # a poll costs a few milliseconds, however much it returns
            metadata_max_age_ms=5000,  # how soon added partitions are noticed
            retry_backoff_ms=seams.RETRY_BACKOFF_MS,
            metrics_enabled=False,
            **config,
        )
        seams.fetch_whole(self._consumer)
        self._prefetch = seams.prefetch_only_on_request(self._consumer)

    def seek(self, offsets: Offsets) -> None:
        if self._consumer.subscription() is None:
            self._consumer.assign([self._tp(partition) for partition in offsets])
        for partition, offset in offsets.items():
            self._consumer.seek(self._tp(partition), offset)

    def poll(self, timeout_s: float) -> Iterator[Records]:
        with translate_errors(f"reading {self._topic}"), suppress(seams.JoinNeeded):
            polled = call_within(timeout_s + self._timeout_s, lambda: self._consumer.poll(timeout_s * 1000))
            # A small response that ends before the high watermark was stopped by an open transaction: not a backlog.
            self._behind = any(
                last.size > _SMALL_FETCH_BYTES and last.next_offset < self._consumer.highwater(tp)
                for tp, (*_, last) in polled.items()
            )
            if self._behind:
                self._prefetch()
            for tp, fetches in polled.items():
                for fetch in fetches:
                    yield from fetch.records(tp.topic, tp.partition)

    def behind(self) -> bool:
        return self._behind

    def close(self) -> None:
        self.closed = True
        seams.stop_heartbeat(self._consumer)
        close_quietly(lambda: self._consumer.close(timeout_ms=1000))

    def _tp(self, partition: int) -> TopicPartition:
        return TopicPartition(self._topic, partition)


class FairAssignor(RangePartitionAssignor):  # type: ignore[misc]
    """The stock assignor leaves members idle if those with and without an instance id are listed in mixed order."""

    @classmethod
    def assign(cls, cluster: Any, members: Any) -> Any:
        return super().assign(cluster, sorted(members, key=lambda member: member.group_instance_id is None))


class KafkaMember(KafkaReader):
    def __init__(
        self,
        settings: Settings,
        topic: str,
        topic_id: str,
        group: str,
        list_offsets: Callable[[], dict[int, OffsetAndMetadata]],
    ) -> None:
        """`list_offsets` gives the group's offsets without waiting for open transactions."""
        rejoin_s = max(REJOIN_TIMEOUT_S, 2 * settings.session_timeout_ms // 1000)
        super().__init__(
            settings,
            topic,
            group_id=group,
            group_instance_id=settings.instance_id,
            session_timeout_ms=settings.session_timeout_ms,
            heartbeat_interval_ms=1000,
            partition_assignment_strategy=[FairAssignor],
            max_poll_interval_ms=rejoin_s * 1000,
        )
        self._group, self._join_timeout_s = group, rejoin_s + self._timeout_s
        self._list_offsets = list_offsets
        self._abort_s = settings.transaction_timeout_ms / 1000 + _ABORT_DELAY_S
        # Stored with every offset, because a commit can arrive just after its topic was deleted and created again.
        self._offset_metadata = f"{_TOPIC_ID_PREFIX}{topic_id}"
        self._join = seams.join_only_on_request(self._consumer)
        seams.raise_once_replaced(self._consumer)
        self._consumer.subscribe([topic])
        # Saved at each join. After an eviction the client reports generation -1, and brokers accept any commit with it.
        self.membership: ConsumerGroupMetadata = None

    def must_join(self) -> bool:
        with translate_errors(f"staying in the group {self._group}"):
            return seams.must_join(self._consumer)

    def join(self, stop: Event) -> list[int]:
        with translate_errors(f"joining the group {self._group}"):
            # Fetch the topic's metadata first: without it, a group leader would assign no partitions.
            call_within(self._timeout_s, lambda: self._consumer.partitions_for_topic(self._topic), stop)
            call_within(self._join_timeout_s, self._join, stop)
            if self.membership is None and self._consumer.config["group_instance_id"]:
                # If the last process with this instance id led the group, we lead it now without being told, and nobody
                # would assign added partitions. A leader's second join starts a rebalance; a follower's does nothing.
                seams.request_rejoin(self._consumer)
                call_within(self._join_timeout_s, self._join, stop)
        self.membership = self._consumer.group_metadata()
        if self.membership.generation_id < 0:
            raise Interruption(f"the group {self._group} dropped this member as it joined")
        return sorted(tp.partition for tp in self._consumer.assignment())

    def committed(self, partitions: Iterable[int], copies: Offsets | None = None) -> Offsets:
        copies = copies or {}
        deadline = time.monotonic() + self._abort_s  # long enough for a dead scorer's transaction to be aborted
        found = {p: self._stable_offset(p, deadline, is_copied=p in copies) for p in partitions}
        offsets = {partition: offset for partition, offset in copies.items() if partition in found}
        for partition, at in found.items():
            if at and not (at.metadata or "").startswith(_TOPIC_ID_PREFIX):  # set by a tool
                offsets[partition] = at.offset
            elif at and at.metadata == self._offset_metadata:
                offsets[partition] = max(at.offset, offsets.get(partition, 0))
                if offsets[partition] > at.offset:
                    log.warning(_TAKEN_BACK, self._group, at.offset, partition, offsets[partition])
        return offsets

    def _stable_offset(self, partition: int, deadline: float, is_copied: bool) -> OffsetAndMetadata | None:
        """A coordinator that has loaded a transaction's offsets but not its end holds them until it is restarted."""
        action, wait_s = f"reading the offsets of the group {self._group}", max(deadline - time.monotonic(), 0.2)
        ask = partial(self._consumer.committed, self._tp(partition), metadata=True, timeout_ms=wait_s * 1000)
        with translate_errors(action), suppress(errors.KafkaTimeoutError, TimeoutError):
            return call_within(wait_s + self._timeout_s, ask)
        if not is_copied:
            raise Interruption(f"{action} timed out: {_HELD_ADVICE}")
        log.warning("%s timed out, so partition %d goes on from their copy: %s", action, partition, _HELD_ADVICE)
        return self._list_offsets().get(partition)

    def commit(self, offsets: Offsets) -> None:
        rebalanced = errors.CommitFailedError, errors.RebalanceInProgressError
        with translate_errors(f"committing the offsets of the group {self._group}"), suppress(*rebalanced):
            call_within(self._timeout_s, lambda: self._consumer.commit(self.positions(offsets)))

    def positions(self, offsets: Offsets) -> dict[TopicPartition, OffsetAndMetadata]:
        return {
            self._tp(partition): OffsetAndMetadata(offset, self._offset_metadata, -1)
            for partition, offset in offsets.items()
        }
