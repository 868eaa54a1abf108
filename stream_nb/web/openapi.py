"""The OpenAPI document. The routes read their bodies themselves, so their request schemas are declared here."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from stream_nb.data.events import LabelledEvent, LateLabel, UnlabelledEvent
from stream_nb.web.bodies import MAX_EVENTS
from stream_nb.web.problems import Failure

_REFERENCE = "#/components/schemas/{model}"
_INTRODUCTION = (
    "Predict, send events and watch the service, without a Kafka client. Bodies are JSON. A server that has a token "
    "takes it in the header `Authorization: Bearer TOKEN`. The OpenAPI document is at `/openapi.json`."
)
_MEANINGS = {
    400: "The body is not JSON.",
    401: "The server has a token, and the request lacks it.",
    403: "The request is from another web page, or for another host.",
    408: "The request came too slowly.",
    413: "The body, an event or the answer would be too large.",
    422: "An event breaks its contract. The detail names the field.",
    424: "All the events may have been written, or none. Sending them again may count them twice.",
    503: "There is no model or no broker, or the server is busy. The cause says which. Nothing was written.",
}


def failures(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {"application/json": {"schema": {"$ref": _REFERENCE.format(model=Failure.__name__)}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def takes(*contracts: type, example: object) -> dict[str, Any]:
    one = [{"$ref": _REFERENCE.format(model=contract.__name__)} for contract in contracts]
    schema = {"anyOf": [*one, {"type": "array", "items": {"anyOf": one}, "maxItems": MAX_EVENTS}]}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema, "example": example}}}}


def complete(app: FastAPI, needs_token: bool) -> None:
    """Add the event contracts, and the token, to the document that FastAPI keeps."""
    document = app.openapi()
    document["info"]["description"] = _INTRODUCTION
    contracts: list[type[BaseModel]] = [UnlabelledEvent, LabelledEvent, LateLabel, Failure]
    _, schemas = models_json_schema([(each, "validation") for each in contracts], ref_template=_REFERENCE)
    document["components"]["schemas"] |= schemas["$defs"]
    if needs_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        for path in ("/healthz", "/readyz"):
            document["paths"][path]["get"]["security"] = []
