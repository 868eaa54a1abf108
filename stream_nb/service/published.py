"""The model that scorers use: all partitions' shards, merged."""

from collections.abc import Mapping
from copy import deepcopy
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self

import msgspec

from stream_nb.codec.encode import PredictionEncoder
from stream_nb.errors import Refusal
from stream_nb.model.naive_bayes import NaiveBayes
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.settings import ModelSettings
from stream_nb.model.state import State
from stream_nb.quality.live import Quality
from stream_nb.service.snapshots.index import SCORING, SnapshotIndex
from stream_nb.service.snapshots.shard import WHOLE, Shard
from stream_nb.settings import Settings
from stream_nb.settings.fields import STANDARD, Fields
from stream_nb.settings.skips import Skipped


class PublishedModel:
    """The shards merged. It never changes. Without deltas, every scorer gets the same bits.

    Events are read as the learners read them, whatever the scorer's own settings say.
    """

    def __init__(
        self,
        shards: Mapping[int, Shard],
        settings: ModelSettings,
        imported: Shard | None = None,
        state: State | None = None,
    ) -> None:
        """If the merged `state` is given, `shards` may be the newest deltas."""
        self.shards, self.imported = shards, imported
        self.offsets = {p: shard.next_offset for p, shard in shards.items()}
        parts = [*filter(None, [imported]), *(shards[p] for p in sorted(shards))]
        self.version = sum(part.next_offset for part in parts)
        # An empty shard may have outdated settings, and an imported model was not learned from this topic.
        shaping = max([*shards.values(), *parts], key=lambda part: part.has_learned, default=None)
        self.shape = shaping.shape if shaping else {}
        self.places = Fields(**self.shape.get("fields", {}))
        settings = settings.with_shape(self.shape) if shaping else settings
        self.pipeline = Pipeline(settings, state or State.merged([part.state for part in parts], settings))

    @classmethod
    def of(cls, snapshots: SnapshotIndex, settings: Settings) -> Self:
        published = cls.of_parts(snapshots.shards(), snapshots.imported(), snapshots.notes.get(SCORING), settings)
        return published.plus(snapshots.deltas(published.shards))

    @classmethod
    def of_parts(
        cls, shards: Mapping[int, Shard], imported: Shard | None, scoring: bytes | None, settings: Settings
    ) -> Self:
        """Stored `scoring` settings replace this process's own."""
        published = cls(shards, settings.model if scoring is None else _stored(scoring, settings), imported)
        if imported and published.shape is imported.shape:  # no learner has shown yet how the topics are read
            known = [settings.fields, *(Fields(**shard.shape.get("fields", {})) for shard in shards.values())]
            published.places = next((each for each in known if each != STANDARD), published.places)
        return published

    def plus(self, deltas: Mapping[int, list[Shard]]) -> Self:
        """The model after these deltas. Copying its arrays costs far less than merging the shards again."""
        if not deltas:
            return self
        shards, settings = {**self.shards, **{p: chain[-1] for p, chain in deltas.items()}}, self.pipeline.settings
        state, newest = deepcopy(self.pipeline.state), [*filter(None, [self.imported]), *shards.values()]
        parts = [each.state for chain in deltas.values() for each in chain]
        state.add(parts, [each.state for each in newest], settings)
        return type(self)(shards, settings, self.imported, state)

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

    def applied_skips(self) -> set[str]:
        """The digests of the skips that every part was learned under."""
        parts = [part for part in (self.imported, *self.shards.values()) if part and part.has_learned]
        digests = [{Skipped(**bounds).digest() for bounds in part.shape.get("skip", ())} for part in parts]
        return set.intersection(*digests) if digests else set()

    def unused_skips(self) -> list[str]:
        """A warning for each `skip` that has covered no event. Format 2 did not count them."""
        shards = self.shards.values()
        if not any(self.offsets.values()) or any(shard.upgraded_at > shard.first_offset for shard in shards):
            return []
        return [
            f"the skip with {_described(bounds)} has matched no record{_advice(bounds)}"
            for i, bounds in enumerate(self.shape.get("skip", ()))
            if not any(shard.skipped.get(i) for shard in shards)
        ]

    def as_checkpoint(self) -> Shard:
        quality = msgspec.structs.replace(self.quality, timeline=[])
        topic_id = next((shard.topic_id for shard in self.shards.values()), "")
        shape = self.shape | ({"fields": self.places.changed()} if self.places != STANDARD else {})
        return Shard(WHOLE, topic_id, shape, 0, self.version, state=self.pipeline.state, quality=quality)


def _stored(scoring: bytes, settings: Settings) -> ModelSettings:
    try:
        return ModelSettings(**msgspec.json.decode(scoring), **settings.model.shape())
    except (ValueError, TypeError) as error:
        raise Refusal(
            f"cannot use the settings stored in {settings.model_topic} ({error}): upgrade, or `stream-nb model unset`"
        ) from None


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
