"""The labelled topic replayed record by record, without the learner's decoder or statistics, so as to check them."""

import random
import sys
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from river.naive_bayes import GaussianNB

from stream_nb.codec import mapping as places
from stream_nb.codec.validation import validate_record
from stream_nb.data.events import LabelledEvent, UnlabelledEvent
from stream_nb.data.strings import is_numeral, numeral
from stream_nb.data.values import MAX_MAGNITUDE, Features, Symbol, Value, number_text
from stream_nb.model.kinds.conform import conform_one
from stream_nb.model.kinds.number_rules import CODE, suggestion_of
from stream_nb.model.settings import ModelSettings
from stream_nb.model.stats.statistics import MAX_EVENT_WORDS
from stream_nb.service.published import PublishedModel
from stream_nb.service.snapshots.shard import MOST_CORRECTIONS, Limits, Shard, corrected
from stream_nb.service.topics import address_of
from stream_nb.settings import Settings
from stream_nb.settings.fields import Fields
from stream_nb.settings.skips import Skipped, fields_to_match
from stream_nb.transport import Span, Transport, read_spans

PROBES = 1000


class Column:
    """The numbers that one feature has, and the events that have them."""

    def __init__(self) -> None:
        self.rows, self.values = array("q"), array("d")


class History:
    """The events that a model should have learned."""

    def __init__(self, settings: ModelSettings, codes: Collection[str] = ()) -> None:
        """`codes` are the features whose numerals the model reads as categories."""
        self.settings, self.codes = settings, codes
        self.of_format_2: set[int] = set()  # the events that were counted by the rules of snapshot format 2
        self.amounts: defaultdict[str, Column] = defaultdict(Column)  # the features of kind "counts"
        self.labels: list[str] = []
        self.weights, self._times_ms = array("d"), array("d")
        self.columns: defaultdict[str, Column] = defaultdict(Column)
        self.symbols: defaultdict[str, dict[int, Symbol]] = defaultdict(dict)  # by feature, then by event
        self.probes: list[dict[str, Any]] = []  # the Gaussian features of a uniform sample of the events
        self.river = GaussianNB()  # learns as the events pass, as it would in a stream
        self.forgets = False
        self.limited = False  # whether a limit kept a class or a feature out
        self._random = random.Random(0)

    def add(self, features: Features, label: str, weight: float, time_ms: float, of_format_2: bool = False) -> None:
        row, numbers, amounts = len(self.labels), dict[str, float](), dict[str, float]()
        self.labels.append(sys.intern(label))
        self.weights.append(weight)
        self._times_ms.append(time_ms)
        self.of_format_2.update([row] * of_format_2)
        for name, given in features.items():
            for value in [given] if of_format_2 else self._both_ways(name, given):
                if isinstance(value, float):
                    (amounts if self.settings.numeric_kind(name) == "counts" else numbers)[name] = value
                elif value is not None:
                    self.symbols[name][row] = value
        scale = MAX_EVENT_WORDS / max(sum(amounts.values()), MAX_EVENT_WORDS)
        for columns, values, factor in ((self.columns, numbers, 1.0), (self.amounts, amounts, scale)):
            for name, number in values.items():
                columns[name].rows.append(row)
                columns[name].values.append(number * factor)
        self.river.learn_one(numbers, label)  # type: ignore[arg-type]
        if (place := row if row < PROBES else self._random.randrange(row + 1)) < PROBES:
            self.probes[place : place + 1] = [{name: numbers[name] for name in numbers if self.is_gaussian(name)}]

    def forget(self, half_life_ms: float) -> None:
        """Decay each weight by its age. No weight reaches 0, because scikit-learn would divide by it."""
        times = np.asarray(self._times_ms)
        weights = np.asarray(self.weights) * np.exp2((times - times.max(initial=-np.inf)) / half_life_ms)
        self.weights, self.forgets = array("d", np.maximum(weights, 1e-200)), True

    def is_gaussian(self, name: str) -> bool:
        return self.settings.numeric_kind(name) == "gaussian" and name not in self.codes

    def classes(self) -> dict[str, float]:
        """The total weight of each label."""
        labels, classes = np.unique(np.array(self.labels, object), return_inverse=True)
        return dict(zip(labels.tolist(), np.bincount(classes, self.weights).tolist(), strict=True))

    def _both_ways(self, name: str, value: Value) -> list[Value]:
        """An undeclared value that may be a code or a quantity counts as both."""
        if name in self.settings.features or self.settings.numeric == "counts":
            return [value]
        if isinstance(value, float):
            return [value, number_text(value)] if suggestion_of(name) == CODE and value.is_integer() else [value]
        if isinstance(value, str) and is_numeral(value) and abs(number := numeral(value)) <= MAX_MAGNITUDE:
            return [number, value] if value.strip(" -").isdecimal() else [number]
        return [value]


