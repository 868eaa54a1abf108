"""Deltas: what followers make of them, and what a learner does after a crash between whole snapshots."""

from compression import zstd
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from stream_nb.data.records import Messages
from stream_nb.service.follower import Follower, read_snapshots
from stream_nb.service.learner import saving
from stream_nb.service.learner.role import Learner
from stream_nb.service.progress import Progress
from stream_nb.service.published import PublishedModel
from stream_nb.service.role import RoleContext
from stream_nb.transport import Span, read_spans
from tests.support.clock import MovableClock
from tests.support.in_memory import put, under
from tests.support.peer import wait_until

MEMBER = SimpleNamespace(commit=lambda offsets: None)
ASKED = [{"x": 0.3, "text": "w1 w5 w40 w7"}, {"user": "user-3"}]


@pytest.fixture(autouse=True)
def every_model_is_large(monkeypatch):
    monkeypatch.setattr(saving, "LARGE_BYTES", 0)


def events(seed, count=40):
    rng = np.random.default_rng(seed)
    features = [
        {"x": rng.normal(c), "text": " ".join(f"w{w + c}" for w in rng.integers(50, size=6)), "user": f"user-{u}"}
        for c, u in zip(np.arange(count) % 3, rng.integers(9, size=count), strict=True)
    ]
    return [{"features": each, "label": f"c{i % 3}", "timestamp": 1000 * seed} for i, each in enumerate(features)]


class Stepped:
    """A learner that takes a step only when it is told to."""

    def __init__(self, service):
        self.service, self.clock, self.transport = service, MovableClock(), service.connect()
        put(service, [])
        self.role = Learner(RoleContext(self.transport, service.settings, Progress(self.clock), self.clock, None))
        self.positions = self.role.assign([0, 1], {})

    def learn(self, seed=None, most=None):
        topic = self.service.settings.labelled_topic
        for p, position in self.positions.items():
            put(self.service, [] if seed is None else events(2 * seed + p), p)
            self.positions[p] = most or self.transport.spans(topic)[p].end
            for records in read_spans(self.transport, topic, {p: Span(position, self.positions[p])}):
                self.role.process(records, self.role.preparation(records)())
        self.role.save(MEMBER)

    def close(self):
        self.role.close()


def log_of(service):
    transport, topic = service.connect(), service.settings.model_topic
    fetched = read_spans(transport, topic, transport.spans(topic))
    return [pair for each in fetched for pair in zip(each.keys.tolist(), each.values.tolist(), strict=True)]


def wholes(service):
    shards = read_snapshots(service.connect(), service.settings.model_topic).shards()
    return PublishedModel(shards, service.settings.model)


@pytest.mark.parametrize("model", [{}, {"half_life": "5s"}, {"numeric": "kernel"}, {"adaptive": True}], ids=str)
def test_following_deltas_gives_the_model_of_the_whole_snapshots(in_memory, model):
    service = under(in_memory, model=model | {"features": {"text": "text"}})
    with closing(Stepped(service)) as learner, closing(Follower(service.connect(), service.settings)) as follower:
        for seed in range(5):
            learner.learn(seed)
            wait_until(lambda seed=seed: follower.published.version == 80 * (seed + 1))
        followed, fresh = follower.published, service.published()
        assert (wholes(service).version, fresh.version, followed.pipeline.state.events) == (80, 400, 400)
        learner.role.hand_over(MEMBER)
    whole = wholes(service)
    assert whole.version == 400
    for each in (followed, fresh):
        expected = whole.model.predict_proba_many(ASKED)
        np.testing.assert_allclose(each.model.predict_proba_many(ASKED), expected, rtol=1e-6)
        assert each.quality.overall == whole.quality.overall


def test_after_a_crash_the_next_learner_reads_again_and_followers_never_go_back(in_memory):
    with closing(Stepped(in_memory)) as first:
        for seed in range(3):
            first.learn(seed)
    with closing(Stepped(in_memory)) as second:
        assert second.positions == {0: 40, 1: 40}
        second.learn(most=100)
        assert (wholes(in_memory).version, in_memory.published().version) == (80, 240)
        second.learn(3)
    assert wholes(in_memory).pipeline.state.events == in_memory.published().version == 320


def test_an_idle_learner_writes_whole_snapshots_and_old_deltas_go(in_memory):
    with closing(Stepped(in_memory)) as learner:
        for seed in range(4):
            learner.learn(seed)
            learner.clock.advance(saving.LONGEST_INTERVAL_S)
            for _ in range(2):
                learner.role.check()
    assert wholes(in_memory).version == 320
    kept = [key.split(b"/")[0] for key, value in dict(log_of(in_memory)).items() if value and b"/0/" in key[:12]]
    assert sorted(kept) == [b"delta-120", b"snapshot", b"snapshot"]


def test_a_damaged_delta_ends_its_chain_and_no_delta_spells_a_value(in_memory):
    with closing(Stepped(in_memory)) as learner:
        for seed in range(4):
            learner.learn(seed)
    deltas = {key: value for key, value in log_of(in_memory) if key.startswith(b"delta")}
    assert len(deltas) == 6
    assert not any(b"user-" in zstd.decompress(value[10:]) for value in deltas.values())
    [key] = [key for key in deltas if key.startswith(b"delta-80/0/")]
    in_memory.connect().append(in_memory.settings.model_topic, 0, Messages.of([(key, deltas[key][:-1])]), 1)
    snapshots = read_snapshots(in_memory.connect(), in_memory.settings.model_topic)
    assert PublishedModel.of(snapshots, in_memory.settings).offsets == {0: 80, 1: 160}
    assert "partition 0 at offset 120 is damaged" in snapshots.damage()[0]
