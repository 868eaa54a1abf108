"""The server's one connection to Kafka, which is reopened whenever it fails, and the model and status read from it."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from threading import Event, Thread
from typing import Self

from stream_nb.errors import Interruption, Refusal
from stream_nb.service import Service, topics
from stream_nb.service.follower import Follower
from stream_nb.service.loop import keep_connected
from stream_nb.service.names.notes import Notes, topics_of
from stream_nb.service.published import PublishedModel
from stream_nb.service.sending.sender import Sender
from stream_nb.status import Monitor, Status
from stream_nb.status.cached import Cached
from stream_nb.transport import Transport
from stream_nb.web.problems import Problem
from stream_nb.web.readers import reusing_readers

FRESH_S = 1.0
CHECK_EVERY_S = 1.0
FIRST_TRY_S = 15.0
LONGEST_RATE_S = 120.0  # rates are averaged since the last request, unless that was longer ago than this
SHORTEST_RATE_S = 0.5

log = logging.getLogger(__name__)


@dataclass
class Connection:
    """Everything that has to be replaced after an Interruption."""

    transport: Transport
    follower: Follower
    monitor: Monitor | None = None
    monitored_at: float = -math.inf
    failure: Refusal | None = None


class Live:
    """Stays connected inside `with`. While it is disconnected, anything that needs Kafka raises the reason."""

    def __init__(self, service: Service) -> None:
        self.service, self.settings = service, service.settings
        self.sender = Sender(service.connect, service.settings)
        self.status: Cached[Status] = Cached(self._status, FRESH_S)
        self._state: Connection | Refusal = Interruption(f"still connecting to {self.settings.bootstrap_servers}")
        self._tried, self._stop = Event(), Event()

    def __enter__(self) -> Self:
        """An unreachable broker is retried in the background, but wrong settings raise here."""
        self._tried, self._stop = Event(), Event()
        self._thread = Thread(target=self._keep_connected, args=[self._stop], name="live", daemon=True)
        self._thread.start()
        self._tried.wait(FIRST_TRY_S)
        if isinstance(state := self._state, Refusal) and not isinstance(state, Interruption):
            self.__exit__()
            raise state
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(3)  # the thread may be blocked on an unreachable broker

    @property
    def connection(self) -> Connection:
        if isinstance(state := self._state, Refusal):
            raise state.with_traceback(None)  # or the traceback would grow with every request
        if state.failure:
            raise state.failure.with_traceback(None)
        return state

    @property
    def follower(self) -> Follower:
        return self.connection.follower

    @property
    def serving(self) -> PublishedModel:
        """The model that scorers use."""
        return self.learned(self.follower.serving)

    def learned(self, published: PublishedModel) -> PublishedModel:
        if not published.pipeline.statistics.classes:
            advice = "send labelled events, and run `stream-nb learn`"
            raise Problem("no_model", f"{self.settings.model_topic} holds no model yet: {advice}")
        return published

    @contextmanager
    def using(self) -> Iterator[Connection]:
        """An Interruption inside the block marks the connection as failed, so that a new one is opened."""
        connection = self.connection
        try:
            yield connection
        except Interruption as error:
            # Other requests get only the cause: the rest of the message is about this request's events.
            connection.failure = Interruption(str(error).partition("; ")[0])
            raise

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """As `using`, for work that writes nothing, and so may be told to try again whatever went wrong."""
        with self.using() as connection:
            try:
                yield connection
            except Exception:
                # A failed connection is closed under the requests that wait on it, and its clients then raise anything.
                if self.connection is not connection:  # while there is none, this raises the reason
                    raise Interruption("the connection to Kafka was lost during this request") from None
                raise

    def _status(self) -> Status:
        with self.reading() as connection:
            if not connection.monitor or time.monotonic() - connection.monitored_at > LONGEST_RATE_S:
                connection.monitor = Monitor(connection.transport, self.settings, connection.follower)
                time.sleep(SHORTEST_RATE_S)
            connection.monitored_at = time.monotonic()
            return connection.monitor.status()

    def _keep_connected(self, stop: Event) -> None:
        def work(transport: Transport) -> None:
            try:
                self._follow(reusing_readers(transport), stop)
            except Refusal as error:
                self._fail(error)  # at once, because closing can be slow
                raise

        keep_connected(lambda: self.service.connect(), work, self._on_failure, stop)
        self.sender.close()

    def _on_failure(self, error: Exception) -> None:
        if not isinstance(error, Refusal):
            log.exception("the connection failed unexpectedly")
            error = Interruption("the connection failed unexpectedly: see the server's log")
        self._fail(error)
        self.sender.close()  # its clients have met the same failure

    def _follow(self, transport: Transport, stop: Event) -> None:
        settings = self.settings
        topics.create_topics(transport, settings)
        topics.check_model_topic(transport, settings.model_topic)
        ids = {settings.model_topic: transport.describe(settings.model_topic).id}
        with closing(Follower(transport, settings)) as follower:
            self._follow_promotion(follower)
            self._state = Connection(transport, follower)
            log.info("following %s", settings.model_topic)
            self._tried.set()
            while not stop.wait(CHECK_EVERY_S):
                _ = self.follower.published  # raises if the follower, or a request, has failed
                topics.check_unchanged(transport, ids)
                self._follow_promotion(follower)
            self._state = Interruption("the server is stopping")

    def _follow_promotion(self, follower: Follower) -> None:
        service = self.service.after(Notes.followed(follower).promotion)
        if topics_of(service.settings) != topics_of(self.settings):
            self.service, self.settings = service, service.settings
            raise Interruption(f"{self.settings.name} was promoted, and moves to {self.settings.unlabelled_topic}")

    def _fail(self, error: Refusal) -> None:
        if str(error) != str(self._state) and (self._tried.is_set() or isinstance(error, Interruption)):
            log.warning("%s; trying again", error)
        self._state = error
        self._tried.set()
