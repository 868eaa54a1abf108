"""For applications: send events, iterate over predictions, and fetch the model."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing
from threading import Event
from typing import Any, Self

import msgspec
import narwhals as nw
import numpy as np

from stream_nb.data.events import Prediction
from stream_nb.data.frames import cells_of
from stream_nb.data.records import Messages
from stream_nb.data.values import Label, Timestamp, exact_features, plain
from stream_nb.model.naive_bayes import NaiveBayes
from stream_nb.service import Service
from stream_nb.service.names.notes import current_settings
from stream_nb.service.sending.sender import Kind, Sender
from stream_nb.service.topics import create_topics
from stream_nb.settings import Settings
from stream_nb.transport import Connect

Id = str | int


class Client:
    """A send returns once Kafka has acknowledged all of it. Threads may share a client.

    A send writes all its events or none. A bad event raises ValueError, and any other failure a Refusal. Only after
    OutcomeUnknown may they have been written.
    """

    def __init__(self, settings: Settings | None = None, *, connect: Connect | None = None, **given: Any) -> None:
        """Keywords are settings, or `config` for a file. They combine with the environment as flags do."""
        if not isinstance(settings, Settings | None):
            raise TypeError('name the settings, as in Client(bootstrap_servers="localhost:9092")')
        if settings and given:
            raise TypeError("give either a Settings or keywords, not both")
        self.settings = settings or Settings.load(**given)
        self._service = Service(self.settings, connect)
        self._sender = Sender(self._service.connect, self.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._sender.close()

    def send_labelled(
        self,
        features: Mapping[Any, Any],
        label: Label,
        *,
        id: Id | None = None,
        weight: float | None = None,
        timestamp: Timestamp = None,
    ) -> None:
        event = {"id": id, "features": features, "label": label, "weight": weight, "timestamp": timestamp}
        self._send("labelled", [event])

    def send_unlabelled(self, features: Mapping[Any, Any], *, id: Id | None = None, timestamp: Timestamp = None) -> Id:
        """Returns the id that its prediction will have: a random one, if none is given."""
        return self._send_with_ids([{"id": id, "features": features, "timestamp": timestamp}])[0]

    def send_label(self, id: Id, label: Label, *, timestamp: Timestamp = None) -> None:
        """The late label of an unlabelled event, for `join`."""
        self._send("labels", [{"id": id, "label": label, "timestamp": timestamp}])

    def send_labelled_frame(
        self,
        frame: Any,
        *,
        label: str = "label",
        id: str | None = None,
        weight: str | None = None,
        timestamp: str | None = None,
    ) -> None:
        """The keywords name columns, and all other columns are features. `id` defaults to "id", if there is one."""
        self._send("labelled", _events(frame, id=id, label=label, weight=weight, timestamp=timestamp))

    def send_unlabelled_frame(
        self, frame: Any, *, id: str | None = None, label: str | None = None, timestamp: str | None = None
    ) -> list[Id]:
        """Returns each row's id. The column `label`, by default "label" if there is one, is left out."""
        events = _events(frame, id=id, label=label, timestamp=timestamp)
        return self._send_with_ids([{part: e.get(part) for part in ("id", "features", "timestamp")} for e in events])

    def send_label_frame(
        self, frame: Any, *, id: str = "id", label: str = "label", timestamp: str | None = None
    ) -> None:
        """The keywords name columns, and all other columns are left out."""
        rows = _events(frame, id=id, label=label, timestamp=timestamp)
        self._send("labels", [{part: row.get(part) for part in ("id", "label", "timestamp")} for row in rows])

    def predictions(
        self, *, from_beginning: bool = False, drain: bool = False, stop: Event | None = None
    ) -> Iterator[Prediction]:
        """Committed predictions from this call on, until `stop` is set. With `drain`, all that the topic holds now."""
        since = None
        if not (from_beginning or drain):  # find the ends now, not at the first `next`, or a send could be missed
            with closing(self._service.connect()) as transport:
                create_topics(transport, self.settings)
                topic = current_settings(transport, self.settings).predictions_topic
                since = {partition: span.end for partition, span in transport.spans(topic).items()}
        return self._service.predictions(True, drain, stop, since)

    def model(self) -> NaiveBayes:
        """A copy of what the learners have saved so far. It predicts in this process."""
        return self._service.published().model

    def _send_with_ids(self, events: list[dict[str, Any]]) -> list[Id]:
        ids = [uuid.uuid4().hex if event["id"] is None else plain(event["id"]) for event in events]
        self._send("unlabelled", [event | {"id": id} for event, id in zip(events, ids, strict=True)])
        return ids

    def _send(self, kind: Kind, events: list[dict[str, Any]]) -> None:
        messages = Messages.of([_encode(row, event, self.settings.model.features) for row, event in enumerate(events)])
        rejections = self._sender.send({kind: messages}, self.settings.model, self.settings.fields)
        if rejections:
            raise ValueError(f"event {min(rejections)[1]}: {rejections[min(rejections)].fault}")


def _events(table: Any, **parts: str | None) -> list[dict[str, Any]]:
    """`parts` names the column of each part of an event."""
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"expected a data frame, such as pandas' or polars', not a {type(table).__name__}")
    usual = {part: part for part in ("id", "label") if part in frame.columns and part not in parts.values()}
    columns = usual | {part: name for part, name in parts.items() if name is not None}
    for part, name in columns.items():
        if name not in frame.columns:
            raise ValueError(f"the frame has no column {name!r} for the {part}: it has {frame.columns}")
    rows = (
        dict(zip(frame.columns, row, strict=True)) for row in zip(*map(cells_of, frame.iter_columns()), strict=True)
    )
    taken = set(columns.values())
    return [
        {part: row[name] for part, name in columns.items()}
        | {"features": {str(name): cell for name, cell in row.items() if name not in taken}}
        for row in rows
    ]


def _encode(row: int, event: dict[str, Any], kinds: Mapping[str, str]) -> tuple[bytes | None, bytes]:
    """The record's key, which is the event's id, and its value."""
    try:
        parts = {part: given for part, value in event.items() if (given := plain(value)) is not None}
        for part, value in parts.items():
            if isinstance(value, float) and not np.isfinite(value):  # JSON would make it null, meaning the default
                raise ValueError(f"the {part} is {value}")
        if "features" in event:
            parts["features"] = exact_features(event["features"], kinds)
        return str(parts["id"]).encode() if "id" in parts else None, msgspec.json.encode(parts)
    except (TypeError, ValueError) as error:
        raise ValueError(f"event {row}: {error}") from None
