"""An in-memory transport, for the demo and for tests. A group has one member at a time, which gets every partition."""

import math
import time
import uuid
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from operator import attrgetter
from threading import Condition, Event

import numpy as np

from stream_nb.data.records import NULL, Blobs, Messages, Records
from stream_nb.errors import MissingTopic
from stream_nb.transport import Member, NewTopic, Offsets, OpenTransaction, Span, Topic


@dataclass
class _Log:
    config: Mapping[str, str]
    partitions: list[list[Records]]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    groups: dict[str, Offsets] = field(default_factory=dict)

    def end(self, partition: int) -> int:
        return self.partitions[partition][-1].next_offset if self.partitions[partition] else 0

    def start(self, partition: int) -> int:
        return next((first.next_offset - len(first) for first in self.partitions[partition]), 0)

    def trim(self, partition: int, kept: int) -> None:
        """Drop the batches that every group has read, except the newest `kept`."""
        batches = self.partitions[partition]
        read = min((offsets.get(partition, 0) for offsets in list(self.groups.values())), default=math.inf)
        # Build a new list, because a reader may be iterating over the old one.
        self.partitions[partition] = [each for each in batches[:-kept] if each.next_offset > read] + batches[-kept:]

    def compact(self, partition: int, kept: int) -> None:
        """Keep the batches that hold a key's latest value. A tombstone counts only in the newest `kept` batches."""
        batches = self.partitions[partition]
        last = {
            key: (i, length)
            for i, records in enumerate(batches)
            for key, length in zip(records.keys.tolist(), records.values.lengths.tolist(), strict=True)
        }
        needed = {i for i, length in last.values() if length != NULL or i >= len(batches) - kept}
        self.partitions[partition] = [batches[i] for i in sorted(needed)]


