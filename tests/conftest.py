"""Fixtures and settings for every test."""

import uuid

import pytest
from hypothesis import settings

from tests.support.brokers import any_broker

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def bootstrap(tmp_path_factory):
    """The address of a real broker, shared by the tests of this process."""
    with any_broker(tmp_path_factory.mktemp("broker")) as address:
        yield address


@pytest.fixture
def name():
    """A model name that no other test uses, so its topics and groups are new."""
    return f"test-{uuid.uuid4().hex[:12]}"
