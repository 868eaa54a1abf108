"""Reading the model topic: once to its end, or for as long as a scorer runs."""

from threading import Event, Thread

from stream_nb.ledger import Ledger
from stream_nb.model.settings import ModelSettings
from stream_nb.scorer import Published
from stream_nb.settings import Settings
from stream_nb.transport import Reader, Span, Transport, read_until


def read_ledger(transport: Transport, topic: str) -> Ledger:
    reader = transport.reader(topic)
    try:
        return _catch_up(transport, reader, topic)[0]
    finally:
        reader.close()


def _catch_up(transport: Transport, reader: Reader, topic: str) -> tuple[Ledger, int]:
    """Compaction can remove a snapshot ahead of us whose successor lies past the end that we saw: so look again."""
    ledger, position, passes = Ledger(), None, 0
    while True:
        start, end = transport.spans(topic)[0]
        if end == position or (passes >= 2 and position is not None and not ledger.lacks_a_shard()):
            return ledger, position
        for records in read_until(transport, reader, topic, {0: Span(position or start, end)}):
            ledger.read(records)
        position, passes = end, passes + 1


class Follower:
    """Keeps the newest published model at hand, from a thread of its own. It starts caught up."""

    def __init__(self, transport: Transport, settings: Settings) -> None:
        self._settings: ModelSettings = settings.model
        self._reader = transport.reader(settings.model_topic)
        self._ledger, position = _catch_up(transport, self._reader, settings.model_topic)
        self._reader.seek({0: position})
        self._published = Published(self._ledger.shards(), self._settings)
        self._failure: Exception | None = None
        self._closing = Event()
        Thread(target=self._follow, name="follower", daemon=True).start()

    @property
    def published(self) -> Published:
        if self._failure:
            raise self._failure
        return self._published

    def close(self) -> None:
        self._closing.set()

    def _follow(self) -> None:
        try:
            while not self._closing.is_set():
                for records in self._reader.poll(1.0):
                    self._ledger.read(records)
                shards = self._ledger.shards()
                if sum(shard.next_offset for shard in shards.values()) > self._published.version:
                    self._published = Published(shards, self._settings)
        except Exception as error:
            self._failure = error
