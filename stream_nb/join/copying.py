"""The copier's role: one input's records go to the partition of their id, in transactions."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from stream_nb.codec.encode import dead_letters
from stream_nb.events import MAX_RECORD_BYTES
from stream_nb.join.clock import wall_ms
from stream_nb.join.entries import Copied, EventCopier, copy_labels
from stream_nb.join.log import Log, Mark, Side, copier_group, encode, inputs
from stream_nb.records import Messages, Records
from stream_nb.runtime import topics
from stream_nb.runtime.progress import Progress
from stream_nb.runtime.transactional import Transactional
from stream_nb.settings import Settings
from stream_nb.transport import Member, Offsets, Transport

_PIECE = 10_000

log = logging.getLogger(__name__)


class Copying(Transactional):
    rest_s = 0.1

    def __init__(self, side: Side, transport: Transport, settings: Settings, progress: Progress) -> None:
        super().__init__(inputs(settings)[side], copier_group(settings, side), transport, settings, progress)
        self._side, self._log = side, Log(transport, settings)
        topics.check_input(transport, self.topic)
        self._topic_ids = {self.topic: transport.describe(self.topic).id}
        self._capacity = min(MAX_RECORD_BYTES, *map(self._writer.capacity, (self._log.topic, settings.labelled_topic)))
        self._events = EventCopier(settings, self._capacity)
        self._newest_ms = 0

    def ready(self) -> bool:
        return True

    def assign(self, partitions: list[int], committed: Offsets) -> Offsets:
        positions = super().assign(partitions, committed)
        if committed and not any(span.end for span in self._transport.spans(self._log.topic).values()):
            log.warning("%s is new: the %s that were waiting before are lost", self._log.topic, self._side)
        return positions

    def pieces(self, records: Records) -> Iterable[Records]:
        return (records.between(first, first + _PIECE) for first in range(0, max(len(records), 1), _PIECE))

    def process(self, records: Records) -> None:
        self._include(records)
        copied = self._copy(records)
        shares: dict[int, list[tuple[bytes | None, bytes | None]]] = defaultdict(list)
        for pair in copied.pairs:
            shares[zlib.crc32(pair[0]) % self._log.partitions].append(pair)
        for partition, pairs in shares.items():
            self._writer.send(self._log.topic, partition, Messages.of(pairs))
        if copied.rejections:
            letters = dead_letters(records, copied.rejections, "joiner", self._settings.dead_letter_payloads)
            self._writer.send(self._settings.dead_letters_topic, 0, letters)
        self._progress.count(len(records), copied.rejections.values())
        for what, count in copied.left_out.items():
            self._progress.note(count, what)

    def save(self, member: Member) -> None:
        if self._uncommitted:
            mark = Messages.of([(None, encode(Mark(self._side, self._newest_ms, wall_ms())))])
            for partition in range(self._log.partitions):
                self._writer.send(self._log.topic, partition, mark)
        super().save(member)

    def check(self) -> None:
        topics.check_unchanged(self._transport, self._topic_ids)
        self._log.check()

    def close(self) -> None:
        pass

    def _copy(self, records: Records) -> Copied:
        # One record from the far future would otherwise expire everything.
        now_ms, stamps = wall_ms(), records.timestamps_ms
        times_ms = np.where((stamps < 0) | (stamps > now_ms), now_ms, stamps).tolist()
        self._newest_ms = max([self._newest_ms, *times_ms])
        if self._side == "labels":
            return copy_labels(records, times_ms, self._capacity)
        return self._events.copy(records, times_ms)
