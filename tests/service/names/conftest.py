import pytest

from stream_nb import service as service_module
from stream_nb.devtools.demo.sending import send
from stream_nb.service import Service
from stream_nb.settings import Settings
from stream_nb.transport.in_memory import InMemoryTransport
from tests.support.data import blobs


@pytest.fixture
def cluster(monkeypatch):
    """Every Service and command uses it. `old` has scored ten events, and `new` learns its labelled topic."""
    transport = InMemoryTransport()
    monkeypatch.setattr(service_module, "KafkaTransport", lambda _: transport)
    old = Service(Settings(name="old"))
    send(old, "old.labelled", blobs(30))
    send(old, "old.unlabelled", blobs(10))
    old.learn(drain=True)
    old.score(drain=True)
    send(old, "old.labelled", blobs(10))  # so that the two names' versions differ: 30 and 40
    Service(Settings(name="new", labelled_topic="old.labelled")).learn(drain=True)
    return transport
