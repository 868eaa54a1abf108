"""A shard: what was learned from one partition, and how far. Its bytes are a snapshot."""

from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Self

import msgspec

from stream_nb.model.statistics import Statistics
from stream_nb.model.storage import StoredStatistics, seal, unseal

MAGIC = b"SNBS"

Count = Annotated[int, msgspec.Meta(ge=0)]


class Limits(NamedTuple):
    """The limits in force from an offset on. A replay needs them to admit what the learner admitted."""

    offset: Count
    features: Count
    classes: Count


class _Snapshot(msgspec.Struct):
    partition: Count
    topic_id: str
    shape: dict[str, Any]
    first_offset: Count
    next_offset: Count
    limits: list[Limits]
    left_out: Count
    statistics: StoredStatistics


@dataclass
class Shard:
    """A true summary of the partition's records from `first_offset` up to `next_offset`, whoever wrote it."""

    partition: int
    topic_id: str
    shape: dict[str, Any]  # the settings that decided what was counted
    first_offset: int
    next_offset: int
    limits: list[Limits] = field(default_factory=list)
    left_out: int = 0  # values of features that came past the limit
    statistics: Statistics = field(default_factory=Statistics)

    def to_bytes(self) -> bytes:
        fields: dict[str, Any] = vars(self) | {"statistics": StoredStatistics.of(self.statistics)}
        return seal(MAGIC, _Snapshot(**fields))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        fields = msgspec.structs.asdict(unseal(MAGIC, data, _Snapshot))
        fields["statistics"] = fields["statistics"].restore()
        return cls(**fields)
