"""The pairer's role: labelled events, dead letters, a receipt and the offset, committed together in transactions."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from stream_nb.data.records import Messages, Records
from stream_nb.errors import Refusal
from stream_nb.service import topics
from stream_nb.service.joiner.backfill import Backfill, labelled_backfills
from stream_nb.service.joiner.conversion import NO_EVENT
from stream_nb.service.joiner.join_topic import JoinTopic, Receipt, Side
from stream_nb.service.joiner.label_health import label_fault
from stream_nb.service.joiner.partition import JoinPartition, holds_events
from stream_nb.service.joiner.store import EntryStores
from stream_nb.service.joiner.watermarks import QUIET_S, Watermark, safe_watermarks, stream_time_ms
from stream_nb.service.progress import REPORT_EVERY_S
from stream_nb.service.role import Role, RoleContext
from stream_nb.transport import Member, Offsets

LONGEST_READ_S = 0.25  # between saves, while catching up
LONGEST_SAVE_S = 5.0  # after this a save pauses, so that the loop can poll and stay in its group
_REST_PER_SCAN = 10  # scanning all waiting entries can be slow, so it gets at most a tenth of the time
_TOTALS_EVERY_S, _REST_PER_COUNT = 60.0, 100  # counting the held events is a scan too

log = logging.getLogger(__name__)


@dataclass
class Drain:
    """The goal of `--drain`: all that the inputs held at `began_ms` is in the join topic before `ends`."""

    began_ms: int
    ends: Offsets
    unfinished: set[int] = field(default_factory=set)  # our partitions that have yet to expire their entries


class Pairer(Role):
    def __init__(self, stores: EntryStores, drain: Drain | None, context: RoleContext) -> None:
        transport, settings = context.transport, context.settings
        super().__init__(context, settings.join_topic, settings.joiner_group)
        self._stores, self._drain, self._join = stores, drain, JoinTopic(transport, settings)
        self._writer = transport.writer(f"{self.group}.pairs.{settings.instance_id or self._progress.id}")
        self._partitions: dict[int, JoinPartition] = {}
        self._watermarks: Iterator[dict[int, Watermark]] = iter(())
        self._committed: Offsets = {}
        self._unsaved: set[int] = set()
        self._saved_at = self._renewed_at = self._scan_at = self._log_fault_at = self._clock.monotonic_s()
        self._paired = self._defaulted = 0  # since they were last logged
        self._log_totals_at = self._saved_at + _TOTALS_EVERY_S

    def copied_offsets(self) -> Offsets:
        """Any will do: a pairer goes by its receipts."""
        return dict.fromkeys(range(self._join.partitions), 0)

    def assign(self, partitions: list[int], committed: Offsets) -> Offsets:
        spans = self._transport.spans(self.topic)
        receipts = self._join.last_receipts({p: spans[p] for p in partitions})
        stores = self._stores.take([f"{self._join.id}.{p}" for p in partitions])
        self._partitions, self._committed, self._unsaved = {}, dict(committed), set()
        for p, store in zip(partitions, stores, strict=True):
            offset, receipt = receipts.get(p, (-1, Receipt(self._join.partitions)))
            self._join.check_partitions(receipt.partitions)
            topics.check_position(self.topic, p, receipt.oldest, spans[p], self._join.advice)
            self._partitions[p] = JoinPartition(store, self._settings, receipt, offset)
        if self._drain:
            self._drain.unfinished = set(partitions)
        else:
            self._watermarks = safe_watermarks(
                self._transport, self._settings, self._clock, self._propose, self._has_read
            )
        return {p: partition.position for p, partition in self._partitions.items()}

    def process(self, records: Records, prepared: None) -> None:
        self._partitions[records.partition].read(records)
        self._unsaved.add(records.partition)
        self._progress.count(int((records.keys.lengths >= 0).sum()), ())

    def save_in_s(self, behind: bool) -> float | None:
        if not self._unsaved and not self._working():
            return None
        return self._saved_at + LONGEST_READ_S - self._clock.monotonic_s() if behind else 0.0

    def save(self, member: Member) -> None:
        deadline = self._clock.monotonic_s() + LONGEST_SAVE_S
        finishing = self._last_watermarks(self._drain) if self._drain else set()
        while (working := self._working()) and (finishing or self._clock.monotonic_s() < deadline):
            self._commit(member, working)
        for p in self._unsaved:
            self._partitions[p].store.commit(self._partitions[p].position)
        if self._drain:
            self._drain.unfinished -= finishing
        self._unsaved, self._saved_at = set(), self._clock.monotonic_s()
        if self._saved_at >= self._log_totals_at:
            self._log_totals()

    def finish(self) -> None:
        self._log_totals()

    def _log_totals(self) -> None:
        began, held = self._clock.monotonic_s(), sum(each.store.count_held() for each in self._partitions.values())
        counts = (f"{count:,}" for count in (self._paired, self._defaulted, held))
        log.info("%s events were paired with a label, %s got the default label, and %s are still held", *counts)
        self._paired = self._defaulted = 0
        self._log_totals_at = began + max(_TOTALS_EVERY_S, _REST_PER_COUNT * (self._clock.monotonic_s() - began))

    def check(self) -> None:
        self._join.check()
        if (began := self._clock.monotonic_s()) >= self._scan_at:
            self._advance(next(self._watermarks, {}))
            self._scan_at = began + _REST_PER_SCAN * (self._clock.monotonic_s() - began)
        # Write a new receipt now and then, even without traffic, so that retention never deletes the last one.
        if self._clock.monotonic_s() - self._renewed_at > max(self._settings.wait_ms / 2000, 60):
            self._renewed_at = self._clock.monotonic_s()
            for partition in self._partitions.values():
                partition.needs_receipt = True

    def _working(self) -> dict[int, JoinPartition]:
        return {p: partition for p, partition in self._partitions.items() if partition.has_work}

    def _commit(self, member: Member, partitions: dict[int, JoinPartition]) -> None:
        began, stepped = self._clock.monotonic_s(), {}
        unsent: list[tuple[str, int, Messages]] = []
        for p, partition in partitions.items():
            unsent += [(topic, p, messages) for topic, messages in self._step(partition) if len(messages)]
            stepped[p] = partition.cursor
            if self._clock.monotonic_s() - began > LONGEST_READ_S:
                break
        # The first send starts the transaction's timeout, so nothing is sent until all the work is done.
        for topic, p, messages in unsent:
            self._writer.send(topic, p, messages)
        if unsent or not stepped.items() <= self._committed.items():
            self._writer.commit(member, stepped)
            self._committed |= stepped
        for p in stepped:  # only after Kafka's commit: a store may lag the topic, but never lead it
            partitions[p].store.commit(partitions[p].position)

    def _step(self, partition: JoinPartition) -> list[tuple[str, Messages]]:
        """Take one step in the partition. Returns the messages to send, each with its topic."""
        step = partition.step()
        labelled = partition.labelled(step)
        self._paired, self._defaulted = self._paired + step.paired, self._defaulted + step.defaulted
        if step.removed or step.released:
            self._progress.count(len(step.removed), [NO_EVENT] * len(step.dead_letters))
        for what, count in step.counts.items():
            self._progress.count_warning(count, what)
        return [
            (self._settings.labelled_topic, labelled),
            (self._settings.dead_letters_topic, Messages.of(step.dead_letters)),
            (self.topic, partition.receipts(step)),
        ]

    def _propose(self, busy: Collection[Side]) -> dict[int, Watermark]:
        now_ms = self._clock.epoch_ms()
        backfills = self._backfills(now_ms - round(QUIET_S * 1000))
        return {
            p: Watermark(stream_time_ms(each.marks, busy, now_ms), each.position, backfills)
            for p, each in self._partitions.items()
        }

    def _backfills(self, settled_ms: int) -> tuple[Backfill, ...]:
        """Backfills matter only if events are held. Otherwise each event is released as soon as it has a label."""
        stores, wait_ms = [partition.store for partition in self._partitions.values()], self._settings.wait_ms
        if holds_events(self._settings) and any(store.holds_backfill(wait_ms) for store in stores):
            return labelled_backfills(stores, wait_ms, settled_ms)
        return ()

    def _advance(self, watermarks: dict[int, Watermark]) -> None:
        """Let entries expire, unless that would give the default to events whose labels were lost on the way."""
        fault = None
        if watermarks and self._settings.default_label is not None and not self._settings.trust_labels:
            time_ms = max(watermark.time_ms for watermark in watermarks.values())
            fault = label_fault(self._partitions.values(), time_ms, self._settings.wait_ms)
        if not fault:
            for p, watermark in watermarks.items():
                self._partitions[p].watermark = watermark
        elif self._drain:
            raise Refusal(fault)
        elif self._clock.monotonic_s() >= self._log_fault_at:
            log.error("%s", fault)
            self._log_fault_at = self._clock.monotonic_s() + REPORT_EVERY_S

    def _has_read(self, ends: Offsets) -> bool:
        return all(partition.position >= ends.get(p, 0) for p, partition in self._partitions.items())

    def _last_watermarks(self, drain: Drain) -> set[int]:
        """Set the final watermarks once all partitions are read, since the labels of each bear on the others."""
        restored = all(partition.restored for partition in self._partitions.values())
        if not (drain.unfinished and self._has_read(drain.ends) and restored):
            return set()
        backfills, watermarks = self._backfills(self._clock.epoch_ms()), {}
        for p, partition in self._partitions.items():
            time_ms = min(stream_time_ms(partition.marks, (), drain.began_ms), drain.began_ms)
            watermarks[p] = Watermark(time_ms, drain.ends.get(p, 0), backfills)
        self._advance(watermarks)
        return set(watermarks)
