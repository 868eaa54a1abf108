"""The commands that run until they are stopped."""

import gc
import sys
from pathlib import Path

from stream_nb.service import Service, stop_on_signal
from stream_nb.settings import Settings


def learn(settings: Settings, drain: bool = False) -> None:
    _calm_the_collector()
    Service(settings).learn(stop_on_signal(), drain)


def score(settings: Settings, drain: bool = False) -> None:
    _calm_the_collector()
    Service(settings).score(stop_on_signal(), drain)


def join(settings: Settings, drain: bool = False) -> None:
    _calm_the_collector()
    Service(settings).join(stop_on_signal(), drain)


def tail(settings: Settings, from_beginning: bool = False, drain: bool = False, dead_letters: bool = False) -> None:
    topic = settings.dead_letters_topic if dead_letters else settings.predictions_topic
    for records in Service(settings).tail(topic, from_beginning, drain, None if drain else stop_on_signal()):
        sys.stdout.buffer.writelines(value + b"\n" for value in records.values.tolist() if value)
        sys.stdout.buffer.flush()


def broker(settings: Settings, port: int, data_dir: Path) -> None:
    from stream_nb.broker import serve

    serve(port, data_dir, settings.maven_mirror, stop_on_signal())


def _calm_the_collector() -> None:
    """A full collection traces every object of the libraries, and holds up predictions for tens of milliseconds."""
    gc.freeze()
    gc.set_threshold(20_000)
