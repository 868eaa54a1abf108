"""`demo --serve`: its stream, the bound on its memory, and the command."""

from itertools import islice

from stream_nb import NaiveBayes
from stream_nb.broker import free_port
from stream_nb.demo.events import send
from stream_nb.demo.tickets import ERA_EVENTS, tickets
from stream_nb.memory import MemoryTransport
from stream_nb.service import Service
from stream_nb.settings import Settings
from stream_nb.transport import read_spans
from tests.support.commands import stop_cleanly
from tests.support.data import blobs
from tests.support.peer import wait_until
from tests.support.probes import get


def test_what_was_learned_in_one_era_misleads_in_the_next():
    events, model = list(islice(tickets(), ERA_EVENTS - 500, ERA_EVENTS + 200)), NaiveBayes()
    model.learn_many([each["features"] for each in events[:300]], [each["label"] for each in events[:300]])

    def accuracy(part):
        return sum(model.predict_one(each["features"]) == each["label"] for each in part) / len(part)

    assert accuracy(events[300:500]) > 0.8 and accuracy(events[500:]) < 0.6


def test_trimmed_topics_stay_small_and_lose_neither_the_model_nor_unread_events():
    transport = MemoryTransport(kept_batches=2)
    service = Service(Settings(partitions=1), lambda: transport)
    labelled, model = service.settings.labelled_topic, service.settings.model_topic
    for sends in [1] * 20 + [10]:
        for _ in range(sends):
            send(service, labelled, blobs(3))
        service.learn(drain=True)
    send(service, labelled, blobs(3))
    assert service.published().model.state.events == 90
    assert len(list(read_spans(transport, labelled, transport.spans(labelled)))) <= 4
    kept = [key for records in read_spans(transport, model, transport.spans(model)) for key in records.keys.tolist()]
    assert sum(key.startswith(b"snapshot/0/") for key in kept) <= 6


def test_the_demo_serves_until_it_is_stopped(processes):
    port = free_port()
    demo = processes.start("demo", "--serve", "--port", port)
    wait_until(lambda: demo.poll() is not None or get(port, "/readyz")[0] == 200, 180)
    assert "billing" in get(port, "/model")[1], demo.log()
    stop_cleanly(demo)
