"""Grades each labelled event before it is published, with the model that scorers had at the time of the event."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stream_nb.data.arrays import Floats, Ints
from stream_nb.model.stacking import Stacking
from stream_nb.quality.live import RECENT_HALF_LIFE
from stream_nb.quality.tally import GradedBatch
from stream_nb.service.follower import Follower
from stream_nb.service.learner.backlog import Backlog
from stream_nb.service.learner.budget import Budget
from stream_nb.service.learner.shards import FetchedEvents
from stream_nb.service.published import PublishedModel
from stream_nb.service.snapshots.shard import Shard

SETTLED_EVENTS = 200  # the predicted labels of a smaller model are no baseline for drift
_NEWEST_GRADED = 4 * RECENT_HALF_LIFE  # events that are graded at each save, whatever the budget


class _Pending(NamedTuple):
    shard: Shard
    fetched: FetchedEvents
    rows: Ints  # the rows of `fetched` that can be graded
    learned: int  # the shard's count of events, with this batch


class Grader:
    """Collects batches as they are learned, and grades them before the next save, when the age of each is known."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self._backlog, self._budget = follower, Backlog(), Budget()
        self._sampled: list[tuple[_Pending, Floats]] = []  # with each row's weight, which is 0 outside the sample
        self._newest: dict[int, _Pending] = {}  # each partition's last batch
        self._new_events: Counter[int] = Counter()  # by partition, since the last save
        # This learner's shards share one set of adaptive weights, because a shard may hold a single class.
        self._stacking, self._blended_with = Stacking(), -1

    def collect(self, shard: Shard, fetched: FetchedEvents) -> None:
        live, rows = self._follower.published, np.flatnonzero(fetched.events.weights)
        settings, learned = live.pipeline.settings, shard.state.events + len(rows)
        self._new_events[shard.partition] += len(rows)
        if settings.classes:
            rows = rows[live.pipeline.truths(fetched.events[rows].labels)[0]]
        if len(rows) and (settings.adaptive or settings.has_targets) and self._is_backlog(fetched, rows, live):
            self._backlog.add(shard, fetched, rows)
        if len(rows) and live.pipeline.labels:
            if earlier := self._newest.get(shard.partition):
                self._sample(earlier)
            self._newest[shard.partition] = _Pending(shard, fetched, rows, learned)

    def grade(self, own: Mapping[int, Shard]) -> None:
        """The newest events weigh most in the recent figures, so they are graded even over the budget."""
        live, new = self._follower.published, self._new_events
        shards = {**live.shards, **own}
        tick = sum(shard.events for shard in shards.values())
        # If all of this learner's partitions had new events, assume that other learners' partitions had as many.
        elapsed = new.total() * (len(shards) / len(own) if own.keys() <= new.keys() else 1)
        for p, batch in self._newest.items():
            own[p].quality.fade(tick, elapsed)
            self._sample(batch, _NEWEST_GRADED // len(self._newest) + 1)
        # A model that these events will outgrow says little of the next one's scores. Their replay says more.
        outgrown = new.total() > live.pipeline.state.events and bool(self._backlog)
        for batch, weights in self._sampled:
            self._grade(batch, weights, elapsed / new[batch.shard.partition], live, counts_scores=not outgrown)
        self._sampled, self._newest, self._new_events = [], {}, Counter()
        self._backlog.train(self._blended(live), live, counts_scores=outgrown)

    def _sample(self, batch: _Pending, newest: int = 0) -> None:
        if (weights := self._budget.sample(batch.fetched.events.labels, batch.rows)) is None:
            weights = np.zeros(len(batch.rows) if newest else 0)
        weights[max(len(weights) - newest, 0) :] = 1
        if weights.any():
            self._sampled.append((batch, weights))

    def _is_backlog(self, fetched: FetchedEvents, rows: Ints, live: PublishedModel) -> bool:
        """Whether these events are older than any known model, or outnumber all that the model has learned."""
        oldest_ms = int(fetched.sent_ms[rows].min())
        return len(rows) > live.pipeline.state.events or oldest_ms < self._follower.known_since_ms

    def _blended(self, live: PublishedModel) -> Stacking:
        """This learner's weights, averaged once with each published version's, so that the learners stay close."""
        if live.pipeline.settings.adaptive and live.pipeline.labels and live.version != self._blended_with:
            self._stacking, self._blended_with = live.pipeline.blend(self._stacking), live.version
        return self._stacking

    def _grade(self, batch: _Pending, weights: Floats, pace: float, live: PublishedModel, counts_scores: bool) -> None:
        """`pace` is how many events of all partitions came for each event of this partition."""
        (shard, fetched, counted, learned), model, chosen = batch, live.pipeline, np.flatnonzero(weights)
        trains = model.settings.adaptive and not self._is_backlog(fetched, counted, live)
        ages = (np.arange(len(counted) - 1.0, -1, -1) + shard.state.events - learned) * np.float64(pace)
        for served, places in self._follower.serving_at(self._times_ms(fetched)[counted[chosen]]):
            step, settled = served.pipeline.rows_at_a_time(), served.pipeline.state.events >= SETTLED_EVENTS
            for first in range(0, len(places) if served.pipeline.labels else 0, step):
                rows = counted[some := chosen[places[first : first + step]]]
                events, time_ms = fetched.events[rows], int(fetched.recorded_ms[rows].max())
                scores = served.pipeline.predict(events.features, for_learning=trains)
                graded = GradedBatch(scores, model.truths(events.labels)[1])
                shard.quality.add(graded, weights[some], ages[some], time_ms, settled)
                if self._follower.pinned is not None:
                    scores = model.predict(events.features, for_learning=trains)
                if counts_scores:
                    model.count_scores(events.with_weights(weights[some]), scores, shard.state, pace)
                if trains:
                    model.train(events.with_weights(events.weights * weights[some]), scores, self._blended(live))
                    shard.state.stacking = self._stacking

    def _times_ms(self, fetched: FetchedEvents) -> Floats:
        """When each event was scored: as `join` says, or else at its own time, unless that is before any model."""
        own, known_since_ms = fetched.times_ms, self._follower.known_since_ms
        return np.where(np.isnan(fetched.delays_ms) & (own >= known_since_ms), own, fetched.sent_ms)
