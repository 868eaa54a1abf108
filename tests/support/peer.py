"""Kafka through librdkafka, which shares no code with the product: the tests' independent producer and reader."""

import json
import time
import uuid
from functools import cached_property, partial

import confluent_kafka as ck
from confluent_kafka.admin import AdminClient, NewTopic

AT_END = ck.KafkaError._PARTITION_EOF
NO_LEADER_YET = (
    ck.KafkaError.NOT_LEADER_FOR_PARTITION,
    ck.KafkaError.LEADER_NOT_AVAILABLE,
    ck.KafkaError.UNKNOWN_TOPIC_OR_PART,
    ck.KafkaError._UNKNOWN_PARTITION,
)
QUIET = {"log_level": 0}


def as_bytes(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


def wait_until(condition, timeout_s=90):
    """The condition's first true value. The deadline only turns a hang into a failure."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.05)
    return value


class Peer:
    def __init__(self, bootstrap, **config):
        self.config = {"bootstrap.servers": bootstrap, **QUIET, **config}
        self.admin = AdminClient(self.config)

    def create(self, topic, partitions=1, **config):
        config = {name.replace("_", "."): str(value) for name, value in config.items()}
        self.admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()
        wait_until(lambda: len(self.ends(topic)) == partitions)
        return topic

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: not self.partitions(topic))

    def partitions(self, topic):
        found = self.admin.list_topics(timeout=30).topics.get(topic)
        return len(found.partitions) if found else 0

    def producer(self, **config):
        config = {name.replace("_", "."): value for name, value in config.items()}
        return ck.Producer({**self.config, "enable.idempotence": True, "retry.backoff.ms": 10, **config})

    def send(self, topic, values, keys=None, partition=-1):
        producer, errors = self.producer(sticky_partitioning_linger_ms=0), []
        for value, key in zip(values, keys or [None] * len(values), strict=True):
            producer.produce(topic, as_bytes(value), key, partition, on_delivery=lambda error, _: errors.append(error))
        assert producer.flush(60) == 0
        assert not any(errors)

    def read(self, topic, start=ck.OFFSET_BEGINNING, isolation="read_committed"):
        """All records that the topic holds now, once its open transactions have ended."""
        consumer = ck.Consumer(
            {**self.config, "group.id": uuid.uuid4().hex, "isolation.level": isolation, "enable.partition.eof": True,
             "enable.auto.commit": False, "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10}
        )  # fmt: skip
        ends = self.ends(topic)
        consumer.assign([ck.TopicPartition(topic, partition, start) for partition in ends])
        records, deadline = [], time.monotonic() + 120
        while ends:
            assert time.monotonic() < deadline, f"{topic} was never readable up to {ends}"
            for record in consumer.consume(10_000, 0.05):
                if not record.error():
                    records.append(record)
                elif record.error().code() == AT_END and record.offset() >= ends.get(record.partition(), 0):
                    ends.pop(record.partition(), None)
        consumer.close()
        return records

    def read_json(self, topic):
        return [json.loads(record.value()) for record in self.read(topic)]

    def ends(self, topic):
        """Waits for each partition's leader: a broker lists a new topic before it has opened the topic's logs."""
        return dict(wait_until(partial(self._end, topic, partition)) for partition in range(self.partitions(topic)))

    def _end(self, topic, partition):
        # Not the admin client's list_offsets, which crashes the process when a leader is away.
        try:
            return partition, self._watcher.get_watermark_offsets(ck.TopicPartition(topic, partition), timeout=10)[1]
        except ck.KafkaException as error:
            if error.args[0].code() not in NO_LEADER_YET:
                raise
            return None

    @cached_property
    def _watcher(self):
        return ck.Consumer({**self.config, "group.id": "watcher", "isolation.level": "read_uncommitted"})
