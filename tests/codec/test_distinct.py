import json
import random

from stream_nb.codec.decode import Decoder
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
