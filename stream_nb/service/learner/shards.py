"""The learner's step, free of I/O: labelled records go into a shard, and rejections come out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_nb.codec.decode import Decoded, Decoder
from stream_nb.codec.skips import SkipMatcher
from stream_nb.codec.validation import Rejection
from stream_nb.data.arrays import Floats, Ints, Mask
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.names import Coded
from stream_nb.data.records import DELAY_MS, NULL, SENT_MS, Records
from stream_nb.data.values import MAX_TIMESTAMP_MS
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.state import State
from stream_nb.service.snapshots.shard import MOST_CORRECTIONS, Correction, Limits, Shard, corrected
from stream_nb.settings import Settings


@dataclass
class FetchedEvents:
    """The events of a batch that are about to be learned. Events of weight 0 are not learned."""

    events: LabelledBatch  # with their times only if a half-life needs them
    recorded_ms: Ints
    decoded: Decoded
    timings: Ints | None = None  # the records', if `join` wrote any of them

    @cached_property
    def delays_ms(self) -> Floats:
        """How long after its own time, on the events' own clock, `join` released each event. NaN if it did not."""
        return self._from_join(DELAY_MS, np.nan)

    @cached_property
    def sent_ms(self) -> Floats:
        """When each event was sent to be scored, if `join` says so, and otherwise when its record was."""
        return np.minimum(self._from_join(SENT_MS, np.inf), self.recorded_ms)

    def _from_join(self, column: int, otherwise: float) -> Floats:
        if self.timings is None:
            return np.full(len(self.recorded_ms), otherwise)
        return np.where(self.timings[:, column] == NULL, otherwise, self.timings[:, column])

    @cached_property
    def times_ms(self) -> Floats:
        """Event times, capped at their records' times: a far-future event would erase a model that forgets."""
        times: Floats = np.fmin(self.decoded.times_ms(), self.recorded_ms)
        return times


class ShardUpdater:
    def __init__(self, settings: Settings) -> None:
        self._model, self._limits = settings.model, (settings.max_features, settings.max_classes)
        self._matcher = SkipMatcher(settings.skip, settings.fields)
        self.passed_over = 0  # how many records of the last batch `[fields]` says are not for learners
        self.decoder = Decoder(labelled=True, settings=settings.model, places=settings.fields)

    def learn(
        self, shard: Shard, records: Records, others: int = 0,
        collect: Callable[[Shard, FetchedEvents], None] | None = None, now_ms: int = MAX_TIMESTAMP_MS,
        decoded: Decoded | None = None, delta: State | None = None,
    ) -> dict[int, Rejection]:  # fmt: skip
        """Learn the records into the shard and advance its offset. Returns the rejected rows.

        `others` is the number of events in all other shards. `collect` sees the events before they are learned.
        """
        if not shard.limits or shard.limits[-1][1:] != self._limits:
            shard.limits.append(Limits(shard.next_offset, *self._limits))
        limits, statistics = shard.limits[-1], shard.statistics
        decoded = decoded or self.decoder.decode(records.values)
        batch, labels, weights, rejections = decoded.features, decoded.labels(), decoded.weights(), decoded.rejections
        recorded_ms = records.timestamps_ms[decoded.rows]
        self.passed_over = len(records) - len(decoded.rows) - len(rejections)
        if self._matcher.skips:
            weights[self._skipped(shard, records, decoded)] = 0
        recorded_ms = self._no_later_than(now_ms, recorded_ms, shard, records.next_offset)
        if rows := _surplus_classes(statistics.classes.keys(), labels, weights, limits.classes):
            reason = f"a new label, past the limit of {limits.classes:,} (max_classes)"
            rejections |= dict.fromkeys(decoded.rows[rows].tolist(), Rejection("too_many_classes", reason))
            weights[rows] = 0
        if surplus := _surplus_features(statistics.features.keys(), batch, weights, limits.features):
            batch = batch.without(surplus)
            shard.left_out += sum(surplus.values())
        timings = None if records.timings is None else records.timings[decoded.rows]
        fetched = FetchedEvents(LabelledBatch(batch, labels, weights), recorded_ms, decoded, timings)
        if self._model.half_life_ms:
            fetched.events.times_ms = fetched.times_ms
        if collect:
            collect(shard, fetched)
        Pipeline(self._model, shard.state).update(fetched.events, others, delta)
        shard.next_offset = records.next_offset
        return rejections

    def _skipped(self, shard: Shard, records: Records, decoded: Decoded) -> Mask:
        """Which events a skip covers. They are counted in the shard."""
        covered = self._matcher.covered_in_topic(records, decoded)
        for i, mask in enumerate(covered):
            shard.skipped[i] = shard.skipped.get(i, 0) + int(mask.sum())
        return np.asarray(covered.any(axis=0))

    def _no_later_than(self, now_ms: int, recorded_ms: Ints, shard: Shard, next_offset: int) -> Ints:
        """Replace future timestamps, which would erase a model that forgets. A slightly fast clock is tolerated."""
        half_life_ms = self._model.half_life_ms
        wrong = (recorded_ms < 0) | (recorded_ms > now_ms + (half_life_ms or 0) / 16)  # -1 stands for no timestamp
        if not wrong.any():
            return recorded_ms
        if half_life_ms and len(shard.corrections) <= MOST_CORRECTIONS:
            shard.corrections.append(Correction(shard.next_offset, next_offset, now_ms))
        return corrected(recorded_ms, now_ms)


def _surplus_classes(known: Collection[object], labels: Coded[str], weights: Floats, limit: int) -> list[int]:
    """The rows whose class exceeds the limit. Classes are admitted in record order, so that a replay agrees."""
    if len(known) + sum(label not in known for label in labels.distinct) <= limit:
        return []
    new = [row for row in np.flatnonzero(weights).tolist() if labels[row] not in known]
    admitted = set(list(dict.fromkeys(labels[row] for row in new))[: max(limit - len(known), 0)])
    return [row for row in new if labels[row] not in admitted]


def _surplus_features(known: Collection[str], batch: Batch, weights: Floats, limit: int) -> dict[str, int]:
    """The features that exceed the limit, with their value counts. They are admitted by first event, then by name."""
    room = max(limit - len(known), 0)
    if len(batch.names) <= room or sum(name not in known for name in batch.names) <= room:
        return {}
    arrivals: list[tuple[int, str, int]] = []
    for cells in batch.parts:
        entries = cells.entries()
        rows, columns, _ = entries.where(~cells.among(known)[entries.columns] & (weights[entries.rows] > 0))
        distinct, first, counts = np.unique(columns, return_index=True, return_counts=True)
        arrivals += zip(rows[first].tolist(), (cells.names[c] for c in distinct.tolist()), counts.tolist(), strict=True)
    values: dict[str, int] = {}
    for _, name, count in sorted(arrivals):
        values[name] = values.get(name, 0) + count
    return dict(list(values.items())[room:])
