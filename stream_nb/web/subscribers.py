"""`GET /predictions`: one reader of the topic while there are subscribers, and a bounded backlog for each of them."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from threading import Lock, Thread

from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from stream_nb.errors import Refusal
from stream_nb.transport import Offsets, follow
from stream_nb.web.live import Connection, Live
from stream_nb.web.problems import Problem

MAX_SUBSCRIBERS = 64
MAX_BACKLOG_BYTES = 16 << 20
KEEP_ALIVE_S = 10.0


class Subscriber(StreamingResponse):
    """The reader's thread offers frames, and the event loop sends them."""

    def __init__(self) -> None:
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(self._frames(), headers=headers, media_type="text/event-stream")
        self.ended = False
        self._loop, self._news = asyncio.get_running_loop(), asyncio.Event()
        self._backlog: deque[bytes] = deque([b": subscribed\n\n"])
        self._offered_bytes = self._taken_bytes = 0  # two counters, so that each is written by only one thread

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self.ended = True

    def offer(self, frames: bytes) -> None:
        if self.ended:
            return
        if self._offered_bytes - self._taken_bytes > MAX_BACKLOG_BYTES:
            self._backlog.clear()
            self.end("dropped: this subscriber reads too slowly")
        else:
            self._offered_bytes += len(frames)
            self._put(frames)

    def end(self, reason: str) -> None:
        if not self.ended:
            self._put(b"event: end\ndata: %s\n\n" % reason.encode(), last=True)

    def _put(self, frames: bytes, last: bool = False) -> None:
        self._backlog.append(frames)
        self.ended |= last
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._news.set)

    async def _frames(self) -> AsyncIterator[bytes]:
        while not self.ended or self._backlog:
            try:
                frames = self._backlog.popleft()
            except IndexError:
                self._news.clear()
                try:
                    await asyncio.wait_for(self._news.wait(), KEEP_ALIVE_S)
                except TimeoutError:
                    yield b": still here\n\n"
            else:
                self._taken_bytes += len(frames)
                yield frames


class Broadcast:
    def __init__(self, live: Live) -> None:
        self._live, self._lock = live, Lock()
        self._subscribers: list[Subscriber] = []  # each reader has a list of its own, and stops once that is empty

    @property
    def _topic(self) -> str:
        return self._live.settings.predictions_topic  # a promotion changes it

    def add(self, subscriber: Subscriber) -> None:
        """Blocks. The subscriber misses nothing that is written after it returns."""
        with self._lock, self._live.reading() as connection:
            if sum(not each.ended for each in self._subscribers) >= MAX_SUBSCRIBERS:
                raise Problem("busy", f"the server has its {MAX_SUBSCRIBERS} subscribers: read {self._topic} instead")
            if self._subscribers:
                self._subscribers.append(subscriber)
                return
            ends = {partition: span.end for partition, span in connection.transport.spans(self._topic).items()}
            self._subscribers = [subscriber]
            Thread(target=self._read, args=[connection, ends, self._subscribers], name="tail", daemon=True).start()

    def end(self, reason: str) -> None:
        for subscriber in list(self._subscribers):
            subscriber.end(reason)

    def _read(self, connection: Connection, positions: Offsets, subscribers: list[Subscriber]) -> None:
        reason = "the connection to the broker was lost"

        def going_on() -> bool:
            return self._any_left(subscribers) and self._live.connection is connection

        try:
            for records in follow(connection.transport, self._topic, positions, going_on):
                if frames := _as_frames(records.values.tolist()):
                    for subscriber in list(subscribers):
                        subscriber.offer(frames)
        except Refusal as error:
            reason = str(error)
        finally:
            with self._lock:
                while subscribers:
                    subscribers.pop().end(reason)

    def _any_left(self, subscribers: list[Subscriber]) -> bool:
        with self._lock:
            subscribers[:] = [each for each in subscribers if not each.ended]
            return bool(subscribers)


def _as_frames(values: list[bytes | None]) -> bytes:
    """A line break would end the frame. In JSON it can only be white space."""
    return b"".join([b"data: %s\n\n" % value.translate(None, b"\r\n") for value in values if value])
