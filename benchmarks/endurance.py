"""Resident memory of a learner and a scorer, and the size of the model topic, over 20 million events (8 GB of disk).

python -m benchmarks.endurance 127.0.0.1:9092
"""

import json
import re
import sys
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

from stream_nb.feed import Feeder
from stream_nb.records import Messages
from stream_nb.runtime.topics import create_topics
from stream_nb.service import Service
from stream_nb.settings import Settings
from tests.support.commands import Processes
from tests.support.data import blobs
from tests.support.peer import Peer, wait_until

MILLIONS = 20


def resident_mb(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def main(brokers):
    name, peer = f"endurance-{uuid.uuid4().hex[:6]}", Peer(brokers)
    settings = Settings(bootstrap_servers=brokers, name=name, labelled_topic=name, unlabelled_topic=name)
    events = blobs(50_000, width=20, classes=5)
    for event in events:
        event["features"] = {feature: round(value, 4) for feature, value in event["features"].items()}
    events = Messages.of([(None, json.dumps(event, separators=(",", ":")).encode()) for event in events])
    flags = ["-b", brokers, "--name", name, "--labelled-topic", name, "--unlabelled-topic", name]
    with (
        tempfile.TemporaryDirectory() as folder,
        Processes(Path(folder)) as processes,
        closing(Service(settings).connect()) as transport,
    ):
        create_topics(transport, settings)
        feeder, members = Feeder(transport, name), [processes.start(role, *flags) for role in ("learn", "score")]
        groups = settings.learner_group, settings.scorer_group
        for million in range(1, MILLIONS + 1):
            while feeder.acknowledged < million * 1_000_000:
                sum(feeder.send(events))
            wait_until(
                lambda: all(sum(transport.group_offsets(g, name).values()) == feeder.acknowledged for g in groups)
            )
            live = {record.key(): len(record.value() or b"") for record in peer.read(settings.model_topic)}
            print(
                million, *(f"{resident_mb(member):.0f} MB" for member in members), f"{sum(live.values()):,} bytes live"
            )
    for topic in (name, settings.predictions_topic):
        peer.delete(topic)


if __name__ == "__main__":
    main(sys.argv[1])
