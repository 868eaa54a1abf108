"""Why a request is not served, as a status and a JSON body."""

from typing import Literal, Self

from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict

from stream_nb.data.events import Cause
from stream_nb.errors import Interruption, OutcomeUnknown, Refusal

Unserved = Literal[
    "no_token", "foreign", "no_model", "no_broker", "misconfigured", "busy", "too_slow", "outcome_unknown"
]

_STATUSES: dict[Cause | Unserved, int] = {
    "empty": 400,
    "not_utf8": 400,
    "not_json": 400,
    "no_token": 401,
    "foreign": 403,
    "too_slow": 408,
    "too_large": 413,
    "outcome_unknown": 424,  # clients and proxies repeat a request by themselves after 408, 409, 429 or any 5xx
    "no_model": 503,
    "no_broker": 503,
    "misconfigured": 503,
    "busy": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Failure(BaseModel):
    """Why a request was not served."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    cause: Cause | Unserved
    """One of a fixed set of codes, for programs."""
    detail: str
    """A message for people."""
    index: int | None = None
    """The position of the first bad event, if the body is a list."""


class Problem(Exception):
    """Raise this, or a Refusal, anywhere in a request, and Guard turns it into an error response."""

    def __init__(self, cause: Cause | Unserved, detail: str, index: int | None = None) -> None:
        super().__init__(detail)
        self.failure = Failure(cause=cause, detail=detail, index=index)

    @classmethod
    def of_refusal(cls, refusal: Refusal) -> Self:
        if isinstance(refusal, OutcomeUnknown):
            return cls("outcome_unknown", str(refusal))
        if isinstance(refusal, Interruption):
            return cls("no_broker", f"no broker: {refusal}")
        return cls("misconfigured", str(refusal))

    def response(self) -> JSONResponse:
        status = _STATUSES.get(self.failure.cause, 422)
        return JSONResponse(self.failure.model_dump(exclude_none=True), status, _HEADERS.get(status))
