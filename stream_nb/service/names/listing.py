"""The names on a cluster, from their notes and, for a name that has none, from its groups and snapshots."""

import re
from contextlib import suppress
from dataclasses import dataclass

from stream_nb.errors import Interruption, Refusal
from stream_nb.service.follower import read_snapshots
from stream_nb.service.names.notes import ROLES, Notes, Topics
from stream_nb.service.topics import offsets_topic
from stream_nb.settings import TOPIC_KINDS
from stream_nb.transport import Transport

GROUP_KINDS = ("learners", "scorers", "joiners", "joiners.events", "joiners.labels", "resend")
_LEARNER_GROUP = re.compile(r"([A-Za-z0-9._-]+)\.learners")
_READ_BY = {"labelled": "learners", "unlabelled": "scorers", "labels": "joiners.labels"}


@dataclass(frozen=True)
class Name:
    name: str
    notes: Notes
    groups: dict[str, str]  # by kind; some may not exist
    read: dict[str, list[str]]  # by kind of group, the topics that it has offsets of
    version: int
    has_learned: bool
    labelled_ids: set[str]  # of the topics that its snapshots were learned from

    @property
    def topics(self) -> Topics:
        """The best that is known of each kind."""
        noted = self.notes.topics
        topics = {kind: f"{self.name}.{kind}" for kind in TOPIC_KINDS}
        topics |= noted.get("learners", {})
        for kind, group in _READ_BY.items():
            if (read := self.read.get(group)) and topics[kind] not in read:
                topics[kind] = read[0]
        for role, kinds in {"joiners": ("labels", "join"), "scorers": ("unlabelled", "predictions")}.items():
            topics |= {kind: noted[role][kind] for kind in kinds if role in noted}
        return topics | (self.notes.promotion.topics if self.notes.promotion else {})

    @property
    def used(self) -> set[str]:
        """Every topic that it is known to use."""
        noted = (topic for topics in self.notes.topics.values() for topic in topics.values())
        read = (topic for topics in self.read.values() for topic in topics)
        return {*self.topics.values(), *noted, *read, offsets_topic(self.groups["scorers"])}

    @property
    def replaced_by(self) -> str | None:
        promotion = self.notes.promotion
        return promotion.scorer if promotion and promotion.scorer != self.name else None

    @property
    def scores(self) -> bool:
        """Whether it is the name that scores its unlabelled topic, even if its scorers are stopped."""
        has_scored = self.notes.promotion or "scorers" in self.notes.topics or self.read.get("scorers")
        return bool(has_scored) and not self.replaced_by


def describe(transport: Transport, name: str, model_topic: str | None = None) -> Name:
    """Raises MissingTopic if the name has no model topic."""
    snapshots = read_snapshots(transport, model_topic or f"{name}.model")
    shards, notes = snapshots.shards().values(), Notes.of(snapshots.notes)
    groups, parts = _groups(name, notes), [*shards, *filter(None, [snapshots.imported()])]
    return Name(
        name, notes, groups, _read(transport, groups), sum(part.next_offset for part in parts),
        any(part.statistics.classes for part in parts), {shard.topic_id for shard in shards},
    )  # fmt: skip


def names(transport: Transport) -> list[Name]:
    """Those that the ACLs let us see. This reads every model topic."""
    found = {topic.removesuffix(".model") for topic in transport.topics() if _is_model_topic(transport, topic)}
    return [described_or_bare(transport, name) for name in sorted({*found, *learner_groups(transport)})]


def learner_groups(transport: Transport) -> dict[str, str]:
    """By name. Kafka forgets a group some days after its last member has left."""
    return {found[1]: group for group in transport.groups() if (found := _LEARNER_GROUP.fullmatch(group))}


def described_or_bare(transport: Transport, name: str, model_topic: str | None = None) -> Name:
    """If its model topic is missing or cannot be read, a name is known by its groups alone."""
    try:
        return describe(transport, name, model_topic)
    except Interruption:
        raise
    except Refusal:
        groups = _groups(name, Notes())
        return Name(name, Notes(), groups, _read(transport, groups), 0, False, set())


def processes(transport: Transport, name: Name) -> dict[str, int]:
    """How many run in each role. A scorer that stands by is in no group, and so is not counted."""
    return {role: transport.group_members(name.groups[role]).count(name.name) for role in ROLES}


def _groups(name: str, notes: Notes) -> dict[str, str]:
    groups = {kind: f"{name}.{kind}" for kind in GROUP_KINDS}
    if promotion := notes.promotion:
        groups |= {kind: kind.replace("joiners", promotion.joiner_group) for kind in groups if "joiners" in kind}
        groups["scorers"] = promotion.scorer_group
    return groups


def _read(transport: Transport, groups: dict[str, str]) -> dict[str, list[str]]:
    topics = transport.group_topics(set(groups.values()) & set(transport.groups()))
    return {kind: topics[group] for kind, group in groups.items() if group in topics}


def _is_model_topic(transport: Transport, topic: str) -> bool:
    """Another application's topic may have such a name too, and be huge."""
    if not topic.endswith(".model"):
        return False
    with suppress(Refusal):
        return "compact" in transport.config(topic)["cleanup.policy"]
    return True
