"""The commands that run until they are stopped: `run`, `learn`, `score`, `join`, `serve`, `tail` and `broker`."""

import gc
import logging
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event

from stream_nb.cli.logs import start_logging
from stream_nb.cli.memory import collect_less_often, keep_freed_memory
from stream_nb.cli.supervisor import supervise
from stream_nb.errors import Refusal
from stream_nb.service import Service, stop_on_signal
from stream_nb.service.health import exposed
from stream_nb.settings import Settings
lazy from stream_nb.devtools import broker as local_broker
lazy from stream_nb.web import app

Work = Callable[[Service, Event], None]


def member(settings: Settings, role: str, drain: bool = False) -> None:
    """`learn`, `score` or `join`: `role` is the name of both the command and the method of Service."""
    keep_freed_memory()
    _work(partial(getattr(Service, role), drain=drain), settings, stop_on_signal())


def main(settings: Settings, host: str, port: int, learners: int, scorers: int, with_joiner: bool = False) -> None:
    workers: dict[str, Work] = {f"learner-{n + 1}": Service.learn for n in range(learners)}
    workers |= {f"scorer-{n + 1}": Service.score for n in range(scorers)}
    workers |= {"joiner": Service.join} if with_joiner else {}
    own = {name: _own_settings(settings, name, place) for place, name in enumerate(workers)}
    if any(each.metrics_port == port for each in own.values()):
        raise Refusal(f"port {port} is among the {len(own)} ports that start at --metrics-port: change either flag")
    workers["server"] = partial(serve_on, host, port)
    own["server"] = settings.model_copy(update={"metrics_port": None})  # it has its own /metrics
    supervise({name: partial(_child, name, work, own[name]) for name, work in workers.items()}, stop_on_signal())


def serve(settings: Settings, host: str, port: int) -> None:
    serve_on(host, port, Service(settings), stop_on_signal())


def serve_on(host: str, port: int, service: Service, stop: Event) -> None:
    logging.getLogger("uvicorn").handlers = logging.getLogger("stream_nb").handlers
    _reduce_gc_pauses()
    app.serve(service, host, port, stop)


def tail(settings: Settings, from_beginning: bool = False, drain: bool = False, dead_letters: bool = False) -> None:
    topic = settings.dead_letters_topic if dead_letters else settings.predictions_topic
    for records in Service(settings).tail(topic, from_beginning, drain, None if drain else stop_on_signal()):
        sys.stdout.buffer.writelines(value + b"\n" for value in records.values.tolist() if value)
        sys.stdout.buffer.flush()


def broker(settings: Settings, port: int, data_dir: Path) -> None:
    local_broker.serve(port, data_dir, settings.maven_mirror, stop_on_signal())


def _own_settings(settings: Settings, name: str, place: int) -> Settings:
    port = settings.metrics_port and settings.metrics_port + place
    if port and port > 65535:
        raise Refusal(f"{name} would have its metrics on port {port}, which does not exist: lower --metrics-port")
    instance_id = settings.instance_id and f"{settings.instance_id}-{name}"
    return settings.model_copy(update={"metrics_port": port, "instance_id": instance_id})


def _child(name: str, work: Work, settings: Settings, stop: Event) -> None:
    def add_name(record: logging.LogRecord) -> bool:
        record.msg = f"{name}: {record.msg}"
        return True

    collect_less_often()
    if name != "server":
        keep_freed_memory()
    start_logging(settings.log_format)
    logging.getLogger("stream_nb").handlers[0].addFilter(add_name)
    _work(work, settings, stop)


def _work(work: Work, settings: Settings, stop: Event) -> None:
    _reduce_gc_pauses()
    with exposed(settings.metrics_host, settings.metrics_port):
        work(Service(settings), stop)


def _reduce_gc_pauses() -> None:
    """A full garbage collection scans every library's objects, and delays predictions by tens of milliseconds."""
    gc.freeze()