class InMemoryTransport:
    """Closing it loses nothing, so `lambda: transport` works as a `Connect`."""

    def __init__(self, kept_batches: int | None = None) -> None:
        """With `kept_batches`, each partition is trimmed to about that many batches, which bounds memory."""
        self._kept_batches = kept_batches
        self._logs: dict[str, _Log] = {}
        self._changed = Condition()

    def create(self, topics: Iterable[NewTopic]) -> None:
        for topic in topics:
            self._logs.setdefault(topic.name, _Log(topic.config, [[] for _ in range(topic.partitions)]))

    def describe(self, topic: str) -> Topic:
        return Topic(self._log(topic).id, len(self._log(topic).partitions))

    def config(self, topic: str) -> Mapping[str, str]:
        return {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", **self._log(topic).config}

    def spans(self, topic: str) -> dict[int, Span]:
        log = self._log(topic)
        return {partition: Span(log.start(partition), log.end(partition)) for partition in range(len(log.partitions))}

    def offsets_at(self, topic: str, time_ms: int) -> Offsets:
        found: Offsets = {}
        for partition, batches in enumerate(self._log(topic).partitions):
            for records in batches:
                for offset in records.offsets[records.timestamps_ms >= time_ms][:1].tolist():
                    found.setdefault(partition, offset)
        return found

    def group_offsets(self, group: str, topic: str) -> Offsets:
        return dict(self._log(topic).groups.get(group, {}))

    def group_size(self, group: str) -> int:
        return int(any(group in log.groups for log in self._logs.values()))  # a member never leaves

    def group_members(self, group: str) -> list[str]:
        return []  # members have no names here

    def group_topics(self, groups: Collection[str]) -> dict[str, list[str]]:
        return {group: [topic for topic in self.topics() if self.group_offsets(group, topic)] for group in groups}

    def topics(self) -> list[str]:
        return sorted(self._logs)

    def groups(self) -> list[str]:
        return sorted({group for log in list(self._logs.values()) for group in list(log.groups)})

    def delete_topic(self, topic: str) -> None:
        self._logs.pop(topic, None)

    def delete_group(self, group: str) -> None:
        for log in list(self._logs.values()):
            log.groups.pop(group, None)

    def open_transactions(self, topic: str) -> list[OpenTransaction]:
        return []  # a transaction's records reach the log only as it commits

    def reader(self, topic: str) -> _Reader:
        return _Reader(self._log(topic), self._changed, {})

    def member(self, topic: str, group: str) -> _Reader:
        return _Reader(self._log(topic), self._changed, self._log(topic).groups.setdefault(group, {}))

    def writer(self, transactional_id: str | None = None, timeout_s: int | None = None) -> _Writer:
        return _Writer(self, transactional=transactional_id is not None)

    def close(self) -> None:
        pass

    def append(self, topic: str, partition: int, messages: Messages, time_ms: int | None = None) -> None:
        log = self._log(topic)
        partition %= len(log.partitions)
        with self._changed:
            start, end = log.end(partition), log.end(partition) + len(messages)
            now = np.full(len(messages), time.time_ns() // 1_000_000 if time_ms is None else time_ms)
            records = Records(topic, partition, np.arange(start, end), now, messages.keys, messages.values, end)
            if messages.timings is not None:
                records = replace(records, timings=messages.timings)
            if messages.addressee:
                records = replace(records, addressees=Blobs.of([messages.addressee] * len(messages)))
            log.partitions[partition].append(records)
            if self._kept_batches and log.config.get("cleanup.policy") == "compact":
                if NULL in messages.values.lengths or len(log.partitions[partition]) > 2 * self._kept_batches:
                    log.compact(partition, self._kept_batches)
            elif self._kept_batches and len(log.partitions[partition]) > 2 * self._kept_batches:
                log.trim(partition, self._kept_batches)
            self._changed.notify_all()

    def _log(self, topic: str) -> _Log:
        if topic not in self._logs:
            raise MissingTopic(topic)
        return self._logs[topic]


class _Reader:
    def __init__(self, log: _Log, changed: Condition, committed: Offsets) -> None:
        self._log, self._changed, self._committed = log, changed, committed
        self._positions: Offsets = {}
        self._joined = False

    def seek(self, offsets: Offsets) -> None:
        self._positions = dict(offsets)

    def poll(self, timeout_s: float) -> Iterator[Records]:
        with self._changed:
            self._changed.wait_for(self.behind, timeout_s)
        for partition, position in self._positions.items():
            batches = self._log.partitions[partition]
            for records in batches[bisect_right(batches, position, key=attrgetter("next_offset")) :]:
                self._positions[partition] = records.next_offset
                yield records.between(int(np.searchsorted(records.offsets, position)), len(records))

    def behind(self) -> bool:
        return any(position < self._log.end(partition) for partition, position in self._positions.items())

    def must_join(self) -> bool:
        return not self._joined

    def join(self, stop: Event) -> list[int]:
        self._joined = True
        return list(range(len(self._log.partitions)))

    def committed(self, partitions: Iterable[int], copies: Offsets | None = None) -> Offsets:
        known = (copies or {}) | self._committed
        return {partition: known[partition] for partition in partitions if partition in known}

    def commit(self, offsets: Offsets) -> None:
        self._committed.update(offsets)

    def close(self) -> None:
        pass


class _Writer:
    def __init__(self, transport: InMemoryTransport, transactional: bool) -> None:
        self._transport, self._transactional = transport, transactional
        self._uncommitted: list[tuple[str, int, Messages]] = []
        self._sent = 0

    def capacity(self, topic: str) -> int:
        return int(self._transport.config(topic).get("max.message.bytes", 1 << 20))

    def send(self, topic: str, partition: int, messages: Messages) -> None:
        if self._transactional:
            self._uncommitted.append((topic, partition, messages))
        elif len(messages):
            self._transport.append(topic, partition, messages)
        self._sent += len(messages)

    def flush(self) -> None:
        pass

    def acknowledged(self) -> int:
        return self._sent

    def commit(self, member: Member | None = None, offsets: Offsets | None = None) -> None:
        for topic, partition, messages in self._uncommitted:
            if len(messages):
                self._transport.append(topic, partition, messages)
        self._uncommitted.clear()
        if member and offsets:
            member.commit(offsets)
