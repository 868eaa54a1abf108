"""Real brokers for tests: a given one, a container, or the jars."""

import os
from contextlib import closing, contextmanager
from pathlib import Path

import docker
import yaml

from stream_nb.devtools.broker import Broker, free_port
from stream_nb.devtools.broker.jars import kafka_jars
from stream_nb.devtools.broker.java import find_java
from stream_nb.devtools.broker.log import READY
from stream_nb.errors import Refusal
from tests.support.needs import lacking

QUICK_KAFKA = {
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "log.initial.task.delay.ms": 100,
    "log.retention.check.interval.ms": 1000,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
}
QUICK_JAVA = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms128m")


def require_jars():
    """Make sure that a broker can run as a child process."""
    try:
        find_java()
        kafka_jars()
    except Refusal as refusal:
        lacking(str(refusal))


def local_broker(data_dir, properties=None, *, port=None, **arguments):
    """A `Broker` that is tuned for tests and not yet started."""
    require_jars()
    properties = QUICK_KAFKA | (properties or {})
    return Broker(data_dir, port or free_port(), properties, **{"java_options": QUICK_JAVA, **arguments})


@contextmanager
def any_broker(data_dir):
    """The address of a running broker."""
    if address := os.environ.get("STREAM_NB_TEST_BROKER"):
        yield address
    elif _docker_runs():
        with _container(port := free_port()):
            yield f"127.0.0.1:{port}"
    else:
        broker = local_broker(data_dir)
        broker.start()
        try:
            yield broker.address
        finally:
            broker.kill()


def _docker_runs():
    try:
        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except docker.errors.DockerException, OSError:
        return False


def _container(port):
    """The Compose file's broker. testcontainers' own Kafka class cannot run that image."""
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    service = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]["kafka"]
    quick = {"KAFKA_" + key.upper().replace(".", "_"): value for key, value in QUICK_KAFKA.items()}
    listeners = {"KAFKA_ADVERTISED_LISTENERS": f"CONTAINERS://localhost:29092,HOST://127.0.0.1:{port}"}
    container = DockerContainer(service["image"])
    container.ports["9092"] = ("127.0.0.1", port)  # `with_bind_ports` would publish it on every interface
    for key, value in (service["environment"] | quick | listeners).items():
        container.with_env(key, str(value))
    return container.waiting_for(LogMessageWaitStrategy(READY))
