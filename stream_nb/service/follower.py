"""Reading the model topic: once to its end, or for as long as a scorer runs."""

import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from functools import lru_cache
from threading import Condition, Event, Lock, RLock, Thread

import numpy as np

from stream_nb.data.arrays import Floats, Ints
from stream_nb.data.records import Records
from stream_nb.errors import Refusal
from stream_nb.service.published import PublishedModel
from stream_nb.service.snapshots.index import SCORING, SnapshotIndex
from stream_nb.service.snapshots.shard import WHOLE
from stream_nb.settings import Settings
from stream_nb.transport import Offsets, Reader, Span, Transport, read_until

_REMEMBERED_ENTRIES = 300_000
_REST_PER_MERGE, _LONGEST_REST_S = 12, 2.0  # so that merging many shards takes under a tenth of a core
_GATHER_S = 0.05  # a save of many shards comes as a trickle of records, and each poll has a cost
_MERGE_ANYWAY_S = 600.0  # deltas bring no spellings, and none of the pruning that keeps a shard bounded

log = logging.getLogger(__name__)


def read_snapshots(transport: Transport, topic: str) -> SnapshotIndex:
    with closing(transport.reader(topic)) as reader:
        return _catch_up(transport, reader, topic)[0]


def _catch_up(transport: Transport, reader: Reader, topic: str) -> tuple[SnapshotIndex, int]:
    """Read to the end, and again: compaction may remove an unread snapshot whose successor is past the first end."""
    snapshots, position, passes = SnapshotIndex(), None, 0
    while True:
        start, end = transport.spans(topic)[0]
        if end == position or (passes >= 2 and position is not None and not snapshots.lacks_a_shard()):
            return snapshots, position
        for records in read_until(transport, reader, topic, {0: Span(position or start, end)}):
            snapshots.read(records)
        position, passes = end, passes + 1


def lost_pin(version: int) -> str:
    return f"the pinned checkpoint {version} is gone: pin another, or run `stream-nb model unpin`"


def _without_shards(published: PublishedModel) -> PublishedModel:
    """A past model is only used to predict, so drop its shards: each can be as large as the merged model."""
    merged = copy(published)
    merged.shards = {}
    return merged


