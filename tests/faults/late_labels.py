"""The load of late labels, and the promise of `join`, checked through librdkafka and json alone."""

import json
import time
from collections import Counter, deque

WAIT_MS = 3000


def now_ms():
    return time.time_ns() // 1_000_000


class LateLabels:
    """Its output goes to topics of its own, so that the other promises are checked apart from it."""

    def __init__(self, name, default_label):
        self.events, self.labels, self.joined, self.letters = (
            f"{name}.{kind}" for kind in ("unlabelled", "labels", "joined", "unjoined")
        )
        self.flags = ["--wait", f"{WAIT_MS / 1000}s", "--labelled-topic", self.joined]
        self.flags += ["--dead-letters-topic", self.letters]
        self.flags += ["--default-label", default_label] if default_label else []
        self.default_label = default_label
        self.acknowledged_ms, self.last_sent_ms = {}, 0  # by id, of whichever side was later
        self._soon, self._too_late = deque(), deque()

    def send(self, producer, rng, id, event):
        """The event, and its label before it, soon after, too late or never."""
        fate, self.last_sent_ms = rng.randrange(5), now_ms()

        def produce(topic, id, value):
            producer.produce(topic, value, id, on_delivery=lambda *_: self.acknowledged_ms.update({id: now_ms()}))

        def label(id):
            produce(self.labels, id, json.dumps({"id": id, "label": f"l{rng.randrange(9)}"}))

        if fate == 0:
            label(id)
        produce(self.events, id, event)
        for chosen, queue, delay_ms in [((1, 2), self._soon, WAIT_MS // 3), ((3,), self._too_late, WAIT_MS + 200)]:
            if fate in chosen:
                queue.append((self.last_sent_ms + delay_ms, id))
            while queue and queue[0][0] <= self.last_sent_ms:
                label(queue.popleft()[1])

    def outcome(self, peer):
        """Asserts that nothing is wrong or doubled. Returns what is still missing, and a summary."""
        events, labels = (self._by_id(peer.read(topic)) for topic in (self.events, self.labels))
        written, letters = peer.read_json(self.joined), peer.read_json(self.letters)
        joined = {event["id"]: event for event in written}
        dead = Counter(json.loads(letter["value"])["id"] for letter in letters)
        assert len(joined) == len(written), "events doubled"
        assert len(dead) == len(letters), "dead letters doubled"
        used = {id for id, event in joined.items() if event["label"] != self.default_label}
        assert not used & dead.keys(), "labels both used and dead"
        for id, event in joined.items():
            time_ms, sent = events[id]
            label = labels[id][1]["label"] if id in used else self.default_label
            assert event == {"id": id, "features": sent["features"], "timestamp": time_ms, "label": label}
            assert id not in used or abs(labels[id][0] - time_ms) <= WAIT_MS, f"{id} was paired beyond the wait"
        for id in events.keys() & labels.keys():
            if self.acknowledged_ms[id] < min(events[id][0], labels[id][0]) + WAIT_MS:
                assert id not in dead, f"{id} and its label came in time"
                assert id in used or id not in joined, f"{id} and its label came in time"

        due_ms = self.last_sent_ms - 2 * WAIT_MS - 500  # a label may wait for its event, and then with it
        missing = {id for id, (time_ms, _) in labels.items() if time_ms < due_ms} - used - dead.keys()
        if self.default_label:
            missing |= {id for id, (time_ms, _) in events.items() if time_ms < due_ms} - joined.keys()
        return missing, (len(joined), len(used), len(dead))

    def check(self, peer):
        missing, counts = self.outcome(peer)
        assert not missing
        assert min(counts) > 0
        return "{:,} events joined, {:,} with labels; {:,} labels came too late".format(*counts)

    @staticmethod
    def _by_id(records):
        valid = [(r.timestamp()[1], json.loads(r.value())) for r in records if r.value().startswith(b"{")]
        return {value["id"]: (time_ms, value) for time_ms, value in valid}
