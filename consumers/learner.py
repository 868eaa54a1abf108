"""A learner as a program of your own. It takes its settings from STREAM_NB_* variables, and saves on SIGTERM."""

import logging
import signal
from threading import Event

from stream_nb.service import Service
from stream_nb.settings import Settings

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    stop = Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    Service(Settings.load()).learn(stop)
