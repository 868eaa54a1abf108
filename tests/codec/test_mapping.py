import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.codec.decode import Decoder
from stream_nb.codec.mapping import Mapping
from stream_nb.codec.validation import Rejection, validate_record
from stream_nb.data.records import Blobs
from stream_nb.devtools.demo.sending import send
from stream_nb.errors import Refusal
from stream_nb.model.settings import ModelSettings
from stream_nb.service import Service
from stream_nb.settings import Settings
from stream_nb.settings.fields import Fields
from stream_nb.settings.output import Output
from stream_nb.validate import validate

ROW = {
    "key": 7,
    "kind": "order",
    "y": "a",
    "weight": 2.5,
    "user": {"age": 30, "mail": "m"},
    "xy": [1, 2],
    "tags": ["t"],
}
FLAT = {"features": ".", "id": "key", "label": "y"}
FEATURES = {"kind": "order", "weight": 2.5, "user.age": 30, "user.mail": "m", "xy.0": 1, "xy.1": 2, "tags": ["t"]}
CHANGE = {"before": ROW | {"y": "old"}, "after": ROW, "op": "u", "source": {"ts_ms": 1}}


def without(*names):
    return {name: value for name, value in FEATURES.items() if name not in names}


CASES = {
    "flat": (FLAT, ROW, FEATURES),
    "nested": ({"features": "data.user", "id": "data.key", "label": "data.y"}, {"data": ROW}, ROW["user"]),
    "standard": (
        {},
        {"id": 7, "label": "a", "features": {"user": {"age": 1}, "xy": [[3]]}},
        {"user.age": 1, "xy.0.0": 3},
    ),
    "use": (FLAT | {"use": ["user.age", "xy"]}, ROW, {"user.age": 30, "xy.0": 1, "xy.1": 2}),
    "ignore": (FLAT | {"ignore": ["user", "tags"]}, ROW, without("user.age", "user.mail", "tags")),
    "filter": (FLAT | {"learn_where": {"kind": "order"}, "mixed": True}, ROW, without("kind")),
    "connect": (FLAT | {"envelope": "connect"}, {"schema": {"type": "struct"}, "payload": ROW}, FEATURES),
    "debezium": (FLAT | {"envelope": "debezium"}, CHANGE, FEATURES),
    "wrapped debezium": (FLAT | {"envelope": "debezium"}, {"schema": {}, "payload": CHANGE}, FEATURES),
}


def decoder_for(places, labelled=True):
    return Decoder(labelled, ModelSettings(), Fields(**places))


def blobs_of(records):
    return Blobs.of([None if record is None else json.dumps(record).encode() for record in records])


@pytest.mark.parametrize(("places", "record", "features"), CASES.values(), ids=CASES)
def test_each_shape_is_read_the_quick_way(places, record, features, monkeypatch):
    monkeypatch.setattr("stream_nb.codec.decode.validate_record", None)
    decoder = decoder_for(places)
    for _ in range(2):
        decoded = decoder.decode(blobs_of([record] * 100))
        assert (decoded.ids, list(decoded.labels())) == ([7] * 100, ["a"] * 100)
        assert (decoded.features.to_dicts(), set(decoded.weights())) == ([features] * 100, {1})


def test_the_label_never_reaches_a_scorer_as_a_feature():
    assert decoder_for(FLAT, labelled=False).decode(blobs_of([ROW])).features.to_dicts() == [FEATURES]


def test_records_for_others_are_passed_over_without_a_dead_letter():
    places = {"envelope": "debezium", "id": "key", "label": "y", "mixed": True, "score_where": {"kind": "order"}}
    unlabelled = CHANGE | {"after": ROW | {"y": None}}
    records = [CHANGE, unlabelled, CHANGE | {"op": "d", "after": None}, None, CHANGE | {"after": {"kind": "visit"}}]
    for labelled, rows in [(True, [0]), (False, [1])]:
        decoded = decoder_for(places, labelled).decode(blobs_of(records))
        assert (decoded.rows.tolist(), decoded.rejections) == (rows, {})


