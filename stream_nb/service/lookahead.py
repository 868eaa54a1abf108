"""Prepares the next pieces of a backlog on other threads, while the loop processes them in order."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from stream_nb.data.records import Records

# Beside the loop's own. More threads than cores, or than three in all, mostly wait for Python's lock.
THREADS = 2 if (os.cpu_count() or 1) > 2 else 1
AHEAD = 4  # pieces


@dataclass
class _Piece:
    records: Records
    preparation: Callable[[], Any]
    prepared: Future[Any]


class Lookahead:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS, "lookahead")
        self._waiting: deque[_Piece] = deque()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, records: Records, preparation: Callable[[], Any]) -> None:
        self._waiting.append(_Piece(records, preparation, self._pool.submit(preparation)))

    def take(self, leave: int) -> Iterator[tuple[Records, Any]]:
        """The oldest pieces, each with what its preparation gave, until only `leave` are waiting."""
        while len(self._waiting) > leave:
            oldest = self._waiting.popleft()
            for later in self._waiting:  # rather than wait, prepare those that no thread has begun
                if not oldest.prepared.done() and later.prepared.cancel():
                    later.prepared = Future()
                    later.prepared.set_result(later.preparation())
            yield oldest.records, oldest.prepared.result()

    def clear(self) -> None:
        self._waiting.clear()

    def close(self) -> None:
        """Waits for the threads: exiting while one runs compiled code aborts the process."""
        self._pool.shutdown(cancel_futures=True)
