"""The service from Python: what the commands `learn`, `score`, `join`, `model` and `tail` do."""

import _thread
import signal
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from threading import Event

from stream_nb.data.events import Prediction
from stream_nb.data.records import Records
from stream_nb.errors import Interruption, Refusal
from stream_nb.service import metrics
from stream_nb.service.clock import Clock
from stream_nb.service.follower import read_snapshots
from stream_nb.service.joiner import join
from stream_nb.service.learner.role import Learner
from stream_nb.service.loop import run
from stream_nb.service.names.notes import Promotion, read_notes, with_promotion
from stream_nb.service.published import PublishedModel
from stream_nb.service.scorer.standby import Reassigned, scorer_or_standby
from stream_nb.service.topics import create_topics
from stream_nb.settings import Settings
from stream_nb.transport import Connect, Offsets, follow, read_spans
from stream_nb.transport.kafka.transport import KafkaTransport
from stream_nb.transport.registry import through_registry

_TRIES = 5


class Service:
    """One named model on one cluster. A failure that the user must fix is raised as Refusal."""

    def __init__(self, settings: Settings, connect: Connect | None = None, clock: Clock | None = None) -> None:
        self.settings, self._given_connect, self._clock = settings, connect, clock or Clock()
        self.connect: Connect = through_registry(connect or partial(KafkaTransport, settings), settings)

    @property
    def broker(self) -> str | None:
        """Where another process finds this service's topics. None on a transport that was given, as one in memory."""
        return None if self._given_connect else self.settings.bootstrap_servers

    def current(self) -> Service:
        """This service, on the topics and groups that it has taken over if it was promoted."""
        for tries_left in reversed(range(_TRIES)):
            with closing(self.connect()) as transport:  # a cluster that cannot be reached at all is not waited for
                try:
                    notes = read_notes(transport, self.settings.model_topic)
                    break
                except Interruption:
                    if not tries_left:
                        raise
        return self.after(notes.promotion)

    def after(self, promotion: Promotion | None) -> Service:
        return Service(with_promotion(self.settings, promotion), self._given_connect, self._clock)

    def learn(self, stop: Event | None = None, drain: bool = False) -> None:
        """Be a learner until `stop` is set or, with `drain`, until what the topic holds now is learned and saved."""
        run(Learner, self.connect, self.settings, self._clock, stop or Event(), drain)

    def score(self, stop: Event | None = None, drain: bool = False) -> None:
        """Be a scorer until `stop` is set or, with `drain`, until what the topic holds now is scored and committed."""
        service = self
        while True:
            try:
                role = partial(scorer_or_standby, unsaved={}, drain=drain)
                return run(role, service.connect, service.settings, self._clock, stop or Event(), drain)
            except Reassigned as reassigned:
                for gauge in (metrics.READY, metrics.LAG, metrics.PARTITIONS, metrics.MODEL_VERSION):
                    gauge.remove(service.settings.scorer_group)  # or the group that it left would look stalled
                service = self.after(reassigned.promotion)

    def join(self, stop: Event | None = None, drain: bool = False) -> None:
        """Pair late labels with their events until `stop` is set or, with `drain`, as far as the topics go now."""
        service = self.current()
        join(service.connect, service.settings, self._clock, stop or Event(), drain)

    def published(self) -> PublishedModel:
        """The model that scorers have now, with its version."""
        with closing(self.connect()) as transport:
            published = PublishedModel.of(read_snapshots(transport, self.settings.model_topic), self.settings)
        if not published.shards and not published.imported:
            raise Refusal(f"{self.settings.model_topic} holds no model yet: run `stream-nb learn`")
        return published

    def predictions(
        self, from_beginning: bool = False, drain: bool = False, stop: Event | None = None, since: Offsets | None = None
    ) -> Iterator[Prediction]:
        """Committed predictions, in order within each partition."""
        service = self.current()
        for records in service.tail(service.settings.predictions_topic, from_beginning, drain, stop, since):
            yield from map(Prediction.model_validate_json, filter(None, records.values.tolist()))

    def tail(
        self, topic: str, from_beginning: bool, drain: bool, stop: Event | None = None, since: Offsets | None = None
    ) -> Iterator[Records]:
        """With `drain`, the records that the topic holds now. Otherwise follow it from its end or its beginning.

        Partitions in `since` are followed from those offsets instead.
        """
        with closing(self.connect()) as transport:
            create_topics(transport, self.settings)
            spans = transport.spans(topic)
            if drain:
                yield from read_spans(transport, topic, spans)
                return
            positions: Offsets = {p: span.start if from_beginning else span.end for p, span in spans.items()}
            yield from follow(transport, topic, positions | (since or {}), lambda: not (stop and stop.is_set()))


def stop_on_signal() -> Event:
    """An event that the first SIGINT or SIGTERM sets. A second signal ends the process at once, which is safe too."""
    stop = Event()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # The signal may arrive while this thread holds the lock in `stop.wait`, so `set` here could deadlock.
        _thread.start_new_thread(stop.set, ())

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop
