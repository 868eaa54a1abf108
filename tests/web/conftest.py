"""Fixtures for the tests of the server."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import servers
from tests.support.data import blobs
from tests.support.needs import lacking
from tests.support.peer import wait_until

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def serving():
    """`with serving(service) as client`, for fixtures that outlast a test."""
    return servers.serving


@pytest.fixture
def start():
    """Starts a server for a service, and returns a client of it."""
    with ExitStack() as started:
        yield lambda service: started.enter_context(servers.serving(service))


@pytest.fixture(scope="session")
def teach():
    """Sends labelled events through a server, learns them, and waits until it serves the result."""

    def teach(client, service, events=None):
        events = events or blobs(60)
        assert client.post("/events", json=events).json()["labelled"] == len(events)
        service.learn(drain=True)
        version = service.published().version
        wait_until(lambda: client.post("/predict", json={"features": {}}).json().get("model_version") == version)

    return teach


@pytest.fixture(scope="module")
def browser():
    if not (path := next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)):
        lacking("install Chromium to test the dashboard")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.errors, page.urls = [], []
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: page.urls.append(request.url))
        yield page
