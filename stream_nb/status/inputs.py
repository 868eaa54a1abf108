"""How far a group is through its topic, and how fast it moves."""

import math
import time
from dataclasses import dataclass

from stream_nb.transport import Offsets, Span, Transport, read_spans


@dataclass(frozen=True)
class Partition:
    partition: int
    position: int
    lag: int
    headroom_records: int  # between the log's start and the position; below zero, records were lost unread


@dataclass(frozen=True)
class Input:
    topic: str
    lag: int
    arriving_per_s: float
    processed_per_s: float
    headroom_s: float | None  # until retention may take an unread record; None if it never does by age
    partitions: list[Partition]


@dataclass(frozen=True)
class Sample:
    at: float
    spans: dict[int, Span]
    positions: Offsets


def sample(transport: Transport, topic: str, group: str) -> Sample:
    saved, spans = transport.group_offsets(group, topic), transport.spans(topic)
    return Sample(time.monotonic(), spans, {p: saved.get(p, span.start) for p, span in spans.items()})


def input_between(transport: Transport, topic: str, before: Sample, now: Sample) -> Input:
    partitions = [Partition(p, at, now.spans[p].end - at, at - now.spans[p].start) for p, at in now.positions.items()]
    arrived = sum(span.end for span in now.spans.values()) - sum(span.end for span in before.spans.values())
    processed, seconds = sum(now.positions.values()) - sum(before.positions.values()), now.at - before.at
    lag, headroom_s = sum(each.lag for each in partitions), _headroom_s(transport, topic, now)
    return Input(topic, lag, arrived / seconds, processed / seconds, headroom_s, partitions)


def _headroom_s(transport: Transport, topic: str, now: Sample) -> float | None:
    retention_ms = int(transport.config(topic)["retention.ms"])
    if retention_ms < 0:
        return None
    starts = {p: max(position, now.spans[p].start) for p, position in now.positions.items()}
    unread = {p: Span(start, min(start + 10, now.spans[p].end)) for p, start in starts.items()}
    times = [records.timestamps_ms[0] for records in read_spans(transport, topic, unread) if len(records)]
    return (retention_ms + float(min([*times, time.time() * 1000]))) / 1000 - time.time()


def retention_warnings(transport: Transport, source: Input) -> list[str]:
    if any(partition.headroom_records < 0 for partition in source.partitions):
        return [f"retention has deleted records of {source.topic} that were never read"]
    if source.lag and (source.headroom_s or math.inf) < int(transport.config(source.topic)["retention.ms"]) / 2000:
        return [f"the unread records of {source.topic} have used up half of their retention"]
    return []
