"""The newest dead letters: their causes, and whether they are a flood."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass

import msgspec

from stream_nb.runtime.progress import FLOOD
from stream_nb.status.inputs import Input
from stream_nb.transport import Span, Transport, read_spans

RECENT_S = 300
DEAD_LETTERS_READ = 20_000  # the newest of each partition


@dataclass(frozen=True)
class DeadLetters:
    topic: str
    cause: str
    count: int
    recent: int
    latest_reason: str


class Letter(msgspec.Struct):
    topic: str
    partition: int
    offset: int
    cause: str
    reason: str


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


def flood_warnings(source: Input, letters: list[tuple[float, Letter]]) -> list[str]:
    recent = defaultdict(list)
    for age_s, letter in letters:
        if letter.topic == source.topic and age_s < RECENT_S:
            recent[letter.partition].append(letter.offset)
    dead = sum(map(len, recent.values()))
    positions = {each.partition: each.position for each in source.partitions}
    read = sum(max(positions.get(p, 0), max(offsets) + 1) - min(offsets) for p, offsets in recent.items())
    if dead >= max(10, FLOOD * read):
        return [f"a flood of dead letters: {dead:,} of the last {read:,} records of {source.topic}"]
    return []


def by_cause(letters: list[tuple[float, Letter]]) -> list[DeadLetters]:
    counts = Counter((letter.topic, letter.cause) for _, letter in letters)
    recent = Counter((letter.topic, letter.cause) for age_s, letter in letters if age_s < RECENT_S)
    reasons = {(letter.topic, letter.cause): letter.reason for _, letter in letters}
    return [DeadLetters(*key, count, recent[key], reasons[key]) for key, count in counts.most_common()]
