"""A connection to a cluster: queries about its topics and groups, and the readers and writers opened on it."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from kafka import KafkaAdminClient, OffsetAndMetadata, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from stream_nb.errors import MissingTopic, Refusal
from stream_nb.settings import Settings
from stream_nb.transport import NewTopic, Offsets, OpenTransaction, Span, Topic
from stream_nb.transport.kafka import creating
from stream_nb.transport.kafka.clients import CLIENT_PREFIX, call_within, close_quietly, connect, translate_errors
from stream_nb.transport.kafka.diagnosis import permanent_cause
from stream_nb.transport.kafka.reader import KafkaMember, KafkaReader
from stream_nb.transport.kafka.writer import KafkaWriter

_USES = {"READ", "WRITE", "DESCRIBE_CONFIGS"}


class KafkaTransport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._admin = connect(KafkaAdminClient, settings)
        self._opened = ExitStack()
        self._opened.callback(close_quietly, self._admin.close)
        self._readers: list[KafkaReader] = []  # not in `_opened`, which would keep every closed reader in memory
        self._opened.callback(self._close_readers)
        self._created: dict[str, float] = {}

    def create(self, topics: Iterable[NewTopic]) -> None:
        existing = self.topics()
        for wanted in [topic for topic in topics if topic.name not in existing]:
            allowed = wanted
            error, message = self._create(wanted)
            if error in creating.REFUSED:
                allowed = creating.nearest_allowed(wanted, self._allows)
                error, message = self._create(allowed)
            if error is errors.NoError:
                creating.report_changes(wanted, allowed.config)
            if error in (errors.NoError, errors.TopicAlreadyExistsError):
                self._created[wanted.name] = time.monotonic()
            elif error is not errors.TopicAuthorizationFailedError:
                config = ", ".join(f"{key}={value}" for key, value in wanted.config.items())
                fix = f": create it by hand, as near to {config} as is allowed" if error in creating.REFUSED else ""
                with translate_errors(f"creating the topic {wanted.name}"):
                    raise (error if issubclass(error, errors.RetriableError) else Refusal)(
                        f"cannot create the topic {wanted.name} ({message}){fix}"
                    )

    def describe(self, topic: str) -> Topic:
        def call() -> Topic:
            [found] = self._admin.describe_topics([topic])
            if found["error_code"]:
                raise errors.for_code(found["error_code"])(topic)
            allowed = found.get("authorized_operations")  # not every service that speaks Kafka's protocol tells
            return Topic(str(found.get("topic_id")), len(found["partitions"]), not allowed or {*allowed} >= _USES)

        return self._ask(f"describing the topic {topic}", call, topic)

    def config(self, topic: str) -> Mapping[str, str]:
        def call() -> dict[str, str]:
            found = self._admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")["topic"][topic]
            if not found:  # the client drops the error code
                raise errors.TopicAuthorizationFailedError(topic)
            # Not every service that speaks Kafka's protocol has every setting.
            return {"retention.bytes": "-1"} | {name: e["value"] for name, e in found.items() if e["value"] is not None}

        self.describe(topic)
        return self._ask(f"reading the config of the topic {topic}", call, topic, errors.TopicAuthorizationFailedError)

    def spans(self, topic: str) -> dict[int, Span]:
        tps = self._partitions(topic)

        def call() -> dict[int, Span]:
            starts = self._admin.list_partition_offsets(dict.fromkeys(tps, OffsetSpec.EARLIEST))
            ends = self._admin.list_partition_offsets(dict.fromkeys(tps, OffsetSpec.LATEST))
            return {tp.partition: Span(starts[tp].offset, ends[tp].offset) for tp in tps}

        return self._ask(f"listing the offsets of the topic {topic}", call, topic)

    def offsets_at(self, topic: str, time_ms: int) -> Offsets:
        asked = dict.fromkeys(self._partitions(topic), time_ms)
        found = self._ask(f"finding a time in {topic}", partial(self._admin.list_partition_offsets, asked), topic)
        return {tp.partition: at.offset for tp, at in found.items() if at.offset >= 0}

    def group_offsets(self, group: str, topic: str) -> Offsets:
        return {partition: at.offset for partition, at in self._list_offsets(group, topic).items()}

    def _list_offsets(self, group: str, topic: str) -> dict[int, OffsetAndMetadata]:
        found = self._ask(f"reading the offsets of the group {group}", partial(self._admin.list_group_offsets, group))
        return {tp.partition: at for tp, at in found[group].items() if tp.topic == topic and at.offset >= 0}

    def group_size(self, group: str) -> int:
        return len(self.group_members(group))

    def group_members(self, group: str) -> list[str]:
        found = self._ask(f"describing the group {group}", partial(self._admin.describe_groups, [group]))
        return [member["client_id"].removeprefix(CLIENT_PREFIX) for member in found[group]["members"]]

    def group_topics(self, groups: Collection[str]) -> dict[str, list[str]]:
        call = partial(self._admin.list_group_offsets, list(groups))
        found = self._ask("reading the offsets of groups", call) if groups else {}
        return {group: sorted({tp.topic for tp, at in found[group].items() if at.offset >= 0}) for group in found}

    def topics(self) -> list[str]:
        return sorted(self._ask("listing topics", self._admin.list_topics))

    def groups(self) -> list[str]:
        return sorted(group["group_id"] for group in self._ask("listing groups", self._admin.list_groups))

    def delete_topic(self, topic: str) -> None:
        with suppress(MissingTopic):
            self._ask(f"deleting the topic {topic}", partial(self._admin.delete_topics, [topic]), topic)

    def delete_group(self, group: str) -> None:
        def call() -> None:
            result = self._admin.delete_groups([group])[group]
            if result == errors.NonEmptyGroupError.__name__:
                raise Refusal(f"the group {group} has members: stop them, and run this command again")
            if result not in ("OK", errors.GroupIdNotFoundError.__name__):
                raise getattr(errors, result)(group)

        self._ask(f"deleting the group {group}", call)

    def open_transactions(self, topic: str) -> list[OpenTransaction]:
        tps = self._partitions(topic)
        found = self._ask(f"describing the producers of {topic}", partial(self._admin.describe_producers, tps), topic)
        return [
            OpenTransaction(topic, tp.partition, offset, producer.producer_id, producer.last_timestamp)
            for tp, state in found.items()
            for producer in state.active_producers
            if (offset := producer.current_transaction_start_offset) >= 0
        ]

    def reader(self, topic: str) -> KafkaReader:
        reader = KafkaReader(self._settings, topic)
        self._readers = [*(each for each in self._readers if not each.closed), reader]
        return reader

    def member(self, topic: str, group: str) -> KafkaMember:
        list_offsets = partial(self._list_offsets, group, topic)
        member = KafkaMember(self._settings, topic, self.describe(topic).id, group, list_offsets)
        self._opened.callback(member.close)
        return member

    def writer(self, transactional_id: str | None = None, timeout_s: int | None = None) -> KafkaWriter:
        writer = KafkaWriter(self._settings, transactional_id, self.config, timeout_s)
        self._opened.callback(writer.close)
        writer.open()
        return writer

    def close(self) -> None:
        self._opened.close()

    def _close_readers(self) -> None:
        for reader in self._readers:
            reader.close()

    def _partitions(self, topic: str) -> list[TopicPartition]:
        return [TopicPartition(topic, partition) for partition in range(self.describe(topic).partitions)]

    def _create(self, topic: NewTopic, dry_run: bool = False) -> tuple[Any, str]:
        """Returns the class of Kafka's error, and its message. The replication factor is the cluster's default."""
        request = {topic.name: {"num_partitions": topic.partitions, "configs": topic.config}}
        call = partial(self._admin.create_topics, request, validate_only=dry_run, raise_errors=False)
        [result] = self._ask(f"creating the topic {topic.name}", call)["topics"]
        return errors.for_code(result["error_code"]), result["error_message"]

    def _allows(self, topic: NewTopic) -> bool:
        return self._create(topic, dry_run=True)[0] not in creating.REFUSED

    def _ask[T](self, action: str, call: Callable[[], T], topic: str = "", *also_unknown: Any) -> T:
        """Retries while leaders change, and while a topic that was just created is not yet known to every broker."""
        timeout_s = self._settings.request_timeout_s
        deadline = time.monotonic() + timeout_s
        unknown: tuple[Any, ...] = errors.UnknownTopicOrPartitionError, *also_unknown
        with translate_errors(action):
            while True:
                try:
                    return call_within(timeout_s, call)
                except errors.KafkaError as error:
                    is_new = time.monotonic() - self._created.get(topic, -timeout_s) < timeout_s
                    if isinstance(error, unknown[0]) and not is_new:
                        raise MissingTopic(topic) from None
                    transient = isinstance(error, errors.RetriableError) or (is_new and isinstance(error, unknown))
                    if not transient or permanent_cause(error) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.05)
