"""A snapshot as records of the model topic.

Their keys are `snapshot/PARTITION/NEXT_OFFSET/WRITER/CHUNK/CHUNKS`, and a delta's begin with `delta-SINCE` instead. No
key ever gets a second value, so a writer that has lost its partition without knowing can overwrite nothing.
"""

import logging
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from stream_nb.errors import Refusal
from stream_nb.model.stats.stored import Damaged
from stream_nb.model.storage import NewerFormat
from stream_nb.service.snapshots.shard import Shard

NOT_A_DELTA = -1
_KEY = re.compile(rb"(?:snapshot|delta-(\d{1,19}))/(-[12]|\d{1,9})/(\d{1,19})/(\w+)/(\d{1,9})/(\d{1,9})")

log = logging.getLogger(__name__)


class SnapshotId(NamedTuple):
    partition: int
    next_offset: int
    writer: str
    chunks: int
    since: int = NOT_A_DELTA  # the offset from which a delta has learned

    def key(self, chunk: int) -> bytes:
        kind = "snapshot" if self.since == NOT_A_DELTA else f"delta-{self.since}"
        return f"{kind}/{self.partition}/{self.next_offset}/{self.writer}/{chunk}/{self.chunks}".encode()


def parse_key(key: bytes) -> tuple[SnapshotId, int] | None:
    """The snapshot and the chunk's number, or None if this is not a snapshot's key."""
    if not (parts := _KEY.fullmatch(key)):
        return None
    since, partition, offset, writer, chunk, chunks = parts.groups(b"%d" % NOT_A_DELTA)
    return SnapshotId(int(partition), int(offset), writer.decode(), int(chunks), int(since)), int(chunk)


@dataclass
class Chunks:
    """Those of one snapshot that have been read."""

    chunks: dict[int, bytes] = field(default_factory=dict)
    written_ms: int = 0
    damage: str | None = None

    def open(self, snapshot: SnapshotId) -> Shard | None:
        """None if it is damaged, which is then noted."""
        name = f"the snapshot of partition {snapshot.partition} at offset {snapshot.next_offset}"
        try:
            shard = Shard.from_bytes(b"".join(self.chunks[i] for i in range(snapshot.chunks)))
            as_keyed = (shard.earlier_events is None) == (snapshot.since == NOT_A_DELTA)
            if (shard.partition, shard.next_offset) != snapshot[:2] or not as_keyed:
                raise Damaged("its key and its content disagree")
        except NewerFormat as error:
            raise Refusal(f"cannot read {name}: {error}") from None
        except Damaged as error:
            self.damage = f"{name} is damaged: {error}"
            log.warning("%s; ignoring it", self.damage)
            return None
        return shard
