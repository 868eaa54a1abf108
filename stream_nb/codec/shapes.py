"""Quick decoders, built by msgspec for the features that a stream is seen to have.

They are only optimistic: each accepts nothing that the contracts refuse, and reads it as they do.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from stream_nb.arrays import Bytes, Floats, kernel
from stream_nb.events import MAX_ID_LENGTH, MAX_NAME_LENGTH, MAX_TIMESTAMP_MS
from stream_nb.model.values import MAX_MAGNITUDE, Features, QuickValue

DEFAULT_WEIGHT = 1.0

_Whole = Annotated[int, Meta(gt=-(2**63), le=2**63 - 1)]
_Label = (
    Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
    | _Whole
    | Annotated[float, Meta(multiple_of=1, gt=-(2**53), lt=2**53)]
    | bool
)
_UNLABELLED: list[Any] = [("id", Annotated[str, Meta(max_length=MAX_ID_LENGTH)] | _Whole | None, None)]
_LABELLED: list[Any] = [
    ("label", _Label),
    ("weight", Annotated[float, Meta(ge=0, le=MAX_MAGNITUDE)], DEFAULT_WEIGHT),
    ("timestamp", Annotated[float, Meta(ge=0, le=MAX_TIMESTAMP_MS)] | datetime | None, None),
    *_UNLABELLED,
]
_AnyFeatures = dict[Annotated[str, Meta(max_length=MAX_NAME_LENGTH)], QuickValue]
_MIN_FILL = 0.2  # in emptier events, most of a struct's time would go to absent fields

Decode = Callable[[Any], Any]
features_of = attrgetter("features")


def event_decoder(labelled: bool, features: object = _AnyFeatures) -> Decode:
    fields = [("features", features), *(_LABELLED if labelled else _UNLABELLED)]
    return msgspec.json.Decoder(msgspec.defstruct("Event", fields, gc=False)).decode


class Shape:
    """Decodes events whose features are all among `names`, with no dict and no string for a name."""

    def __init__(self, labelled: bool, names: Sequence[str]) -> None:
        self.names = tuple(names)
        wire_names = {f"f{i}": name for i, name in enumerate(names)}
        fields: list[Any] = [(field, QuickValue, None) for field in wire_names]
        features = msgspec.defstruct("Features", fields, rename=wire_names, forbid_unknown_fields=True, gc=False)
        self.decode = event_decoder(labelled, features)

    def numbers(self, events: Sequence[Any], out: Floats) -> None:
        """Fill `out`, (events, names). The quickest way there from floats and Nones leads through MessagePack."""
        packed = msgspec.msgpack.encode(list(map(msgspec.structs.astuple, map(features_of, events))))
        _unpack(np.frombuffer(packed, np.uint8), out.view(np.uint64))


def fitting_names(current: Sequence[str], misfits: Sequence[Features]) -> list[str]:
    """The names of a shape for events like `misfits`: the current one widened, or a new one, or none."""
    counts = Counter(chain.from_iterable(misfits))
    recurring = [name for name, count in counts.items() if count > 1 and _fits_a_struct(name)]
    for names in (list(dict.fromkeys([*current, *recurring])), recurring):
        known = set(names)
        fitting = [len(features) for features in misfits if known.issuperset(features)]
        if 2 * len(fitting) >= len(misfits) and sum(fitting) >= _MIN_FILL * len(names) * len(fitting):
            return names
    return list(current)


def _fits_a_struct(name: str) -> bool:
    """msgspec refuses field names that JSON has to escape."""
    return not any(character in '"\\' or character < " " for character in name)


@kernel
def _unpack(packed: Bytes, bits: Floats) -> None:
    """Read an array of arrays of float64 or nil, as msgspec has just written it, into the bits of a matrix."""
    nil, nan = 0xC0, np.uint64(0x7FF8000000000000)
    rows, width = bits.shape
    at = 1 if rows < 16 else 3 if rows < 65536 else 5
    for i in range(rows):
        at += 1 if width < 16 else 3 if width < 65536 else 5
        for j in range(width):
            if packed[np.uint64(at)] == nil:
                bits[i, j] = nan
                at += 1
                continue
            word = np.uint64(0)
            for k in range(1, 9):
                word = word << np.uint64(8) | packed[np.uint64(at) + np.uint64(k)]
            bits[i, j] = word
            at += 9
