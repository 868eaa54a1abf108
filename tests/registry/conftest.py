import pytest

from tests.registry.server import Registry


@pytest.fixture
def registry():
    with Registry() as running:
        yield running
