"""The learner's role: restore shards, learn, and save them as snapshots. It needs no transactions."""

import logging
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

from stream_nb.codec.decode import Decoded
from stream_nb.codec.encode import dead_letters
from stream_nb.data.records import Messages, Records
from stream_nb.errors import Refusal
from stream_nb.service import metrics, topics
from stream_nb.service.follower import Follower, read_snapshots
from stream_nb.service.learner.grading import Grader
from stream_nb.service.learner.saving import Saver
from stream_nb.service.learner.shards import ShardUpdater
from stream_nb.service.role import Role, RoleContext
from stream_nb.service.snapshots.index import SnapshotIndex
from stream_nb.service.snapshots.shard import Shard
from stream_nb.service.start import settle_start
from stream_nb.transport import Member, Offsets

BACKLOG_DELAY_S = 1.5  # while catching up, speed matters more than a fresh model
_IMPORTED_UNSKIPPED = (
    "the model was imported without a [[skip]] of this config, so it may hold those events: to erase them, "
    "`stream-nb fit` the history with this config, and import that under a new name"
)
_IDLE_S = 3.0  # after this long without records, the backlog has been learned and saved

_RELEARN = "learn what the topic holds under a new --name, with --labelled-topic"
_SET_BACK = f"set it back, or {_RELEARN}"
_LEFT_OUT = "values were not learned: their features exceed the limit of max_features"

log = logging.getLogger(__name__)


