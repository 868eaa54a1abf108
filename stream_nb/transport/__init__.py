"""The interface between the service and its topics. Kafka implements it, and so does an in-memory log.

Any call may raise Interruption. The transport is then unusable: close it, and connect again.
"""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from threading import Event
from typing import NamedTuple, Protocol

from stream_nb.data.records import Messages, Records
from stream_nb.errors import Interruption

_PARTITION_CHECK_S = 5.0

Offsets = dict[int, int]  # for each partition, the next offset to read


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class NewTopic:
    name: str
    partitions: int
    config: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Topic:
    id: str  # changes if the topic is deleted and created again
    partitions: int
    is_allowed: bool = True  # whether the ACLs allow all of Read, Write and DescribeConfigs


class OpenTransaction(NamedTuple):
    topic: str
    partition: int
    start_offset: int
    producer_id: int
    written_ms: int  # the timestamp of its latest record


class Reader(Protocol):
    """Reads the committed records of one topic."""

    def seek(self, offsets: Offsets) -> None:
        """Read these partitions, from these offsets."""

    def poll(self, timeout_s: float) -> Iterator[Records]:
        """The records that have arrived, in order within each partition. Exhaust them before the next call."""

    def behind(self) -> bool:
        """Whether the last poll left records waiting."""

    def close(self) -> None: ...


class Member(Reader, Protocol):
    """A reader that shares its topic's partitions with a group. Partitions are reassigned only during `join`."""

    def must_join(self) -> bool: ...

    def join(self, stop: Event) -> list[int]:
        """Returns the partitions now assigned to this member. Call `seek` on them before polling."""

    def committed(self, partitions: Iterable[int], copies: Offsets | None = None) -> Offsets:
        """The group's offsets. Waits for any open transaction that is about to replace them.

        `copies` of its commits stand in for offsets that Kafka has lost, taken back or left waiting for good.
        An offset set by a tool holds.
        """

    def commit(self, offsets: Offsets) -> None:
        """Commit outside a transaction, so that lag tools see progress. Ignored if the group has rebalanced."""


class Writer(Protocol):
    def capacity(self, topic: str) -> int:
        """The most bytes of key and value that one record can have."""

    def send(self, topic: str, partition: int, messages: Messages) -> None:
        """`partition` is taken modulo the topic's number of partitions."""

    def flush(self) -> None:
        """Returns only when every record sent so far is acknowledged."""

    def acknowledged(self) -> int:
        """How many records the broker has acknowledged so far. Safe to call after a failure."""

    def commit(self, member: Member | None = None, offsets: Offsets | None = None) -> None:
        """Make what was sent visible and move the member's offsets, both or neither. Needs a transactional id."""


class Transport(Protocol):
    def create(self, topics: Iterable[NewTopic]) -> None:
        """Create the missing topics, if the ACLs permit, with the nearest config that the cluster accepts."""

    def describe(self, topic: str) -> Topic:
        """Raises MissingTopic."""

    def config(self, topic: str) -> Mapping[str, str]: ...

    def spans(self, topic: str) -> dict[int, Span]: ...

    def offsets_at(self, topic: str, time_ms: int) -> Offsets:
        """The offset of the first record at or after that time, for each partition that has one."""

    def group_offsets(self, group: str, topic: str) -> Offsets: ...

    def group_size(self, group: str) -> int:
        """How many members the group has now."""

    def group_members(self, group: str) -> list[str]:
        """The model's name in each member, or the client id of a member that is not ours."""

    def group_topics(self, groups: Collection[str]) -> dict[str, list[str]]:
        """The topics that each group has offsets of."""

    def topics(self) -> list[str]:
        """Those that the ACLs let us see."""

    def groups(self) -> list[str]:
        """Those that the ACLs let us see."""

    def delete_topic(self, topic: str) -> None: ...

    def delete_group(self, group: str) -> None:
        """Refuses if the group has members."""

    def open_transactions(self, topic: str) -> list[OpenTransaction]: ...

    def reader(self, topic: str) -> Reader: ...

    def member(self, topic: str, group: str) -> Member: ...

    def writer(self, transactional_id: str | None = None, timeout_s: int | None = None) -> Writer:
        """`timeout_s` gives this writer's transactions longer than the setting `transaction_timeout_ms`."""

    def close(self) -> None:
        """Also closes every reader and writer made here. An open transaction is never committed."""


Connect = Callable[[], Transport]


def follow(transport: Transport, topic: str, positions: Offsets, keep_going: Callable[[], bool]) -> Iterator[Records]:
    """The records from these positions on, as they arrive. A partition added later is read from its start."""
    with closing(transport.reader(topic)) as reader:
        reader.seek(positions := dict(positions))
        checked_at = time.monotonic()
        while keep_going():
            for records in reader.poll(0.5):
                positions[records.partition] = records.next_offset
                yield records
            if time.monotonic() - checked_at > _PARTITION_CHECK_S:
                spans, checked_at = transport.spans(topic), time.monotonic()
                if len(spans) > len(positions):
                    reader.seek(positions := {p: positions.get(p, span.start) for p, span in spans.items()})


def oldest_time_ms(transport: Transport, topic: str, positions: Offsets) -> int | None:
    """The earliest timestamp among the next record of each partition. None if there are none."""
    spans = transport.spans(topic)
    starts = {p: max(position, spans[p].start) for p, position in positions.items()}
    # Read several offsets, because the first ones may be transaction markers.
    next_few = {p: Span(start, min(start + 100, spans[p].end)) for p, start in starts.items()}
    return min(
        (int(each.timestamps_ms[0]) for each in read_spans(transport, topic, next_few) if len(each)), default=None
    )


def read_spans(transport: Transport, topic: str, spans: Mapping[int, Span]) -> Iterator[Records]:
    """The records within each span, through a reader of its own."""
    with closing(transport.reader(topic)) as reader:
        yield from read_until(transport, reader, topic, spans)


def read_until(transport: Transport, reader: Reader, topic: str, spans: Mapping[int, Span]) -> Iterator[Records]:
    """As `read_spans`, through a reader that the caller owns."""
    ends = {partition: span.end for partition, span in spans.items() if span.start < span.end}
    if ends:
        reader.seek({partition: spans[partition].start for partition in ends})
    idle_polls = 0
    while ends:
        idle_polls += 1
        for records in reader.poll(2.0):
            idle_polls = 0
            if records.partition in ends:
                yield records.before(ends[records.partition])
                if records.next_offset >= ends[records.partition]:
                    del ends[records.partition]
        if idle_polls > 45:
            raise Interruption(f"{topic} could not be read to its end for 90 s: a transaction on it may be hanging")
        if idle_polls:
            transport.describe(topic)  # raises if the broker or the topic is gone, which a poll does not
