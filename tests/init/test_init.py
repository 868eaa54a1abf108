"""What `init` works out from files and topics, and that its config runs."""

import json
import random
import shlex

import numpy as np
import pytest

from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.records import Messages
from stream_nb.errors import Refusal
from stream_nb.init import sample
from stream_nb.init.leaks import leaks
from stream_nb.init.shape import fields_of
from stream_nb.init.trial import in_fair_order
from stream_nb.service import Service
from stream_nb.settings import Settings
from stream_nb.settings.fields import STANDARD, Fields
from stream_nb.transport import NewTopic
from stream_nb.transport.in_memory import InMemoryTransport
from tests.support.commands import cli
from tests.transport.registry.server import Registry, record


def order(i, labelled=True):
    draw, verdict = random.Random(i), "bad" if i % 3 == 0 else "good"
    basket = {name: draw.gauss(3 * (verdict == "bad"), 1) for name in ("total", "items", "discount")}
    placed = {"meta": {"ref": f"o-{i}", "placed": f"2026-01-01T00:{i // 60:02}:{i % 60:02}Z"}, "basket": basket}
    return placed | {"review": {"verdict": verdict, "by": draw.choice("abc")}} if labelled else placed


def encoded(records):
    return [json.dumps(each).encode() for each in records]


def test_a_topic_of_nested_records_is_scored_with_no_setting_written_by_hand(peer, flags, name, tmp_path):
    for topic, records in {"done": map(order, range(300)), "new": (order(i, False) for i in range(300, 330))}.items():
        peer.create(f"{name}-{topic}", 2)
        peer.send(f"{name}-{topic}", encoded(records))
    topics = ["--labelled-topic", f"{name}-done", "--unlabelled-topic", f"{name}-new"]
    result = cli("init", *flags, *topics, "--label", "verdict", "-o", config := tmp_path / "shop.toml")
    assert f"stream-nb run --config {config}" in result.out, result.err
    assert not peer.partitions(f"{name}.model")
    service = Service(Settings.load(config))
    assert service.settings.model.features == {"review.by": "ignore"}
    service.learn(drain=True)
    service.score(drain=True)
    predicted = {each.id: each.label for each in service.predictions(drain=True)}
    assert predicted == {f"o-{i}": order(i)["review"]["verdict"] for i in range(300, 330)}


@pytest.mark.parametrize(
    ("envelope", "wrap"),
    [
        (None, lambda row: row),
        ("connect", lambda row: {"schema": None, "payload": row}),
        ("debezium", lambda row: {"op": "c", "before": None, "after": row}),
        ("debezium", lambda row: {"schema": None, "payload": {"op": "r", "after": json.dumps(row)}}),
    ],
)
def test_the_parts_are_found_inside_any_envelope(envelope, wrap):
    values = encoded(wrap(order(i, labelled=i % 2)) for i in range(40))
    assert fields_of(values, {"label": "verdict"}, Settings()) == Fields(
        envelope=envelope, features=".", id="meta.ref", label="review.verdict", timestamp="meta.placed", mixed=True
    )


def test_avro_records_are_sampled_through_the_registry(peer, flags, name, tmp_path):
    schema = record("Row", row_id="long", amount="double", label="string")
    rows = [{"row_id": i, "amount": i % 7 + i % 2 / 2, "label": "ab"[i % 3 % 2]} for i in range(30)]
    init = ["init", *flags, "--labelled-topic", name, "-o", config := tmp_path / "avro.toml"]
    with Registry() as registry:
        peer.create(name)
        peer.send(name, registry.avro(schema, rows))
        assert "set schema_registry_url" in cli(*init).failure
        assert cli(*init, "--schema-registry-url", registry.url).code == 0
        settings = Settings.load(config)
        assert (settings.schema_registry_url, settings.fields) == (registry.url, Fields(features=".", id="row_id"))


def test_standard_events_keep_the_standard_fields():
    values = encoded({"features": {"ref": f"r{i}"}, "label": i % 2} for i in range(20))
    assert fields_of(values, {}, Settings()) == STANDARD


