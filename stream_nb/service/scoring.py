"""The scoring settings that are stored with a model. They hold for every process of its name."""

import logging

import msgspec

from stream_nb.data.records import Messages
from stream_nb.errors import Refusal
from stream_nb.service.follower import read_snapshots
from stream_nb.service.published import PublishedModel
from stream_nb.service.snapshots.index import SCORING
from stream_nb.service.topics import check_model_topic, create_topics
from stream_nb.settings import Settings
from stream_nb.transport import Transport

log = logging.getLogger(__name__)


def store_scoring(transport: Transport, settings: Settings) -> PublishedModel:
    """Returns the model as it is scored from now on."""
    wanted = settings.model
    create_topics(transport, settings)
    check_model_topic(transport, settings.model_topic)
    snapshots = read_snapshots(transport, settings.model_topic)
    snapshots.notes[SCORING] = scoring = msgspec.json.encode(wanted.scoring_settings())
    published = PublishedModel.of(snapshots, settings)
    learned = published.pipeline.settings.shape() if published.pipeline.labels else wanted.shape()
    for name, value in wanted.shape().items():
        if value != learned.get(name):
            raise Refusal(
                f"model.{name} decides what is counted, and {settings.name} was learned with another: "
                "remove it from the config, or learn under a new --name"
            )
    _write(transport, settings, scoring)
    return published


def inherit_scoring(transport: Transport, settings: Settings, old_name: str) -> None:
    """Take over the stored settings of the name that this one replaces, unless it has its own."""
    topics = (f"{old_name}.model", settings.model_topic)
    old, own = (read_snapshots(transport, topic).notes.get(SCORING) for topic in topics)
    if old and not own:
        _write(transport, settings, old)
        log.warning(
            "%s takes over the settings stored for %s, in place of those in its config: %s. To change them, "
            "run `stream-nb model set`",
            *(settings.name, old_name, old.decode()),
        )
    elif old and own and msgspec.json.decode(old) != msgspec.json.decode(own):
        log.warning(
            "%s scores with its own stored settings, %s, where %s had %s. To change them, run `stream-nb model set`",
            *(settings.name, own.decode(), old_name, old.decode()),
        )


def clear_scoring(transport: Transport, settings: Settings) -> None:
    _write(transport, settings, None)


def _write(transport: Transport, settings: Settings, scoring: bytes | None) -> None:
    writer = transport.writer()
    writer.send(settings.model_topic, 0, Messages.of([(SCORING, scoring)]))
    writer.flush()
