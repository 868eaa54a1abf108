"""Drift: when errors or predictions changed, found by river's ADWIN on the timeline, and which features moved."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
from river.drift import ADWIN

from stream_nb.data.arrays import Floats, Ints
from stream_nb.data.batch import LabelledBatch
from stream_nb.model.classifier import Classifier
from stream_nb.model.kinds.readings import NO_EVIDENCE
from stream_nb.model.settings import NUMERIC_KINDS, TEXT_KINDS, ModelSettings
from stream_nb.model.stats.clusters import COUNT, MEAN, SQUARES
from stream_nb.model.stats.counts import Counts
from stream_nb.model.stats.statistics import Statistics
from stream_nb.quality.live import Interval
from stream_nb.quality.tally import UNDECIDED

LEAST_RISE, LEAST_SHIFT = 0.02, 0.1  # the smallest changes that raise an alarm: in errors, and in a class's share
LEAST_DEVIATIONS, LEAST_VARIATION = 0.1, 0.05  # the smallest moves that are named, beyond what chance gives
CLASSES_WATCHED, TERMS_COMPARED, MOVES_SHOWN = 10, 50, 10
_MOST_VALUES = 40_000  # fed to one detector. Feeding fewer values than events only makes it more cautious.
_HINDSIGHT = 200  # values after a detection that help to locate the change

_Fractions = list[tuple[int, int]]  # numerators and denominators


@dataclass(frozen=True)
class Alarm:
    time: datetime  # the change had happened by this time
    steady_until: datetime
    label: str | None  # the class whose share of the predictions shifted; None if errors rose
    before: float
    after: float
    lasting: bool  # the rate has not gone back since

    @property
    def subject(self) -> str:
        return "errors" if self.label is None else f"predictions of {self.label!r}"

    def __str__(self) -> str:
        change = f"{'rose' if self.after > self.before else 'fell'} from {self.before:.0%} to {self.after:.0%}"
        return f"{self.subject} {change} at {self.time:%Y-%m-%d %H:%M:%S} UTC{'' if self.lasting else ', for a while'}"

    def last_before(self, checkpoints: Mapping[int, int]) -> int | None:
        """The last version saved by `steady_until`, or else the first saved before `time`. Times are in ms."""
        earlier = [version for version, at_ms in checkpoints.items() if _time(at_ms) < self.time]
        surely = (version for version in earlier if _time(checkpoints[version]) <= self.steady_until)
        return max(surely, default=min(earlier, default=None))


@dataclass(frozen=True)
class Move:
    feature: str
    distance: float
    measure: str  # "standard deviations" or "total variation"


def alarms(timelines: Sequence[Sequence[Interval]]) -> list[Alarm]:
    """The alarms in the partitions' timelines, oldest first."""
    merged = sorted(((i, p) for p, timeline in enumerate(timelines) for i in timeline), key=lambda x: x[0].time_ms)
    intervals, partitions = [i for i, _ in merged], np.array([p for _, p in merged], np.int64)
    times = np.array([(i.began_ms, i.time_ms) for i in intervals], np.int64).reshape(-1, 2)
    predicted: Counter[str] = Counter()
    for interval in intervals:
        predicted.update(interval.predicted)
    del predicted[UNDECIDED]  # it is no class, and already counts among the errors
    errors = _rate_alarms(None, times, partitions, [(i.errors, i.events) for i in intervals])
    found = [alarm for alarm in errors if alarm.after - alarm.before >= LEAST_RISE]
    for label, _ in predicted.most_common(CLASSES_WATCHED):
        counts = [(i.predicted.get(label, 0), sum(i.predicted.values())) for i in intervals]
        shifts = _rate_alarms(label, times, partitions, counts)
        found += (alarm for alarm in shifts if abs(alarm.after - alarm.before) >= LEAST_SHIFT)
    return sorted(found, key=lambda alarm: alarm.time)


