"""`POST /events`: a body's events, sorted by their kinds and sent."""

from pydantic import BaseModel
from pydantic_core import from_json

from stream_nb.records import Messages
from stream_nb.sending.sender import Kind
from stream_nb.web.bodies import Body
from stream_nb.web.live import Live


class Receipt(BaseModel):
    """How many records Kafka has acknowledged on each topic."""

    labelled: int = 0
    unlabelled: int = 0
    labels: int = 0


def send(live: Live, body: Body) -> Receipt:
    """Blocks until Kafka has acknowledged every event."""
    rows: dict[Kind, list[int]] = {}
    for row, event in enumerate(body.events):
        rows.setdefault(_kind(event), []).append(row)
    events = {kind: Messages.of([(None, body.events[row]) for row in rows[kind]]) for kind in rows}
    with live.using() as connection:
        published = connection.follower.published
        rejections = connection.sender.send(events, published.model.settings, published.places)
    body.refuse_any({rows[kind][i]: why for (kind, i), why in rejections.items()})
    return Receipt(**{kind: len(rows[kind]) for kind in rows})


def _kind(event: bytes) -> Kind:
    """What is of no kind is left to the contract of unlabelled events, which says what is wrong with it."""
    try:
        fields = from_json(event)
    except ValueError:
        return "unlabelled"
    if not isinstance(fields, dict) or fields.get("label") is None:
        return "unlabelled"
    return "labelled" if "features" in fields else "labels"