def test_an_unknown_label_is_refused_with_the_likely_ones_first():
    with pytest.raises(Refusal, match=r"one of 'review.verdict', 'review.by', .* with --label"):
        fields_of(encoded(map(order, range(40))), {}, Settings())


def test_a_rare_class_makes_no_leak_of_a_feature_that_says_nothing():
    draw, labels = random.Random(0), ["fraud" if i < 15 else "ok" for i in range(3000)]
    rows = [
        {"noise": draw.random(), "constant": "x", "unique": f"u{i}", "coin": draw.choice("ab")}
        | {"copy": label, "score": draw.random() + (label == "ok")}
        | ({"reason": f"r{i}"} if label == "fraud" else {})
        for i, label in enumerate(labels)
    ]
    assert set(leaks(rows, labels, [])) == {"copy", "score", "reason"}
    assert set(leaks(rows, labels, [row | {"copy": "open"} for row in rows[15:100]])) == {"copy", "reason"}


def test_one_mistyped_label_does_not_hide_a_leak():
    rows = [{"refunded": i < 25} for i in range(60)]
    assert set(leaks(rows, ["BAD"] + ["bad"] * 24 + ["good"] * 35, [])) == {"refunded"}


def test_a_topics_sample_is_bounded_and_reaches_every_stretch_of_every_partition():
    transport = InMemoryTransport()
    transport.create([NewTopic("t", 2)])
    writer = transport.writer()
    for partition in range(2):
        writer.send("t", partition, Messages.of([(None, b"%d %d" % (partition, i // 500)) for i in range(2000)]))
    writer.flush()
    drawn = sample.of_topic(transport, "t", 200)
    assert (drawn.total, len(set(drawn.values))) == (4000, 8)
    assert 200 <= len(drawn.values) <= 216


@pytest.fixture
def sorted_file(tmp_path):
    draw, file = random.Random(0), tmp_path / "it's sorted.csv"
    rows = [
        f"{i + 1},{draw.gauss(2 * (i >= 930), 1):.3f},{i >= 930},{'yes' if i >= 930 else 'no'}" for i in range(1000)
    ]
    file.write_text('order_id,x,"paid ""back""",is bad\n' + "\n".join(rows))
    return file


def test_a_sorted_file_with_a_rare_class_and_a_leak(sorted_file, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_RECORDS", 400)
    monkeypatch.setenv("STREAM_NB_TOKEN", "a-secret-token-of-some-length")
    out = cli("init", sorted_file, "--label", "is bad", "--name", "shop", "-o", config := tmp_path / "a b.toml").out
    for said in ("Sampled 400 of 1,000 rows", "was shuffled", "The choice is by average precision for yes"):
        assert said in out
    settings = Settings.load(config)
    assert (settings.name, settings.fields) == ("shop", Fields(features=".", id="order_id", label="is bad"))
    assert settings.model.features == {'paid "back"': "ignore"}
    assert "a-secret" not in config.read_text()
    [evaluate] = [shlex.split(line) for line in out.splitlines() if line.startswith("  stream-nb evaluate")]
    assert cli(*evaluate[1:], "--json").json["events"] == 1000


def test_a_file_is_not_replaced_unasked(sorted_file, tmp_path):
    (config := tmp_path / "mine.toml").write_text("# mine")
    assert "--force" in cli("init", sorted_file, "-o", config).failure
    assert "its own data" in cli("init", sorted_file, "-o", sorted_file, "--force").failure
    assert config.read_text() == "# mine"


@pytest.mark.parametrize(("run", "shuffled"), [(500, True), (250, True), (10, False)])
def test_runs_of_a_class_are_not_taken_for_a_sorted_file(run, shuffled):
    events = LabelledBatch(Batch.of([{}] * 1000), ["ab"[i // run % 2] for i in range(1000)], np.ones(1000))
    assert (in_fair_order(events)[0].labels != events.labels) == shuffled
