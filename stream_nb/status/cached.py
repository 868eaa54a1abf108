"""A cache for one value that is polled often and is costly to compute."""

import math
import time
from collections.abc import Callable
from threading import Lock

REST_PER_WORK, LONGEST_REST_S = 100, 15.0


class Cached[T]:
    """Computed only when asked for, by one thread at a time. A call blocks, so keep it off the event loop."""

    def __init__(
        self, compute: Callable[[], T], fresh_s: float | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """Without `fresh_s`, a value is kept for 100 times the CPU time that it took, up to LONGEST_REST_S."""
        self._compute, self._fresh_s, self._clock, self._lock = compute, fresh_s, clock, Lock()
        self._stale_at = -math.inf

    def __call__(self) -> T:
        with self._lock:
            if self._clock() >= self._stale_at:
                began = time.thread_time()
                self._value = self._compute()
                rest_s = min((time.thread_time() - began) * REST_PER_WORK, LONGEST_REST_S)
                self._stale_at = self._clock() + (self._fresh_s or rest_s)
            return self._value
