"""Prepares the next pieces of a backlog on other threads, while the loop processes them in order."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from stream_nb.data.records import Records

THREADS = 2  # a third would mostly wait for Python's lock
AHEAD = 3  # pieces


class Lookahead:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS, "lookahead")
        self._waiting: deque[tuple[Records, Future[Any]]] = deque()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, records: Records, preparation: Callable[[], Any]) -> None:
        self._waiting.append((records, self._pool.submit(preparation)))

    def take(self, leave: int) -> Iterator[tuple[Records, Any]]:
        """The oldest pieces, each with what its preparation gave, until only `leave` are waiting."""
        while len(self._waiting) > leave:
            records, prepared = self._waiting.popleft()
            yield records, prepared.result()

    def clear(self) -> None:
        self._waiting.clear()

    def close(self) -> None:
        """Waits for the threads: exiting while one runs compiled code aborts the process."""
        self._pool.shutdown(cancel_futures=True)
