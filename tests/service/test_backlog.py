"""Wrong clocks, and what a learner makes of events that came before any model."""

import time

import numpy as np
import pytest

from stream_nb import NaiveBayes
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.records import Messages
from stream_nb.model.pipeline import LaggingModel, Pipeline
from stream_nb.model.settings import ModelSettings
from stream_nb.service import Service
from stream_nb.service.learner import budget
from stream_nb.service.topics import create_topics
from stream_nb.settings import Settings
from stream_nb.validate import validate
from tests.support.data import blobs
from tests.support.peer import as_bytes


def put(service, events, partition=0, time_ms=None):
    create_topics(service.connect(), service.settings)
    messages = Messages.of([(None, as_bytes(event)) for event in events])
    service.connect().append(service.settings.labelled_topic, partition, messages, time_ms)


@pytest.mark.parametrize("partition", [0, 1])
@pytest.mark.parametrize("ahead_ms", [50 * 60_000, 10**12, None], ids=["an hour", "decades", "no timestamp"])
def test_a_record_from_the_future_counts_as_of_now(in_memory, partition, ahead_ms):
    service, now_ms = Service(Settings(model={"half_life": "10m"}), in_memory.connect), int(time.time() * 1000)
    put(service, blobs(60), 0, now_ms)
    put(service, blobs(1), partition, now_ms + ahead_ms if ahead_ms else -1)
    put(service, blobs(39), partition, now_ms)
    service.learn(drain=True)
    least = 100 * 0.5 ** ((time.time() * 1000 - now_ms) / 600_000)
    assert least - 1e-6 <= sum(service.published().model.summary()["classes"].values()) <= 100
    assert validate(service.connect(), service.settings).outcome == "passed"


def log_loss(model, events):
    return -np.mean([np.log(model.predict_proba_one(each["features"])[each["label"]]) for each in events])


@pytest.mark.parametrize("by_label", [False, True])
@pytest.mark.parametrize("learned_before", [0, 12])
def test_a_backlog_trains_the_adaptive_weights_as_fit_does(in_memory, by_label, learned_before):
    service, events = Service(Settings(model={"adaptive": True}), in_memory.connect), blobs(2400, width=6)
    put(service, events[:learned_before])
    service.learn(drain=True)
    for p in range(3):
        put(service, [each for i, each in enumerate(events) if (int(each["label"][1]) if by_label else i % 3) == p], p)
    service.learn(drain=True)
    fitted, later = NaiveBayes(adaptive=True), blobs(400, seed=1, width=6)
    fitted.learn_many([each["features"] for each in events], [each["label"] for each in events])
    assert log_loss(service.published().model, later) == pytest.approx(log_loss(fitted, later), abs=0.04)


def test_late_labels_keep_the_short_memories_from_being_trusted():
    """Labels come in runs of 100, which a short memory can follow only if it learns them at once."""
    labels, times_ms = ["ab"[i // 100 % 2] for i in range(4000)], np.arange(4000.0)
    events = LabelledBatch(Batch.of([{}] * 4000), labels, np.ones(4000), times_ms)
    shortest = []
    for delay_ms in (0, 100):
        lagging = LaggingModel(Pipeline(ModelSettings(adaptive=True)))
        lagging.train(events, times_ms, times_ms + delay_ms)
        shortest.append(lagging.pipeline.summary()["trust"]["priors"][-1])
    assert shortest[0] > 0 > shortest[1]


@pytest.mark.parametrize(("partitions", "allowance"), [(1, 20_000), (4, 20_000), (1, 2000)])
def test_recent_quality_fades_event_by_event(in_memory, monkeypatch, partitions, allowance):
    """The swapped labels are the last four half-lives, so they hold 15/16 of the weight."""
    monkeypatch.setattr(budget, "GRADED_AT_ONCE", allowance)
    right = [{"features": {"x": i % 2 * 9 + i / 2000}, "label": "ab"[i % 2]} for i in range(2000)]
    swapped = [each | {"label": "ab"[each["label"] == "a"]} for each in right * 2]
    for batches in ([right], [right, swapped] if allowance == 2000 else [right + swapped]):
        for p in range(partitions):
            for events in batches:
                put(in_memory, [each for i, each in enumerate(events) if i // 2 % partitions == p], p)
        in_memory.learn(drain=True)
    assert in_memory.published().quality.recent.accuracy == pytest.approx(1 / 16, abs=0.03)


def test_a_history_shorter_than_the_delay_still_trains_weights_and_thresholds():
    given, times_ms = blobs(600), np.arange(600.0)
    events = LabelledBatch(Batch.of([e["features"] for e in given]), [e["label"] for e in given], np.ones(600))
    model = Pipeline(ModelSettings(adaptive=True, alert_rate={given[0]["label"]: 0.1}))
    LaggingModel(model).train(events, times_ms, times_ms + 1000)
    assert 300 <= model.state.events < 330
    assert model.state.stacking.classes
    assert not model.classifier.decision.in_force().unmet
