"""stream-nb with a trap: on SIGUSR1 it reads `POINT SIGNAL` from $TRAP_FILE, and sends itself that signal there."""

import faulthandler
import os
import signal
import sys
from pathlib import Path

from kafka import KafkaProducer

from stream_nb.cli import main
from stream_nb.service.joiner.store import EntryStore
from stream_nb.service.learner import saving
from stream_nb.service.snapshots.index import SnapshotIndex
from stream_nb.transport.kafka.writer import KafkaWriter

POINTS = {
    "learn": ["mid-snapshot", "before-pruning"],
    "score": ["before-offsets", "before-commit"],
    "join": ["before-offsets", "before-commit", "before-caching"],
}
TRAP = Path(os.environ.get("TRAP_FILE", ""))
armed = {}


def arm(*_):
    point, name = TRAP.read_text().split()
    armed[point] = signal.Signals[name]


def spring(point):
    if number := armed.pop(point, None):
        TRAP.unlink()
        os.kill(os.getpid(), number)


def trap_before(owner, method, point):
    original = getattr(owner, method)
    setattr(owner, method, lambda *arguments: spring(point) or original(*arguments))


def send_torn(self, topic, partition, messages, send=KafkaWriter.send):
    if "mid-snapshot" in armed and topic.endswith(".model") and len(messages) > 1 and messages.values.item(0):
        send(self, topic, partition, messages[:1])
        self.flush()
        spring("mid-snapshot")
        messages = messages[1:]
    send(self, topic, partition, messages)


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, arm)
    faulthandler.enable()
    KafkaWriter.send = send_torn
    if os.environ.get("DELTAS"):  # as if the model were large, and minutes passed in seconds
        saving.LARGE_BYTES, saving.LONGEST_INTERVAL_S = 0, 3.0
    trap_before(SnapshotIndex, "prune", "before-pruning")
    trap_before(KafkaProducer, "send_offsets_to_transaction", "before-offsets")
    trap_before(KafkaProducer, "commit_transaction", "before-commit")
    trap_before(EntryStore, "commit", "before-caching")
    sys.exit(main())