class Learner(Role):
    saves_within_poll = False  # a save grades the new events, and should see those of all partitions together

    def __init__(self, context: RoleContext) -> None:
        transport, settings = context.transport, context.settings
        super().__init__(context, settings.labelled_topic, settings.learner_group)
        self._topic_ids = topics.check_topics(transport, self.topic, settings.model_topic)
        self._updater, self._writer = ShardUpdater(settings), transport.writer()
        self._address = topics.address_of(transport, settings)
        settle_start(transport, self.topic, self.group, settings.start, context.stop, self._started, self._save_start)
        self._shards: dict[int, Shard] = {}
        self._saver = Saver({}, SnapshotIndex(), self._writer, settings.model_topic, self._clock)
        self._committed: Offsets = {}
        self._checkpointed_ms = 0.0
        self._follower = Follower(transport, settings, remembered=32)
        self._grader = Grader(self._follower)

    def assign(self, partitions: list[int], committed: Offsets) -> Offsets:
        snapshots = read_snapshots(self._transport, self._settings.model_topic)
        restored, spans = snapshots.shards(), self._transport.spans(self.topic)
        topics.check_unchanged(self._transport, self._topic_ids)
        self._check_imported(snapshots.imported())
        for shard in restored.values():
            self._check_origin(shard)
        self._shards = {p: restored.get(p) or self._new_shard(p, spans[p].start, committed) for p in partitions}
        for p, shard in self._shards.items():
            topics.check_position(self.topic, p, shard.next_offset, spans[p], _RELEARN)
            if shard.shape != self._settings.shape():  # only if it has learned nothing, as when `fields` were wrong
                if shard.first_offset < shard.next_offset:
                    log.warning("partition %s has new settings: `stream-nb resend` brings back its dead letters", p)
                shard.shape, shard.first_offset = self._settings.shape(), shard.next_offset
        self._saver = Saver(self._shards, snapshots, self._writer, self._settings.model_topic, self._clock)
        self._committed = committed
        return {partition: shard.next_offset for partition, shard in self._shards.items()}

    def pieces(self, records: Records) -> list[Records]:
        return [records.addressed_to(self._address)]

    def preparation(self, records: Records) -> Callable[[], Decoded]:
        return partial(self._updater.decoder.decode, records.values)

    def process(self, records: Records, prepared: Decoded) -> None:
        shard = self._shards[records.partition]
        published = self._follower.published
        known = [*filter(None, [published.imported]), *{**published.shards, **self._shards}.values()]
        left_out, others = shard.left_out, sum(each.events for each in known if each is not shard)
        if published.imported and not shard.state.events:  # its events come after the imported ones
            self._check_imported(published.imported)
            shard.state.tick = published.imported.state.tick
        delta, now_ms = self._saver.delta(records.partition, len(records)), self._clock.epoch_ms()
        rejections = self._updater.learn(shard, records, others, self._grader.collect, now_ms, prepared, delta)
        if rejections:
            letters = dead_letters(records, rejections, "learner", self._settings.dead_letter_payloads)
            self._writer.send(self._settings.dead_letters_topic, records.partition, letters)
        self._progress.count(len(records), rejections.values(), self._updater.passed_over)
        self._progress.count_warning(shard.left_out - left_out, _LEFT_OUT)

    def save_in_s(self, behind: bool) -> float | None:
        if self._saver.saved == self._committed and not self._saver.changed():
            return None
        return self._saver.due_at() + (BACKLOG_DELAY_S if behind else 0) - self._clock.monotonic_s()

    def save(self, member: Member) -> None:
        if changed := self._saver.changed():
            self._grader.grade(self._shards)
            topics.check_unchanged(self._transport, self._topic_ids)  # a snapshot must name the topic that was read
            self._saver.save(changed)
        if self._saver.saved != self._committed:
            member.commit(self._saver.saved)  # only so that lag tools work
            self._committed = self._saver.saved
        self._saver.consolidate()

    def hand_over(self, member: Member) -> None:
        self.save(member)
        self._saver.consolidate(everything=True)

    def check(self) -> None:
        topics.check_unchanged(self._transport, self._topic_ids)
        self._saver.consolidate()
        self._checkpoint(self._settings.checkpoint_every_ms)
        metrics.MODEL_VERSION.labels(self.group).set(self._follower.published.version)
        self._progress.log_notices(self._follower.published.pipeline)
        if self._progress.idle_s() > _IDLE_S:
            self._progress.warn_once(self._follower.published.unused_skips())

    def finish(self) -> None:
        if 0 in self._shards:
            self._follower.wait_for(self._saver.saved, timeout_s=5)
            self._checkpoint(0)
            self._progress.log_notices(self._follower.published.pipeline, last=True)
            self._progress.warn_once(self._follower.published.unused_skips())

    def close(self) -> None:
        self._follower.close()

    def _started(self) -> bool:
        """Group offsets without snapshots count too, so that a lost model is refused, not replaced by an empty one."""
        committed = self._transport.group_offsets(self.group, self.topic)
        return any(committed.values()) or bool(read_snapshots(self._transport, self._settings.model_topic).shards())

    def _save_start(self, member: Member, offsets: Offsets) -> None:
        """Write an empty snapshot of every partition, in one batch, so that all are saved or none."""
        topic, writer_id = self._settings.model_topic, secrets.token_hex(6)
        capacity = self._writer.capacity(topic)
        pairs: list[tuple[bytes | None, bytes | None]] = []
        for partition, offset in offsets.items():
            chunks = SnapshotIndex().write(self._new_shard(partition, offset, {}), writer_id, capacity)
            pairs += zip(chunks.keys.tolist(), chunks.values.tolist(), strict=True)
        self._writer.send(topic, 0, Messages.of(pairs))
        self._writer.flush()

    def _checkpoint(self, interval_ms: float) -> None:
        """Save the merged model for rollback, if one is due. Only the learner that has partition 0 does so."""
        topic, published, now_ms = self._settings.model_topic, self._follower.published, self._clock.epoch_ms()
        if 0 not in self._shards or not published.pipeline.statistics.classes:
            return
        with self._follower.snapshots() as snapshots:
            version, written_ms = max(snapshots.checkpoints().items(), default=(-1, 0))
            if version >= published.version or now_ms - max(written_ms, self._checkpointed_ms) < interval_ms:
                return
            tombstones = snapshots.prune_checkpoints()
        chunks = SnapshotIndex().write(published.as_checkpoint(), secrets.token_hex(6), self._writer.capacity(topic))
        self._writer.send(topic, 0, chunks)
        self._writer.send(topic, 0, tombstones)
        self._writer.flush()
        self._checkpointed_ms = now_ms

    def _new_shard(self, partition: int, start: int, committed: Offsets) -> Shard:
        if offset := committed.get(partition):
            raise Refusal(
                f"partition {partition} was learned up to offset {offset}, but {self._settings.model_topic} has no "
                f"sound snapshot of it: restore that topic, or delete the group {self.group} to learn again"
            )
        return Shard(partition, self._topic_ids[self.topic], self._settings.shape(), start, start)

    def _check_origin(self, shard: Shard) -> None:
        if shard.topic_id != self._topic_ids[self.topic]:
            raise Refusal(
                f"the model was not learned from this {self.topic}, which is another topic or was created again: "
                f"name the right one, or {_RELEARN}"
            )
        if shard.statistics.classes:
            _check_shape(shard.shape, self._settings.shape())

    def _check_imported(self, imported: Shard | None) -> None:
        if imported:
            _check_shape(self._settings.model.with_shape(imported.shape).shape(), self._settings.model.shape())
            if any(skip.bounds() not in imported.shape.get("skip", ()) for skip in self._settings.event_skips):
                self._progress.warn_once([_IMPORTED_UNSKIPPED])


def _check_shape(learned: dict[str, Any], current: dict[str, Any]) -> None:
    for name in sorted(learned.keys() | current.keys()):
        if (old := learned.get(name)) != (new := current.get(name)):
            raise Refusal(f"the model was learned with {name} = {old!r}, which is now {new!r}: {_SET_BACK}")
