"""`POST /events`: send each of a body's events to the topic for its kind."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from pydantic import BaseModel
from pydantic_core import from_json

from stream_nb.data.events import MAX_RECORD_BYTES, LateLabel
from stream_nb.data.records import Messages
from stream_nb.data.values import MAX_EVENT_FEATURES, flattened
from stream_nb.errors import OutcomeUnknown
from stream_nb.service.sending.reshape import is_standard_event
from stream_nb.service.sending.sender import IN_DOUBT, Kind
from stream_nb.settings.fields import Fields
from stream_nb.web.bodies import Body
from stream_nb.web.live import Live


class Acknowledged(BaseModel):
    """How many records Kafka has acknowledged on each topic."""

    labelled: int = 0
    unlabelled: int = 0
    labels: int = 0


class EventSender:
    """Requests queue for one thread, so that only one at a time uses the memory that validation needs."""

    def __init__(self, live: Live) -> None:
        self._live, self._thread = live, ThreadPoolExecutor(1, "events")

    async def send(self, body: Body) -> Acknowledged:
        try:
            return await asyncio.wrap_future(self._thread.submit(_send, self._live, body))
        except asyncio.CancelledError:  # the send continues, and clients would retry after uvicorn's 500
            raise OutcomeUnknown(f"the server is stopping; {IN_DOUBT}") from None


def _send(live: Live, body: Body) -> Acknowledged:
    """Blocks until Kafka has acknowledged every event."""
    with live.using() as connection:
        published = connection.follower.published
        places = published.places if published.pipeline.labels else live.settings.fields
        rows: dict[Kind, list[int]] = {}
        for row, event in enumerate(body.events):
            rows.setdefault(_kind(event, places), []).append(row)
        events = {kind: Messages.of([(None, body.events[row]) for row in rows[kind]]) for kind in rows}
        rejections = live.sender.send(events, published.pipeline.settings, places)
    body.refuse_any({rows[kind][i]: why for (kind, i), why in rejections.items()})
    return Acknowledged(**{kind: len(rows[kind]) for kind in rows})


def _kind(event: bytes, places: Fields) -> Kind:
    """A malformed event counts as unlabelled, so that the validation of unlabelled events reports its fault."""
    try:
        fields = from_json(event) if len(event) <= MAX_RECORD_BYTES else None
    except ValueError:
        return "unlabelled"
    if not isinstance(fields, dict):
        return "unlabelled"
    if not (places.is_standard or is_standard_event(fields, places) or fields.keys() <= LateLabel.model_fields.keys()):
        return "labelled" if _has(fields, places.label) else "unlabelled"
    if fields.get("label") is None:
        return "unlabelled"
    return "labelled" if "features" in fields else "labels"


def _has(record: object, path: str) -> bool:
    return any(name == path and value is not None for name, value in islice(flattened(record), MAX_EVENT_FEATURES))
