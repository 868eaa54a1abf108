"""Making kafka-python's clients, bounding their calls, and putting their failures into words."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event, Thread
from typing import Any, TypeVar

from kafka import errors

from stream_nb.errors import Interruption, Refusal
from stream_nb.kafka.batches import BadBatch
from stream_nb.kafka.seams import WatchedClient
from stream_nb.settings import Settings

CONNECT_TIMEOUT_S = 4
CALL_TIMEOUT_S = 10

T = TypeVar("T")


def connect(client_class: Callable[..., T], settings: Settings, **config: Any) -> T:
    failures: list[tuple[WatchedClient, BaseException]] = []
    try:
        return client_class(
            bootstrap_servers=settings.bootstrap_servers,
            client_id=f"stream-nb.{settings.name}",
            kafka_client=partial(WatchedClient, lambda *failure: failures.__setitem__(slice(None), [failure])),
            bootstrap_timeout_ms=CONNECT_TIMEOUT_S * 1000,
            request_timeout_ms=CALL_TIMEOUT_S * 1000,
            reconnect_backoff_max_ms=500,
            **config,
        )
    except errors.KafkaError as error:
        cause = failures[0][1] if failures else error
        for client, _ in failures:
            client.close()
        raise Interruption(
            f"cannot reach Kafka at {settings.bootstrap_servers} ({describe(cause)}): "
            "check --bootstrap-servers, or start a local one with `stream-nb broker`"
        ) from None


def within(timeout_s: float, call: Callable[[], T], stop: Event | None = None) -> T:
    """Many of the client's calls have no timeout. This leaves one behind, to end when its client is closed."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    deadline = time.monotonic() + timeout_s
    while not wait([result], 0.1).done:
        if time.monotonic() > deadline or (stop and stop.is_set()):
            raise TimeoutError
    return result.result()


def close_quietly(close: Callable[[], object]) -> None:
    with suppress(Exception):
        within(3, close)


@contextmanager
def translated(doing: str) -> Iterator[None]:
    """Turn the client's errors into an Interruption if starting over can help, and a Refusal if it cannot."""
    try:
        yield
    except errors.FencedInstanceIdError:
        raise Refusal("another process has taken this --instance-id: give each process its own") from None
    except (errors.AuthorizationError, errors.UnsupportedVersionError, errors.IncompatibleBrokerVersion) as error:
        raise Refusal(f"Kafka does not allow {doing} ({describe(error)})") from None
    except (errors.KafkaError, TimeoutError, BadBatch) as error:
        raise Interruption(f"{doing} failed ({describe(error)})") from None


def describe(error: BaseException) -> str:
    return " ".join(str(error).split())[:200] or "no answer from the broker"
