"""The names that learn one labelled topic, compared by their recent live quality.

Each name grades an event before it learns it, and the recent figures fade by events. So names that have learned up to
the same offsets are compared on the same events, with the same weights, unless load made learners grade a sample.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stream_nb.errors import Interruption, Refusal
from stream_nb.quality.figures import Figures
from stream_nb.quality.live import RECENT_HALF_LIFE, Quality
from stream_nb.service.follower import Follower, read_snapshots
from stream_nb.service.names.listing import learner_groups
from stream_nb.service.snapshots.shard import Shard
from stream_nb.settings import Settings
from stream_nb.transport import Transport

NEAR_RECORDS = RECENT_HALF_LIFE // 10  # this far apart, two names' recent figures share 93% of their weight


@dataclass(frozen=True)
class Compared:
    name: str
    model_version: int
    records_apart: int  # how many labelled records only one of this name and the status's own has read
    same_filters: bool  # whether both have the same `learn_where`, and skip the same values
    same_events: bool  # whether they also are at most NEAR_RECORDS apart, and have graded about as many recent events
    recent: Figures


def compare(transport: Transport, settings: Settings, follower: Follower) -> list[Compared]:
    """This name first. Empty if no other name that the ACLs let us see learns the topic."""
    groups = {name: group for name, group in learner_groups(transport).items() if name != settings.name}
    read = transport.group_topics(groups.values())
    rows = []
    for name in sorted(name for name, group in groups.items() if settings.labelled_topic in read[group]):
        try:
            shards = (snapshots := read_snapshots(transport, f"{name}.model")).shards()
            rows.append((name, shards | {p: chain[-1] for p, chain in snapshots.deltas(shards).items()}))
        except Interruption:
            raise
        except Refusal:
            continue  # its model topic has another name, is gone, or may not be read
    own = follower.published.shards
    return [_compared(name, shards, own) for name, shards in [(settings.name, own), *rows]] if rows else []


def _compared(name: str, shards: Mapping[int, Shard], own: Mapping[int, Shard]) -> Compared:
    theirs, ours = ({p: shard.next_offset for p, shard in each.items()} for each in (shards, own))
    apart = sum(abs(theirs.get(p, 0) - ours.get(p, 0)) for p in theirs.keys() | ours.keys())
    recent, own_recent = (Quality.merged([shard.quality for shard in each.values()]).recent for each in (shards, own))
    fewer, more = sorted((recent.events, own_recent.events))
    same_filters = _filters(shards) == _filters(own)
    same_events = same_filters and apart <= NEAR_RECORDS and fewer > 0.9 * more
    return Compared(name, sum(theirs.values()), apart, same_filters, same_events, Figures.of(recent))


def _filters(shards: Mapping[int, Shard]) -> list[Any]:
    """Skips of offsets or times alone are left out: they cover past events, and the figures are of recent ones."""
    shape = next((shard.shape for shard in shards.values() if shard.has_learned), {})
    skips = [bounds for bounds in shape.get("skip", ()) if "where" in bounds]
    return [shape.get("fields", {}).get("learn_where", {}), *skips]
