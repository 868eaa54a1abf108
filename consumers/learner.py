"""A learner as a program of your own. It takes its settings from STREAM_NB_* variables, and saves on SIGTERM."""

import logging

from stream_nb.service import Service, stop_on_signal
from stream_nb.settings import Settings

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    Service(Settings.load()).learn(stop_on_signal())