@pytest.mark.parametrize(
    ("places", "record", "advice"),
    [
        ({}, {"x": 1, "label": "a"}, 'features = "."'),
        ({}, {"data": {"x": 1, "z": 2}, "label": "a"}, 'features = "data"'),
        ({}, CHANGE, 'envelope = "debezium"'),
        ({}, {"schema": {}, "payload": ROW}, 'envelope = "connect" and features = "."'),
        ({"features": "."}, {"x": 1, "Target": "a"}, 'label = "Target"'),
    ],
)
def test_a_record_of_another_shape_is_told_the_setting_that_fits(places, record, advice):
    assert advice in decoder_for(places).decode(blobs_of([record])).rejections[0].reason


values = st.sampled_from(
    [None, 1, 1.5, True, "order", "c", "", [], ["t"], [1], [1, "t"], [None, 2, 3], {}, {"age": 2}, 1e101]
)


def mutated(draw, node):
    if not isinstance(node, dict) or draw(st.integers(0, 9)) == 0:
        return draw(values)
    key = draw(st.sampled_from([*node, *node, "user.age", "new", "payload"]))
    if draw(st.integers(0, 4)) == 0:
        return {name: value for name, value in node.items() if name != key}
    return node | {key: mutated(draw, node.get(key))}


@pytest.mark.usefixtures("each_parser")
@settings(max_examples=400)
@given(st.sampled_from(list(CASES)), st.booleans(), st.data())
def test_the_fast_path_reads_what_it_accepts_as_validation_does(case, labelled, data):
    places, record, _ = CASES[case]
    decoder, records = decoder_for(places, labelled), [mutated(data.draw, record) for _ in range(4)]
    decoder.decode(blobs_of([data.draw(st.sampled_from([record, records[0]]))] * 64))
    blobs = blobs_of([*records, record])
    decoded, results = (
        decoder.decode(blobs),
        [validate_record(v, Mapping(Fields(**places), labelled)) for v in blobs.tolist()],
    )
    events = {row: v for row, v in enumerate(results) if v is not None and not isinstance(v, Rejection)}
    assert decoded.rejections == {row: v for row, v in enumerate(results) if isinstance(v, Rejection)}
    assert (decoded.rows.tolist(), decoded.ids) == (list(events), [event.id for event in events.values()])
    assert decoded.features.to_dicts() == [
        {k: v for k, v in e.features.items() if v is not None} for e in events.values()
    ]


def test_the_advice_can_be_followed_under_the_same_name(in_memory):
    rows = [{"id": str(i), "x": i, "label": "ab"[i % 2]} for i in range(20)]
    mended = Service(Settings(fields=Fields(features=".")), in_memory.connect)
    for service in (in_memory, mended):
        send(service, service.settings.labelled_topic, rows[:1] if service is mended else rows)
        service.learn(drain=True)
    published = in_memory.published()
    assert (published.model.summary()["classes"], published.places) == ({"a": 1}, mended.settings.fields)
    assert validate(in_memory.connect(), in_memory.settings).outcome == "passed"
    with pytest.raises(Refusal, match="learned with fields"):
        in_memory.learn(drain=True)


@pytest.mark.parametrize(
    "places", [{}, {"ignore": ["user"]}, {"use": ["x"]}, {"envelope": "connect"}, {"features": ".", "use": ["x"]}]
)
def test_kept_values_are_as_they_were_sent(places):
    values = [7, 7.0, "7", True, None, 2**63 + 1, -(2**63), 10**30, "가\n", ["a", "b"], [1, {"b": 2}], {"c": 7}]
    rows = [{"x": 1, "user": {"id": value}} for value in values] + [{"x": 1}]
    records = rows if "features" in places else [{"features": row} for row in rows]
    reader = Decoder(False, ModelSettings(), Fields(**places), Output(keep=["user.id", "x"]))
    decoded = reader.decode(Blobs.of([b"{", *(json.dumps(record).encode() for record in records)]))
    assert repr(decoded.parts["kept"]) == repr([{"user.id": value, "x": 1} for value in [*values, None]])
    assert ("user.id" in decoded.features.names) == places.keys().isdisjoint({"ignore", "use"})
