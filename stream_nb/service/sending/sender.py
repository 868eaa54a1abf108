"""Sending events from a program: each goes to the topic of its kind, and all are written or none is."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import Literal

import numpy as np

from stream_nb.codec.decode import Decoder
from stream_nb.codec.pieces import pieces_of
from stream_nb.codec.validation import Rejection, check, parse
from stream_nb.data.events import LateLabel
from stream_nb.data.records import Blobs, Messages
from stream_nb.errors import Interruption, NotWritten, OutcomeUnknown, Refusal
from stream_nb.model.settings import ModelSettings
from stream_nb.service.names.notes import current_settings
from stream_nb.service.sending.feeder import by_partition
from stream_nb.service.sending.reshape import require_writable, reshaped
from stream_nb.service.topics import create_topics, labels_topic
from stream_nb.settings import Settings
from stream_nb.settings.fields import Fields
from stream_nb.transport import Connect, Transport, Writer

Kind = Literal["labelled", "unlabelled", "labels"]
Rejections = dict[tuple[Kind, int], Rejection]  # by kind, and position among those of that kind

SHORTEST_TIMEOUT_S, LONGEST_TIMEOUT_S = 7, 900  # of a transaction; brokers allow no more by default
IN_DOUBT = "all the events may have been written, or none: if they are sent again, they may count twice"


class Sender:
    """Connects on first use, and again on the first use after a failure. Threads may share a sender."""

    def __init__(self, connect: Connect, settings: Settings) -> None:
        self._connect, self._settings, self._lock = connect, settings, Lock()
        self._id = secrets.token_hex(8)  # kept after a failure, so that reconnecting aborts the open transaction
        self._decoders: dict[Kind, tuple[object, Decoder]] = {}  # each with the settings that it was made for
        self._transport: Transport | None = None
        self._writers: dict[int | None, Writer] = {}  # by their transactions' timeout
        self._partitions: dict[str, int] = {}
        self._sent = 0

    def send(self, events: Mapping[Kind, Messages], model: ModelSettings, places: Fields) -> Rejections:
        """Returns once Kafka has all the events. If any is invalid, sends nothing and returns the rejections.

        After OutcomeUnknown, all may be written or none. After any other failure none is, and none will be.
        """
        events, rejections = dict(events), Rejections()
        if events.get("labels"):
            self._settings.label_fields.require_standard()
        with self._lock:
            for kind in events:
                faults: dict[int, Rejection] = {}
                if kind != "labels":
                    require_writable(places, self._settings)
                    events[kind], faults = reshaped(events[kind], places, kind == "labelled")
                faults = faults or self._validate(kind, events[kind].values, model, places)
                rejections |= {(kind, row): why for row, why in faults.items()}
            if rejections or not any(events.values()):
                return rejections
            try:
                return self._write(events)
            except BaseException as error:
                self._disconnect()  # otherwise the next commit would include the events sent so far
                if isinstance(error, Interruption) and not isinstance(error, OutcomeUnknown):
                    raise NotWritten(f"{error}; nothing was written, so it is safe to send it again") from None
                raise

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _validate(self, kind: Kind, values: Blobs, model: ModelSettings, places: Fields) -> dict[int, Rejection]:
        if kind == "labels":
            results = (check(parse(value), LateLabel) for value in values.tolist())
            return {row: result for row, result in enumerate(results) if isinstance(result, Rejection)}
        if kind not in self._decoders or self._decoders[kind][0] != (model, places):
            self._decoders[kind] = (model, places), Decoder(kind == "labelled", model, places)
        for first, piece in pieces_of(values):
            if rejections := self._decoders[kind][1].decode(piece).rejections:
                return {first + row: why for row, why in rejections.items()}
        return {}

    def _write(self, events: Mapping[Kind, Messages]) -> Rejections:
        topics = {kind: self._topic(kind) for kind in events}
        # One record is written whole or not at all, so it needs no transaction.
        in_transaction = sum(map(len, events.values())) > 1
        size = sum(int(each.sizes().sum()) for each in events.values())
        writer = self._writer(timeout_s(size) if in_transaction else None)
        rejections: Rejections = {}
        for kind, topic in topics.items():
            capacity = writer.capacity(topic)
            why = Rejection("too_large", f"the event passes its topic's limit of {capacity:,} bytes")
            rejections |= {(kind, row): why for row in np.flatnonzero(events[kind].sizes() > capacity).tolist()}
        if rejections:
            return rejections
        # Partition before sending, because a transaction's timeout runs from its first record.
        parts: list[tuple[str, int, Messages]] = []
        for kind, topic in topics.items():
            parts += [(topic, *part) for part in by_partition(events[kind], self._partitions[topic], self._sent)]
            self._sent += len(events[kind])
        if in_transaction:
            _deliver(parts, writer)
            with _in_doubt(Exception):
                writer.commit()
        else:
            with _in_doubt(Interruption):  # any other error is the broker's definite rejection
                _deliver(parts, writer)
        return {}

    def _topic(self, kind: Kind) -> str:
        self._connected()  # which finds the topics of a promoted name
        topic: str = getattr(self._settings, f"{kind}_topic")
        if topic not in self._partitions:
            if kind == "labels":  # only those who send late labels need this topic
                self._connected().create([labels_topic(self._settings)])
            self._partitions[topic] = self._connected().describe(topic).partitions
        return topic

    def _writer(self, timeout_s: int | None) -> Writer:
        if timeout_s not in self._writers:
            self._writers[timeout_s] = self._transactional(timeout_s) if timeout_s else self._connected().writer()
        return self._writers[timeout_s]

    def _transactional(self, timeout_s: int) -> Writer:
        prefix = f"{self._settings.name}.senders."
        try:
            # The pid keeps ids apart after a fork, which copies the random part.
            return self._connected().writer(f"{prefix}{self._id}-{os.getpid()}-{timeout_s}", timeout_s)
        except Interruption:
            raise
        except Refusal as error:
            need = f"several events are sent in a transaction, which needs Write on the transactional ids {prefix}*"
            raise Refusal(f"{error}; {need}") from None

    def _connected(self) -> Transport:
        if not self._transport:
            self._transport = self._connect()
            self._settings = current_settings(self._transport, self._settings)
            create_topics(self._transport, self._settings)
        return self._transport

    def _disconnect(self) -> None:
        transport, self._transport, self._writers, self._partitions = self._transport, None, {}, {}
        if transport:
            transport.close()


def timeout_s(size: int) -> int:
    """The timeout for a transaction of `size` bytes. Readers wait that long if the sender dies, so it is short.

    >>> [timeout_s(mib << 20) for mib in (0, 1, 7, 8, 1000)]
    [7, 14, 56, 112, 900]
    """
    return min(SHORTEST_TIMEOUT_S << (size >> 20).bit_length(), LONGEST_TIMEOUT_S)


def _deliver(parts: list[tuple[str, int, Messages]], writer: Writer) -> None:
    for part in parts:
        writer.send(*part)
    writer.flush()


@contextmanager
def _in_doubt(failures: type[Exception]) -> Iterator[None]:
    """Wraps the step that makes events visible. Even without an answer, Kafka may have done that step, or yet do it."""
    try:
        yield
    except failures as error:
        raise OutcomeUnknown(f"{error}; {IN_DOUBT}") from None
