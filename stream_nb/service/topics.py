"""A model's topics: the configuration that we create them with, and the checks that they must pass."""

import logging
from collections.abc import Mapping

from stream_nb.errors import Refusal
from stream_nb.settings import Settings
from stream_nb.transport import NewTopic, Offsets, Span, Transport

_KEEP_HISTORY = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
KEEP_NEWEST = {
    "cleanup.policy": "compact",
    # The active segment is never compacted, and every process that starts reads the whole topic.
    "segment.bytes": str(8 << 20),
    "segment.ms": "600000",
    "delete.retention.ms": "300000",
    "min.cleanable.dirty.ratio": "0.1",
    "min.compaction.lag.ms": "0",
    "max.compaction.lag.ms": "3600000",  # also closes a segment, on clusters that forbid setting segment.ms
}
# Above these values, a model topic keeps gigabytes of old snapshots, or millions of tombstones.
_WARN_ABOVE = {
    "segment.bytes": 256 << 20,
    "delete.retention.ms": 86_400_000,
    "min.cleanable.dirty.ratio": 0.9,
    "min.compaction.lag.ms": 3_600_000,
}
_SOON_ROLLED_MS = 3_600_000

log = logging.getLogger(__name__)


def create_topics(transport: Transport, settings: Settings) -> None:
    ordinary = {"cleanup.policy": "delete"}
    transport.create(
        [
            NewTopic(settings.unlabelled_topic, settings.partitions, ordinary),
            NewTopic(settings.labelled_topic, settings.partitions, _KEEP_HISTORY),
            NewTopic(settings.predictions_topic, settings.partitions, ordinary),
            NewTopic(settings.dead_letters_topic, 1, ordinary),
            NewTopic(settings.model_topic, 1, KEEP_NEWEST),
        ]
    )


def labels_topic(settings: Settings) -> NewTopic:
    return NewTopic(settings.labels_topic, settings.partitions, {"cleanup.policy": "delete"})


def offsets_topic(group: str) -> str:
    """Holds a copy of the scorers' offsets. It is named after their group, which a promoted name takes over."""
    return f"{group}.offsets"


def address_of(transport: Transport, settings: Settings) -> bytes:
    """Marks a resent record as for this model only: other models have read its original, and would count it twice.

    A model that is learned afresh under the same name has a new model topic, and so a new address.
    """
    return model_address(transport, settings.model_topic)


def model_address(transport: Transport, model_topic: str) -> bytes:
    return f"{model_topic}:{transport.describe(model_topic).id}".encode()


def nonempty_ends(transport: Transport, topic: str) -> Offsets:
    return {partition: span.end for partition, span in transport.spans(topic).items() if span.start < span.end}


def check_topics(transport: Transport, input_topic: str, model_topic: str) -> dict[str, str]:
    """Returns the topics' ids, for `check_unchanged`."""
    check_input(transport, input_topic)
    check_model_topic(transport, model_topic)
    return {topic: transport.describe(topic).id for topic in (input_topic, model_topic)}


def check_input(transport: Transport, topic: str) -> None:
    if "compact" in transport.config(topic)["cleanup.policy"]:
        raise Refusal(f"{topic} is compacted, so events with one key would erase each other: set cleanup.policy=delete")


def check_model_topic(transport: Transport, topic: str) -> None:
    config = transport.config(topic)
    policy = config["cleanup.policy"]
    expires = "delete" in policy and (config["retention.ms"], config["retention.bytes"]) != ("-1", "-1")
    if expires or "compact" not in policy:
        raise Refusal(f"{topic} has cleanup.policy={policy}, which can delete the model: set cleanup.policy=compact")
    if slow := _slow_to_compact(config):
        log.warning(
            "%s has %s, so it will grow with old snapshots, which every process reads as it starts: set %s, "
            "or the least that the cluster allows",
            topic,
            ", ".join(f"{key}={config[key]}" for key in slow),
            ", ".join(f"{key}={KEEP_NEWEST[key]}" for key in slow),
        )


def _slow_to_compact(config: Mapping[str, str]) -> list[str]:
    slow = [key for key, most in _WARN_ABOVE.items() if float(config.get(key, 0)) > most]
    roll_ms = min(float(config.get(key, "inf")) for key in ("segment.ms", "max.compaction.lag.ms"))
    return [key for key in slow if not (key == "segment.bytes" and roll_ms <= _SOON_ROLLED_MS)]


def check_position(topic: str, partition: int, offset: int, span: Span, advice: str) -> None:
    """Refuse an offset outside the partition's span: records were deleted unread, or lost after being read."""
    place = f"{topic} partition {partition}"
    if offset < span.start:
        raise Refusal(
            f"retention deleted offsets {offset} to {span.start - 1} of {place} before they were read: {advice}"
        )
    if offset > span.end:
        raise Refusal(
            f"{place} ends at offset {span.end}, but was read up to {offset}, so it has lost records: {advice}"
        )


def check_unchanged(transport: Transport, ids: dict[str, str]) -> None:
    for topic, known in ids.items():
        if transport.describe(topic).id != known:
            raise Refusal(f"{topic} was deleted and created again while in use: restart this process")
