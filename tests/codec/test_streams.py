import json
import random

import pytest

from stream_nb.codec.decode import Decoder
from stream_nb.codec.streams import JsonLines
from stream_nb.data.events import MAX_ID_LENGTH
from stream_nb.data.records import Blobs
from stream_nb.model.settings import ModelSettings


def test_equal_values_share_a_document_and_nearly_equal_ones_do_not():
    rng = random.Random(0)
    texts = ["a" * length + end for length in range(20) for end in ("", "\0", "b")]
    symbols = [*texts, True, False, "true", ["a"], ["a", ""], ["", "a"], ["aa"]]
    labels = [*texts[1:], 1, "1", 1.0, True, 2**40, -1]
    events = [{"features": {"x": symbol}, "label": rng.choice(labels)} for symbol in rng.choices(symbols, k=2000)]
    decoded = Decoder(True, ModelSettings()).decode(Blobs.of([json.dumps(event).encode() for event in events]))
    assert repr(decoded.features.to_dicts()) == repr([event["features"] for event in events])
    assert repr(list(decoded.parts["label"])) == repr([event["label"] for event in events])
    assert len(decoded.features.documents.values) == len(symbols)


@pytest.mark.parametrize(
    ("last", "stays_text"),
    [(id, True) for id in ["", "é/\x7f\u2028", "x" * MAX_ID_LENGTH]]
    + [(id, False) for id in ['"', "\\", "\n", "\x1f", "é" * MAX_ID_LENGTH, 7, None]],
)
def test_ids_stay_as_text_only_if_all_are_plain_strings(last, stays_text):
    ids = ["e1", "e2", last]
    records = Blobs.of([json.dumps({"id": id, "features": {"x": 1}}).encode() for id in ids])
    decoded = Decoder(False, ModelSettings()).decode(records)
    assert (decoded.ids, isinstance(decoded.parts["id"], JsonLines)) == (ids, stays_text)
