"""The names of kafka-python that seams.py uses, checked against real objects of the installed client. No broker runs.

The names are read from the source of seams.py, so `USED` can neither miss one nor keep one that is no longer used.
"""

import ast
import inspect
import socket
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.net import KafkaConnection, KafkaConnectionManager, KafkaNetClient, KafkaTCPTransport, NetworkSelector
from kafka.producer.producer_batch import ProducerBatch
from kafka.protocol.consumer import FetchResponse
from kafka.protocol.parser import KafkaProtocol
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from stream_nb.transport.kafka import seams
from stream_nb.transport.kafka.frames import Frame

SEAMS = Path(seams.__file__)
# Their attributes belong to us or to Python. Every other variable in seams.py holds an object of the client.
NOT_THE_CLIENTS = {"self", "body", "decode", "fetch", "frames", "known", "accumulator._batches[tp]"}

# Each class that seams.py makes and each attribute that it uses, with its parameters if it can be called.
USED = {
    "FetchResponse": "args, kwargs",
    "FetchResponse._struct": "args, kw",
    "FetchResponse._struct.compiled_decode_from": "version, options",
    "KafkaConnectionManager": "net, configs",
    "KafkaNetClient": "net, manager, configs",
    "MemoryRecordsBuilder": (
        "magic, compression_type, batch_size, offset, transactional, producer_id, producer_epoch, base_sequence"
    ),
    "NetworkSelector": "configs",
    "ProducerBatch": "tp, records, now",
    "accumulator._batches": None,
    "accumulator._incomplete": None,
    "accumulator._incomplete.add": "batch",
    "accumulator._tp_lock": "tp",
    "batch.produce_future": None,
    "builder._buffer": None,
    "builder._num_records": None,
    "connection.connection_made": "transport",
    "connection.init_future": None,
    "connection.init_future.add_callback": "f, args, kwargs",
    "connection.init_future.add_errback": "f, args, kwargs",
    "connection.parser": None,
    "connection.transport": None,
    "consumer._coordinator": None,
    "consumer._coordinator._heartbeat_closed": None,
    "consumer._coordinator.need_rejoin": "",
    "consumer._coordinator.request_rejoin": "",
    "consumer._fetcher": None,
    "consumer._fetcher.PartitionRecords": (
        "fetch_offset, tp, records, key_deserializer, value_deserializer, check_crcs, isolation_level, "
        "aborted_transactions, metric_aggregator, on_drain"
    ),
    "coordinator._handle_heartbeat_response": "response, send_time",
    "coordinator.ensure_active_group": "timeout_ms",
    "coordinator.need_rejoin": "",
    "fetched._buffer": None,
    "fetched.size_in_bytes": "",
    "fetcher.fetch_records": "max_records, update_offsets, timeout_ms",
    "fetcher.fetched_records": "max_records, update_offsets",
    "fetcher.send_fetches": "",
    "manager.close": "node_id, timeout_ms",
    "manager.cluster": None,
    "manager.cluster.config": None,
    "manager.get_connection": "node_id, timeout_ms, pop_on_close, refresh_metadata_on_err, reset_backoff_on_connect",
    "parser._process_response": "read_buffer",
    "parser.receive_bytes": "data",
    "producer._accumulator": None,
    "producer._closed": None,
    "producer._sender": None,
    "producer._sender._send_producer_data": "now",
    "producer._sender.force_close": "",
    "producer._sender.wakeup": "",
    "producer._transaction_manager": None,
    "producer._transaction_manager.is_transactional": "",
    "producer._transaction_manager.maybe_add_partition_to_transaction": "topic_partition",
    "producer.close": "timeout, null_logger",
    "records._builder": None,
    "records.append": "timestamp, key, value, headers",
    "self._future.is_done": None,
    "self._future.value": None,
    "self._future.wait": "timeout",
    "super().__init__": "net, manager, configs",
    "super().await_ready": "node_id, timeout_ms",
    "super().poll": "timeout_ms, future",
    "transaction.first_offset": None,
    "transaction.producer_id": None,
    "transport._sock": None,
    "transport._sock_recv": "",
    "transport.is_closing": "",
}


def nodes(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kind)]


def used_by_seams():
    imports = [node for node in nodes(SEAMS, ast.ImportFrom) if node.module.startswith("kafka.")]
    imported = {alias.name for node in imports if node.module != "kafka.errors" for alias in node.names}
    attributes = [node for node in nodes(SEAMS, ast.Attribute) if ast.unparse(node.value) not in NOT_THE_CLIENTS]
    return imported | set(map(ast.unparse, attributes))


