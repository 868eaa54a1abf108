"""Starts a name from a model that was learned elsewhere. It is kept as one more snapshot, beside the shards."""

import secrets

from stream_nb.data.values import label_text
from stream_nb.errors import Refusal
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.state import State
from stream_nb.service.follower import read_snapshots
from stream_nb.service.snapshots.shard import IMPORTED, Shard
from stream_nb.service.topics import check_model_topic, create_topics
from stream_nb.settings import Settings
from stream_nb.transport import Transport


def import_model(transport: Transport, settings: Settings, model: Pipeline, version: int, digest: str) -> bool:
    """`digest` identifies the file, so that importing it again changes nothing, and returns False."""
    topic, labels = settings.model_topic, model.statistics.classes
    if not labels:
        raise Refusal("the model has learned nothing: fit it on events that have a weight above 0")
    create_topics(transport, settings)
    check_model_topic(transport, topic)
    snapshots = read_snapshots(transport, topic)
    if (earlier := snapshots.imported()) and earlier.topic_id == digest:
        return False
    if earlier or any(shard.statistics.classes for shard in snapshots.shards().values()):
        raise Refusal(
            f"{settings.name} has a model already: import under a new --name, and `stream-nb model promote` that"
        )
    shape = settings.model_copy(update={"model": model.settings}).shape()
    state = State.merged([model.state], model.settings, {label: label_text(label) for label in labels})
    shard, writer = Shard(IMPORTED, digest, shape, version, version, state=state), transport.writer()
    writer.send(topic, 0, snapshots.write(shard, secrets.token_hex(6), writer.capacity(topic)))
    writer.flush()
    return True
