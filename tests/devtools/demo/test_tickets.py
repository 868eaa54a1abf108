"""`demo --serve`: its stream, the bound on its memory, and the command."""

import time
import weakref
from contextlib import closing
from itertools import islice

import numpy as np

from stream_nb import NaiveBayes
from stream_nb.devtools.broker import free_port
from stream_nb.devtools.demo.sending import send
from stream_nb.devtools.demo.tickets import ERA_EVENTS, suited, tickets
from stream_nb.model.settings import ModelSettings
from stream_nb.service import Service
from stream_nb.service.follower import Follower
from stream_nb.settings import Settings
from stream_nb.transport import read_spans
from stream_nb.transport.in_memory import InMemoryTransport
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


def test_the_model_of_the_tickets_stops_growing():
    transport, source, sizes = InMemoryTransport(), tickets(), []
    service = Service(Settings(model=suited(ModelSettings())), lambda: transport)
    for _ in range(2):
        send(service, service.settings.labelled_topic, list(islice(source, 1000)))
        service.learn(drain=True)
        sizes.append(service.published().pipeline.statistics.size)
    assert sizes[0] == sizes[1]


def test_past_models_are_remembered_without_their_shards(in_memory):
    send(in_memory, in_memory.settings.labelled_topic, blobs(9))
    in_memory.learn(drain=True)
    with closing(Follower(in_memory.connect(), in_memory.settings, remembered=8)) as follower:
        first, then_ms = weakref.ref(follower.published.shards[0].state), time.time() * 1000
        wait_until(lambda: time.time() * 1000 > then_ms + 2)
        send(in_memory, in_memory.settings.labelled_topic, blobs(9))
        in_memory.learn(drain=True)
        wait_until(lambda: follower.published.version == 18 and first() is None)
        assert [model.version for model, _ in follower.serving_at(np.array([then_ms]))] == [9]


def test_trimmed_topics_stay_small_and_lose_neither_the_model_nor_unread_events():
    transport = InMemoryTransport(kept_batches=2)
    service = Service(Settings(partitions=1), lambda: transport)
    labelled, model = service.settings.labelled_topic, service.settings.model_topic
    for sends in [1] * 20 + [10]:
        for _ in range(sends):
            send(service, labelled, blobs(3))
        service.learn(drain=True)
    send(service, labelled, blobs(3))
    assert service.published().pipeline.state.events == 90
    assert len(list(read_spans(transport, labelled, transport.spans(labelled)))) <= 4
    kept = [key for records in read_spans(transport, model, transport.spans(model)) for key in records.keys.tolist()]
    assert sum(key.startswith(b"snapshot/0/") for key in kept) <= 6


def test_the_copy_of_the_scorers_offsets_stays_small_too():
    transport = InMemoryTransport(kept_batches=2)
    service = Service(Settings(partitions=1), lambda: transport)
    send(service, service.settings.labelled_topic, blobs(3))
    service.learn(drain=True)
    for _ in range(10):
        send(service, service.settings.unlabelled_topic, blobs(3))
        service.score(drain=True)
    kept = list(read_spans(transport, topic := "stream-nb.scorers.offsets", transport.spans(topic)))
    assert (len(kept) <= 4, kept[-1].values.tolist()) == (True, [b"30"])


def test_the_demo_serves_until_it_is_stopped(processes):
    port = free_port()
    demo = processes.start("demo", "--serve", "--port", port)
    wait_until(lambda: demo.poll() is not None or get(port, "/readyz")[0] == 200, 180)
    assert "billing" in get(port, "/model")[1], demo.log()
    stop_cleanly(demo)