def parameters(found):
    return ", ".join(inspect.signature(found).parameters) if callable(found) else None


@pytest.fixture(scope="module")
def variables():
    """A real object for each variable of seams.py. The clients point at a socket that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as silent, closing(NetworkSelector()) as selector:
        config = {"bootstrap_servers": f"127.0.0.1:{silent.getsockname()[1]}", "api_version": (4, 0)}
        consumer, producer = KafkaConsumer(group_id="group", **config), KafkaProducer(**config)
        manager = KafkaConnectionManager(selector, **config, metrics=None)
        seams.fetch_whole(SimpleNamespace(_fetcher=SimpleNamespace()))  # as any earlier test may have done
        records = MemoryRecordsBuilder(2, 0, 1)
        batch = ProducerBatch(TopicPartition("topic", 0), records)
        # Lazy, so that a private name that has moved fails its own test and not this fixture.
        aliases = {
            "fetcher": "consumer._fetcher",
            "coordinator": "consumer._coordinator",
            "accumulator": "producer._accumulator",
            "builder": "records._builder",
        }
        objects = vars(seams) | {
            "consumer": consumer,
            "producer": producer,
            "manager": manager,
            "super()": KafkaNetClient(selector, manager),
            "connection": KafkaConnection(selector),
            "transport": KafkaTCPTransport(selector, silent),
            "parser": KafkaProtocol(),
            "fetched": MemoryRecords(b""),
            "transaction": FetchResponse.FetchableTopicResponse.PartitionData.AbortedTransaction(),
            "records": records,
            "batch": batch,
            "self": SimpleNamespace(_future=batch.produce_future),
        }
        yield aliases, objects
        consumer.close(timeout_ms=0)
        producer.close(timeout=0)


def test_the_table_lists_exactly_what_seams_uses():
    assert used_by_seams() == set(USED)


@pytest.mark.parametrize("name", USED)
def test_the_client_still_has(name, variables):
    aliases, objects = variables
    variable, *attributes = name.split(".")
    variable, *path = aliases.get(variable, variable).split(".")
    found = objects[variable]
    for attribute in path + attributes:
        assert hasattr(found, attribute), f"seams.py uses {name}, but {type(found).__name__} has no {attribute}"
        found = getattr(found, attribute)
    assert parameters(found) == USED[name], f"seams.py uses {name}, whose parameters have changed"


def test_a_whole_fetch_can_stand_in_for_partition_records(variables):
    theirs = variables[1]["consumer"]._fetcher.PartitionRecords(0, None, MemoryRecords(b""))
    ours = seams._WholeFetch(0, None, MemoryRecords(b""), None, None)
    for name in [name for name in dir(ours) if not name.startswith("_")]:
        assert hasattr(theirs, name), f"seams.py provides PartitionRecords.{name}, which the client no longer has"
        assert parameters(getattr(theirs, name)) == parameters(getattr(ours, name)), f"PartitionRecords.{name} changed"


def test_large_records_stay_in_our_frames_and_other_consumers_still_get_bytes(variables):
    topic, records = FetchResponse.FetchableTopicResponse, bytes(range(256)) * 1000
    parts = [topic.PartitionData(records=records), topic.PartitionData(records=records[:100])]
    encoded = FetchResponse(responses=[topic(topic="events", partitions=parts)]).encode(12)
    frame = Frame(len(encoded))
    frame.view[:] = encoded
    for source, kind in [(frame, memoryview), (encoded, bytes)]:
        large, small = (part.records for part in FetchResponse.decode(source, 12).responses[0].partitions)
        assert (type(large), type(small), large, small) == (kind, bytes, records, records[:100])


@pytest.mark.parametrize("path", sorted(set(SEAMS.parent.glob("*.py")) - {SEAMS}), ids=lambda path: path.name)
def test_no_other_module_uses_a_private_name(path):
    """The import rules in pyproject.toml keep kafka-python out of every other folder."""
    names = [node.attr for node in nodes(path, ast.Attribute) if ast.unparse(node.value) != "self"]
    names += [alias.name for node in nodes(path, ast.ImportFrom) for alias in node.names]
    assert [name for name in names if name.startswith("_") and not name.endswith("__")] == []
