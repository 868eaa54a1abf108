"""Quick decoders, built by msgspec for the features that a stream is seen to have.

They are only optimistic: each accepts nothing that the contracts refuse, and reads it as they do.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from stream_nb.arrays import Bytes, Floats, kernel
from stream_nb.events import MAX_ID_LENGTH, MAX_NAME_LENGTH
from stream_nb.model.values import MAX_MAGNITUDE, MAX_TIMESTAMP_MS, Features, Number, QuickValue, Symbol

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


class Columns(NamedTuple):
    """The names of the features that are numbers, and of those that are symbols."""

    numbers: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()


class Shape:
    """Decodes events whose features are all among the columns, with no dict and no string for a name."""

    def __init__(self, labelled: bool, columns: Columns) -> None:
        self.columns = columns
        types = dict.fromkeys(columns.numbers, Number | None) | dict.fromkeys(columns.symbols, Symbol | None)
        wire_names = {f"f{i}": name for i, name in enumerate(types)}
        fields: list[Any] = [(field, types[name], None) for field, name in wire_names.items()]
        features = msgspec.defstruct("Features", fields, rename=wire_names, forbid_unknown_fields=True, gc=False)
        self.decode = event_decoder(labelled, features)

    def unpack(self, events: Sequence[Any], numbers: Floats, symbols: list[Any]) -> None:
        """Fill `numbers`, (events, names), and append to `symbols` row by row."""
        rows = list(map(msgspec.structs.astuple, map(features_of, events)))
        if self.columns.symbols:
            symbols.extend(chain.from_iterable(map(itemgetter(slice(numbers.shape[1], None)), rows)))
            rows = list(map(itemgetter(slice(numbers.shape[1])), rows))
        # The quickest way from floats and Nones to an array leads through MessagePack.
        _unpack(np.frombuffer(msgspec.msgpack.encode(rows), np.uint8), numbers.view(np.uint64))


def fitting_columns(current: Columns, misfits: Sequence[Features]) -> Columns:
    """The columns for events like `misfits`: the current ones widened, or new ones, or else the current ones."""
    counts = Counter(chain.from_iterable(misfits))
    symbolic = Counter(name for row in misfits for name, value in row.items() if not isinstance(value, float | None))
    numeric = Counter(name for row in misfits for name, value in row.items() if isinstance(value, float))
    known = dict.fromkeys(current.numbers, False) | dict.fromkeys(current.symbols, True)
    recurring = {
        name: symbolic[name] > numeric[name] or (symbolic[name] == numeric[name] and known.get(name, False))
        for name, count in counts.items()
        if count > 1 and _fits_a_struct(name)
    }
    for is_symbol in (known | recurring, recurring):
        fitting = [len(features) for features in misfits if features.keys() <= is_symbol.keys()]
        if 2 * len(fitting) >= len(misfits) and sum(fitting) >= _MIN_FILL * len(is_symbol) * len(fitting):
            return Columns(*(tuple(name for name in is_symbol if is_symbol[name] == side) for side in (False, True)))
    return current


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
