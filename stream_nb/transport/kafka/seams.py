"""The only module that uses kafka-python's internals. test_seams.py checks each name here against the pinned client."""

from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import FencedInstanceIdError, KafkaConnectionError
from kafka.net import KafkaConnectionManager, KafkaNetClient, NetworkSelector
from kafka.producer.producer_batch import ProducerBatch
from kafka.protocol.consumer import FetchResponse
from kafka.record.memory_records import MemoryRecordsBuilder

from stream_nb.data.arrays import Bytes
from stream_nb.transport.kafka.batches import HEADER_BYTES, Fetch
from stream_nb.transport.kafka.frames import Frame, FrameReader, bytes_or_view

RETRY_BACKOFF_MS = 20  # not the default of 100, which every new client waits once or twice for its topic's metadata


class _WholeFetch:
    """Replaces the fetcher's PartitionRecords, so that `poll` returns one Fetch instead of an object per record."""

    def __init__(
        self, offset: int, tp: TopicPartition, fetched: Any, aborted_transactions: Any, on_drain: Any, **_: Any
    ) -> None:
        aborted = [(transaction.first_offset, transaction.producer_id) for transaction in aborted_transactions or ()]
        self.topic_partition, self.next_fetch_offset, self.leader_epoch = tp, offset, -1
        self.bytes_read = fetched.size_in_bytes()
        self._fetch = Fetch(fetched._buffer, offset, aborted) if self.bytes_read else None
        self._on_drain = on_drain

    def __bool__(self) -> bool:
        return self._fetch is not None

    def take(self, n: int) -> list[Fetch]:
        fetch = self._fetch
        assert fetch is not None
        self.next_fetch_offset, self.leader_epoch = fetch.next_offset, fetch.leader_epoch
        self.drain()
        return [fetch]

    def drain(self) -> None:
        self._fetch = None
        self._on_drain(self)  # moves the partition to the back of the next fetch, so that none starves


_generate_decoder = FetchResponse._struct.compiled_decode_from


def _generate_decoder_in_place(*version: Any, **options: Any) -> Any:
    """The client generates a decoder that copies each partition's records with `bytes`, while it holds the GIL."""
    decode = _generate_decoder(*version, **options)
    decode.__globals__["bytes"] = bytes_or_view
    return decode


def fetch_whole(consumer: KafkaConsumer) -> None:
    consumer._fetcher.PartitionRecords = _WholeFetch
    FetchResponse._struct.compiled_decode_from = _generate_decoder_in_place


def prefetch_only_on_request(consumer: KafkaConsumer) -> Callable[[], object]:
    """Turns automatic prefetching off, and returns a function that prefetches once.

    Prefetching speeds up a backlog, but on a live stream it makes each poll return an old response. The client does not
    tell the two cases apart: it keeps to whichever it did last.
    """
    fetcher = consumer._fetcher
    fetch_and_wait = fetcher.fetch_records

    def fetch_records(max_records: int, **options: Any) -> Any:
        records, _ = fetcher.fetched_records(max_records)
        return (records, False) if records else fetch_and_wait(max_records, **options)

    fetcher.fetch_records = fetch_records
    prefetch: Callable[[], object] = fetcher.send_fetches
    return prefetch


class JoinNeeded(Exception):
    """Raised by `poll` where the client would have joined the group. No record has been consumed."""


def join_only_on_request(consumer: KafkaConsumer) -> Callable[[], object]:
    """Stops `poll` from joining the group, and returns a function that joins and waits for the result.

    A join inside `poll` gives us no chance to save first, and the client discards one that ends between two polls.
    """
    coordinator = consumer._coordinator
    join: Callable[[], object] = coordinator.ensure_active_group

    def decline(timeout_ms: int | None = None) -> bool:
        raise JoinNeeded

    coordinator.ensure_active_group = decline
    return join


def stop_heartbeat(consumer: KafkaConsumer) -> None:
    """`close` can hang before it stops the heartbeat, and the abandoned member would then delay every rebalance."""
    consumer._coordinator._heartbeat_closed = True


def request_rejoin(consumer: KafkaConsumer) -> None:
    consumer._coordinator.request_rejoin()


def must_join(consumer: KafkaConsumer) -> bool:
    return bool(consumer._coordinator.need_rejoin())


def raise_once_replaced(consumer: KafkaConsumer) -> None:
    """Makes `poll` raise once another process has taken our instance id. The client would keep reading."""
    coordinator = consumer._coordinator
    handle = coordinator._handle_heartbeat_response

    def fenced() -> bool:
        raise FencedInstanceIdError

    def watched(*response: Any) -> None:
        try:
            handle(*response)
        except FencedInstanceIdError:
            coordinator.need_rejoin = fenced  # every poll calls it
            raise

    coordinator._handle_heartbeat_response = watched