class Follower:
    """Follows the model topic in a background thread. It has read the topic to its end once it is constructed."""

    def __init__(self, transport: Transport, settings: Settings, remembered: int = 1) -> None:
        """`remembered` is how many of the latest models to keep for `serving_at`."""
        self._settings = settings
        self._reader = transport.reader(settings.model_topic)
        self._snapshots, position = _catch_up(transport, self._reader, settings.model_topic)
        self._reader.seek({0: position})
        self._reading, self._changed = RLock(), Condition()  # they guard the index, and the models built from it
        self._merged_at, self._rested_at, self._cost_s = -math.inf, -math.inf, 0.0
        self._live = PublishedModel({}, settings.model)
        self._scoring: bytes | None = None
        self._served: deque[tuple[int, PublishedModel]] = deque(maxlen=remembered)  # with their start times
        self._checkpoint = lru_cache(maxsize=4)(self._open_checkpoint)
        self.pinned: int | None = None
        self._lost_pin: int | None = None
        self._failure: Exception | None = None
        self._closing, self._working = Event(), Lock()
        self._take([])
        Thread(target=self._follow, name="follower", daemon=True).start()

    @property
    def published(self) -> PublishedModel:
        """The newest model, whether or not a checkpoint is pinned."""
        if self._failure:
            raise self._failure
        return self._live

    @property
    def serving(self) -> PublishedModel:
        """The model that scorers use: the pinned checkpoint if there is one, else the newest."""
        if self._failure:
            raise self._failure
        with self._changed:
            if (lost := self._lost_pin) is not None:
                raise Refusal(lost_pin(lost))
            return self._served[-1][1]

    @property
    def known_since_ms(self) -> int:
        with self.snapshots() as snapshots, self._changed:
            return min([self._served[0][0], *snapshots.past_models().values()])

    def serving_at(self, times_ms: Floats) -> Iterator[tuple[PublishedModel, Ints]]:
        """Each model that scorers had at some of these times, with those times' indices. Checkpoints stand in for
        models that are no longer remembered. A time before every known model, as in a backlog, gets the current one.
        """
        with self.snapshots() as snapshots, self._changed:
            served = list(self._served)
            older = sorted((at, version) for version, at in snapshots.past_models().items() if at < served[0][0])
        which = np.searchsorted([at for at, _ in (*older, *served)], times_ms, "right") - 1
        for i in np.unique(which).tolist():
            model = self.checkpoint(older[i][1]) if 0 <= i < len(older) else served[max(i - len(older), -1)][1]
            yield model or served[-1][1], np.flatnonzero(which == i)

    def checkpoint(self, version: int) -> PublishedModel | None:
        return self._checkpoint(version, self._scoring)

    @contextmanager
    def snapshots(self) -> Iterator[SnapshotIndex]:
        with self._reading:
            yield self._snapshots

    def wait_for(self, offsets: Offsets, timeout_s: float) -> None:
        """Block until the published model covers these offsets, or the time is up."""

        def covered() -> bool:
            return all(self._live.offsets.get(p, -1) >= at for p, at in offsets.items())

        with self._changed:
            self._changed.wait_for(covered, timeout_s)

    def close(self) -> None:
        """Waits for the thread's current step: exiting while a thread runs compiled code aborts the process."""
        self._closing.set()
        with self._working:
            pass

    def _follow(self) -> None:
        try:
            while not self._closing.is_set():
                rest_s = self._rested_at - time.monotonic()
                fetched = list(self._reader.poll(min(rest_s, 1.0) if rest_s > 0 else 1.0))
                with self._working:
                    if not self._closing.is_set():
                        self._take(fetched)
                self._closing.wait(_GATHER_S if fetched else 0)
        except Exception as error:
            self._failure = error

    def _take(self, fetched: list[Records]) -> None:
        with self.snapshots() as snapshots:
            for records in fetched:
                snapshots.read(records)
        live = self._updated(self._live)
        with self.snapshots() as snapshots:
            pinned = snapshots.pinned
            since_ms = max(snapshots.noted_ms, snapshots.written_ms if pinned is None else 0)
        checkpoint = None if pinned is None else self.checkpoint(pinned)
        if pinned != self.pinned:
            log.info("the pin is lifted" if pinned is None else f"the model is pinned to checkpoint {pinned}")
        with self._changed:
            self._remember(checkpoint or live, since_ms)
            self._live, self.pinned, self._lost_pin = live, pinned, None if checkpoint else pinned
            self._changed.notify_all()

    def _updated(self, live: PublishedModel) -> PublishedModel:
        """Add the deltas that follow the model. If those do not lead as far as the snapshots do, merge anew."""
        with self.snapshots() as snapshots:
            deltas, reach = snapshots.deltas(live.shards), snapshots.reach()
            imported, scoring = snapshots.imported(), snapshots.notes.get(SCORING)
        live, now, began_s = live.plus(deltas), time.monotonic(), time.thread_time()
        if scoring != self._scoring:
            log.info("scoring with %s", scoring.decode(errors="replace") if scoring else "this process's own settings")
        elif imported is live.imported:
            behind = any(offset > live.offsets.get(p, -1) for p, offset in reach.items())
            is_due = behind or (bool(deltas) and now > self._merged_at + _MERGE_ANYWAY_S)
            if not is_due or now < self._rested_at or sum(reach.values()) < sum(live.offsets.values()):
                return live
        with self.snapshots() as snapshots:
            deltas = snapshots.deltas(shards := snapshots.shards())
        live = PublishedModel.of_parts(shards, imported, scoring, self._settings).plus(deltas)
        cost_s = time.thread_time() - began_s  # one slow merge may have been loading compiled code
        self._rested_at = now + min(_REST_PER_MERGE * min(cost_s, self._cost_s), _LONGEST_REST_S)
        self._scoring, self._merged_at, self._cost_s = scoring, now, cost_s
        return live

    def _remember(self, serving: PublishedModel, since_ms: int) -> None:
        served = self._served
        if served and served[-1][1] is serving:
            return
        if served:
            took_over_ms, last = served.pop()
            if last.pipeline.statistics.classes:  # an empty model scored nothing: scorers waited for the next
                served.append((took_over_ms, _without_shards(last)))
        served.append((max(since_ms, served[-1][0] if served else 0), serving))
        entries = serving.pipeline.state.size
        while len(served) > 2 and len(served) * entries > _REMEMBERED_ENTRIES:
            served.popleft()

    def _open_checkpoint(self, version: int, scoring: bytes | None) -> PublishedModel | None:
        with self.snapshots() as snapshots:
            whole, imported = snapshots.checkpoint(version), snapshots.imported()
        if imported and imported.next_offset == version:
            return PublishedModel.of_parts({}, imported, scoring, self._settings)
        return PublishedModel.of_parts({WHOLE: whole}, None, scoring, self._settings) if whole else None
