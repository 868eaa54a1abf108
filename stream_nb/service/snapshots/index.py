"""The model topic as a set of snapshots: which ones count, and which can go.

A checkpoint is a snapshot with the partition -1, and an imported model has -2. Other keys are notes, which may change:
`pin` is the version of the checkpoint that scorers are to use, and `scoring` has the settings that they score with.
"""

from collections import defaultdict
from collections.abc import Mapping

from stream_nb.data.records import Messages, Records
from stream_nb.service.snapshots.chunks import NOT_A_DELTA, Chunks, SnapshotId, parse_key
from stream_nb.service.snapshots.shard import IMPORTED, WHOLE, Shard
from stream_nb.transport import Offsets

CHUNK_BYTES = 512 << 10
MOST_CHECKPOINTS, MOST_CHECKPOINT_BYTES = 30, 128 << 20
_PIN, SCORING = b"pin", b"scoring"


class SnapshotIndex:
    def __init__(self) -> None:
        self.written_ms = 0  # when the newest of the shards was saved
        self.notes: dict[bytes, bytes] = {}
        self.noted_ms = 0  # when the pin or the scoring settings last changed
        self._entries: defaultdict[int, dict[SnapshotId, Chunks]] = defaultdict(dict)
        self._shards: dict[int, Shard] = {}
        self._pruned: set[int] = set()

    @property
    def pinned(self) -> int | None:
        return int(pin) if (pin := self.notes.get(_PIN, b"")).isdigit() else None

    def read(self, records: Records) -> None:
        for row in zip(records.keys.tolist(), records.values.tolist(), records.timestamps_ms.tolist(), strict=True):
            self._apply(*row)

    def shards(self) -> dict[int, Shard]:
        """Each partition's intact whole snapshot with the highest offset, in partition order."""
        return {p: shard for p in sorted(self._entries) if p >= 0 and (shard := self._newest(p))}

    def imported(self) -> Shard | None:
        return self._newest(IMPORTED)

    def deltas(self, shards: Mapping[int, Shard]) -> dict[int, list[Shard]]:
        """For each of these shards that has any, the intact deltas that lead furthest from it."""
        return {p: found for p, shard in shards.items() if (found := self._open_chain(p, shard.next_offset))}

    def reach(self) -> Offsets:
        """How far each partition's whole snapshot and deltas lead, going by their keys alone."""
        reached = {}
        for p in (p for p in self._entries if p >= 0):
            held = [self._shards[p].next_offset] if p in self._shards else []
            if (offset := max([*held, *(s.next_offset for s in self._intact(p))], default=None)) is not None:
                reached[p] = max((s.next_offset for s in self._chain(p, offset)), default=offset)
        return reached

    def damage(self) -> list[str]:
        """A message for each damaged snapshot that is newer than the one in use."""
        held = {p: shard.next_offset for p in self._entries.keys() - {WHOLE} if (shard := self._newest(p))}
        return [
            entry.damage
            for partition, entries in self._entries.items()
            for snapshot, entry in entries.items()
            if entry.damage and partition != WHOLE and snapshot.next_offset > held.get(partition, -1)
        ]

    def lacks_a_shard(self) -> bool:
        """Whether a partition has a tombstone but no shard: its newer snapshot is then still to be read."""
        return not self._pruned - {WHOLE} <= self.reach().keys()

    def write(self, shard: Shard, writer: str, capacity: int, since: int = NOT_A_DELTA) -> Messages:
        """The records of a new snapshot, or of a delta."""
        data, size = shard.to_bytes(), min(CHUNK_BYTES, capacity - 128)
        snapshot = SnapshotId(shard.partition, shard.next_offset, writer, -(-len(data) // size), since)
        # Remember only the keys, to prune them later: the writer has the shard itself.
        self._entries[shard.partition][snapshot] = Chunks(dict.fromkeys(range(snapshot.chunks), b""))
        return Messages.of([(snapshot.key(i), data[i * size : (i + 1) * size]) for i in range(snapshot.chunks)])

    def prune(self, shard: Shard) -> Messages:
        """Tombstones for older snapshots, except a fallback and its deltas. Send them once the new one is safe."""
        entries = self._entries[shard.partition]
        kept = max((s for s in self._intact(shard.partition) if s.next_offset < shard.next_offset), default=None)
        obsolete = [
            s
            for s, entry in entries.items()
            if entry.damage or (s != kept and s.next_offset < shard.next_offset and not _follows(s, kept))
        ]
        return Messages.of([(snapshot.key(i), None) for snapshot in obsolete for i in entries.pop(snapshot).chunks])

    def checkpoints(self) -> dict[int, int]:
        """Each checkpoint's version and the time that it was first written, oldest first."""
        written = sorted(
            (snapshot.next_offset, self._entries[WHOLE][snapshot].written_ms) for snapshot in self._intact(WHOLE)
        )
        return dict(sorted(dict(reversed(written)).items()))

    def past_models(self) -> dict[int, int]:
        """As `checkpoints`, with the imported model, which scorers had before any other."""
        imported = self._entries[IMPORTED]
        return self.checkpoints() | {s.next_offset: imported[s].written_ms for s in self._intact(IMPORTED)}

    def checkpoint(self, version: int) -> Shard | None:
        copies = (self._open(s) for s in self._intact(WHOLE) if s.next_offset == version)
        return next(filter(None, copies), None)

    def prune_checkpoints(self) -> Messages:
        """Tombstones that thin out the history, so that its gaps grow with age. The pinned one always stays."""
        entries, kept = self._entries[WHOLE], self.checkpoints()
        sizes = {s.next_offset: sum(map(len, entry.chunks.values())) for s, entry in entries.items()}
        while len(kept) > MOST_CHECKPOINTS or (
            len(kept) > 4 and sum(map(sizes.__getitem__, kept)) > MOST_CHECKPOINT_BYTES
        ):
            versions, times = list(kept), list(kept.values())
            gaps = {
                versions[i]: (times[i + 1] - times[i - 1]) / (abs(times[-1] - times[i]) + 1)
                for i in range(1, len(kept) - 1)
                if versions[i] != self.pinned
            }
            del kept[min(gaps, key=gaps.__getitem__)]
        obsolete = [
            s for s in entries if s.next_offset not in (*kept, self.pinned) and s.next_offset < max(kept, default=0)
        ]
        return Messages.of([(snapshot.key(i), None) for snapshot in obsolete for i in entries[snapshot].chunks])

    def _newest(self, partition: int) -> Shard | None:
        """Its offset never decreases."""
        held = self._shards[partition].next_offset if partition in self._shards else -1
        for snapshot in sorted((s for s in self._intact(partition) if s.next_offset > held), reverse=True):
            if shard := self._open(snapshot):
                self._shards[partition] = shard
                break
        return self._shards.get(partition)

    def _open_chain(self, partition: int, offset: int) -> list[Shard]:
        opened: list[Shard] = []
        for delta in self._chain(partition, offset):
            if not (shard := self._open(delta)):
                return self._open_chain(partition, offset)  # without the damaged one
            opened.append(shard)
        return opened

    def _chain(self, partition: int, offset: int) -> list[SnapshotId]:
        """A delta is a true summary of its offsets whoever wrote it, so only the offsets must fit."""
        chains: dict[int, list[SnapshotId]] = {offset: []}
        for delta in sorted(self._intact(partition, deltas=True)):
            if delta.since in chains:
                chains.setdefault(delta.next_offset, [*chains[delta.since], delta])
        return chains[max(chains)]

    def _open(self, snapshot: SnapshotId) -> Shard | None:
        entry = self._entries[snapshot.partition][snapshot]
        if (shard := entry.open(snapshot)) and snapshot.partition != WHOLE:
            self.written_ms = max(self.written_ms, entry.written_ms)
        return shard

    def _intact(self, partition: int, deltas: bool = False) -> list[SnapshotId]:
        return [
            s
            for s, entry in self._entries.get(partition, {}).items()
            if len(entry.chunks) == s.chunks and not entry.damage and (s.since != NOT_A_DELTA) == deltas
        ]

    def _apply(self, key: bytes | None, value: bytes | None, written_ms: int) -> None:
        if not (parsed := parse_key(key := key or b"")):
            self.notes.pop(key, None)
            self.notes |= {key: value} if value else {}
            self.noted_ms = written_ms if key in (_PIN, SCORING) else self.noted_ms
            return
        snapshot, chunk = parsed
        entries = self._entries[snapshot.partition]
        if value is not None and chunk < snapshot.chunks:
            entry = entries.setdefault(snapshot, Chunks())
            entry.chunks[chunk], entry.written_ms = value, written_ms
        elif value is None:
            self._pruned.add(snapshot.partition)
            if snapshot in entries:
                entries[snapshot].chunks.pop(chunk, None)
                if not entries[snapshot].chunks:
                    del entries[snapshot]


def pin_record(version: int | None) -> Messages:
    return Messages.of([(_PIN, None if version is None else b"%d" % version)])


def _follows(snapshot: SnapshotId, whole: SnapshotId | None) -> bool:
    return snapshot.since >= (whole.next_offset if whole else 0)
