"""The application, and the server that runs it."""

import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version
from threading import Event
from typing import cast

import uvicorn
from fastapi import FastAPI, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from stream_nb.errors import Refusal
from stream_nb.service import Service
from stream_nb.web import api, dashboard, openapi, trial
from stream_nb.web.budget import Budget
from stream_nb.web.connections import TimedConnection
from stream_nb.web.guard import Guard, is_loopback, read_token
from stream_nb.web.live import Live
from stream_nb.web.predict import Predictor
from stream_nb.web.subscribers import Broadcast

GRACE_S = 3  # for requests in progress at a stop

log = logging.getLogger(__name__)


def create_app(service: Service) -> FastAPI:
    """The app connects to Kafka during its lifespan. Without a token, it accepts only loopback Host headers."""
    token, live = read_token(service.settings), Live(service)
    predictor, broadcast = Predictor(live), Broadcast(live)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with live:
            yield

    # FastAPI's documentation pages load their scripts from the internet, so /docs is our own.
    app = FastAPI(title="stream-nb", version=version("stream-nb"), lifespan=lifespan, docs_url=None, redoc_url=None)
    app.state.live, app.state.broadcast = live, broadcast
    app.include_router(api.event_routes(live, predictor, broadcast))
    app.include_router(api.state_routes(live))
    app.include_router(dashboard.routes(live, needs_token=token is not None))
    app.include_router(trial.routes(live, predictor))
    openapi.complete(app, needs_token=token is not None)
    app.add_middleware(_PredictFastPath, predictor)
    app.add_middleware(Budget)
    app.add_middleware(Guard, token)
    return app


def serve(service: Service, host: str, port: int, stop: Event) -> None:
    """Serve until `stop` is set. This may be called on any thread."""
    if not is_loopback(host) and not read_token(service.settings):
        raise Refusal(f"{host} is not loopback, so the server needs a token: set STREAM_NB_TOKEN or --token-file")
    app = create_app(service)
    config = uvicorn.Config(
        app,
        lifespan="off",  # `live` is entered below instead, so that a Refusal reaches the caller
        http=TimedConnection,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=GRACE_S,
    )
    with _bind(host, port) as listener, app.state.live:
        log.info("serving on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
        _Server(config, stop, app.state.broadcast).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise Refusal(f"cannot listen on {host}, port {port} ({reason}): choose another --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _PredictFastPath:
    """Answers `POST /predict` without FastAPI's routing and injection, which cost more than the scoring."""

    def __init__(self, app: ASGIApp, predictor: Predictor) -> None:
        self._app, self._predictor = app, predictor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_predict = scope.get("path") == "/predict" and scope.get("method") == "POST"
        app = await self._predictor.respond(Request(scope, receive)) if is_predict else self._app
        await app(scope, receive, send)


class _Server(uvicorn.Server):
    """Stops on an event, and leaves signals to its caller."""

    def __init__(self, config: uvicorn.Config, stop: Event, broadcast: Broadcast) -> None:
        super().__init__(config)
        self._stop, self._broadcast = stop, broadcast

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def on_tick(self, counter: int) -> bool:
        if self._stop.is_set():
            self._broadcast.end("the server is stopping")
            return True
        if counter % 10 == 0:  # uvicorn counts tenths of a second
            for connection in list(self.server_state.connections):
                cast(TimedConnection, connection).tick()
        return await super().on_tick(counter)
