"""Removing a name: its groups, and the topics named after it that no other name uses."""

from dataclasses import dataclass

from stream_nb.errors import Refusal
from stream_nb.service.names.listing import GROUP_KINDS, Name, described_or_bare, names
from stream_nb.service.topics import offsets_topic
from stream_nb.settings import TOPIC_KINDS, Settings
from stream_nb.transport import Transport


@dataclass(frozen=True)
class Deletion:
    topics: list[str]
    groups: list[str]
    kept_topics: dict[str, list[str]]  # each with the names that use it
    kept_groups: dict[str, list[str]]


def plan(transport: Transport, settings: Settings) -> Deletion:
    """Refuses if the name has a running process."""
    name, all_topics, all_groups = settings.name, transport.topics(), transport.groups()
    # The model topic is last, so that the name is still listed if the deletion is cut short.
    kinds = sorted((*TOPIC_KINDS, "resent"), key=lambda kind: kind == "model")
    named = offsets_topic(f"{name}.scorers"), *(f"{name}.{kind}" for kind in kinds)
    topics = [topic for topic in named if topic in all_topics]
    groups = [group for kind in GROUP_KINDS if (group := f"{name}.{kind}") in all_groups]
    if not topics and not groups:
        raise Refusal(f"no topic or group is named after {name}: `stream-nb model list` shows the names")
    joined = {*groups, *described_or_bare(transport, name, settings.model_topic).groups.values()} & set(all_groups)
    if running := [group for group in sorted(joined) if name in transport.group_members(group)]:
        raise Refusal(
            f"{name} has running processes, in {', '.join(running)}: stop them, and allow "
            f"{settings.session_timeout_ms / 1000:g} s for Kafka to notice"
        )
    others = [other for other in names(transport) if other.name != name]
    ids = {topic: transport.describe(topic).id for topic in topics}
    used = {other.name: _may_use(other, name, ids) for other in others}
    kept_topics = {topic: users for topic in topics if (users := [other for other in used if topic in used[other]])}
    kept_groups = {g: users for g in groups if (users := [o.name for o in others if g in o.groups.values()])}
    return Deletion(
        [topic for topic in topics if topic not in kept_topics],
        [group for group in groups if group not in kept_groups],
        kept_topics,
        kept_groups,
    )


def delete(transport: Transport, deletion: Deletion) -> None:
    """Groups first: Kafka refuses to delete one that a process has joined since the plan was made."""
    for group in deletion.groups:
        transport.delete_group(group)
    for topic in deletion.topics:
        transport.delete_topic(topic)


def _may_use(other: Name, name: str, ids: dict[str, str]) -> set[str]:
    """A name that shares one topic, and has not noted what its scorers use, may share any but the model's own."""
    used = (other.used & ids.keys()) | {topic for topic, known in ids.items() if known in other.labelled_ids}
    is_known = other.notes.promotion or "scorers" in other.notes.topics
    if used and not is_known and (not other.notes.topics or other.read.get("scorers")):
        used |= {f"{name}.{kind}" for kind in TOPIC_KINDS if kind != "model"}
    return used
