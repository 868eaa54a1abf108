"""Real servers on loopback, each on a thread of this process."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event

import httpx
import pytest

from stream_nb.broker import free_port
from stream_nb.web.app import serve
from tests.support.data import blobs
from tests.support.peer import wait_until


@contextmanager
def _serving(service, port=None):
    port, stop = port or free_port(), Event()
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
    client.stop = stop

    def answers():
        if running.done():
            running.result()
        try:
            return client.get("/healthz")
        except httpx.NetworkError:  # not listening yet, or no more
            return None

    with ThreadPoolExecutor(1) as pool, client:
        running = pool.submit(serve, service, "127.0.0.1", port, stop)
        try:
            wait_until(answers)
            yield client
        finally:
            stop.set()
    running.result()


@pytest.fixture(scope="session")
def serving():
    """`with serving(service) as client`, for fixtures that outlast a test."""
    return _serving


@pytest.fixture
def start():
    """Starts a server for a service, and returns a client of it."""
    with ExitStack() as servers:
        yield lambda service: servers.enter_context(_serving(service))


@pytest.fixture(scope="session")
def teach():
    """Sends labelled events through a server, learns them, and waits until it serves the result."""

    def teach(client, service, events=None):
        events = events or blobs(60)
        before = client.post("/predict", json={"features": {}}).json().get("model_version", 0)
        assert client.post("/events", json=events).json()["labelled"] == len(events)
        service.learn(drain=True)
        version = before + len(events)
        wait_until(lambda: client.post("/predict", json={"features": {}}).json().get("model_version") == version)

    return teach
