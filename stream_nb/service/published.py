"""The model that scorers use: all partitions' shards, merged."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import msgspec

from stream_nb.codec.encode import PredictionEncoder
from stream_nb.model.naive_bayes import NaiveBayes
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.settings import ModelSettings
from stream_nb.model.state import State
from stream_nb.quality.live import Quality
from stream_nb.service.snapshots.shard import WHOLE, Shard
from stream_nb.settings.fields import Fields


class PublishedModel:
    """The shards merged, in partition order so that every scorer gets the same bits. It never changes.

    Events are read as the learners read them, whatever the scorer's own settings say.
    """

    def __init__(self, shards: Mapping[int, Shard], settings: ModelSettings) -> None:
        self.shards = shards
        self.version = sum(shard.next_offset for shard in shards.values())
        shaping = max(shards.values(), key=lambda shard: bool(shard.statistics.classes), default=None)
        self.shape = shaping.shape if shaping else {}  # an empty shard may have outdated settings
        self.places = Fields(**self.shape.get("fields", {}))
        settings = settings.with_shape(self.shape) if shaping else settings
        self.pipeline = Pipeline(settings, State.merged([shards[p].state for p in sorted(shards)], settings))

    @cached_property
    def model(self) -> NaiveBayes:
        """The model behind the library's interface, for Python programs."""
        return NaiveBayes.of(self.pipeline)

    @cached_property
    def encoder(self) -> PredictionEncoder:
        return PredictionEncoder(self.pipeline, self.version)

    @cached_property
    def quality(self) -> Quality:
        return Quality.merged([shard.quality for shard in self.shards.values()])

    def unused_skips(self) -> list[str]:
        """A warning for each `skip` that has covered no event. Format 2 did not count them."""
        shards = self.shards.values()
        if not self.version or any(shard.upgraded_at > shard.first_offset for shard in shards):
            return []
        return [
            f"the skip with {_described(bounds)} has matched no record{_advice(bounds)}"
            for i, bounds in enumerate(self.shape.get("skip", ()))
            if not any(shard.skipped.get(i) for shard in shards)
        ]

    def as_checkpoint(self) -> Shard:
        some, quality = next(iter(self.shards.values())), msgspec.structs.replace(self.quality, timeline=[])
        return Shard(WHOLE, some.topic_id, self.shape, 0, self.version, state=self.pipeline.state, quality=quality)


def _advice(bounds: Mapping[str, Any]) -> str:
    if "from_time" in bounds or "to_time" in bounds:
        return ": its times are the records'; for the events' own, use from_event_time and to_event_time"
    return ": check its names and values, and that the labelled records have those features" * ("where" in bounds)


def _described(bounds: Mapping[str, Any]) -> str:
    def shown(name: str, bound: Any) -> object:
        if name == "where":
            return "{ " + ", ".join(f"{feature} = ..." for feature in bound) + " }"
        return datetime.fromtimestamp(bound / 1000, UTC).isoformat() if name.endswith("time") else bound

    return " and ".join(f"{name} = {shown(name, bound)}" for name, bound in bounds.items()) or "no bounds"
