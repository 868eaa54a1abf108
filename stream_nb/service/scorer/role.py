"""The scorer's role: predictions, dead letters and offsets, committed together in transactions."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from stream_nb.codec.encode import dead_letters
from stream_nb.data.records import Messages, Records
from stream_nb.errors import Refusal
from stream_nb.service import metrics, topics
from stream_nb.service.follower import Follower
from stream_nb.service.published import PublishedModel
from stream_nb.service.role import RoleContext, TransactionalRole
from stream_nb.service.scorer.offset_copies import OffsetCopies
from stream_nb.service.scorer.records import RecordScorer, Scored, pieces
from stream_nb.service.start import settle_start
from stream_nb.settings import Settings, Start
from stream_nb.transport import Member, Offsets, Transport, oldest_time_ms

ONE_CLASS = (
    "events got the same label, because the model knows one class only: "
    "if only positives are labelled, use `stream-nb join --default-label`"
)
_SLOW_WORK_S = 1.0

log = logging.getLogger(__name__)


@dataclass
class UnsavedOutput:
    """The uncommitted messages, each with its topic, for one partition's records between two offsets."""

    first_offset: int
    next_offset: int = 0
    parts: list[tuple[str, Messages]] = field(default_factory=list)
    work_s: float = 0.0


class Scorer(TransactionalRole):
    rest_s = 0.0

    def __init__(
        self,
        context: RoleContext,
        follower: Follower,
        check: Callable[[], None],
        unsaved: dict[int, UnsavedOutput],
        resent_for: list[bytes],
    ) -> None:
        """`check` raises if this name is no longer to score these topics. `resent_for` are its predecessors' addresses.

        `unsaved` is kept across connections. It holds each partition's output since the last commit.
        """
        transport, settings = context.transport, context.settings
        super().__init__(context, settings.unlabelled_topic, settings.scorer_group)
        self._follower, self._check = follower, check
        self._unsaved, self._addresses = unsaved, [topics.address_of(transport, settings), *resent_for]
        self._positions: Offsets = {}
        self._copies = OffsetCopies(transport, self._writer, self.topic, self.group)
        # Settle the start before waiting for a model, or events that arrive during the wait would be skipped.
        settle_start(
            transport, self.topic, self.group, self._start(), context.stop,
            saved=self._has_offsets, save=lambda member, offsets: member.commit(offsets),
        )  # fmt: skip
        self._scorer = RecordScorer(self._writer.capacity(settings.predictions_topic), settings)
        if not self.ready():
            log.info("waiting for a model: no labelled event has been learned into %s yet", settings.model_topic)

    def ready(self) -> bool:
        return bool(self._follower.serving.pipeline.labels)

    def copied_offsets(self) -> Offsets:
        return self._copies.read()

    def assign(self, partitions: list[int], committed: Offsets) -> Offsets:
        """Slow output whose transaction failed is sent again. Scoring it again would time out every time."""
        self._check()
        self._positions = super().assign(partitions, committed)
        slow = any(output.work_s > _SLOW_WORK_S for output in self._unsaved.values())
        for p, output in list(self._unsaved.items()):
            if not slow or self._positions.get(p) != output.first_offset:
                del self._unsaved[p]
                continue
            for topic, messages in output.parts:
                self._writer.send(topic, p, messages)
            self._positions[p] = self._uncommitted[p] = output.next_offset
        return dict(self._positions)

    def pieces(self, records: Records) -> Iterable[Records]:
        return pieces(self._follower.serving, records.addressed_to(*self._addresses), self._settings.explain)

    def save(self, member: Member) -> None:
        if self._uncommitted:
            self._copies.send(self._uncommitted)
            super().save(member)
            self._unsaved.clear()

    def preparation(self, records: Records) -> Callable[[], tuple[PublishedModel, Scored, float]]:
        model = self._follower.serving  # chosen here, so that versions never go back within a partition

        def score() -> tuple[PublishedModel, Scored, float]:
            began = self._clock.monotonic_s()
            return model, self._scorer.score(model, records), self._clock.monotonic_s() - began

        return score

    def process(self, records: Records, prepared: tuple[PublishedModel, Scored, float]) -> None:
        self._include(records)
        (model, (predictions, rejections, warnings), work_s), p = prepared, records.partition
        parts = [(self._settings.predictions_topic, predictions)]
        if rejections:
            letters = dead_letters(records, rejections, "scorer", self._settings.dead_letter_payloads)
            parts.append((self._settings.dead_letters_topic, letters))
        output = self._unsaved.setdefault(p, UnsavedOutput(self._positions[p]))
        output.parts += parts
        output.work_s += work_s
        output.next_offset = self._positions[p] = records.next_offset
        for topic, messages in parts:
            self._writer.send(topic, p, messages)
        self._progress.count(len(records), rejections.values(), len(records) - len(predictions) - len(rejections))
        if len(model.pipeline.labels) == 1:
            self._progress.count_warning(len(predictions), ONE_CLASS)
        for what, count in warnings.items():
            self._progress.count_warning(count, what)

    def check(self) -> None:
        self._check()
        serving = self._follower.serving  # raises if the follower has failed
        metrics.MODEL_VERSION.labels(self.group).set(serving.version)
        self._progress.log_notices(serving.pipeline)

    def finish(self) -> None:
        self._progress.log_notices(self._follower.serving.pipeline, last=True)

    def close(self) -> None:
        self._follower.close()

    def _has_offsets(self) -> bool:
        return bool(self._transport.group_offsets(self.group, self.topic))

    def _start(self) -> Start:
        """Where the partitions start that neither the group nor the copy has an offset for."""
        transport, settings = self._transport, self._settings
        # Check predictions before offsets: a scorer that is starting commits offsets before it sends predictions.
        has_scored = any(span.end for span in transport.spans(settings.predictions_topic).values())
        if self._has_offsets():
            return settings.start
        if not self._progress.has_joined and (settings.start_again or not has_scored):
            self._copies.forget()
            return settings.start
        if self._copies.read():
            log.warning("Kafka has no offsets of the group %s: going on from their copy", self.group)
        elif has_scored:
            _check_none_was_scored(transport, settings)
        return "beginning"


def _check_none_was_scored(transport: Transport, settings: Settings) -> None:
    """Refuses unless every waiting event is newer than the last prediction."""
    topic, predictions, group = settings.unlabelled_topic, settings.predictions_topic, settings.scorer_group
    oldest_ms = oldest_time_ms(transport, topic, {p: span.start for p, span in transport.spans(topic).items()})
    is_gone = all(span.start == span.end for span in transport.spans(predictions).values())
    if oldest_ms is None or not (is_gone or transport.offsets_at(predictions, max(oldest_ms, 0))):
        return
    raise Refusal(
        f"{predictions} has predictions, but Kafka has no offsets of the group {group}, as happens after days without "
        "a scorer. Choose where to resume: add --start-again with --start now, --start beginning to score everything "
        "again, or --start and the time of the last prediction. If another name made them, run "
        "`stream-nb model promote` instead"
    )
