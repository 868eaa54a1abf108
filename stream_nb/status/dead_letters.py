"""The dead letters: how many there are for each reason, and whether they are a large share of recent records."""

import re
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

import msgspec

from stream_nb.service.progress import FLOOD
from stream_nb.status.inputs import Input
from stream_nb.transport import Offsets, Span, Transport, read_spans

RECENT_S = 300
MOST_REASONS = 10  # for each cause
_NEWEST_KEPT = 20_000
_FIGURE = re.compile(r"(?<![\w.])\d[\d,.]*")  # such as a size or a column, but not the digits of a feature's name


@dataclass(frozen=True)
class Reason:
    """The dead letters whose reasons differ in their figures at most."""

    latest: str
    count: int
    recent: int


@dataclass(frozen=True)
class DeadLetters:
    topic: str
    cause: str
    count: int
    recent: int  # in the last RECENT_S seconds
    latest_reason: str
    reasons: list[Reason]  # the commonest first. Any beyond the latest MOST_REASONS are summed in a last one.


@dataclass
class _Tally:
    latest: str = ""
    count: int = 0
    by_second: Counter[int] = field(default_factory=Counter)

    def since(self, since_s: float) -> Reason:
        self.by_second = Counter({second: count for second, count in self.by_second.items() if second > since_s})
        return Reason(self.latest, self.count, self.by_second.total())


class _Cause:
    """The dead letters of one cause from one topic."""

    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}  # the latest last
        self._others = _Tally("(other reasons)")

    def add(self, reason: str, recent_second: int | None) -> None:
        kind = _FIGURE.sub("#", reason)
        tally = self._tallies[kind] = self._tallies.pop(kind) if kind in self._tallies else _Tally()
        tally.latest, tally.count = reason, tally.count + 1
        if recent_second is not None:
            tally.by_second[recent_second] += 1
        if len(self._tallies) > MOST_REASONS:
            oldest = self._tallies.pop(next(iter(self._tallies)))
            self._others.count += oldest.count
            self._others.by_second.update(oldest.by_second)

    def summary(self, topic: str, cause: str, since_s: float) -> DeadLetters:
        kept = [tally.since(since_s) for tally in self._tallies.values()]
        reasons = sorted(kept, key=lambda reason: -reason.count)
        reasons += [self._others.since(since_s)] if self._others.count else []
        count, recent = sum(each.count for each in reasons), sum(each.recent for each in reasons)
        return DeadLetters(topic, cause, count, recent, kept[-1].latest, reasons)


class _Letter(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int
    cause: str
    reason: str
    reader: str | None = None


_decode = msgspec.json.Decoder(_Letter).decode


class DeadLetterCounter:
    """Reads the whole dead-letter topic once, and after that only its new records."""

    def __init__(self, transport: Transport, topic: str) -> None:
        self._transport, self._topic = transport, topic
        self._positions: Offsets = {}
        self._causes: defaultdict[tuple[str, str], _Cause] = defaultdict(_Cause)  # by source topic and cause
        self._learner_offsets: dict[tuple[str, int], int] = {}
        self._newest: deque[tuple[int, _Letter]] = deque(maxlen=_NEWEST_KEPT)

    def update(self) -> list[DeadLetters]:
        """Read the new dead letters, and return the counts, the commonest first."""
        spans, since_s = self._transport.spans(self._topic), time.time() - RECENT_S
        unread = {p: Span(max(start, self._positions.get(p, 0)), end) for p, (start, end) in spans.items()}
        for records in read_spans(self._transport, self._topic, unread):
            for second, value in zip((records.timestamps_ms // 1000).tolist(), records.values.tolist(), strict=True):
                if letter := self._new_letter(value):
                    self._causes[letter.topic, letter.cause].add(letter.reason, second if second > since_s else None)
                    if second > since_s:
                        self._newest.append((second, letter))
            self._positions[records.partition] = records.next_offset
        return sorted((each.summary(*key, since_s) for key, each in self._causes.items()), key=lambda each: -each.count)

    def flood_warnings(self, source: Input) -> list[str]:
        recent, since_s = defaultdict(list), time.time() - RECENT_S
        for second, letter in self._newest:
            if letter.topic == source.topic and second > since_s:
                recent[letter.partition].append(letter.offset)
        dead = sum(map(len, recent.values()))
        positions = {each.partition: each.position for each in source.partitions}
        read = sum(max(positions.get(p, 0), max(offsets) + 1) - min(offsets) for p, offsets in recent.items())
        if dead >= max(10, FLOOD * read):
            return [f"a flood of dead letters: {dead:,} of the last {read:,} records of {source.topic}"]
        return []

    def _new_letter(self, value: bytes | None) -> _Letter | None:
        """None for a repeat. Only a learner repeats dead letters, after a crash, and it writes them in offset order."""
        try:
            letter = _decode(value or b"")
        except ValueError:
            return None  # the topic may be shared with other programs
        if letter.reader in ("learner", None):
            if letter.offset <= self._learner_offsets.get((letter.topic, letter.partition), -1):
                return None
            self._learner_offsets[letter.topic, letter.partition] = letter.offset
        return letter
