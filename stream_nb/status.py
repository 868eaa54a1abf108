"""How a model's service is doing, as seen from its topics and groups. It needs no word from the processes."""

import math
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

import msgspec

from stream_nb.runtime.follower import read_ledger
from stream_nb.runtime.progress import FLOOD
from stream_nb.settings import Settings
from stream_nb.transport import Offsets, Span, Transport, read_spans

SAMPLE_S = 1.5
RECENT_S = 300
DEAD_LETTERS_READ = 20_000  # the newest of each partition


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
class DeadLetters:
    topic: str
    cause: str
    count: int
    recent: int
    latest_reason: str


@dataclass(frozen=True)
class Status:
    name: str
    model_version: int
    model_age_s: float | None
    values_left_out: int
    learners: Input
    scorers: Input
    dead_letters: list[DeadLetters]
    warnings: list[str]


class Letter(msgspec.Struct):
    topic: str
    partition: int
    offset: int
    cause: str
    reason: str


@dataclass(frozen=True)
class _Sample:
    at: float
    spans: dict[int, Span]
    positions: Offsets


def status(transport: Transport, settings: Settings) -> Status:
    inputs = [(settings.labelled_topic, settings.learner_group), (settings.unlabelled_topic, settings.scorer_group)]
    first = [_sample(transport, *each) for each in inputs]
    ledger = read_ledger(transport, settings.model_topic)
    shards = ledger.shards().values()
    age_s = max(time.time() - ledger.written_ms / 1000, 0) if shards else None
    letters = recent_letters(transport, settings.dead_letters_topic)
    time.sleep(max(first[0].at + SAMPLE_S - time.monotonic(), 0))
    learners, scorers = (
        _input(transport, topic, before, _sample(transport, topic, group))
        for (topic, group), before in zip(inputs, first, strict=True)
    )
    left_out = sum(shard.left_out for shard in shards)
    warnings = ledger.damage() + [text for each in (learners, scorers) for text in _warnings(transport, each, letters)]
    if left_out:
        warnings.append(f"{left_out:,} values were not learned, because their features came past max_features")
    version = sum(shard.next_offset for shard in shards)
    return Status(settings.name, version, age_s, left_out, learners, scorers, _by_cause(letters), warnings)


def recent_letters(transport: Transport, topic: str, count: int = DEAD_LETTERS_READ) -> list[tuple[float, Letter]]:
    """The newest dead letters, each once and with its age in seconds, oldest first."""
    spans = {p: Span(max(start, end - count), end) for p, (start, end) in transport.spans(topic).items()}
    found, decode = {}, msgspec.json.Decoder(Letter).decode
    for records in read_spans(transport, topic, spans):
        for written_ms, value in zip(records.timestamps_ms.tolist(), records.values.tolist(), strict=True):
            try:
                letter = decode(value or b"")
            except ValueError:
                continue  # the topic may be shared with other programs
            found[letter.topic, letter.partition, letter.offset] = time.time() - written_ms / 1000, letter
    return sorted(found.values(), key=lambda each: -each[0])


def _sample(transport: Transport, topic: str, group: str) -> _Sample:
    saved, spans = transport.group_offsets(group, topic), transport.spans(topic)
    return _Sample(time.monotonic(), spans, {p: saved.get(p, span.start) for p, span in spans.items()})


def _input(transport: Transport, topic: str, before: _Sample, now: _Sample) -> Input:
    partitions = [Partition(p, at, now.spans[p].end - at, at - now.spans[p].start) for p, at in now.positions.items()]
    arrived = sum(span.end for span in now.spans.values()) - sum(span.end for span in before.spans.values())
    processed, seconds = sum(now.positions.values()) - sum(before.positions.values()), now.at - before.at
    lag, headroom_s = sum(each.lag for each in partitions), _headroom_s(transport, topic, now)
    return Input(topic, lag, arrived / seconds, processed / seconds, headroom_s, partitions)


def _headroom_s(transport: Transport, topic: str, now: _Sample) -> float | None:
    retention_ms = int(transport.config(topic)["retention.ms"])
    if retention_ms < 0:
        return None
    starts = {p: max(position, now.spans[p].start) for p, position in now.positions.items()}
    unread = {p: Span(start, min(start + 10, now.spans[p].end)) for p, start in starts.items()}
    times = [records.timestamps_ms[0] for records in read_spans(transport, topic, unread) if len(records)]
    return (retention_ms + float(min([*times, time.time() * 1000]))) / 1000 - time.time()


def _warnings(transport: Transport, source: Input, letters: list[tuple[float, Letter]]) -> list[str]:
    warnings = []
    if any(partition.headroom_records < 0 for partition in source.partitions):
        warnings.append(f"retention has deleted records of {source.topic} that were never read")
    elif source.lag and (source.headroom_s or math.inf) < int(transport.config(source.topic)["retention.ms"]) / 2000:
        warnings.append(f"the unread records of {source.topic} have used up half of their retention")
    recent = defaultdict(list)
    for age_s, letter in letters:
        if letter.topic == source.topic and age_s < RECENT_S:
            recent[letter.partition].append(letter.offset)
    dead = sum(map(len, recent.values()))
    positions = {each.partition: each.position for each in source.partitions}
    read = sum(max(positions.get(p, 0), max(offsets) + 1) - min(offsets) for p, offsets in recent.items())
    if dead >= max(10, FLOOD * read):
        warnings.append(f"a flood of dead letters: {dead:,} of the last {read:,} records of {source.topic}")
    return warnings


def _by_cause(letters: list[tuple[float, Letter]]) -> list[DeadLetters]:
    counts = Counter((letter.topic, letter.cause) for _, letter in letters)
    recent = Counter((letter.topic, letter.cause) for age_s, letter in letters if age_s < RECENT_S)
    reasons = {(letter.topic, letter.cause): letter.reason for _, letter in letters}
    return [DeadLetters(*key, count, recent[key], reasons[key]) for key, count in counts.most_common()]
