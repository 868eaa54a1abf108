"""A second copy of a group's offsets, which each transaction writes to a topic of ours.

After a crash, a coordinator can answer before it has loaded all the group's commits. Going by its old offsets would
repeat predictions.
"""

import logging

from stream_nb.data.records import Messages
from stream_nb.errors import Interruption, Refusal
from stream_nb.service.topics import KEEP_NEWEST, offsets_topic
from stream_nb.transport import NewTopic, Offsets, Transport, Writer, read_spans

log = logging.getLogger(__name__)


class OffsetCopies:
    """Keeps none, with a warning, if the cluster does not allow the topic."""

    def __init__(self, transport: Transport, writer: Writer, input_topic: str, group: str) -> None:
        self._transport, self._writer, self._topic = transport, writer, offsets_topic(group)
        self._prefix = f"{transport.describe(input_topic).id}:".encode()
        self._is_allowed = _create(transport, self._topic)

    def read(self) -> Offsets:
        """Waits for any open transaction that is about to replace them."""
        newest: dict[bytes | None, bytes | None] = {}
        if self._is_allowed:
            for records in read_spans(self._transport, self._topic, self._transport.spans(self._topic)):
                newest.update(zip(records.keys.tolist(), records.values.tolist(), strict=True))
        ours = {key: value for key, value in newest.items() if key and key.startswith(self._prefix) and value}
        return {int(key.removeprefix(self._prefix)): int(value) for key, value in ours.items()}

    def send(self, offsets: Offsets) -> None:
        """Add them to the writer's transaction."""
        if self._is_allowed:
            self._send({partition: b"%d" % offset for partition, offset in offsets.items()})

    def forget(self) -> None:
        if offsets := self.read():
            self._send(dict.fromkeys(offsets))
            self._writer.commit()

    def _send(self, values: dict[int, bytes | None]) -> None:
        pairs = [(b"%s%d" % (self._prefix, partition), value) for partition, value in values.items()]
        self._writer.send(self._topic, 0, Messages.of(pairs))


def _create(transport: Transport, topic: str) -> bool:
    """Returns whether the topic can be used."""
    try:
        transport.create([NewTopic(topic, 1, KEEP_NEWEST)])
        if not transport.describe(topic).is_allowed:
            raise Refusal("Kafka does not allow it")
    except Interruption:
        raise
    except Refusal as refusal:
        log.warning(
            "cannot copy the group's offsets to %s (%s), so a crash of all brokers could repeat predictions: "
            "create it compacted, and grant Read, Write and DescribeConfigs on it",
            topic,
            refusal,
        )
        return False
    return True
