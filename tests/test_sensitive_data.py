import re
from compression import zstd
from pathlib import Path

import msgspec
import numpy as np
import pytest

from stream_nb import NaiveBayes
from stream_nb.data.text import Documents
from stream_nb.devtools.demo.sending import send
from stream_nb.model.settings import ModelSettings
from stream_nb.service import Service
from stream_nb.service.snapshots.shard import Shard
from stream_nb.settings import Settings
from stream_nb.web.sample import without_personal_details


def contents(service, topic):
    batches = list(service.tail(topic, True, True))
    return [item for each in batches for item in each.keys.tolist() + each.values.tolist() if item]


def test_what_is_ignored_or_refused_reaches_no_topic_that_we_write(in_memory, caplog):
    model = ModelSettings(features={"user": "ignore", "age": "gaussian"})
    service = Service(Settings(model=model, dead_letter_payloads=False), in_memory.connect)
    settings, features = service.settings, {"age": 30, "colour": "red", "user": {"mail": "SECRET"}}
    service.join(drain=True)  # creates its topics
    events = [{"id": "a", "features": features, "note": "SECRET"}, {"id": "SECRET", "features": {"age": "SECRET"}}]
    send(service, settings.unlabelled_topic, events)
    send(service, settings.labels_topic, [{"id": "a", "label": "x", "by": "SECRET"}])
    for work in (service.join, service.learn, service.score):
        work(drain=True)

    for kind in ("join", "labelled", "predictions", "dead_letters"):
        written = contents(service, getattr(settings, f"{kind}_topic"))
        assert written
        assert b"SECRET" not in b"".join(written), kind
    shards = [Shard.from_bytes(item) for item in contents(service, settings.model_topic) if item.startswith(b"SNBS")]
    assert {name for shard in shards for name in shard.statistics.features} == {"age", "colour"}
    assert "SECRET" not in caplog.text


DETAILS = ["velmira{}@example.com", "192.0.2.1{}", "2001:db8::beef:{}", "4000 0000 0000 000{}", "400000000000000{}"]


def people(count=180):
    return [
        {
            "features": {f"d{k}": detail.format(i % 6) for k, detail in enumerate(DETAILS)}
            | {
                "note": f"refund please order {i} to {DETAILS[i % 5].format(i % 6)} thanks",
                "tier": ["gold", "iron"][i % 2],
            }
            | {
                "tags": ["urgent", DETAILS[0].format(i % 6)],
                "customer": f"zq{i}",
                "name": f"zq{chr(97 + i % 26) * (1 + i // 26)}",
            },
            "id": str(i),
            "label": "ab"[i % 2],
        }
        for i in range(count)
    ]


def strings_in(node):
    """Of plain data, or of a snapshot or model file."""
    if isinstance(node, bytes) and node.startswith(b"SNB"):
        node = msgspec.msgpack.decode(zstd.decompress(node[10:]))
        node.pop("topic_id", None)  # random hex, which now and then spells "192" or "db8"
    if isinstance(node, dict | list):
        return " ".join(map(strings_in, [*node, *node.values()] if isinstance(node, dict) else node))
    return node if isinstance(node, str) else ""


def assert_discreet(node, ordinary=("gold", "refund", "urgent")):
    text = strings_in(node)
    assert [word for word in ordinary if word not in text] == []
    assert re.findall("velmira|example|192|db8|beef|4000|zq", text) == []


@pytest.mark.parametrize("adaptive", [False, True])
def test_personal_details_and_identifiers_count_but_are_never_spelled_out(in_memory, adaptive):
    service = Service(Settings(model=ModelSettings(adaptive=adaptive)), in_memory.connect)
    send(service, service.settings.labelled_topic, people())
    service.learn(drain=True)
    model = service.published().model
    snapshots = [item for item in contents(service, service.settings.model_topic) if item.startswith(b"SNBS")]
    assert_discreet(snapshots)
    assert_discreet(model.to_bytes())
    event = people()[0]["features"]
    assert_discreet(model.summary(), ["gold"])
    assert_discreet(without_personal_details(event, model.pipeline.classifier))
    assert_discreet(model.explain_one(event), [] if adaptive else ["refund", "urgent"])  # it names no words
    assert all(model.predict_proba_one({name: event[name]})["a"] > 0.55 for name in ("d0", "d1", "d2", "d3", "d4"))


def test_a_word_first_met_in_an_address_is_spelled_once_it_turns_up_elsewhere():
    model = NaiveBayes(features={"x": "text"})
    model.learn_many([{"x": "ann@parcel.com"}, {"x": "hello"}], ["a", "b"])
    model = NaiveBayes.from_bytes(model.to_bytes())
    model.learn_one({"x": "my parcel"}, "a")
    assert {word for word, _ in model.summary()["features"]["x"]["text"]["words"]["a"]} == {"my", "parcel"}


def test_a_model_of_format_2_loses_its_personal_details_when_it_is_saved():
    old = (Path(__file__).parent / "fixtures/format-2/personal.bin").read_bytes()
    assert "velmira0@example.com" in strings_in(old)
    model = NaiveBayes.from_bytes(old)
    assert_discreet(model.to_bytes(), ["gold"])
    assert model.predict_proba_one({"d0": "velmira0@example.com"})["a"] > 0.9


@pytest.mark.parametrize(
    "detail", ["4012 - 8888 - 8888 - 1881", "4012/8888/8888\n1881", "::ffff:203.0.113.77", "a.b%40c.org"]
)
def test_other_spellings_of_a_detail(detail):
    words = Documents([f"before {detail} after"]).words
    assert list(filter(None, words.spell(np.arange(len(words.keys))))) == ["before", "after"]
