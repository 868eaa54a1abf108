"""When and how a learner writes its shards: whole, or for a large model as deltas, with a whole one each minute.

A learner restores only from whole snapshots, and reads the rest from the log again. Deltas are for the followers.
"""

import secrets
from collections.abc import Iterable

from stream_nb.model.state import State
from stream_nb.service.clock import Clock
from stream_nb.service.snapshots.chunks import NOT_A_DELTA
from stream_nb.service.snapshots.index import SnapshotIndex
from stream_nb.service.snapshots.shard import Shard
from stream_nb.transport import Offsets, Writer

SHORTEST_INTERVAL_S, LONGEST_INTERVAL_S = 0.4, 60.0
SNAPSHOT_BYTES_PER_S = 1 << 20  # saves are spaced to stay within this
LARGE_BYTES = 1 << 20  # of all of a learner's shards. From here on, it writes deltas.
MOST_DELTA_EVENTS = 20_000  # a shard that learns more between two saves is in a backlog, where deltas only cost time


class Saver:
    """Lasts for one assignment of partitions."""

    def __init__(
        self, shards: dict[int, Shard], snapshots: SnapshotIndex, writer: Writer, topic: str, clock: Clock
    ) -> None:
        self.shards, self._snapshots, self._writer, self._topic, self._clock = shards, snapshots, writer, topic, clock
        self.saved: Offsets = {p: shard.next_offset for p, shard in snapshots.shards().items() if p in shards}
        self._reach, self._id = snapshots.reach(), secrets.token_hex(6)
        self._deltas: dict[int, State] = {}  # what each shard has learned since it was saved
        self._wholly_due: dict[int, float] = {}  # for the shards whose last save was a delta
        self._delta_at = self._whole_at = clock.monotonic_s()

    def delta(self, partition: int, events: int) -> State | None:
        """The state that is to learn these events beside the shard, if any."""
        if partition in self._deltas and self._deltas[partition].events + events > MOST_DELTA_EVENTS:
            del self._deltas[partition]
        return self._deltas.get(partition)

    def changed(self) -> list[Shard]:
        """A shard that is still behind an earlier learner's deltas is not saved, or followers would go back."""
        shards = self.shards.items()
        return [shard for p, shard in shards if self.saved.get(p) != shard.next_offset >= self._reach.get(p, 0)]

    def due_at(self) -> float:
        return self._delta_at if self._have_deltas(self.changed()) else self._whole_at

    def save(self, shards: list[Shard]) -> None:
        if self._have_deltas(shards):
            size = self._send((s.as_delta(self._deltas[s.partition]), self.saved[s.partition]) for s in shards)
            for p in (shard.partition for shard in shards):
                self._deltas[p] = State()
                self._wholly_due.setdefault(p, self._clock.monotonic_s() + LONGEST_INTERVAL_S)
            self._delta_at = self._after(size)
        else:
            size = self._write_whole(shards)
            self._whole_at, self._delta_at = self._after(size), self._after(0)
            is_large = size * len(self.shards) / len(shards) > LARGE_BYTES
            ready = (p for p, shard in self.shards.items() if is_large and self.saved.get(p) == shard.next_offset)
            self._deltas = {p: State() for p in ready}

    def consolidate(self, everything: bool = False) -> None:
        """Write whole what has been saved as deltas: one shard that is due, so as not to stall; or `everything`."""
        now = self._clock.monotonic_s()
        due = [self.shards[p] for p, at in self._wholly_due.items() if everything or at <= now]
        if due := [shard for shard in due if shard.next_offset == self.saved[shard.partition]]:
            self._write_whole(due if everything else due[:1])

    def _have_deltas(self, shards: list[Shard]) -> bool:
        return all(shard.partition in self._deltas for shard in shards)

    def _write_whole(self, shards: list[Shard]) -> int:
        size = self._send((shard, NOT_A_DELTA) for shard in shards)
        for shard in shards:  # only now that the new ones are complete
            self._writer.send(self._topic, 0, self._snapshots.prune(shard))
            self._wholly_due.pop(shard.partition, None)
        self._writer.flush()
        return size

    def _send(self, snapshots: Iterable[tuple[Shard, int]]) -> int:
        """Each comes with the offset that it is a delta from. Returns their bytes."""
        size, written = 0, Offsets()
        self._writer.flush()  # dead letters must be durable before a snapshot moves past their records
        for shard, since in snapshots:
            chunks = self._snapshots.write(shard, self._id, self._writer.capacity(self._topic), since)
            self._writer.send(self._topic, 0, chunks)
            size, written[shard.partition] = size + int(chunks.sizes().sum()), shard.next_offset
        self._writer.flush()
        self.saved = self.saved | written
        return size

    def _after(self, size: int) -> float:
        interval_s = min(max(size / SNAPSHOT_BYTES_PER_S, SHORTEST_INTERVAL_S), LONGEST_INTERVAL_S)
        return self._clock.monotonic_s() + interval_s
