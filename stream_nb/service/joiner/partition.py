"""One partition of the join topic: decides which entries pair, are released or expire. It sends nothing itself."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from stream_nb.codec.mapping import Mapping
from stream_nb.codec.skips import SkipMatcher
from stream_nb.data.records import Messages, Records
from stream_nb.service.joiner.conversion import label_of, labelled_event, unmatched_letter
from stream_nb.service.joiner.join_topic import CopierMark, Entry, LabelCounts, Receipt, Side, decode, encode
from stream_nb.service.joiner.store import LATE_MS, EntryStore, StoredEntry
from stream_nb.service.joiner.watermarks import Watermark
from stream_nb.settings import Settings

STEP_ENTRIES, STEP_BYTES = 5000, 4 << 20  # the limits of one step, which bound memory and a transaction's length

_SKIPPED = "events were not written: a skip covers them"

Pairs = list[tuple[bytes | None, bytes | None]]


@dataclass
class Step:
    """The results of one step, which must be committed together."""

    labelled: Pairs = field(default_factory=list)
    own_ms: list[int] = field(default_factory=list)  # of each labelled event
    timings: list[tuple[int, int]] = field(default_factory=list)
    dead_letters: Pairs = field(default_factory=list)
    released: list[int] = field(default_factory=list)
    removed: list[int] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    paired: int = 0
    defaulted: int = 0
    size: int = 0


def holds_events(settings: Settings) -> bool:
    """Holding every event for the whole wait keeps recent positives from being learned ahead of their negatives."""
    return settings.keep == "last" or settings.default_label is not None


class JoinPartition:
    def __init__(self, store: EntryStore, settings: Settings, receipt: Receipt, receipt_offset: int) -> None:
        """Resumes from the partition's last receipt. The caller reads on from `position`."""
        self.store, self._settings, self._wait_ms = store, settings, settings.wait_ms
        self._partition_count, self._receipt_offset = receipt.partitions, receipt_offset
        store.keep_only(receipt.oldest, receipt.cursor)
        # Entries before `position` are in the store; those before `cursor` have also been matched.
        self.position, self.cursor = max(receipt.oldest, min(store.position(), receipt.cursor)), receipt.cursor
        self.marks: dict[Side, CopierMark] = {mark.side: mark for mark in receipt.marks}
        self.watermark: Watermark | None = None
        self.needs_receipt, self.unused_labels = False, receipt.unused_labels
        self._label_path = Mapping(settings.fields, labelled=True).paths["label"]
        self._matcher = SkipMatcher(settings.event_skips, settings.fields)

    @property
    def restored(self) -> bool:
        return self.position > self._receipt_offset

    @property
    def has_work(self) -> bool:
        return self.restored and (self.cursor < self.position or self.watermark is not None or self.needs_receipt)

    def read(self, records: Records) -> None:
        decoded = decode(records.topic, records.values)
        items = list(zip(records.offsets.tolist(), records.keys.tolist(), decoded, strict=True))
        self.store.add(
            (at, id, item.is_label, item.time_ms, item.own_ms, item.body)
            for at, id, item in items
            if type(item) is Entry
        )
        for offset, _, item in items:
            if isinstance(item, Receipt):
                self.store.release(item.released)
                self.store.remove(item.removed)
            elif offset >= self.cursor:
                self.needs_receipt = True
                if isinstance(item, CopierMark):
                    self.marks[item.side] = self.marks.get(item.side, item).merged_with(item)
        self.position = records.next_offset

    def step(self) -> Step:
        """A bounded amount of work: match new entries or, if there are none, expire old ones."""
        step = Step()
        if self.cursor < self.position:
            self._match_new(step)
        elif self.watermark:
            self._expire(step, self.watermark)
        return step

    def labelled(self, step: Step) -> Messages:
        """The step's labelled events. Skips are applied again, since one may be newer than an event that waited."""
        messages = replace(Messages.of(step.labelled), timings=np.array(step.timings, np.int64).reshape(-1, 2))
        if not self._matcher.skips:
            return messages
        covered = self._matcher.any_covers(messages.values, np.array(step.own_ms, np.float64))
        step.counts[_SKIPPED] += int(covered.sum())
        return messages[~covered]

    def receipts(self, step: Step) -> Messages:
        """The step's receipts. A step that read only receipts gets none, or each receipt would cause another."""
        count = max(len(step.released), len(step.removed), self.needs_receipt)
        oldest = min(self.store.oldest(self.cursor), self.cursor)
        state = self._partition_count, oldest, self.cursor, (*self.marks.values(),)
        parts = (slice(first, first + STEP_ENTRIES) for first in range(0, count, STEP_ENTRIES))
        self.needs_receipt = self.needs_receipt and self.cursor < self.position
        receipts = (Receipt(*state, (*step.released[p],), (*step.removed[p],), self.unused_labels) for p in parts)
        return Messages.of([(None, encode(receipt)) for receipt in receipts])

    def _match_new(self, step: Step) -> None:
        at_once = not holds_events(self._settings)
        stop = min(self.cursor + STEP_ENTRIES, self.position)
        for row in self.store.repeats(self.cursor, stop):
            if step.size > STEP_BYTES:
                stop = row.offset
                break
            earlier = self.store.event_before(row, self._wait_ms)
            if earlier and not row.is_label:
                step.counts["events were dropped: their ids were already waiting"] += 1
                self._remove(step, [row.offset])
            elif at_once and (event := earlier if row.is_label else row) and not event.released:
                if labels := self.store.labels(event, self._wait_ms):
                    label = row if row.is_label else self.store.entry(labels[0])
                    self._release(step, event, labels, self._labelled_at_ms(event, label))
            elif earlier and earlier.released and not self.store.has_label_before(earlier, row.offset, self._wait_ms):
                self._reject(step, row)  # its event was backfilled, and was released without a label
                self._remove(step, [row.offset])
        self.cursor = stop

    def _labelled_at_ms(self, event: StoredEntry, label: StoredEntry) -> int:
        """When the label came, on the events' own clock. In replayed history, that runs faster than Kafka's."""
        by_records_ms = event.own_ms + label.time_ms - event.time_ms
        if label.own_ms < label.time_ms:
            return max(by_records_ms, label.own_ms)
        if event.time_ms - event.own_ms > LATE_MS:  # the label has no time, so see how far the history has come
            return max(by_records_ms, self.store.newest_late_ms(event.own_ms + self._wait_ms))
        return by_records_ms

    def _release(self, step: Step, event: StoredEntry, labels: list[int], now_ms: int) -> None:
        self._write(step, event, labels, now_ms)
        step.released.append(event.offset)
        self.store.release([event.offset])

    def _expire(self, step: Step, watermark: Watermark) -> None:
        rows = self.store.due(watermark.time_ms - self._wait_ms, watermark.offset, self._wait_ms, STEP_ENTRIES)
        for row in rows:
            if step.size > STEP_BYTES:
                return
            labels = [] if row.is_label else self.store.labels(row, self._wait_ms)
            if row.is_label:
                self._reject(step, row)
            elif not row.released:
                self._write(step, row, labels, watermark.time_ms)
            step.counts["labels were ignored: their events had another label"] += len(labels[1:])
            self._remove(step, [row.offset, *labels])
        if len(rows) < STEP_ENTRIES:
            self._release_backfill(step, watermark)

    def _release_backfill(self, step: Step, watermark: Watermark) -> None:
        if not watermark.backfills:
            self.watermark = None
            return
        backfill, *later = watermark.backfills
        rows = self.store.backfill_events(backfill, watermark.offset, self._wait_ms, STEP_ENTRIES)
        for row in rows:
            if step.size > STEP_BYTES:
                break
            self._release(step, row, self.store.labels(row, self._wait_ms), backfill.stop_ms + self._wait_ms)
            backfill = backfill._replace(first_ms=row.own_ms)  # or each step would rescan the released events
        self.watermark = watermark._replace(backfills=(backfill, *later) if rows else (*later,))

    def _reject(self, step: Step, label: StoredEntry) -> None:
        if body := self.store.body(label.offset):
            letter = unmatched_letter(body, self._settings.dead_letter_payloads)
            step.dead_letters.append(letter)
            step.size += len(letter[1] or b"")
            self.unused_labels.unmatched += 1
        else:  # the copier wrote its dead letter
            self.unused_labels.refused += 1

    def _write(self, step: Step, event: StoredEntry, labels: list[int], now_ms: int) -> None:
        """`now_ms` is the time that the events' own clock has reached."""
        label = self._settings.default_label
        if labels:
            label = label_of(self.store.body(labels[0 if self._settings.keep == "first" else -1]))
            self.unused_labels = LabelCounts(ever_paired=True)
        if label is None:
            step.counts["events expired without a label"] += 1
        elif not (body := self.store.body(event.offset)):
            step.counts[_SKIPPED] += 1
        else:
            value, delay_ms = labelled_event(body, self._label_path, label), max(now_ms - event.own_ms, 0)
            # The clock jumps when history is sent all at once. Live, such an event would have left after the wait.
            step.timings.append((delay_ms if delay_ms <= 2 * self._wait_ms else self._wait_ms, event.time_ms))
            step.own_ms.append(event.own_ms)
            step.labelled.append((event.id, value))
            step.size += len(value)
            step.paired += bool(labels)
            step.defaulted += not labels

    def _remove(self, step: Step, offsets: list[int]) -> None:
        step.removed += offsets
        self.store.remove(offsets)
