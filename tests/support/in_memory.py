"""Drives a service on the in-memory transport."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event

import numpy as np

from stream_nb import status
from stream_nb.data.records import Messages
from stream_nb.service import Service, rollback
from stream_nb.service.follower import Follower
from stream_nb.service.topics import create_topics
from stream_nb.settings import Settings
from tests.support.peer import as_bytes


def events(label, at, count=50, **fields):
    return [{"features": {"x": x}, "label": label, **fields} for x in np.linspace(at - 1, at + 1, count).tolist()]


def now_ms():
    """Later than all that has been written, and earlier than all that will be."""
    time.sleep(0.002)
    now = time.time_ns() // 1_000_000
    time.sleep(0.002)
    return now


def put(service, values, partition=0, kind="labelled"):
    create_topics(service.connect(), service.settings)
    messages = Messages.of([(None, as_bytes(value)) for value in values])
    service.connect().append(getattr(service.settings, f"{kind}_topic"), partition, messages, now_ms())


def learn(service, *partitions):
    for partition, values in enumerate(partitions):
        put(service, values, partition)
    service.learn(drain=True)
    return service.published()


def answer(service, x=0):
    put(service, [{"features": {"x": x}}], kind="unlabelled")
    service.score(drain=True)
    return list(service.predictions(drain=True))[-1]


def under(service, **settings):
    return Service(Settings(**settings), service.connect)


def pin(service, version):
    rollback.pin(service.connect(), service.settings, version)


def status_of(service):
    with closing(Follower(service.connect(), service.settings)) as follower:
        return status.Monitor(service.connect(), service.settings, follower).status()


@contextmanager
def running(*roles):
    stop = Event()
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(role, stop) for role in roles]
        try:
            yield
        finally:
            stop.set()
            for job in jobs:
                job.result()
