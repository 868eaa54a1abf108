"""Accuracy of the adaptive model's published predictions on four partitions, beside `evaluate` at the same delay.

Each event of the --data file is sent to be scored and, 0.1 s later, to be learned. The delay is then measured: how
many events were sent before each prediction's event that its model had not learned.
"""

import json
import statistics
import time

from benchmarks.bench import Figure
from stream_nb.files import Layout, read_events
from tests.support.commands import cli, stop_cleanly
from tests.support.peer import wait_until

RATE = 1000


def run(bench):
    name, peer, chunks = bench.new_name(), bench.peer, read_events(bench.data, Layout())
    events = [json.loads(value) for chunk in chunks for value in chunk.events.values.tolist()]
    config = bench.folder / "adaptive.toml"
    config.write_text("[model]\nadaptive = true")
    members = [
        bench.start(role, "-b", bench.brokers, "--name", name, "--config", config) for role in ("learn", "score")
    ]
    wait_until(lambda: "partitions" in members[0].log() and "waiting" in members[1].log())
    producer, start, late = peer.producer(), time.monotonic(), RATE // 10
    for i in range(len(events) + late):
        time.sleep(max(start + i / RATE - time.monotonic(), 0))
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
    offline = cli("evaluate", bench.data, "--config", config, "--label-delay", delay, "--json").json["accuracy"]
    yield Figure(
        f"errors at a median delay of {delay} events", 100 - 100 * accuracy, "%", "evaluate", 100 - 100 * offline
    )
