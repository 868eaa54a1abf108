"""The dashboard's routes: its page, its scripts, and the data for its charts."""

import random
import shlex
from functools import lru_cache
from threading import Lock
from typing import Any

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from stream_nb.codec.decode import Decoded
from stream_nb.service.names.notes import PromotedSettings
from stream_nb.service.published import PublishedModel
from stream_nb.settings import Settings
from stream_nb.status.cached import Cached
from stream_nb.status.sampling import newest_events
from stream_nb.web.assets import assets
from stream_nb.web.guard import POLICY
from stream_nb.web.live import Live
from stream_nb.web.plots import Plots
from stream_nb.web.reference import reference_page
from stream_nb.web.sample import Sample, without_personal_details

# Plotly writes a style element of its own. Scripts stay confined to this server's files.
_PAGE_POLICY = POLICY.decode().replace("style-src 'self'", "style-src 'self' 'unsafe-inline'")
_TYPES = {".js": "text/javascript", ".css": "text/css"}  # some systems' MIME tables have these wrong
_NOT_SHARED = {
    "bootstrap_servers",
    "name",
    "token",
    "token_file",
    "instance_id",
    "log_format",
    "metrics_host",
    "metrics_port",
}
_TAKEN_OVER = {"groups", "unlabelled_topic", "predictions_topic", "labels_topic", "join_topic"}


def routes(live: Live, needs_token: bool) -> APIRouter:
    """All open dashboards share the cached data, and nothing is read until one of them asks."""
    router, files, lock = APIRouter(include_in_schema=False), assets(), Lock()
    settings = live.settings
    # Every command follows a promotion by itself.
    unsaid = _NOT_SHARED | _TAKEN_OVER if isinstance(settings, PromotedSettings) else _NOT_SHARED

    @Cached
    def recent_events() -> Decoded:
        with live.reading() as connection:
            return newest_events(connection.transport, live.settings.labelled_topic, connection.follower.published)

    @lru_cache(1)
    def plots(published: PublishedModel) -> Plots:
        return Plots(published.pipeline.classifier)

    @router.get("/")
    def page() -> Response:
        """The page is told whether to ask for a token, so that its first request need not fail."""
        text = files["index.html"].read_text("utf-8").replace("{needs_token}", str(needs_token).lower())
        return HTMLResponse(text, headers={"Content-Security-Policy": _PAGE_POLICY, "Cache-Control": "no-cache"})

    @router.get("/docs")
    def reference(request: Request) -> Response:
        return HTMLResponse(reference_page(request.app.openapi()))

    @router.get("/dashboard/server")
    def server() -> Response:
        """What a command needs to reach this server's model. Of the other settings, only the names are given."""
        defaults = Settings(name=settings.name)
        others = [name for name, value in settings if name not in unsaid and value != getattr(defaults, name)]
        broker = live.service.broker
        return _json({"name": settings.name, "broker": broker and shlex.quote(broker), "settings": others})

    @router.get("/static/{name}")
    def static(name: str, request: Request) -> Response:
        """Browsers revalidate their copy each time, so that an upgrade never mixes old scripts with new."""
        if not (path := files.get(name)) or path.suffix not in _TYPES:
            raise HTTPException(404)
        response = FileResponse(path, 200, {"Cache-Control": "no-cache"}, _TYPES[path.suffix], stat_result=path.stat())
        unchanged = request.headers.get("if-none-match") == response.headers["etag"]
        return Response(status_code=304) if unchanged else response

    @router.get("/dashboard/model")
    def model() -> Response:
        with lock:
            return _json(plots(live.follower.serving).overview())

    @router.get("/dashboard/feature")
    def feature(name: str) -> Response:
        events = recent_events()
        with lock:
            published = live.follower.serving
            sample = Sample.of(events.features, events.labels(), published.pipeline.settings)
            if not (plot := plots(published).feature(name, sample)):
                raise HTTPException(404, "The model has no such feature.")
        return _json(plot)

    @router.get("/dashboard/example")
    def example() -> Response:
        if not len(features := recent_events().features):
            return _json({"features": None})
        row = random.randrange(len(features))
        classifier = live.follower.serving.pipeline.classifier
        return _json({"features": without_personal_details(features[row : row + 1].to_dicts()[0], classifier)})

    return router


def _json(data: dict[str, Any]) -> Response:
    return Response(msgspec.json.encode(data), media_type="application/json")
