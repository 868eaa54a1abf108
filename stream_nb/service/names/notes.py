"""What a name notes on its model topic: the topics that its processes use, and its part in a promotion."""

import logging
from collections.abc import Mapping
from typing import Any, Self

import msgspec

from stream_nb.data.records import Messages
from stream_nb.errors import Interruption, Refusal
from stream_nb.service.follower import Follower, read_snapshots
from stream_nb.settings import TOPIC_KINDS, Settings
from stream_nb.transport import Transport

ROLES = ("learners", "scorers", "joiners")
PROMOTION = "promotion"

Topics = dict[str, str]  # by kind

log = logging.getLogger(__name__)


class Promotion(msgspec.Struct, frozen=True):
    scorer: str  # the name that scores: this one, or the one that replaced it
    scorer_group: str
    joiner_group: str
    topics: Topics
    addresses: list[str] = []  # of every name that has scored in this group, for the records that they resent


class Notes(msgspec.Struct):
    topics: dict[str, Topics] = {}  # by role
    promotion: Promotion | None = None

    @classmethod
    def of(cls, notes: Mapping[bytes, bytes]) -> Self:
        topics = {role: found for role in ROLES if (found := _decoded(notes, f"topics/{role}", Topics))}
        return cls(topics, _decoded(notes, PROMOTION, Promotion))

    @classmethod
    def followed(cls, follower: Follower) -> Self:
        with follower.snapshots() as snapshots:
            return cls.of(snapshots.notes)


class PromotedSettings(Settings):
    """The settings of a name that has taken part in a promotion, whose groups may be named after another."""

    groups: tuple[str, str]

    @property
    def scorer_group(self) -> str:
        return self.groups[0]

    @property
    def joiner_group(self) -> str:
        return self.groups[1]


def topics_of(settings: Settings) -> Topics:
    return {kind: getattr(settings, _setting(kind)) for kind in TOPIC_KINDS}


def given_topics(settings: Settings) -> Topics:
    """The topics that are not at their defaults."""
    return {kind: topic for kind, topic in topics_of(settings).items() if topic != f"{settings.name}.{kind}"}


def with_promotion(settings: Settings, promotion: Promotion | None) -> Settings:
    """A topic that the settings give holds, except the scorers' two: their group would miss events otherwise."""
    if not promotion:
        return settings
    scored = {kind: promotion.topics[kind] for kind in ("unlabelled", "predictions")}
    topics = {_setting(kind): topic for kind, topic in (promotion.topics | given_topics(settings) | scored).items()}
    fields: dict[str, Any] = dict(settings) | topics | {"groups": (promotion.scorer_group, promotion.joiner_group)}
    return PromotedSettings.model_construct(**fields)


def read_notes(transport: Transport, model_topic: str) -> Notes:
    """Empty if the topic is missing or may not be read, as the ACLs of `feed`, `tail` and `join` allow."""
    try:
        return Notes.of(read_snapshots(transport, model_topic).notes)
    except Interruption:
        raise
    except Refusal:
        return Notes()


def current_settings(transport: Transport, settings: Settings) -> Settings:
    return with_promotion(settings, read_notes(transport, settings.model_topic).promotion)


def write_note(transport: Transport, model_topic: str, key: str, note: object) -> None:
    writer = transport.writer()
    writer.send(model_topic, 0, Messages.of([(key.encode(), msgspec.json.encode(note))]))
    writer.flush()


def note_topics(transport: Transport, settings: Settings, role: str) -> None:
    """Kafka forgets a stopped group's offsets, so only this note tells `model delete` that the topics are in use."""
    if read_notes(transport, settings.model_topic).topics.get(role) == topics_of(settings):
        return
    try:
        write_note(transport, settings.model_topic, f"topics/{role}", topics_of(settings))
    except Interruption:
        raise
    except Refusal as refusal:  # scorers and joiners need not have the right to write there
        log.debug("the %s' topics were not noted: %s", role, refusal)


def _setting(kind: str) -> str:
    return f"{kind.replace('-', '_')}_topic"


def _decoded[T](notes: Mapping[bytes, bytes], key: str, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(value, type=kind) if (value := notes.get(key.encode())) else None
    except msgspec.DecodeError as error:
        raise Refusal(f"the model topic's record {key} is damaged ({error}): send a tombstone for that key") from None
