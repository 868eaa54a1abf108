"""Accuracy of the adaptive model's published predictions on four partitions, beside `evaluate` at the same delay.

    python -m benchmarks.drift 127.0.0.1:9092 stream.csv [EVENTS_PER_S]

Each event is sent to be scored and, 0.1 s later, to be learned. The delay is then measured: how many events were
sent before each prediction's event that its model had not learned.
"""

import json
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

from stream_nb.files import Layout, read_events
from tests.support.commands import Processes, cli, stop_cleanly
from tests.support.peer import Peer, wait_until


def main(brokers, file, rate="500"):
    name, peer, rate = f"drift-{uuid.uuid4().hex[:6]}", Peer(brokers), int(rate)
    events = [json.loads(value) for chunk in read_events(file, Layout()) for value in chunk.events.values.tolist()]
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        config = Path(folder) / "adaptive.toml"
        config.write_text("[model]\nadaptive = true")
        members = [
            processes.start(role, "-b", brokers, "--name", name, "--config", config) for role in ("learn", "score")
        ]
        wait_until(lambda: "partitions" in members[0].log() and "waiting" in members[1].log())
        producer, start, late = peer.producer(), time.monotonic(), rate // 10
        for i in range(len(events) + late):
            time.sleep(max(start + i / rate - time.monotonic(), 0))
            if i < len(events):
                producer.produce(f"{name}.unlabelled", json.dumps({"id": i, "features": events[i]["features"]}), str(i))
            if i >= late:
                producer.produce(f"{name}.labelled", json.dumps(events[i - late]), str(i - late))
            producer.poll(0)
        producer.flush()
        wait_until(lambda: len(peer.read(f"{name}.predictions")) == len(events))
        stop_cleanly(*members)
        predictions = peer.read_json(f"{name}.predictions")
        accuracy = statistics.mean(p["label"] == events[p["id"]]["label"] for p in predictions)
        delay = round(statistics.median(p["id"] - p["model_version"] for p in predictions))
        offline = cli("evaluate", file, "--config", config, "--label-delay", delay, "--json").json["accuracy"]
    print(f"median delay {delay} events: published {accuracy:.1%}, evaluate {offline:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
