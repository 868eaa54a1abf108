"""Transactions that have been open too long. Each blocks the read-committed consumers of its partition."""

import time

from stream_nb.errors import Interruption, Refusal
from stream_nb.service.topics import offsets_topic
from stream_nb.settings import TOPIC_KINDS, Settings
from stream_nb.transport import OpenTransaction, Transport

GRACE_S = 20  # past a transaction's timeout; Kafka looks for timed-out transactions every 10 s
SECOND_LOOK_S = 1.0
GROUP_OFFSETS = "__consumer_offsets"


def open_transaction_warnings(transport: Transport, settings: Settings) -> list[str]:
    """Checks the model's topics and its groups' offsets, as far as the cluster and the ACLs allow."""
    limit_ms = settings.transaction_timeout_ms + GRACE_S * 1000
    suspects = {found for found in _open(transport, settings) if abs(time.time() * 1000 - found.written_ms) > limit_ms}
    if not suspects:
        return []
    # Look again: a producer that sends old events stamps them with old times, but its transactions soon end.
    time.sleep(SECOND_LOOK_S)
    return [_warning(found, settings) for found in sorted(suspects & _open(transport, settings))]


def _open(transport: Transport, settings: Settings) -> set[OpenTransaction]:
    topics = {getattr(settings, f"{kind.replace('-', '_')}_topic") for kind in TOPIC_KINDS}
    found: set[OpenTransaction] = set()
    for topic in [*topics, f"{settings.name}.resent", offsets_topic(settings.scorer_group), GROUP_OFFSETS]:
        try:
            on_topic = transport.open_transactions(topic)
            if on_topic and topic == GROUP_OFFSETS:
                ours = _offsets_partitions(settings, transport.describe(topic).partitions)
                on_topic = [each for each in on_topic if each.partition in ours]
            found.update(on_topic)
        except Interruption:
            break  # some services disconnect on an unknown request; the rest of `status` reports a real outage
        except Refusal:
            continue  # the topic is missing, or the request is not authorized
    return found


def _offsets_partitions(settings: Settings, partitions: int) -> set[int]:
    joiners = [settings.joiner_group + suffix for suffix in ("", ".events", ".labels")]
    groups = [settings.scorer_group, *joiners, f"{settings.name}.resend"]
    return {abs(_java_hash(group)) % partitions for group in groups}


def _java_hash(text: str) -> int:
    """Java's String.hashCode, by which Kafka picks the partition for a group's offsets.

    >>> _java_hash("hello"), _java_hash("polygenelubricants")
    (99162322, -2147483648)
    """
    value = sum(ord(character) * 31**power for power, character in enumerate(reversed(text)))
    return int((value + 2**31) % 2**32 - 2**31)


def _warning(found: OpenTransaction, settings: Settings) -> str:
    waiting = "groups that keep their offsets there" if found.topic == GROUP_OFFSETS else "its readers"
    login = "" if settings.protocol == "PLAINTEXT" else " --command-config client.properties"
    return (
        f"a transaction of producer {found.producer_id} is still open on {found.topic} partition {found.partition} "
        f"from offset {found.start_offset}, and {waiting} wait for it: if it outlasts its producer's "
        f"transaction.timeout.ms, end it with `kafka-transactions.sh --bootstrap-server {settings.bootstrap_servers}"
        f"{login} abort --topic {found.topic} --partition {found.partition} --start-offset {found.start_offset}`"
    )
