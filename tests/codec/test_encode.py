import base64
import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.codec.encode import PredictionEncoder, Repeated, _array_as_json, dead_letters
from stream_nb.codec.validation import Rejection
from stream_nb.data.events import Prediction
from stream_nb.errors import Refusal
from stream_nb.model.classifier import Scores
from stream_nb.settings import Settings
from tests.support.data import records_of


@given(
    st.lists(st.text(), min_size=1, max_size=4, unique=True),
    st.lists(st.text() | st.integers(0, 9), max_size=4),
    st.data(),
)
def test_predictions_read_back_exactly(labels, ids, data):
    rows = [[data.draw(st.floats(0, 1)) for _ in labels] for _ in ids]
    posteriors = np.array(rows).reshape(len(ids), len(labels))
    times = [data.draw(st.none() | st.integers(-(10**12), 10**14)) for _ in ids]
    kept = [{"k": data.draw(st.text() | st.integers())} for _ in ids] if data.draw(st.booleans()) else []
    events = Repeated(ids, np.array(times, float), kept)
    written = encoded(events, Scores(labels, posteriors, posteriors.argmax(axis=1)), Settings(name="m"))
    assert list(map(Prediction.model_validate_json, written)) == [
        Prediction(
            id=id, label=labels[np.argmax(row)], posteriors=dict(zip(labels, row, strict=True)), model_version=150,
            model="m", timestamp=time, kept=each,
        )
        for id, row, time, each in zip(ids, rows, times, kept or [None] * len(ids), strict=True)
    ]  # fmt: skip


def encoded(events, scores, settings):
    return PredictionEncoder(SimpleNamespace(labels=scores.labels), 150).encode(events, scores, settings).tolist()


@pytest.mark.parametrize(
    ("top", "chosen", "shown"), [(2, 1, "bc"), (2, 0, "ba"), (2, -1, "bc"), (1, 2, "c"), (9, 0, "bcda")]
)
def test_top_gives_the_highest_first_and_always_the_labels(top, chosen, shown):
    posteriors = {"a": 0.1, "b": 0.5, "c": 0.2, "d": 0.2}
    scores = Scores(list(posteriors), np.array([list(posteriors.values())]), np.array([chosen]))
    [written] = encoded(Repeated([0], np.array([np.nan])), scores, Settings(output={"top": top}))
    assert list(json.loads(written)["posteriors"].items()) == [(label, posteriors[label]) for label in shown]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[output]\nkept = []", "there is no setting output.kept: did you mean keep"),
        ("top = 3", r"top belongs under \[output\]"),
        ("[output]\ntop = 0", "bad setting output.top: .* greater than 0"),
        ("[output]\nkeep = 'a'", "bad setting output.keep: write a list"),
    ],
)
def test_bad_output_settings_are_named(text, message, tmp_path):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(Refusal, match=message):
        Settings.load(tmp_path / "c.toml")


def letter(key, value):
    sent = dead_letters(records_of([value], [key], first=7), {0: Rejection("not_json", "why")}, "scorer", payloads=True)
    assert sent.keys.tolist() == [b"t:0:7"]
    return json.loads(sent.values.item(0))


def test_a_dead_letter_holds_its_origin_and_the_original():
    assert letter(b"k", b"{oops") == {
        "topic": "t", "partition": 0, "offset": 7, "reader": "scorer", "cause": "not_json", "reason": "why",
        "key": "k", "value": "{oops", "encoding": "utf-8", "truncated": False,
    }  # fmt: skip


def test_bytes_that_are_not_text_are_kept_in_base64():
    found = letter(None, b"\xff\x00")
    assert (found["key"], found["encoding"], base64.b64decode(found["value"])) == (None, "base64", b"\xff\x00")


def test_a_long_original_is_cut_between_characters():
    found = letter(None, "한".encode() * 100_000)
    assert (found["value"], found["truncated"]) == ("한" * (16_384 // 3), True)


@pytest.mark.parametrize("count", [0, 1, 5000])
@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_arrays_are_written_with_every_digit(each_parser, count, dtype):
    drawn = np.frombuffer(np.random.default_rng(0).bytes(8 * count), dtype)
    longest = np.full(count, -1.2345678901234567e-6 if dtype is np.float64 else -(2**63), dtype)
    for numbers in (drawn[np.isfinite(drawn)], longest):
        assert json.loads(_array_as_json(numbers)) == numbers.tolist()
