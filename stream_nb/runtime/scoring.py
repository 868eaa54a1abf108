"""The scorer's role: predictions, dead letters and offsets, committed together in transactions."""

import logging
import time
from collections.abc import Iterable
from threading import Event

from stream_nb import metrics
from stream_nb.codec.encode import dead_letters
from stream_nb.records import Records
from stream_nb.runtime import topics
from stream_nb.runtime.follower import Follower
from stream_nb.runtime.progress import Progress
from stream_nb.runtime.start import settle_start
from stream_nb.scorer import Scorer, pieces
from stream_nb.settings import Settings
from stream_nb.transport import Member, Offsets, Transport

LONGEST_TRANSACTION_S = 0.25  # while catching up; otherwise each poll is committed at once
ONE_CLASS = (
    "events got the same label, because the model knows one class only: "
    "if only positives are labelled, use `stream-nb join --default-label`"
)

log = logging.getLogger(__name__)


class Scoring:
    rest_s = 0.0

    def __init__(self, transport: Transport, settings: Settings, progress: Progress, stop: Event | None = None) -> None:
        self.topic, self.group = settings.unlabelled_topic, settings.scorer_group
        self._transport, self._settings, self._progress = transport, settings, progress
        topics.check_input(transport, self.topic)
        topics.check_model_topic(transport, settings.model_topic)
        self._topic_ids = {topic: transport.describe(topic).id for topic in (self.topic, settings.model_topic)}
        # Before the wait for a model, or the events that come during it would be skipped.
        settle_start(
            transport, self.topic, self.group, settings.start, stop or Event(),
            saved=lambda: bool(transport.group_offsets(self.group, self.topic)),
            save=lambda member, offsets: member.commit(offsets),
        )  # fmt: skip
        # The id outlasts an interruption, so that starting over aborts the transaction that it left open.
        self._writer = transport.writer(f"{self.group}.{settings.instance_id or progress.id}")
        self._scorer = Scorer(self._writer.capacity(settings.predictions_topic), settings.explain)
        self._uncommitted: Offsets = {}
        self._began = 0.0
        self._follower = Follower(transport, settings)
        if not self.ready():
            log.info("waiting for a model: no labelled event has been learned into %s yet", settings.model_topic)

    def ready(self) -> bool:
        return bool(self._follower.serving.model.classes)

    def assign(self, partitions: list[int], committed: Offsets) -> Offsets:
        spans = self._transport.spans(self.topic)
        way_out = f"to go on without them, reset the offsets of the group {self.group} to the earliest"
        for partition, offset in committed.items():
            topics.check_position(self.topic, partition, offset, spans[partition], way_out)
        return {partition: committed.get(partition, spans[partition].start) for partition in partitions}

    def pieces(self, records: Records) -> Iterable[Records]:
        return pieces(self._follower.serving, records, self._settings.explain)

    def process(self, records: Records) -> None:
        if not self._uncommitted:
            self._began = time.monotonic()
        model, blind = self._follower.serving, self._scorer.blind
        predictions, rejections = self._scorer.score(model, records)
        self._writer.send(self._settings.predictions_topic, records.partition, predictions)
        if rejections:
            letters = dead_letters(records, rejections, self._settings.dead_letter_payloads)
            self._writer.send(self._settings.dead_letters_topic, records.partition, letters)
        self._uncommitted[records.partition] = records.next_offset
        self._progress.count(len(records), rejections.values())
        if len(model.model.classifier.labels) == 1:
            self._progress.note(len(predictions), ONE_CLASS)
        self._progress.note(self._scorer.blind - blind, "events got the priors: the model knows none of their features")

    def save_in_s(self, behind: bool) -> float | None:
        if not self._uncommitted:
            return None
        return self._began + LONGEST_TRANSACTION_S - time.monotonic() if behind else 0.0

    def save(self, member: Member) -> None:
        if self._uncommitted:
            self._writer.commit(member, self._uncommitted)
            self._uncommitted = {}

    def check(self) -> None:
        topics.check_unchanged(self._transport, self._topic_ids)
        serving = self._follower.serving  # raises if the follower has failed
        metrics.MODEL_VERSION.labels(self.group).set(serving.version)

    def finish(self) -> None:
        pass

    def close(self) -> None:
        self._follower.close()
