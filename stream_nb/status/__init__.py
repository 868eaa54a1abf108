"""The status of a model's service, read from its topics and consumer groups alone."""

import time
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from stream_nb.model.decision import DecisionInForce
from stream_nb.model.kinds.hints import Hint, hints
from stream_nb.model.notices import label_notices
from stream_nb.quality import drift
from stream_nb.quality.live import LiveFigures
from stream_nb.service.follower import Follower, lost_pin
from stream_nb.service.names.notes import Notes, given_topics, with_promotion
from stream_nb.service.progress import CHECK_FIELDS
from stream_nb.settings import Settings
from stream_nb.status.cached import Cached
from stream_nb.status.comparison import Compared, compare
from stream_nb.status.dead_letters import DeadLetterCounter, DeadLetters
from stream_nb.status.inputs import Input, InputMeter, idle_warnings, retention_warnings
from stream_nb.status.sampling import newest_events
from stream_nb.status.transactions import open_transaction_warnings
from stream_nb.transport import Transport

SAMPLE_S = 1.5
_TRANSACTIONS_S = 30.0  # between checks for open transactions, which take about twenty requests
_COMPARISON_S = 30.0  # between comparisons, which read the other names' model topics
ALARM_S = 3600  # how long an alarm is a warning. An alarm on errors remains one for as long as errors stay up.


@dataclass(frozen=True)
class Status:
    name: str
    model_version: int
    model_age_s: float | None
    pinned: int | None
    values_left_out: int
    learners: Input
    scorers: Input
    dead_letters: list[DeadLetters]
    quality: LiveFigures
    alarms: list[drift.Alarm]  # oldest first
    moved_since: int | None  # the last checkpoint before the alarms that are still warnings
    moved: list[drift.Move]
    warnings: list[str]
    decision: DecisionInForce
    hints: list[Hint] = field(default_factory=list)  # only `status` fills these, as they need a sample of events
    comparison: list[Compared] = field(default_factory=list)  # the names that learn this labelled topic, if several do
    replaced_by: str | None = None  # the name that was promoted in this one's place


def status(transport: Transport, settings: Settings) -> Status:
    """Takes SAMPLE_S seconds, to measure the rates. To poll the status, keep a Monitor."""
    with closing(Follower(transport, settings)) as follower:
        notes = Notes.followed(follower)
        settings = with_promotion(settings, notes.promotion)
        if "labelled" not in given_topics(settings) and "learners" in notes.topics:
            settings = settings.model_copy(update={"labelled_topic": notes.topics["learners"]["labelled"]})
        monitor = Monitor(transport, settings, follower)
        time.sleep(SAMPLE_S)
        found, published = monitor.status(), follower.published
    events = newest_events(transport, settings.labelled_topic, published)
    return replace(found, hints=hints([events.features], published.pipeline.classifier))


class Monitor:
    """Gives the status repeatedly, with the model that `follower` has. Not thread-safe."""

    def __init__(self, transport: Transport, settings: Settings, follower: Follower) -> None:
        self._transport, self._settings, self._follower = transport, settings, follower
        self._learners = InputMeter(transport, settings.labelled_topic, settings.learner_group)
        self._scorers = InputMeter(transport, settings.unlabelled_topic, settings.scorer_group)
        self._drift = Cached(self._look_for_drift)
        self._open_transactions = Cached(partial(open_transaction_warnings, transport, settings), _TRANSACTIONS_S)
        self._comparison = Cached(partial(compare, transport, settings, follower), _COMPARISON_S)
        self._letters = DeadLetterCounter(transport, settings.dead_letters_topic)

    def status(self) -> Status:
        """Rates are since the last call, or since the monitor was made."""
        published = self._follower.published
        pipeline = published.pipeline
        learners, scorers, letters = self._learners.measure(), self._scorers.measure(), self._letters.update()
        with self._follower.snapshots() as snapshots:
            warnings, pinned, checkpoints = snapshots.damage(), snapshots.pinned, snapshots.checkpoints()
            age_s = max(time.time() - snapshots.written_ms / 1000, 0) if snapshots.written_ms else None
        warnings += self._open_transactions()
        warnings += idle_warnings(learners, "learner", "learn", age_s) + idle_warnings(scorers, "scorer", "score")
        for source in (learners, scorers):
            warnings += retention_warnings(source) + self._letters.flood_warnings(source)
        if learners.waiting_s is None:
            warnings += published.unused_skips()
        read = sum(shard.next_offset - shard.first_offset for shard in published.shards.values())
        if read and not pipeline.statistics.classes and not letters:
            warnings.append(f"learners have passed over every record of {learners.topic}: {CHECK_FIELDS}")
        if pinned is not None and pinned not in checkpoints:
            warnings.append(lost_pin(pinned))
        if left_out := sum(shard.left_out for shard in published.shards.values()):
            warnings.append(f"{left_out:,} values were not learned: raise max_features, or ignore some features")
        if len(classes := pipeline.labels) == 1:
            warnings.append(
                f"THE MODEL KNOWS ONE CLASS ONLY, {classes[0]!r}, so every event gets that label: "
                "if only positives are labelled, use `stream-nb join --default-label`"
            )
        warnings += [notice.message for notice in label_notices(pipeline.classifier, pipeline.statistics)]
        alarms, moved_since, moved = self._drift()
        promotion = Notes.followed(self._follower).promotion
        held = None if pinned is None else self._follower.checkpoint(pinned)
        return Status(
            self._settings.name, published.version, age_s, pinned, left_out, learners, scorers, letters,
            LiveFigures.of(published.quality), alarms, moved_since, moved,
            list(dict.fromkeys(warnings)) + [f"drift: {alarm}" for alarm in _current(alarms)],
            (held or published).pipeline.classifier.decision.in_force(),
            comparison=self._comparison(),
            replaced_by=promotion.scorer if promotion and promotion.scorer != self._settings.name else None,
        )  # fmt: skip

    def _look_for_drift(self) -> tuple[list[drift.Alarm], int | None, list[drift.Move]]:
        """The alarms; the last checkpoint before the current ones; and the features that have moved since it."""
        published = self._follower.published
        with self._follower.snapshots() as snapshots:
            checkpoints = snapshots.checkpoints()
        alarms = drift.alarms([shard.quality.timeline for shard in published.shards.values()])
        current = _current(alarms)
        version = current[0].last_before(checkpoints) if current else None
        if version is None or not (then := self._follower.checkpoint(version)):
            return alarms, None, []
        since_ms = round(current[0].steady_until.timestamp() * 1000)
        events = newest_events(self._transport, self._settings.labelled_topic, published, after_ms=since_ms)
        return alarms, version, drift.moved(then.pipeline.statistics, events.labelled(), published.pipeline.settings)


def _current(alarms: list[drift.Alarm]) -> list[drift.Alarm]:
    """The alarms that are still warnings: at most the newest on each subject."""
    newest = {alarm.label: alarm for alarm in alarms}
    return [
        alarm
        for alarm in alarms
        if alarm is newest[alarm.label]
        and (time.time() - alarm.time.timestamp() < ALARM_S or (alarm.label is None and alarm.lasting))
    ]