class _ShardFilter:
    """Applies the declared kinds, and one shard's limits on classes and features, as its learner did."""

    def __init__(self, limits: list[Limits], settings: ModelSettings) -> None:
        self._limits, self._settings = limits, settings
        self._classes: set[str] = set()
        self._features: set[str] = set()
        self.limited = False

    def admit(self, event: LabelledEvent, offset: int) -> Features | None:
        """The features that the learner learned, or None if it did not learn the event."""
        if not event.weight or (present := self._read(event.features)) is None:
            return None
        limits = next(limits for limits in reversed(self._limits) if limits.offset <= offset)
        if event.label not in self._classes and len(self._classes) >= limits.classes:
            self.limited = True
            return None
        self._classes.add(event.label)
        if new := present.keys() - self._features:
            self._features.update(sorted(new)[: max(limits.features - len(self._features), 0)])
            self.limited |= not new <= self._features
            return {name: value for name, value in present.items() if name in self._features}
        return present

    def _read(self, features: Features) -> Features | None:
        try:
            return {name: v for name, v in conform_one(features, self._settings).items() if v is not None}
        except ValueError:
            return None


class _Skips:
    def __init__(self, skips: list[Skipped], fields: Fields) -> None:
        self._skips, self._id_name, matched = skips, fields.id, fields_to_match(skips, fields)
        self._mapping = places.Mapping(matched, labelled=False) if matched else None

    def cover(self, event: LabelledEvent, value: bytes | None, partition: int, offset: int, sent_ms: int) -> bool:
        found = validate_record(value, self._mapping) if self._mapping else None
        values = {self._id_name: found.id} | found.features if isinstance(found, UnlabelledEvent) else {}
        own_ms = sent_ms if event.timestamp is None else event.timestamp
        return any(
            skip.covers(partition, offset, sent_ms)
            and skip.covers_event_time(own_ms)
            and all(skip.covers_value(name, values.get(name)) for name in skip.where)
            for skip in self._skips
        )


def gaps(transport: Transport, topic: str, shards: Mapping[int, Shard]) -> list[str]:
    """The reasons, if any, why the records that the shards learned cannot be replayed."""
    topic_id, spans = transport.describe(topic).id, transport.spans(topic)
    if any(shard.topic_id != topic_id for shard in shards.values()):
        return ["the topic no longer holds the model's history: it is another topic, or was created again"]
    if any(len(shard.corrections) > MOST_CORRECTIONS for shard in shards.values()):
        return ["too many records were stamped in the future to keep track of: set the producers' clocks right"]
    return [
        f"the topic no longer holds the whole history: partition {p} has offsets {spans[p].start} to {spans[p].end}, "
        f"and the model covers {shard.first_offset} to {shard.next_offset}"
        for p, shard in shards.items()
        if shard.first_offset < shard.next_offset
        and (spans[p].start > shard.first_offset or spans[p].end < shard.next_offset)
    ]


def replay(
    transport: Transport,
    service: Settings,
    published: PublishedModel,
    history: History,
    on_progress: Callable[[int, int], None],
) -> None:
    """Add to `history` the events that the published shards cover."""
    shape, settings, address = published.shape, history.settings, address_of(transport, service)
    # A shard of another shape was read under other settings and learned nothing, so it has no history.
    shards = {p: shard for p, shard in published.shards.items() if shard.shape == shape}
    filters = {p: _ShardFilter(shard.limits, settings) for p, shard in shards.items()}
    spans = {p: Span(shard.first_offset, shard.next_offset) for p, shard in shards.items()}
    skips = _Skips([Skipped(**each) for each in shape.get("skip", ())], published.places)
    mapping = places.Mapping(published.places, labelled=True)
    done, total = 0, sum(end - start for start, end in spans.values())
    for fetched in read_spans(transport, service.labelled_topic, spans):
        records = fetched.addressed_to(address)
        shard, counted_ms = shards[records.partition], records.timestamps_ms.copy()
        for first, stop, now_ms in shard.corrections:
            rows = slice(*records.offsets.searchsorted([first, stop]))
            counted_ms[rows] = corrected(counted_ms[rows], now_ms)
        columns = records.offsets.tolist(), records.timestamps_ms.tolist(), counted_ms.tolist(), records.values.tolist()
        for offset, sent_ms, latest_ms, value in zip(*columns, strict=True):
            event = validate_record(value, mapping)
            if not isinstance(event, LabelledEvent) or skips.cover(event, value, shard.partition, offset, sent_ms):
                continue
            if (features := filters[records.partition].admit(event, offset)) is not None:
                time_ms = latest_ms if event.timestamp is None else min(event.timestamp, latest_ms)
                history.add(features, event.label, event.weight, time_ms, offset < shard.upgraded_at)
        done += len(records)
        on_progress(done, total)
    history.limited = any(each.limited for each in filters.values())
    if settings.half_life_ms:
        history.forget(settings.half_life_ms)
