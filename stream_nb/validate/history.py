"""The labelled topic replayed record by record, through the contracts and with none of the learner's own code."""

import random
import sys
from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from river.naive_bayes import GaussianNB

from stream_nb.codec.authority import Rejection, judge
from stream_nb.events import LabelledEvent
from stream_nb.shard import Limits, Shard
from stream_nb.transport import Span, Transport, read_spans

PROBES = 1000


class Column:
    """The values that one feature has, and the events that have them."""

    def __init__(self) -> None:
        self.rows, self.values = array("q"), array("d")


class History:
    """What a model should have learned."""

    def __init__(self) -> None:
        self.labels: list[str] = []
        self.weights = array("d")
        self.columns: defaultdict[str, Column] = defaultdict(Column)
        self.probes: list[dict[str, Any]] = []  # a uniform sample of the events, to compare posteriors on
        self.river = GaussianNB()  # learns as the events pass, as it would in a stream
        self._random = random.Random(0)

    def add(self, features: dict[str, Any], label: str, weight: float) -> None:
        row = len(self.labels)
        self.labels.append(sys.intern(label))
        self.weights.append(weight)
        self.river.learn_one(features, label)  # type: ignore[arg-type]
        for name, value in features.items():
            column = self.columns[name]
            column.rows.append(row)
            column.values.append(value)
        if row < PROBES:
            self.probes.append(features)
        elif (place := self._random.randrange(row + 1)) < PROBES:
            self.probes[place] = features


class _Admission:
    """One shard's limits on classes and features."""

    def __init__(self, limits: list[Limits]) -> None:
        self._limits = limits
        self._classes: set[str] = set()
        self._features: set[str] = set()

    def admit(self, event: LabelledEvent, offset: int) -> dict[str, Any] | None:
        """The features that count, or None if the event does not."""
        limits = next(limits for limits in reversed(self._limits) if limits.offset <= offset)
        if not event.weight or (event.label not in self._classes and len(self._classes) >= limits.classes):
            return None
        self._classes.add(event.label)
        present = {name: value for name, value in event.features.items() if value is not None}
        if new := present.keys() - self._features:
            self._features.update(sorted(new)[: max(limits.features - len(self._features), 0)])
            return {name: value for name, value in present.items() if name in self._features}
        return present


def gaps(transport: Transport, topic: str, shards: Mapping[int, Shard]) -> list[str]:
    """Why the topic can no longer show what the shards were learned from."""
    topic_id, spans = transport.describe(topic).id, transport.spans(topic)
    if any(shard.topic_id != topic_id for shard in shards.values()):
        return ["the topic no longer holds the model's history: it is another topic, or was created again"]
    return [
        f"the topic no longer holds the whole history: partition {p} has offsets {spans[p].start} to {spans[p].end}, "
        f"and the model covers {shard.first_offset} to {shard.next_offset}"
        for p, shard in shards.items()
        if shard.first_offset < shard.next_offset
        and (spans[p].start > shard.first_offset or spans[p].end < shard.next_offset)
    ]


def replay(
    transport: Transport, topic: str, shards: Mapping[int, Shard], on_progress: Callable[[int, int], None]
) -> History:
    history, admissions = History(), {p: _Admission(shard.limits) for p, shard in shards.items()}
    spans = {p: Span(shard.first_offset, shard.next_offset) for p, shard in shards.items()}
    done, total = 0, sum(end - start for start, end in spans.values())
    for records in read_spans(transport, topic, spans):
        for offset, value in zip(records.offsets.tolist(), records.values.tolist(), strict=True):
            event = judge(value, LabelledEvent)
            if isinstance(event, Rejection):
                continue
            if (features := admissions[records.partition].admit(event, offset)) is not None:
                history.add(features, event.label, event.weight)
        done += len(records)
        on_progress(done, total)
    return history
