from datetime import UTC, datetime

import numpy as np
import pytest

from stream_nb import NaiveBayes
from stream_nb.codec.decode import Decoder
from stream_nb.quality import drift
from stream_nb.quality.live import MOST_INTERVALS, Interval, Quality
from tests.support.data import records_of


def timeline(errors, shares=0.5, size=100, seed=0, step_ms=1000):
    rng = np.random.default_rng(seed)
    counts = zip(rng.binomial(size, errors), rng.binomial(size, np.broadcast_to(shares, len(errors))), strict=True)
    return [
        Interval(step_ms * i, size, int(e), 0.0, {"a": int(a), "b": int(size - a)}) for i, (e, a) in enumerate(counts)
    ]


@pytest.mark.parametrize("size", [5, 50, 100_000])
@pytest.mark.parametrize("rate", [0.01, 0.4])
def test_a_steady_stream_raises_no_alarm(size, rate):
    for seed in range(3):
        assert drift.alarms([timeline([rate] * 120, size=size, seed=(seed, p)) for p in range(4)]) == []


def test_partitions_that_each_hold_one_class_raise_an_alarm_only_for_a_change():
    hard = timeline([0.4] * 30, 0.6, size=1000, step_ms=4000)
    assert drift.alarms([hard, timeline([0.02] * 120, 0.02, size=500)]) == []
    first, *_ = drift.alarms([hard, timeline([0.02] * 90 + [0.5] * 30, 0.02, size=500)])
    assert (first.label, first.time.timestamp()) == (None, 90)


def test_a_rise_in_errors_is_dated_and_a_fall_is_no_alarm():
    [alarm] = drift.alarms([timeline([0.4] * 20 + [0.1] * 40 + [0.5] * 10 + [0.1] * 40)])
    assert (alarm.label, alarm.steady_until.timestamp(), alarm.time.timestamp(), alarm.lasting) == (None, 59, 60, False)
    assert (alarm.before, alarm.after) == pytest.approx((0.1, 0.5), abs=0.06)


@pytest.mark.parametrize(("step_ms", "size", "steps"), [(400, 20, 500), (2000, 1, 1500)], ids=["busy", "slow"])
def test_an_alarm_keeps_its_date_while_the_timeline_is_thinned(step_ms, size, steps):
    shards, dates = [Quality(), Quality()], set()
    streams = [timeline([0.1] * steps + [0.6] * 3 * steps, size=size, seed=p, step_ms=step_ms) for p in range(2)]
    for i, intervals in enumerate(zip(*streams, strict=True), 1):
        for shard, interval in zip(shards, intervals, strict=True):
            shard.extend(interval)
        if i > steps and i % (steps // 2) == 0:
            dates |= {a.time.timestamp() for a in drift.alarms([s.timeline for s in shards]) if a.label is None}
    [date] = dates
    assert date == pytest.approx(steps * step_ms / 1000, abs=5 * step_ms / 1000)
    assert len(shards[0].timeline) == MOST_INTERVALS


def test_a_shift_in_the_predicted_classes_is_an_alarm():
    found = drift.alarms([timeline([0.1] * 80, [0.5] * 50 + [0.8] * 30)])
    assert {a.label: (round(a.after, 1), a.lasting) for a in found} == {"a": (0.8, True), "b": (0.2, True)}


def test_fewer_events_without_a_label_are_no_alarm():
    predicted = [{"": none} | dict.fromkeys("abcde", (100 - none) // 5) for none in [40] * 40 + [10] * 40]
    assert drift.alarms([[Interval(1000 * i, 100, each[""], 0.0, each) for i, each in enumerate(predicted)]]) == []


def test_the_checkpoint_to_compare_with_is_from_before_the_change():
    alarm = drift.Alarm(datetime.fromtimestamp(9, UTC), datetime.fromtimestamp(5, UTC), None, 0, 1, True)
    assert alarm.last_before({1: 1000, 2: 4000, 3: 7000, 4: 10_000}) == 2
    assert alarm.last_before({3: 7000, 4: 8000}) == 3
    assert alarm.last_before({4: 10_000}) is None


def test_features_are_ranked_by_how_far_they_moved_within_classes():
    rng = np.random.default_rng(0)

    def event(label, later):
        features = {
            "swapped": rng.normal(6 * (label != later), 2),
            "still": rng.normal(5 * label),
            "colour": "red" if rng.random() < (0.2 if later else 0.8) else "blue",
            "words": ["same", "new" if later else "old", "same", "same"],
            "ticket": f"t{rng.integers(1 << 60)}",
            "constant": 1.0,
        }
        return {"features": features, "label": str(label)}

    model, old = NaiveBayes(), [event(i % 2, False) for i in range(2000)]
    model.learn_many([e["features"] for e in old], [e["label"] for e in old])
    new = records_of([event(int(i % 5 == 0), True) for i in range(2000)])  # the priors changed too
    events = Decoder(True, model.settings).decode(new.values).labelled()
    found = {move.feature: move.distance for move in drift.moved(model.pipeline.statistics, events, model.settings)}
    assert list(found) == ["swapped", "colour", "words"]
    assert found == pytest.approx({"swapped": 3, "colour": 0.6, "words": 0.25}, abs=0.12)


@pytest.mark.parametrize(("classes", "sampled"), [(2, 30), (3, 2000), (40, 200)])
def test_features_that_differ_only_by_chance_have_not_moved(classes, sampled):
    rng = np.random.default_rng(0)

    def event(label, shift=0):
        features = {f"x{i}": rng.normal(label) for i in range(20)} | {"moved": rng.normal(shift)}
        strings = {"shop": f"s{rng.integers(30)}", "words": [f"w{k}" for k in rng.zipf(1.5, 6) % 300]}
        return {"features": features | strings, "label": f"c{label}"}

    model, old = NaiveBayes(), [event(i % classes) for i in range(1000)]
    model.learn_many([e["features"] for e in old], [e["label"] for e in old])
    new = records_of([event(i % classes, shift=2) for i in range(sampled)])
    events = Decoder(True, model.settings).decode(new.values).labelled()
    assert [move.feature for move in drift.moved(model.pipeline.statistics, events, model.settings)] == ["moved"]
