"""`POST /events`: each event goes to the topic of its kind, and none goes unless all are valid."""

from threading import Lock
from typing import Literal

from pydantic import BaseModel
from pydantic_core import from_json

from stream_nb.codec.authority import Rejection, check, parse
from stream_nb.codec.decode import Decoder
from stream_nb.errors import Interruption
from stream_nb.events import LateLabel
from stream_nb.feed import Feeder
from stream_nb.model.settings import ModelSettings
from stream_nb.records import Blobs, Messages
from stream_nb.transport import NewTopic
from stream_nb.web.bodies import Body
from stream_nb.web.live import Connection, Live

Kind = Literal["labelled", "unlabelled", "labels"]


class Receipt(BaseModel):
    """How many records Kafka has acknowledged on each topic."""

    labelled: int = 0
    unlabelled: int = 0
    labels: int = 0


class Sender:
    def __init__(self, live: Live) -> None:
        self._live, self._turn = live, Lock()

    def send(self, body: Body) -> Receipt:
        """Blocks until Kafka has acknowledged every event."""
        self._live.follower.published.places.require_standard("POST /events")
        rows: dict[Kind, list[int]] = {}
        for row, event in enumerate(body.events):
            rows.setdefault(_kind(event), []).append(row)
        groups = {kind: Messages.of([(None, body.events[row]) for row in rows[kind]]) for kind in rows}
        settings = self._live.follower.published.model.settings
        body.refuse_any({rows[k][i]: why for k in rows for i, why in _judged(k, groups[k].values, settings).items()})
        with self._turn, self._live.using() as connection:
            feeders = {kind: self._feeder(connection, kind) for kind in rows}
            body.refuse_any({rows[k][i]: why for k in rows for i, why in _oversize(groups[k], feeders[k]).items()})
            try:
                return Receipt(**{kind: sum(feeders[kind].send(groups[kind])) for kind in rows})
            except Interruption as error:
                raise Interruption(f"{error}; some of the events may have been written") from None

    def _feeder(self, connection: Connection, kind: Kind) -> Feeder:
        settings = self._live.settings
        topic = getattr(settings, f"{kind}_topic")
        if topic not in connection.feeders:
            if kind == "labels":  # only those who send late labels need this topic
                connection.transport.create([NewTopic(topic, settings.partitions, {"cleanup.policy": "delete"})])
            connection.feeders[topic] = Feeder(connection.transport, topic)
        return connection.feeders[topic]


def _kind(event: bytes) -> Kind:
    """What is of no kind is left to the contract of unlabelled events, which says what is wrong with it."""
    try:
        fields = from_json(event)
    except ValueError:
        return "unlabelled"
    if not isinstance(fields, dict) or fields.get("label") is None:
        return "unlabelled"
    return "labelled" if "features" in fields else "labels"


def _judged(kind: Kind, events: Blobs, settings: ModelSettings) -> dict[int, Rejection]:
    if kind != "labels":
        return Decoder(labelled=kind == "labelled", fields=[], settings=settings).decode(events).rejections
    verdicts = (check(parse(event), LateLabel) for event in events.tolist())
    return {i: verdict for i, verdict in enumerate(verdicts) if isinstance(verdict, Rejection)}


def _oversize(events: Messages, feeder: Feeder) -> dict[int, Rejection]:
    rejection = Rejection("too_large", f"the event passes its topic's limit of {feeder.capacity:,} bytes")
    return {i: rejection for i, size in enumerate(events.sizes().tolist()) if size > feeder.capacity}
