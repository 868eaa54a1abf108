"""The join topic, which puts events and labels in one order. Only entries have keys, which are their ids."""

import logging
from collections.abc import Iterator
from contextlib import closing
from functools import reduce
from typing import Literal

import msgspec

from stream_nb.data.records import NULL, Blobs, Records
from stream_nb.errors import Refusal
from stream_nb.service.topics import labels_topic
from stream_nb.settings import Settings
from stream_nb.transport import NewTopic, Offsets, Span, Transport, read_spans, read_until

Side = Literal["events", "labels"]

_SPARE_MS = 7 * 86_400_000  # extra retention, to outlast outages
_FIRST_TAIL = 1024  # how many offsets from the end the search for a receipt starts

log = logging.getLogger(__name__)


class _Item(msgspec.Struct, array_like=True, gc=False):
    """Stored as an array: the order of the fields is part of the format."""


class Entry(_Item, tag=0):
    """An event or a label, which waits until a receipt removes it."""

    is_label: bool
    time_ms: int  # the Kafka record's timestamp
    body: bytes  # empty for a label that could not be read, and for an event that is skipped
    own_ms: int | None = None  # the "timestamp" field, if that is earlier


class CopierMark(_Item, tag=1):
    """How far a copier has come: its input's newest timestamp and offsets. Written to every partition."""

    side: Side
    newest_ms: int
    copied_ms: int
    topic_id: str = ""  # the id of the input topic
    offsets: Offsets = {}

    def merged_with(self, later: CopierMark) -> CopierMark:
        """Combine with a later mark. Each copier's marks cover only its own partitions."""
        newest = later if later.newest_ms > self.newest_ms else self
        offsets = self.offsets | later.offsets if self.topic_id == later.topic_id else later.offsets
        return CopierMark(self.side, newest.newest_ms, newest.copied_ms, later.topic_id, offsets)


class LabelCounts(_Item):
    """The labels that have left a partition unused since a label was last paired there."""

    refused: int = 0
    unmatched: int = 0
    ever_paired: bool = False


class Receipt(_Item, tag=2):
    """What one transaction did to a partition's entries, by offset. A rebuild replays this, and decides nothing."""

    partitions: int
    oldest: int = 0  # no entry before this offset still waits
    cursor: int = 0  # every entry before this offset has been looked at
    marks: tuple[CopierMark, ...] = ()
    released: tuple[int, ...] = ()
    removed: tuple[int, ...] = ()
    unused_labels: LabelCounts = msgspec.field(default_factory=LabelCounts)


encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Entry | CopierMark | Receipt).decode


def decode(topic: str, values: Blobs) -> list[Entry | CopierMark | Receipt]:
    try:
        return [_decode(value or b"") for value in values.tolist()]
    except msgspec.DecodeError:
        raise Refusal(f"{topic} holds records that `join` did not write: name a new --join-topic") from None


def inputs(settings: Settings) -> dict[Side, str]:
    return {"events": settings.unlabelled_topic, "labels": settings.labels_topic}


def copier_group(settings: Settings, side: Side) -> str:
    return f"{settings.joiner_group}.{side}"


class JoinTopic:
    """Creates the join topic if it is missing, checks its configuration, and finds its last receipts and marks."""

    def __init__(self, transport: Transport, settings: Settings) -> None:
        self.topic, self._transport = settings.join_topic, transport
        config = {
            "cleanup.policy": "delete",
            "retention.ms": str(2 * settings.wait_ms + _SPARE_MS),  # a label may wait for its event, then with it
            "retention.bytes": "-1",
        }
        transport.create([labels_topic(settings), NewTopic(self.topic, settings.partitions, config)])
        found = transport.describe(self.topic)
        self.id, self.partitions = found.id, found.partitions
        self.advice = (
            f"to go on without what was waiting, stop every `join` and delete {self.topic}; "
            "if Kafka has forgotten the offsets of the copiers' groups, set those too, or all is joined again"
        )

    def check_retention(self, wait_ms: int) -> None:
        config = self._transport.config(self.topic)
        retention_ms, advice = int(config["retention.ms"]), f"set retention.ms={2 * wait_ms + _SPARE_MS}"
        if "compact" in config["cleanup.policy"]:
            raise Refusal(f"{self.topic} is compacted, so a label would erase its event: set cleanup.policy=delete")
        if 0 <= retention_ms <= wait_ms:
            raise Refusal(f"{self.topic} has retention.ms={retention_ms}, which does not outlast --wait: {advice}")
        if 0 <= retention_ms <= 2 * wait_ms:
            log.warning("%s may lose a label that comes long before its event: %s", self.topic, advice)
        if config["retention.bytes"] != "-1":
            log.warning("%s may lose waiting events when it is full: set retention.bytes=-1", self.topic)

    def check(self) -> None:
        found = self._transport.describe(self.topic)
        if found.id != self.id:
            raise Refusal(f"{self.topic} was deleted and created again while in use: restart this process")
        self.check_partitions(found.partitions)

    def check_partitions(self, count: int) -> None:
        if count != self.partitions:
            raise Refusal(f"{self.topic} was given more partitions, so labels now miss their events: {self.advice}")

    def last_receipts(self, spans: dict[int, Span]) -> dict[int, tuple[int, Receipt]]:
        """Each partition's last receipt, with its offset. Searches backwards from the ends, in growing steps."""
        found: dict[int, tuple[int, Receipt]] = {}
        reach = _FIRST_TAIL
        with closing(self._transport.reader(self.topic)) as reader:
            while spans:
                tails = {p: Span(max(span.start, span.end - reach), span.end) for p, span in spans.items()}
                for records in read_until(self._transport, reader, self.topic, tails):
                    for offset, item in self._keyless(records):
                        if isinstance(item, Receipt):
                            found[records.partition] = offset, item
                rest = {p: Span(spans[p].start, tail.start) for p, tail in tails.items() if p not in found}
                spans, reach = {p: span for p, span in rest.items() if span.start < span.end}, 8 * reach
        return found

    def last_mark(self, side: Side) -> CopierMark | None:
        """All the marks of one input, merged. If retention has deleted them, a mark without offsets."""
        span = self._transport.spans(self.topic)[0]
        _, receipt = self.last_receipts({0: span}).get(0, (0, Receipt(self.partitions)))
        marks = [mark for mark in receipt.marks if mark.side == side]
        if receipt.cursor < span.start:
            marks = [CopierMark(side, 0, 0)]
        for records in read_spans(self._transport, self.topic, {0: Span(max(receipt.cursor, span.start), span.end)}):
            marks += [item for _, item in self._keyless(records) if isinstance(item, CopierMark) and item.side == side]
        return reduce(CopierMark.merged_with, marks) if marks else None

    def _keyless(self, records: Records) -> Iterator[tuple[int, Entry | CopierMark | Receipt]]:
        keyless = records.keys.lengths == NULL
        return zip(records.offsets[keyless].tolist(), decode(self.topic, records.values[keyless]), strict=True)
