"""The API's routes. Those that may block are plain functions, which FastAPI runs on threads."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.concurrency import run_in_threadpool

from stream_nb.data.events import LabelledEvent, LateLabel, Prediction, UnlabelledEvent
from stream_nb.errors import Refusal
from stream_nb.service.metrics import CONTENT_TYPE
from stream_nb.status.cached import Cached
from stream_nb.web.bodies import read_body
from stream_nb.web.live import FRESH_S, Live
from stream_nb.web.metrics import scrape
from stream_nb.web.openapi import failures, takes
from stream_nb.web.predict import Predictor
from stream_nb.web.problems import Problem
from stream_nb.web.send import Acknowledged, EventSender
from stream_nb.web.subscribers import Broadcast, Subscriber

_EVENT = {"id": "e1", "features": {"petal_length": 5.1, "colour": "blue"}}
_Explain = Annotated[bool, Query(description="Add each feature's part in the posteriors, under `explanation`.")]
_READING, _WRITING = failures(401, 403, 503), failures(400, 401, 403, 408, 413, 422, 503)


def event_routes(live: Live, predictor: Predictor, broadcast: Broadcast) -> APIRouter:
    router, sender = APIRouter(), EventSender(live)

    @router.post(
        "/predict",
        response_model=Prediction | list[Prediction],
        responses=_WRITING,
        openapi_extra=takes(UnlabelledEvent, example=_EVENT),
    )
    async def predict(request: Request, explain: _Explain = False) -> Response:
        """The posteriors of one event, or of each in a list, as a scorer would write them. Nothing goes to Kafka."""
        return await predictor.respond(request)

    @router.post(
        "/events",
        responses=_WRITING | failures(424),
        openapi_extra=takes(LabelledEvent, UnlabelledEvent, LateLabel, example=_EVENT | {"label": "versicolor"}),
    )
    async def events(request: Request) -> Acknowledged:
        """Send each event to the topic of its kind, and answer once Kafka has them. All are written, or none."""
        return await sender.send(await read_body(request))

    @router.get(
        "/predictions", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}} | _READING
    )
    async def predictions() -> Response:
        """Committed predictions from now on, as server-sent events. A slow subscriber is dropped."""
        subscriber = Subscriber()
        await run_in_threadpool(broadcast.add, subscriber)
        return subscriber

    return router


def state_routes(live: Live) -> APIRouter:
    router = APIRouter()

    def summarise() -> bytes:
        published = live.learned(live.follower.published)
        return msgspec.json.encode({"model_version": published.version, **published.pipeline.summary()})

    summary = Cached(summarise, FRESH_S)

    @router.get("/model", response_model=dict[str, Any], responses=_READING)
    def model() -> Response:
        """What `stream-nb model --json` prints, up to a second old."""
        return Response(summary(), media_type="application/json")

    @router.get("/status", response_model=dict[str, Any], responses=_READING)
    def status() -> Response:
        """What `stream-nb status --json` prints, up to a second old."""
        return Response(msgspec.json.encode(live.status()), media_type="application/json")

    @router.get("/metrics", response_class=PlainTextResponse, responses=failures(401, 403))
    def metrics() -> Response:
        """For Prometheus. It answers without a broker too."""
        return Response(scrape(live), media_type=CONTENT_TYPE)

    @router.get("/healthz", responses=failures(403))
    async def healthz() -> dict[str, str]:
        """Whether the process answers."""
        return {"status": "ok"}

    @router.get("/readyz", responses=failures(403, 503))
    async def readyz() -> dict[str, str]:
        """Whether the server has a broker and a model. This needs no token, so the answer names no address or topic."""
        try:
            _ = live.serving
        except (Problem, Refusal) as error:
            cause = (error if isinstance(error, Problem) else Problem.of_refusal(error)).failure.cause
            raise Problem(cause, f"not ready: {cause.replace('_', ' ')}") from None
        return {"status": "ready"}

    return router
