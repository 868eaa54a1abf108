"""The `serve` command."""

import gc
import logging

from stream_nb.service import Service, stop_on_signal
from stream_nb.settings import Settings
from stream_nb.web import app


def serve(settings: Settings, host: str, port: int) -> None:
    logging.getLogger("uvicorn").handlers = logging.getLogger("stream_nb").handlers
    gc.freeze()  # a full collection would trace every object of the libraries, and hold up the answers
    app.serve(Service(settings), host, port, stop_on_signal())