def wait_without_spinning(producer: KafkaProducer) -> None:
    """While a batch cannot be sent yet, the sender thread loops without a pause and takes the GIL from the scorer."""
    send = producer._sender._send_producer_data
    producer._sender._send_producer_data = lambda: max(send(), 1)  # the poll's timeout, in milliseconds


class SentBatch:
    """Records that are encoded already, queued in the producer as one batch."""

    def __init__(self, producer: KafkaProducer, tp: TopicPartition, body: Bytes, count: int) -> None:
        # A batch_size of 1 makes the batch count as full, so that it is sent at once.
        records = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=1, offset=count - 1)
        records.append(None, None, None)  # sets the header's timestamps and last offset; `body` replaces this record
        builder = records._builder
        del builder._buffer[HEADER_BYTES:]
        builder._buffer += body.data
        builder._num_records = count
        batch = ProducerBatch(tp, records)
        if producer._transaction_manager.is_transactional():
            producer._transaction_manager.maybe_add_partition_to_transaction(tp)
        accumulator = producer._accumulator
        with accumulator._tp_lock(tp):
            accumulator._incomplete.add(batch)
            accumulator._batches[tp].append(batch)
        producer._sender.wakeup()
        self.size, self.count, self._future = len(body), count, batch.produce_future

    @property
    def acknowledged(self) -> bool:
        return bool(self._future.is_done and self._future.value[2] is None)

    def wait(self, timeout_s: float) -> None:
        """Raises unless the broker acknowledged the batch. The future reports success even for a rejected one."""
        if not self._future.wait(timeout_s):
            raise TimeoutError
        if (error_of_record := self._future.value[2]) is not None:
            raise error_of_record(0)


def abandon(producer: KafkaProducer) -> None:
    """Stop without flushing. A normal `close` waits for the broker, and raises if the broker is unreachable."""
    producer._closed = True
    producer.close()  # now only removes the producer's exit hook
    producer._sender.force_close()


def _receive_whole_frames(connection: Any) -> None:
    transport, parser, frames = connection.transport, connection.parser, FrameReader()

    def receive() -> tuple[list[Frame], Exception | None]:
        if transport.is_closing():  # the client still runs a read that was ready when it closed the socket
            return [], KafkaConnectionError("closed")
        try:
            return frames.receive(transport._sock), None
        except OSError as error:
            return [], KafkaConnectionError(error)

    transport._sock_recv = receive
    parser.receive_bytes = lambda received: [parser._process_response(frame) for frame in received]


def _keep_login_errors(connection: Any) -> None:
    """A broker explains a failed login and disconnects. If one read sees both, the client drops the explanation."""
    connection_made = connection.connection_made

    def made(transport: Any) -> None:
        read = transport._sock_recv

        def receive() -> tuple[bytes, Exception | None]:
            data, error = read()
            return data, None if data else error  # the next read reports the disconnect again

        transport._sock_recv = receive
        connection_made(transport)

    connection.connection_made = made


class WatchedClient(KafkaNetClient):  # type: ignore[misc]
    """Reports each handshake's error, or None. The stock client only logs it, and always raises the same timeout."""

    def __init__(self, on_handshake: Callable[[WatchedClient, BaseException | None], None], **config: Any) -> None:
        selector = NetworkSelector(**config)
        manager = KafkaConnectionManager(selector, **config)
        manager.cluster.config["retry_backoff_ms"] = RETRY_BACKOFF_MS  # the client does not pass this setting on
        super().__init__(selector, manager)
        self.close_connections, get_connection = manager.close, manager.get_connection
        known: WeakSet[object] = WeakSet()

        def watched(node_id: object, **options: Any) -> Any:
            connection = get_connection(node_id, **options)
            if connection not in known:
                known.add(connection)
                _keep_login_errors(connection)
                connection.init_future.add_errback(lambda error: on_handshake(self, error))
                connection.init_future.add_callback(lambda _: on_handshake(self, None))
                connection.init_future.add_callback(lambda _: _receive_whole_frames(connection))
            return connection

        manager.get_connection = watched

    def await_ready(self, node_id: object, timeout_ms: int) -> bool:
        """Only a producer's sender calls this. If it raised, the sender would drop its request and hang for good."""
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except KafkaConnectionError:
            super().poll(timeout_ms=50)  # a pause, because the sender retries at once
            return False
