"""A shard is what was learned from one partition, up to an offset. Serialised, it is a snapshot."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple, Self

import msgspec
import numpy as np

from stream_nb.data.arrays import Ints
from stream_nb.model.state import State
from stream_nb.model.stats.statistics import Statistics
from stream_nb.model.stats.stored import StoredStatistics
from stream_nb.model.storage import StoredDynamics, seal, unseal
from stream_nb.quality.live import Quality

MAGIC = b"SNBS"
WHOLE = -1  # marks a checkpoint: all shards merged, with the model's version in place of an offset
IMPORTED = -2  # marks the model that a name started from, with its file's digest in place of a topic's id
MOST_CORRECTIONS = 1000

Count = Annotated[int, msgspec.Meta(ge=0)]


class Limits(NamedTuple):
    """The limits in force from an offset on. A replay needs them to admit what the learner admitted."""

    offset: Count
    features: Count
    classes: Count


class Correction(NamedTuple):
    """Records between these offsets that had future timestamps were learned as of `now_ms`. Replay needs this."""

    first_offset: Count
    next_offset: Count
    now_ms: int


def corrected(recorded_ms: Ints, now_ms: int) -> Ints:
    return np.where((recorded_ms < 0) | (recorded_ms > now_ms), now_ms, recorded_ms)


class _Snapshot(msgspec.Struct):
    partition: int
    topic_id: str
    shape: dict[str, Any]
    first_offset: Count
    next_offset: Count
    limits: list[Limits]
    left_out: Count
    statistics: StoredStatistics
    dynamics: StoredDynamics = msgspec.field(default_factory=StoredDynamics)
    quality: Quality = msgspec.field(default_factory=Quality)
    upgraded_at: Count | None = None
    skipped: dict[int, Count] = {}
    corrections: list[Correction] = []
    earlier_events: Count | None = None


@dataclass
class Shard:
    """The statistics of a partition's records from `first_offset` up to `next_offset`, whoever wrote them."""

    partition: int
    topic_id: str
    shape: dict[str, Any]  # the settings that decided what was counted
    first_offset: int
    next_offset: int
    limits: list[Limits] = field(default_factory=list)
    left_out: int = 0  # how many values were not learned because of max_features
    state: State = field(default_factory=State)
    quality: Quality = field(default_factory=Quality)
    upgraded_at: int = 0  # the records before this offset were counted by the rules of format 2
    skipped: dict[int, int] = field(default_factory=dict)  # how many events each `skip` has covered, by its position
    corrections: list[Correction] = field(default_factory=list)  # more than MOST_CORRECTIONS: incomplete
    earlier_events: int | None = None  # set in a delta, whose `state` holds only the events after these

    @property
    def statistics(self) -> Statistics:
        return self.state.statistics

    @property
    def events(self) -> int:
        return (self.earlier_events or 0) + self.state.events

    @property
    def has_learned(self) -> bool:
        return bool(self.earlier_events or self.statistics.classes)

    def as_delta(self, recent: State) -> Self:
        """This shard, with only what `recent` has learned in place of its sums."""
        state = replace(recent, tick=self.state.tick, stacking=self.state.stacking, graded=self.state.graded)
        return replace(self, state=state, earlier_events=self.state.events - recent.events)

    def to_bytes(self) -> bytes:
        fields = {name: value for name, value in vars(self).items() if name != "state"}
        if self.earlier_events is None:
            statistics = StoredStatistics.of(self.statistics, "model" if self.partition < 0 else "shard")
        else:  # a delta has too few values to tell which are identifiers
            statistics = StoredStatistics.of(self.statistics, "nothing")
        return seal(MAGIC, _Snapshot(**fields, statistics=statistics, dynamics=StoredDynamics.of(self.state)))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        fields = msgspec.structs.asdict(unseal(MAGIC, data, _Snapshot))
        state = fields.pop("dynamics").restore(fields.pop("statistics"))
        if fields["upgraded_at"] is None:
            fields["upgraded_at"] = fields["next_offset"]
        return cls(**fields, state=state)
