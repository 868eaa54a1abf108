"""Sending events from a program: each goes to the topic of its kind, and none goes unless all are valid."""

from collections.abc import Mapping
from threading import Lock
from typing import Literal

import numpy as np

from stream_nb.codec.authority import Rejection, check, parse
from stream_nb.codec.decode import Decoder
from stream_nb.errors import Interruption
from stream_nb.events import LateLabel
from stream_nb.model.settings import ModelSettings
from stream_nb.records import Blobs, Messages
from stream_nb.runtime.topics import labels_topic
from stream_nb.sending.feeder import Feeder
from stream_nb.settings import Settings
from stream_nb.settings.fields import Fields
from stream_nb.transport import Transport

Kind = Literal["labelled", "unlabelled", "labels"]
Rejections = dict[tuple[Kind, int], Rejection]  # by kind, and position among those of that kind


class Sender:
    """For the life of one transport. Threads may share it."""

    def __init__(self, transport: Transport, settings: Settings) -> None:
        self._transport, self._settings, self._turn = transport, settings, Lock()
        self._feeders: dict[Kind, Feeder] = {}

    def send(self, events: Mapping[Kind, Messages], model: ModelSettings, places: Fields) -> Rejections:
        """Returns once Kafka has acknowledged them all; or, having sent nothing, why some cannot be sent."""
        if events.keys() - {"labels"}:
            places.require_standard()
        rejections = {
            (kind, row): why for kind in events for row, why in _judge(kind, events[kind].values, model, places).items()
        }
        if rejections:
            return rejections
        with self._turn:
            for kind in events:
                capacity = self._feeder(kind).capacity
                why = Rejection("too_large", f"the event passes its topic's limit of {capacity:,} bytes")
                rejections |= {(kind, row): why for row in np.flatnonzero(events[kind].sizes() > capacity).tolist()}
            try:
                for kind in () if rejections else events:
                    self._feeder(kind).send_all(events[kind])
            except Interruption as error:
                raise Interruption(f"{error}; some of the events may have been written") from None
        return rejections

    def _feeder(self, kind: Kind) -> Feeder:
        if kind not in self._feeders:
            if kind == "labels":  # only those who send late labels need this topic
                self._transport.create([labels_topic(self._settings)])
            self._feeders[kind] = Feeder(self._transport, getattr(self._settings, f"{kind}_topic"))
        return self._feeders[kind]


def _judge(kind: Kind, values: Blobs, model: ModelSettings, places: Fields) -> dict[int, Rejection]:
    if kind != "labels":
        return Decoder(kind == "labelled", model, places).decode(values).rejections
    verdicts = (check(parse(value), LateLabel) for value in values.tolist())
    return {row: verdict for row, verdict in enumerate(verdicts) if isinstance(verdict, Rejection)}
