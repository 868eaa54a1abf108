"""The model topic as a set of snapshots: how they are cut into records, which one counts, and which can go.

A snapshot's records have the keys `snapshot/PARTITION/NEXT_OFFSET/WRITER/CHUNK/CHUNKS`. No key ever gets a second
value, so a writer that has lost its partition without knowing can overwrite nothing. A checkpoint is a snapshot with
the partition -1, and an imported model has -2. Other keys are notes, which do change: `pin` is the version of the
checkpoint that scorers are to use, and `scoring` has the settings that they are to score with.
"""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from stream_nb.data.records import Messages, Records
from stream_nb.errors import Refusal
from stream_nb.model.stats.stored import Damaged
from stream_nb.model.storage import NewerFormat
from stream_nb.service.snapshots.shard import IMPORTED, WHOLE, Shard

CHUNK_BYTES = 512 << 10
MOST_CHECKPOINTS, MOST_CHECKPOINT_BYTES = 30, 128 << 20
_PIN, SCORING = b"pin", b"scoring"
_KEY = re.compile(rb"snapshot/(-[12]|\d{1,9})/(\d{1,19})/(\w+)/(\d{1,9})/(\d{1,9})")

log = logging.getLogger(__name__)


class SnapshotId(NamedTuple):
    partition: int
    next_offset: int
    writer: str
    chunks: int

    def key(self, chunk: int) -> bytes:
        return f"snapshot/{self.partition}/{self.next_offset}/{self.writer}/{chunk}/{self.chunks}".encode()


@dataclass
class _Entry:
    chunks: dict[int, bytes] = field(default_factory=dict)
    written_ms: int = 0
    damage: str | None = None


class SnapshotIndex:
    def __init__(self) -> None:
        self.written_ms = 0  # when the newest of the shards was saved
        self.notes: dict[bytes, bytes] = {}
        self.noted_ms = 0  # when the pin or the scoring settings last changed
        self._entries: defaultdict[int, dict[SnapshotId, _Entry]] = defaultdict(dict)
        self._shards: dict[int, Shard] = {}
        self._pruned: set[int] = set()

    @property
    def pinned(self) -> int | None:
        return int(pin) if (pin := self.notes.get(_PIN, b"")).isdigit() else None

    def read(self, records: Records) -> None:
        for row in zip(records.keys.tolist(), records.values.tolist(), records.timestamps_ms.tolist(), strict=True):
            self._apply(*row)

    def shards(self) -> dict[int, Shard]:
        """Each partition's intact snapshot with the highest offset, in partition order. Offsets never decrease."""
        for partition in self._entries.keys() - {WHOLE}:
            entries = self._entries[partition]
            held = self._shards[partition].next_offset if partition in self._shards else -1
            for snapshot in sorted((s for s in self._intact(partition) if s.next_offset > held), reverse=True):
                if shard := _open(snapshot, entries[snapshot]):
                    self._shards[partition] = shard
                    self.written_ms = max(self.written_ms, entries[snapshot].written_ms)
                    break
        return {partition: shard for partition, shard in sorted(self._shards.items()) if partition != IMPORTED}

    def imported(self) -> Shard | None:
        self.shards()
        return self._shards.get(IMPORTED)

    def damage(self) -> list[str]:
        """A message for each damaged snapshot that is newer than the one in use."""
        self.shards()
        held = {partition: shard.next_offset for partition, shard in self._shards.items()}
        return [
            entry.damage
            for partition, entries in self._entries.items()
            for snapshot, entry in entries.items()
            if entry.damage and partition != WHOLE and snapshot.next_offset > held.get(partition, -1)
        ]

    def lacks_a_shard(self) -> bool:
        """Whether a partition has a tombstone but no shard: its newer snapshot is then still to be read."""
        return not self._pruned - {WHOLE} <= self.shards().keys()

    def write(self, shard: Shard, writer: str, capacity: int) -> Messages:
        """The records of a new snapshot."""
        data, size = shard.to_bytes(), min(CHUNK_BYTES, capacity - 128)
        snapshot = SnapshotId(shard.partition, shard.next_offset, writer, -(-len(data) // size))
        # Remember only the keys, to prune them later: the writer has the shard itself.
        self._entries[shard.partition][snapshot] = _Entry(dict.fromkeys(range(snapshot.chunks), b""))
        return Messages.of([(snapshot.key(i), data[i * size : (i + 1) * size]) for i in range(snapshot.chunks)])

    def prune(self, shard: Shard) -> Messages:
        """Tombstones for older snapshots, except one as a fallback. Send them once the new one is acknowledged."""
        entries = self._entries[shard.partition]
        kept = max((s for s in self._intact(shard.partition) if s.next_offset < shard.next_offset), default=None)
        obsolete = [s for s in entries if s != kept and (s.next_offset < shard.next_offset or entries[s].damage)]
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
        copies = (_open(s, self._entries[WHOLE][s]) for s in self._intact(WHOLE) if s.next_offset == version)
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

    def _intact(self, partition: int) -> list[SnapshotId]:
        return [
            s for s, entry in self._entries[partition].items() if len(entry.chunks) == s.chunks and not entry.damage
        ]

    def _apply(self, key: bytes | None, value: bytes | None, written_ms: int) -> None:
        if not (parts := _KEY.fullmatch(key := key or b"")):
            self.notes.pop(key, None)
            self.notes |= {key: value} if value else {}
            self.noted_ms = written_ms if key in (_PIN, SCORING) else self.noted_ms
            return
        snapshot, chunk = SnapshotId(int(parts[1]), int(parts[2]), parts[3].decode(), int(parts[5])), int(parts[4])
        entries = self._entries[snapshot.partition]
        if value is not None and chunk < snapshot.chunks:
            entry = entries.setdefault(snapshot, _Entry())
            entry.chunks[chunk], entry.written_ms = value, written_ms
        elif value is None:
            self._pruned.add(snapshot.partition)
            if snapshot in entries:
                entries[snapshot].chunks.pop(chunk, None)
                if not entries[snapshot].chunks:
                    del entries[snapshot]


def pin_record(version: int | None) -> Messages:
    return Messages.of([(_PIN, None if version is None else b"%d" % version)])


def _open(snapshot: SnapshotId, entry: _Entry) -> Shard | None:
    name = f"the snapshot of partition {snapshot.partition} at offset {snapshot.next_offset}"
    try:
        shard = Shard.from_bytes(b"".join(entry.chunks[i] for i in range(snapshot.chunks)))
        if (shard.partition, shard.next_offset) != snapshot[:2]:
            raise Damaged("its key and its content disagree")
    except NewerFormat as error:
        raise Refusal(f"cannot read {name}: {error}") from None
    except Damaged as error:
        entry.damage = f"{name} is damaged: {error}"
        log.warning("%s; ignoring it", entry.damage)
        return None
    return shard
