"""The copier's role: copies one input's records to the join topic, partitioned by id, in transactions."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from stream_nb.codec.encode import dead_letters
from stream_nb.data.events import MAX_RECORD_BYTES
from stream_nb.data.records import Messages, Records
from stream_nb.errors import Refusal
from stream_nb.service import topics
from stream_nb.service.joiner.conversion import Converted, EventConverter, convert_labels
from stream_nb.service.joiner.join_topic import CopierMark, JoinTopic, Side, copier_group, encode, inputs
from stream_nb.service.joiner.labels import LabelReader
from stream_nb.service.role import RoleContext, TransactionalRole
from stream_nb.transport import Member, Offsets

_PIECE, _PIECE_BYTES = 10_000, 2 << 20  # the limits of one piece: records, and roughly bytes

log = logging.getLogger(__name__)


class Copier(TransactionalRole):
    def __init__(self, side: Side, context: RoleContext) -> None:
        transport, settings = context.transport, context.settings
        super().__init__(context, inputs(settings)[side], copier_group(settings, side))
        self._side, self._join = side, JoinTopic(transport, settings)
        topics.check_input(transport, self.topic)
        self._topic_ids = {self.topic: transport.describe(self.topic).id}
        self._capacity = min(MAX_RECORD_BYTES, *map(self._writer.capacity, (self._join.topic, settings.labelled_topic)))
        self._events, self._labels = EventConverter(settings, self._capacity), LabelReader(settings.label_fields)
        self._newest_ms = 0
        self._positions: Offsets = {}
        # The first send starts the transaction's timeout, so nothing is sent until all the work is done.
        self._unsent: list[tuple[str, int, Messages]] = []

    def copied_offsets(self) -> Offsets:
        """The input's offsets as the join topic's marks have them. Kafka forgets an idle group's after a week."""
        mark = self._join.last_mark(self._side)
        if mark and not mark.topic_id and not self._transport.group_offsets(self.group, self.topic):
            raise Refusal(
                f"Kafka has forgotten the offsets of the group {self.group}, and {self._join.topic} lacks them too, "
                "so events could be learned twice: set them to when `join` last ran, with `kafka-consumer-groups.sh "
                f"--reset-offsets --group {self.group} --topic {self.topic} --to-datetime TIME --execute`"
            )
        return mark.offsets if mark and mark.topic_id == self._topic_ids[self.topic] else {}

    def assign(self, partitions: list[int], committed: Offsets) -> Offsets:
        positions = super().assign(partitions, committed)
        self._uncommitted = {partition: offset for partition, offset in positions.items() if offset}
        self._positions = {}
        if committed and not any(span.end for span in self._transport.spans(self._join.topic).values()):
            log.warning("%s is new: the %s that were waiting before are lost", self._join.topic, self._side)
        return positions

    def pieces(self, records: Records) -> Iterator[Records]:
        ends = np.cumsum(records.values.lengths + _PIECE_BYTES // _PIECE)
        cuts = (np.flatnonzero(np.diff(ends // _PIECE_BYTES)) + 1).tolist()
        return (records.between(first, stop) for first, stop in pairwise([0, *cuts, len(records)]))

    def process(self, records: Records, prepared: None) -> None:
        self._include(records)
        converted = self._copy(records)
        shares: dict[int, list[tuple[bytes | None, bytes | None]]] = defaultdict(list)
        for pair in converted.pairs:
            shares[zlib.crc32(pair[0]) % self._join.partitions].append(pair)
        for partition, pairs in shares.items():
            self._unsent.append((self._join.topic, partition, Messages.of(pairs)))
        if converted.rejections:
            letters = dead_letters(records, converted.rejections, "joiner", self._settings.dead_letter_payloads)
            self._unsent.append((self._settings.dead_letters_topic, 0, letters))
        passed_over = len(records) - len(converted.pairs) if self._side == "labels" else 0
        self._progress.count_warning(passed_over, "labels were passed over, as [label_fields] says")
        self._progress.count(len(records), converted.rejections.values())
        for what, count in converted.left_out.items():
            self._progress.count_warning(count, what)

    def save(self, member: Member) -> None:
        if self._uncommitted:
            self._positions |= self._uncommitted
            topic_id = self._topic_ids[self.topic]
            mark = CopierMark(self._side, self._newest_ms, self._clock.epoch_ms(), topic_id, self._positions)
            marks = Messages.of([(None, encode(mark))])
            for topic, partition, messages in self._unsent:
                self._writer.send(topic, partition, messages)
            for partition in range(self._join.partitions):
                self._writer.send(self._join.topic, partition, marks)
            self._unsent = []
        super().save(member)

    def check(self) -> None:
        topics.check_unchanged(self._transport, self._topic_ids)
        self._join.check()

    def _copy(self, records: Records) -> Converted:
        # Cap timestamps at the present, or one record from the far future would expire everything.
        now_ms, stamps = self._clock.epoch_ms(), records.timestamps_ms
        times_ms = np.where((stamps < 0) | (stamps > now_ms), now_ms, stamps).tolist()
        self._newest_ms = max([self._newest_ms, *times_ms])
        if self._side == "labels":
            return convert_labels(self._labels, records, times_ms, self._capacity)
        return self._events.convert(records, times_ms)
