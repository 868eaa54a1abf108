"""A scorer as a program of your own, with a setting made in code: it takes every class as equally likely."""

import signal
from threading import Event

from stream_nb.service import Service
from stream_nb.settings import Settings

if __name__ == "__main__":
    stop = Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    Service(Settings.load(model={"priors": "uniform"})).score(stop)