def _rate_alarms(label: str | None, times: Ints, partitions: Ints, counts: _Fractions) -> Iterator[Alarm]:
    """An alarm for every change in a rate. Each interval has its first and last time, a partition and a count."""
    hits, totals = np.array(counts, np.float64).reshape(-1, 2).T
    if not totals.any():
        return
    # Subtract each partition's mean rate: if each holds one class, alternating between them would look like drift.
    rates = hits / np.maximum(totals, 1)
    levels = np.bincount(partitions, hits) / np.maximum(np.bincount(partitions, totals), 1)
    centred = np.clip(rates - levels[partitions] + hits.sum() / totals.sum(), 0, 1)
    # Each interval is repeated once for each of its events, up to a limit.
    repeated = np.arange(len(times)).repeat(np.minimum(totals, _MOST_VALUES // len(times) + 1).astype(np.int64))
    stretches = _without_transitions(np.split(repeated, list(_changes(centred[repeated]))), centred, len(levels))
    for earlier, later in pairwise(stretches):
        before, after = _mean_rates(rates, partitions, earlier, later)
        mean = (before + after) / 2
        if (after - before) ** 2 <= 16 * mean * (1 - mean) * (1 / len(earlier) + 1 / len(later)):
            continue  # within four standard errors, so only the mix of partitions changed
        then, now = _mean_rates(rates, partitions, earlier, stretches[-1])
        lasting = (now - then) * (after - before) > (after - before) ** 2 / 2
        # An interval's end moves as later ones are joined on, so the date is the first beginning after the change.
        steady_ms, began = int(times[earlier[-1], 1]), times[later, 0]
        changed_ms = int(began[began >= steady_ms].min(initial=times[later[0], 1]))
        yield Alarm(_time(changed_ms), _time(steady_ms), label, before, after, lasting)


def _changes(rates: Floats) -> Iterator[int]:
    """The position of each change. ADWIN detects one, and then starts afresh from it."""
    detector, start = ADWIN(), 0
    values = np.diff(np.floor(rates.cumsum() + 0.5), prepend=0).tolist()  # 0 or 1, evenly spread
    for stop, value in enumerate(values, 1):
        detector.update(value)
        if detector.drift_detected:
            start += _best_split(rates[start : stop + _HINDSIGHT], stop - start)
            yield start
            detector = ADWIN()
            for again in values[start:stop]:
                detector.update(again)


def _best_split(rates: Floats, before: int) -> int:
    """The position, below `before`, where a step in the mean explains most of the variance."""
    left = np.arange(1, max(before, 2))
    return (
        int(((rates - rates.mean()).cumsum()[: len(left)] ** 2 / (left * np.maximum(len(rates) - left, 1))).argmax())
        + 1
    )


def _without_transitions(stretches: list[Ints], rates: Floats, partitions: int) -> list[Ints]:
    """Partitions meet one change in turn. The few intervals in which they do would make it look like two."""
    steps = np.diff([rates[each].mean() for each in stretches])
    onward = [False, *(steps[:-1] * steps[1:] > 0), False]
    return [each for each, on in zip(stretches, onward, strict=False) if not on or each[-1] - each[0] >= 2 * partitions]


def _mean_rates(rates: Floats, partitions: Ints, *stretches: Ints) -> list[float]:
    """The mean rate of each stretch of intervals, over the same mix of partitions."""
    sizes = np.array([np.bincount(partitions[each], minlength=partitions.max() + 1) for each in stretches])
    shares = sizes.sum(axis=0) * sizes.all(axis=0)
    weights = shares / max(shares.sum(), 1) / np.maximum(sizes, 1)
    return [float(rates[each] @ weight[partitions[each]]) for each, weight in zip(stretches, weights, strict=True)]


def _time(ms: int) -> datetime:
    return datetime.fromtimestamp(min(max(ms, 0) / 1000, 2.5e11), UTC)


def moved(then: Statistics, events: LabelledBatch, settings: ModelSettings) -> list[Move]:
    """The features in which `events` differ most from `then`, and by more than chance."""
    now = Statistics()
    now.learn(events, settings)
    labels = [label for label in now.classes if label in then.classes]
    names = tuple(name for name in now.features if name in then.features)
    if not labels or not names:
        return []
    old_features, old_classes = then.features.find(names), then.classes.find(labels)
    features, classes = now.features.find(names), now.classes.find(labels)
    before, after = (Classifier(each, settings).likelihoods for each in (then, now))
    old_moments = then.moments.within(old_features, old_classes, before.estimates.fences(old_features))
    moments = now.moments.within(features, classes, after.estimates.fences(features))
    units = then.unit, now.unit / float(events.weights.mean())  # of their weights, in events
    moves = []
    for i, kind in enumerate(before.readings.of_numbers(names)):
        if kind in NUMERIC_KINDS:
            moves.append(Move(names[i], _mean_shift(old_moments[i], moments[i], units), "standard deviations"))
    for i, reading in enumerate(before.readings.of_strings(names)):
        old, new = (each.words if reading in TEXT_KINDS else each.categories for each in (then, now))
        if reading not in NO_EVIDENCE and old.distinct[old_features[i]] and new.distinct[features[i]]:
            tables = _common_terms(old, old_features[i], old_classes, new, features[i], classes)
            moves.append(Move(names[i], _variation(tables[0] * units[0], tables[1] * units[1]), "total variation"))
    return sorted((move for move in moves if move.distance > 0), key=lambda move: -move.distance)[:MOVES_SHOWN]


def _mean_shift(then: Floats, now: Floats, units: tuple[float, float]) -> float:
    """In standard deviations, from moments of (classes, 6). A changed constant scores 1,000."""
    both = (then[:, COUNT] > 0) & (now[:, COUNT] > 0)
    then, now = then[both], now[both]
    m, n, step = then[:, COUNT] * units[0], now[:, COUNT] * units[1], np.abs(now[:, MEAN] - then[:, MEAN])
    variance = (then[:, SQUARES] * units[0] + now[:, SQUARES] * units[1]) / np.maximum(m + n - 2, (m + n) / 4)
    shifts = step / np.maximum(np.sqrt(variance), step / 1000 + 1e-300)
    return _beyond_chance(shifts, np.sqrt(1 / m + 1 / n), n * (m + n > 5), LEAST_DEVIATIONS)


def _common_terms(
    then: Counts, old_feature: int, old_classes: Ints, now: Counts, feature: int, classes: Ints
) -> list[Floats]:
    """The commonest terms' weights, (terms, classes), then and now. The rest are one term, as a sample has few."""
    terms = now.terms_of(feature)
    terms = terms[np.argsort(-now.by_class(terms, classes).sum(axis=0), kind="stable")[:TERMS_COMPARED]]
    old_terms = then.terms(np.full(len(terms), old_feature), now.vocabulary.pairs[terms, 1] << now.shifts[feature])
    tables = then.by_class(old_terms, old_classes).T, now.by_class(terms, classes).T
    totals = then.by_feature(np.array([old_feature]), old_classes), now.by_feature(np.array([feature]), classes)
    return [np.vstack([t, np.maximum(total - t.sum(axis=0), 0)]) for t, total in zip(tables, totals, strict=True)]


def _variation(then: Floats, now: Floats) -> float:
    both = then.any(axis=0) & now.any(axis=0)
    then, now = then[:, both], now[:, both]
    m, n = then.sum(axis=0), now.sum(axis=0)
    shares = (then + now) / (m + n)
    errors = np.sqrt(shares * np.maximum(1 - shares, 0) * (1 / m + 1 / n))
    return _beyond_chance(np.abs(now / n - then / m) / 2, errors / 2, n, LEAST_VARIATION)


def _beyond_chance(steps: Floats, errors: Floats, events: Floats, least: float) -> float:
    """The sum of the steps, averaged over classes by their events; or 0, if sampling alone could have made it.

    By chance a step's size is half-normal, with a mean of 0.8 standard errors and a deviation of 0.6.
    """
    weights = events / max(events.sum(), 1e-300)
    distance, noise = float((steps * weights).sum()), errors * weights
    return distance if distance - 0.8 * noise.sum() > max(least, 5 * 0.6 * np.sqrt((noise**2).sum())) else 0.0
