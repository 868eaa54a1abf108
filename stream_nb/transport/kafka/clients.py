"""Creates kafka-python's clients, puts timeouts on their calls, and translates their errors into ours."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event, Thread
from typing import Any

from kafka import errors

from stream_nb.errors import Interruption, Refusal, Replaced
from stream_nb.settings import Settings
from stream_nb.transport.kafka.batches import BadBatch
from stream_nb.transport.kafka.credentials import NoToken, credentials
from stream_nb.transport.kafka.diagnosis import WRONG_HOST, advice, permanent_cause
from stream_nb.transport.kafka.seams import WatchedClient

CLIENT_PREFIX = "stream-nb."
CONNECT_TIMEOUT_S = 4
IDLE_CONNECTION_S = 180  # Azure silently drops a connection that is idle for 240 s


def connect[T](client_class: Callable[..., T], settings: Settings, **config: Any) -> T:
    attempt = _ConnectAttempt(settings)
    start = partial(
        client_class,
        bootstrap_servers=settings.bootstrap_servers,
        client_id=CLIENT_PREFIX + settings.name,
        kafka_client=attempt.network,
        bootstrap_timeout_ms=CONNECT_TIMEOUT_S * 1000,
        request_timeout_ms=settings.request_timeout_ms,
        connections_max_idle_ms=IDLE_CONNECTION_S * 1000,
        reconnect_backoff_max_ms=500,
        **{"metadata_max_age_ms": IDLE_CONNECTION_S * 1000} | config,
    )
    try:
        # The client's own timeout covers neither a TLS handshake nor a token provider.
        return call_within(CONNECT_TIMEOUT_S + settings.request_timeout_s, start)
    except (errors.KafkaError, TimeoutError) as error:
        raise attempt.abandon(error) from None
    finally:
        attempt.finished = True


class _ConnectAttempt:
    """One attempt to start a client. Records why connections fail, and gives up on a failure that would repeat."""

    def __init__(self, settings: Settings) -> None:
        self.finished = self._has_tried = False
        self._settings, self._credentials = settings, credentials(settings)
        self._network: WatchedClient | None = None
        self._failure: BaseException | None = None

    def network(self, **config: Any) -> WatchedClient:
        """Credentials are added only here, because the consumer, producer and admin client log their config."""
        self._network = WatchedClient(self._note, **config | self._credentials)
        return self._network

    def abandon(self, error: BaseException) -> Refusal:
        self.finished = True
        if self._network:
            close_quietly(self._network.close)
        failure, cluster = self._failure, f"Kafka at {self._settings.bootstrap_servers}"
        if isinstance(failure, NoToken):
            return Interruption(f"no OAuth token for {cluster}: {failure.args[0]}")
        if failure and (cause := permanent_cause(failure)):
            return Refusal(f"cannot connect to {cluster}: {cause}")
        if isinstance(error, TimeoutError):
            failure = error
        return Interruption(
            f"cannot reach {cluster} ({_error_text(failure or error)}): {advice(failure, self._settings)}"
        )

    def _note(self, network: WatchedClient, error: BaseException | None) -> None:
        if not self.finished:
            # The last try can end in a timeout, so an earlier outcome says more about the cause.
            if not (self._has_tried and isinstance(error, errors.RequestTimedOutError | errors.KafkaTimeoutError)):
                self._failure, self._has_tried = error, True
            if error and (permanent_cause(error) or isinstance(error, NoToken)):
                self.finished = True
                network.close_connections()


def call_within[T](timeout_s: float, call: Callable[[], T], stop: Event | None = None) -> T:
    """Many client calls have no timeout. On a timeout, the call stays in its thread until its client is closed."""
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
        call_within(3, close)


@contextmanager
def translate_errors(action: str) -> Iterator[None]:
    """Turn the client's errors into an Interruption if starting over can help, and a Refusal if it cannot."""
    try:
        yield
    except errors.FencedInstanceIdError:
        raise Replaced from None
    except (errors.UnsupportedVersionError, errors.IncompatibleBrokerVersion) as error:
        raise Refusal(f"Kafka does not allow {action} ({_error_text(error)})") from None
    except (errors.KafkaError, TimeoutError, BadBatch) as error:
        if "AuthorizationFailedError" in str(error):  # a failed producer keeps only the error's text
            raise Refusal(
                f"Kafka does not allow {action} ({_error_text(error)}): grant the ACLs that docs/security.md lists"
            ) from None
        # Reconnecting reads rotated credentials, and stops the process if those fail too. It would never detect a wrong
        # advertised host name, because it contacts only the bootstrap servers, so that cause is refused here.
        cause = permanent_cause(error)
        raise (Refusal if cause == WRONG_HOST else Interruption)(
            f"{action} failed ({cause or _error_text(error)})"
        ) from None


def _error_text(error: BaseException) -> str:
    return " ".join(str(error).split())[:200] or "no answer from the broker"
