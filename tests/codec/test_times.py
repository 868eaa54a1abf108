"""The compiled reading of times, against `epoch_ms` and datetime's exact arithmetic."""

import json
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from stream_nb.codec.decode import Decoder
from stream_nb.codec.times import time_or_nan, whole_ms
from stream_nb.data.records import Blobs
from stream_nb.model.settings import ModelSettings
from stream_nb.settings.output import Output

DECODER = Decoder(False, ModelSettings(), output=Output())
ZONES = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))
TIMES = st.datetimes(datetime(1900, 1, 1), datetime(2100, 12, 31), timezones=ZONES)


def read(values):
    decoded = DECODER.decode(Blobs.of([json.dumps({"timestamp": each, "features": {}}).encode() for each in values]))
    assert decoded.rows.tolist() == list(range(len(values)))
    return whole(decoded.times_ms())


def whole(times):
    return [None if np.isnan(time) else int(whole_ms(time)) for time in times]


@given(st.lists(TIMES, max_size=5))
def test_a_time_is_rounded_down_to_its_millisecond(times):
    expected = [(time - datetime.fromtimestamp(0, UTC)) // timedelta(milliseconds=1) for time in times]
    assert read([time.isoformat() for time in times]) == expected


def test_the_usual_forms_are_read_in_compiled_code(monkeypatch):
    monkeypatch.delattr("stream_nb.codec.times.epoch_ms")
    usual = [
        "1970-01-12T13:46:40Z",
        "1970-01-12 13:46:40.000999",
        "1970-01-12T15:46:40+02:00",
        "1000000000",
        10**9,
        1e9,
    ]
    assert read([*usual, None]) == [10**9] * 6 + [None]


@st.composite
def damaged(draw):
    text = draw(TIMES).isoformat().replace("+00:00", "Z")
    at = draw(st.integers(0, len(text)))
    text = text[:2] + text[2:at] + draw(st.text("0123569-+:.TZz é", max_size=1)) + text[max(at, 2) + 1 :]
    return text[: draw(st.integers(10, 40))]


@given(st.lists(damaged() | st.integers() | st.integers(0, 10**13).map(str) | st.floats(-1, 1e13), max_size=8))
@example(["2027-02-29T00:00:00Z", "2028-02-29 23:59:59.9999", "2027-04-31T00:00:00", "2027-01-01T00:00:60", "20270131"])
@example([None, True, "", "soon", [1], {"a": 1}, float("nan"), float("inf"), 10**30, 2**64 - 1, 1701011200000, 0])
def test_any_value_gives_what_epoch_ms_does_and_its_event_is_kept(values):
    assert read(values) == whole(map(time_or_nan, values))
