"""The model topic as a set of snapshots: how they are cut into records, which one counts, and which can go.

A snapshot's records have the keys `snapshot/PARTITION/NEXT_OFFSET/WRITER/CHUNK/CHUNKS`. No key ever gets a second
value, so a writer that has lost its partition without knowing can overwrite nothing.
"""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from stream_nb.errors import Refusal
from stream_nb.model.storage import Damaged, NewerFormat
from stream_nb.records import Messages, Records
from stream_nb.shard import Shard

CHUNK_BYTES = 512 << 10
_KEY = re.compile(rb"snapshot/(\d{1,9})/(\d{1,19})/(\w+)/(\d{1,9})/(\d{1,9})")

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


class Ledger:
    def __init__(self) -> None:
        self.written_ms = 0  # when the newest of the shards was saved
        self._entries: defaultdict[int, dict[SnapshotId, _Entry]] = defaultdict(dict)
        self._shards: dict[int, Shard] = {}
        self._pruned: set[int] = set()

    def read(self, records: Records) -> None:
        rows = zip(records.keys.tolist(), records.values.tolist(), records.timestamps_ms.tolist(), strict=True)
        for key, value, written_ms in rows:
            self._apply(key, value, written_ms)

    def shards(self) -> dict[int, Shard]:
        """The highest sound snapshot of each partition, in partition order. It never moves back."""
        for partition, entries in self._entries.items():
            held = self._shards[partition].next_offset if partition in self._shards else -1
            for snapshot in sorted((s for s in self._sound(partition) if s.next_offset > held), reverse=True):
                if shard := _open(snapshot, entries[snapshot]):
                    self._shards[partition] = shard
                    self.written_ms = max(self.written_ms, entries[snapshot].written_ms)
                    break
        return dict(sorted(self._shards.items()))

    def damage(self) -> list[str]:
        """What is wrong with snapshots that would otherwise count."""
        held = {partition: shard.next_offset for partition, shard in self.shards().items()}
        return [
            entry.damage
            for partition, entries in self._entries.items()
            for snapshot, entry in entries.items()
            if entry.damage and snapshot.next_offset > held.get(partition, -1)
        ]

    def lacks_a_shard(self) -> bool:
        """A tombstone proves that its partition has a later snapshot."""
        return not self._pruned <= self.shards().keys()

    def write(self, shard: Shard, writer: str, capacity: int) -> Messages:
        """The records of a new snapshot."""
        data, size = shard.to_bytes(), min(CHUNK_BYTES, capacity - 128)
        snapshot = SnapshotId(shard.partition, shard.next_offset, writer, -(-len(data) // size))
        # The writer has the statistics already; it only needs the keys, to prune them later.
        self._entries[shard.partition][snapshot] = _Entry(dict.fromkeys(range(snapshot.chunks), b""))
        return Messages.of([(snapshot.key(i), data[i * size : (i + 1) * size]) for i in range(snapshot.chunks)])

    def prune(self, shard: Shard) -> Messages:
        """Tombstones, to send once the shard's snapshot is acknowledged: for all below it but one to fall back on."""
        entries = self._entries[shard.partition]
        kept = max((s for s in self._sound(shard.partition) if s.next_offset < shard.next_offset), default=None)
        doomed = [s for s in entries if s != kept and (s.next_offset < shard.next_offset or entries[s].damage)]
        return Messages.of([(snapshot.key(i), None) for snapshot in doomed for i in entries.pop(snapshot).chunks])

    def _sound(self, partition: int) -> list[SnapshotId]:
        return [
            s for s, entry in self._entries[partition].items() if len(entry.chunks) == s.chunks and not entry.damage
        ]

    def _apply(self, key: bytes | None, value: bytes | None, written_ms: int) -> None:
        if not (parts := _KEY.fullmatch(key or b"")):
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
        log.warning("%s; passing over it", entry.damage)
        return None
    return shard
