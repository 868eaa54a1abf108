"""Writing whole batches to Kafka, in transactions if asked."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import cast

import numpy as np
from kafka import KafkaProducer, TopicPartition

from stream_nb.data.records import Messages
from stream_nb.errors import Refusal
from stream_nb.settings import Settings
from stream_nb.transport import Member, Offsets
from stream_nb.transport.kafka import batch_writing, seams
from stream_nb.transport.kafka.batches import HEADER_BYTES
from stream_nb.transport.kafka.clients import call_within, close_quietly, connect, translate_errors
from stream_nb.transport.kafka.reader import KafkaMember

_DELIVERY_TRIES = 3
_BATCH_BYTES = 1 << 20
_REQUEST_OVERHEAD = 4 << 10  # the client does not count a request's header, transactional id and topic names
_UNACKNOWLEDGED_BYTES = 32 << 20  # the client's own buffer has no bound


class KafkaWriter:
    def __init__(
        self,
        settings: Settings,
        transactional_id: str | None,
        config_of: Callable[[str], Mapping[str, str]],
        timeout_s: int | None = None,
    ) -> None:
        self._timeout_s = settings.request_timeout_s
        self._delivery_timeout_s = _DELIVERY_TRIES * self._timeout_s
        self._request_bytes = settings.max_request_size - _REQUEST_OVERHEAD
        self._producer = connect(
            KafkaProducer,
            settings,
            transactional_id=transactional_id,
            transaction_timeout_ms=max((timeout_s or 0) * 1000, settings.transaction_timeout_ms),
            delivery_timeout_ms=_DELIVERY_TRIES * settings.request_timeout_ms,
            max_block_ms=settings.request_timeout_ms,
            max_request_size=self._request_bytes,
            acks="all",
            enable_idempotence=True,
            allow_auto_create_topics=False,
            retry_backoff_ms=3,  # a transaction that follows another closely is told to retry
            metrics_enabled=False,
        )
        seams.wait_without_spinning(self._producer)
        self._transactional_id, self._in_transaction = transactional_id, False
        self._config_of = cache(config_of)
        self._pending: deque[tuple[str, seams.SentBatch]] = deque()
        self._pending_bytes = self._acked_records = 0

    def open(self) -> None:
        """Fence any earlier process with our transactional id, and abort the transaction that it left open."""
        if self._transactional_id:
            with translate_errors(f"using the transactional id {self._transactional_id}"):
                self._producer.init_transactions()

    def capacity(self, topic: str) -> int:
        batch_bytes = min(int(self._config_of(topic).get("max.message.bytes", _BATCH_BYTES)), self._request_bytes)
        return batch_bytes - HEADER_BYTES - batch_writing.RECORD_OVERHEAD

    def send(self, topic: str, partition: int, messages: Messages) -> None:
        if not len(messages):
            return
        capacity = self.capacity(topic)
        if messages.sizes().max() > capacity:
            raise Refusal(
                f"a record of {messages.sizes().max():,} bytes does not fit {topic}: "
                "raise max.message.bytes, or max_request_size if that is lower"
            )
        with translate_errors(f"writing to {topic}"):
            tp = TopicPartition(topic, partition % len(self._producer.partitions_for(topic)))
            self._begin()
            # Split here: if the client has to split a batch that is too large, that batch's future never completes.
            for part in _split(messages, min(capacity, _BATCH_BYTES)):
                batch = seams.SentBatch(self._producer, tp, batch_writing.encode(part), len(part))
                self._pending.append((topic, batch))
                self._pending_bytes += batch.size
        self._await_acks(_UNACKNOWLEDGED_BYTES, self._delivery_timeout_s)

    def flush(self) -> None:
        self._await_acks(0, self._delivery_timeout_s)

    def acknowledged(self) -> int:
        return self._acked_records + sum(batch.count for _, batch in self._pending if batch.acknowledged)

    def commit(self, member: Member | None = None, offsets: Offsets | None = None) -> None:
        self._await_acks(0, self._timeout_s)  # the client would commit even if a batch had failed

        def finish() -> None:
            self._begin()
            if offsets:
                consumer = cast(KafkaMember, member)  # or a proxy of one
                self._producer.send_offsets_to_transaction(consumer.positions(offsets), consumer.membership)
            self._producer.commit_transaction()

        with translate_errors("committing a transaction"):
            call_within(self._timeout_s, finish)
        self._in_transaction = False

    def close(self) -> None:
        if self._in_transaction:
            close_quietly(self._producer.abort_transaction)  # or subscribers would wait for it to time out
        seams.abandon(self._producer)

    def _begin(self) -> None:
        if self._transactional_id and not self._in_transaction:
            self._producer.begin_transaction()
            self._in_transaction = True

    def _await_acks(self, allowed_bytes: int, timeout_s: float) -> None:
        while self._pending_bytes > allowed_bytes:
            topic, batch = self._pending[0]
            with translate_errors(f"writing to {topic}"):
                batch.wait(timeout_s)
            self._pending.popleft()
            self._pending_bytes -= batch.size
            self._acked_records += batch.count


def _split(messages: Messages, max_bytes: int) -> Iterator[Messages]:
    ends = np.cumsum(messages.sizes() + batch_writing.RECORD_OVERHEAD)
    first = 0
    while first < len(messages):
        stop = max(int(np.searchsorted(ends, (ends[first - 1] if first else 0) + max_bytes, "right")), first + 1)
        yield messages[first:stop]
        first = stop
