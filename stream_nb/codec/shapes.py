"""Quick decoders, built by msgspec for the records that a stream is seen to have.

They are only optimistic: each accepts nothing that the contracts refuse, and reads it as they do.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from stream_nb.arrays import Bytes, Floats, kernel
from stream_nb.codec.mapping import Mapping, Path, Place
from stream_nb.events import MAX_ID_LENGTH, MAX_NAME_LENGTH
from stream_nb.model.values import MAX_MAGNITUDE, MAX_TIMESTAMP_MS, Number, QuickValue, Symbol, children

DEFAULT_WEIGHT = 1.0
_MIN_FILL = 0.2  # in emptier records, most of a struct's time would go to absent fields

_Whole = Annotated[int, Meta(gt=-(2**63), le=2**63 - 1)]
_Label = (
    Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
    | _Whole
    | Annotated[float, Meta(multiple_of=1, gt=-(2**53), lt=2**53)]
    | bool
)
_Features = dict[Annotated[str, Meta(max_length=MAX_NAME_LENGTH)], QuickValue]
# Each part's type and default.
_UNLABELLED: dict[str, tuple[Any, Any]] = {"id": (Annotated[str, Meta(max_length=MAX_ID_LENGTH)] | _Whole | None, None)}
_LABELLED: dict[str, tuple[Any, Any]] = {
    "label": (_Label, msgspec.NODEFAULT),
    "weight": (Annotated[float, Meta(ge=0, le=MAX_MAGNITUDE)], DEFAULT_WEIGHT),
    "timestamp": (Annotated[float, Meta(ge=0, le=MAX_TIMESTAMP_MS)] | datetime | None, None),
    **_UNLABELLED,
}

Decode = Callable[[Any], Any]
Outline = dict[
    Path, tuple[Place, str]
]  # what is at each path: an "object", "array", "number" or "symbol"; or "" if null


def event_type(labelled: bool) -> Any:
    """An event in the standard shape, whatever its features are called."""
    parts = [(name, *part) for name, part in (_LABELLED if labelled else _UNLABELLED).items()]
    return msgspec.defstruct("Event", [("features", _Features), *parts], gc=False, kw_only=True)


class Shape:
    """Decodes records that have no key outside the outline, with no dict and no string for a name.

    Raises ValueError for an outline in which it might read a record otherwise than the mapping does.
    """

    def __init__(self, mapping: Mapping, outline: Outline) -> None:
        self.outline, self._mapping = outline, mapping
        self._parts = _LABELLED if mapping.labelled else _UNLABELLED
        self._inside: defaultdict[Path, list[Path]] = defaultdict(list)
        for path in outline:
            self._inside[path[:-1]].append(path)
        self._attributes: dict[Path, str] = {}
        self.decode: Decode = msgspec.json.Decoder(self._struct((), "")[0]).decode

        leaves = [
            path
            for path in self._attributes
            if outline[path][0].feature is not None and not _is_nested(outline[path][1])
        ]
        numbers = [path for path in leaves if outline[path][1] != "symbol"]
        leaves = numbers + [path for path in leaves if outline[path][1] == "symbol"]
        names = [outline[path][0].feature or "" for path in leaves]
        self.numbers, self.symbols = names[: len(numbers)], names[len(numbers) :]
        self._rows = self._getter(leaves)
        parts = [(part, self._attributes[path]) for path, (place, _) in outline.items() for part in place.parts]
        self._getters = {part: attrgetter(attribute) for part, attribute in parts}
        needed = {"label"} & self._parts.keys() | ({"features"} if mapping.place_of_features else set())
        if len(set(names)) < len(names) or len(self._getters) < len(parts) or not needed <= self._getters.keys():
            raise ValueError("a name is there twice, or not at all")
        if sorted(place.name for place, _ in outline.values() if place.wanted) != sorted(mapping.conditions):
            raise ValueError("a filter's field is there twice, or not at all")

    def unpack(self, records: Sequence[Any], numbers: Floats, symbols: list[Any], parts: dict[str, list[Any]]) -> None:
        """Fill `numbers`, (records, names), and append to `symbols` row by row, and to each of `parts`."""
        rows, width = list(self._rows(records)), len(self.numbers)
        if self.symbols:
            symbols.extend(chain.from_iterable(map(itemgetter(slice(width, width + len(self.symbols))), rows)))
        if rows and len(rows[0]) > width:
            rows = list(map(itemgetter(slice(width)), rows))
        # The quickest way from floats and Nones to an array leads through MessagePack.
        _unpack(np.frombuffer(msgspec.msgpack.encode(rows), np.uint8), numbers.view(np.uint64))
        for part, column in parts.items():
            column += map(self._getters[part], records) if part in self._getters else [self._parts[part][1]] * len(rows)

    def _struct(self, parent: Path, prefix: str) -> tuple[Any, Any]:
        """The type and default of an object or array. An object's numbers come first, and then its symbols."""
        paths, is_array = self._inside[parent], bool(parent) and self.outline[parent][1] == "array"
        if any(isinstance(path[-1], int) != is_array for path in paths):
            raise ValueError("it is an object in some records and an array in others")
        paths = sorted(paths, key=lambda path: path[-1] if is_array else _rank(*self.outline[path]))
        fields: list[Any] = []
        for i, path in enumerate(paths):
            self._attributes[path] = f"{prefix}f{i}"
            fields.append((f"f{i}", *self._field(path)))
        wire_names = {f"f{i}": str(path[-1]) for i, path in enumerate(paths)}
        absent = {name: default for name, _, default in fields}
        required = any(default is msgspec.NODEFAULT for *_, default in fields)
        if is_array:  # an empty list, or one of strings alone, would be a text's tokens
            if any(self.outline[path][1] == "symbol" for path in paths):
                raise ValueError("an array holds strings")
            fields[0] = fields[0][:2]
        struct = msgspec.defstruct(
            "Record", fields, rename=wire_names, array_like=is_array,
            forbid_unknown_fields=True, kw_only=True, frozen=True, gc=False,
        )  # fmt: skip
        return struct, msgspec.NODEFAULT if required else struct(**absent)

    def _field(self, path: Path) -> tuple[Any, Any]:
        place, kind = self.outline[path]
        parts = [part for part in place.parts if part in self._parts]
        if len(place.parts) + bool(place.wanted) > 1 or len(place.feature or "") > MAX_NAME_LENGTH:
            raise ValueError("a field has two meanings, or too long a name")
        if place.wanted:
            return Literal[place.wanted], msgspec.NODEFAULT
        if parts:
            return self._parts[parts[0]]
        if "label" in place.parts and self._mapping.fields.mixed:
            return None, None
        if place.leads_on and kind == "object":
            struct, default = self._struct(path, f"{self._attributes[path]}.")
            return struct, msgspec.NODEFAULT if place.parts else default
        if place.feature is not None and kind == "array":
            return self._struct(path, f"{self._attributes[path]}.")
        if place.feature is not None:
            return (Symbol if kind == "symbol" else Number) | None, None
        if "features" in place.parts:
            raise ValueError("the features are not an object")
        return (None, None) if place.leads_on else (msgspec.Raw, msgspec.Raw())

    def _getter(self, leaves: list[Path]) -> Callable[[Sequence[Any]], Any]:
        """From records to tuples that start with these leaves."""
        parents = {path[:-1] for path in leaves}
        if not leaves:
            return lambda records: [()] * len(records)
        if len(parents) > 1 or isinstance(leaves[0][-1], int):
            get = attrgetter(*(self._attributes[path] for path in (*leaves, leaves[0])))  # two or more make a tuple
            return lambda records: map(get, records)
        if parents == {()}:
            return lambda records: map(msgspec.structs.astuple, records)
        holder = attrgetter(self._attributes[parents.pop()])
        return lambda records: map(msgspec.structs.astuple, map(holder, records))


def fitting_shape(mapping: Mapping, current: Shape | None, misfits: Sequence[Any]) -> Shape | None:
    """For parsed records like `misfits`: the current shape widened, or a new one, or else the current one."""
    seen = [{path: (place, _kind(value)) for path, place, value in mapping.walk(record)} for record in misfits]
    counts = Counter(chain.from_iterable(seen))
    votes = Counter((path, entry) for outline in seen for path, entry in outline.items())
    known = current.outline if current else {}
    recurring: Outline = {}
    for (path, (place, kind)), _ in votes.most_common():
        if counts[path] > 1 and _fits_a_struct(path) and not recurring.get(path, (place, ""))[1]:
            recurring[path] = place, kind or known.get(path, (place, ""))[1]
    recurring = {path: recurring[path] for path in counts if path in recurring}  # in the order of the records' keys
    for outline in (known | recurring, recurring):
        fitting = [len(each) for each in seen if each.keys() <= outline.keys()]
        if fitting and 2 * len(fitting) >= len(seen) and sum(fitting) >= _MIN_FILL * len(outline) * len(fitting):
            try:
                return current if outline == known else Shape(mapping, outline)
            except (ValueError, TypeError, KeyError):
                continue
    return current


def _kind(value: Any) -> str:
    if children(value) is not None:
        return "object" if isinstance(value, dict) else "array"
    return "" if value is None else "number" if type(value) in (int, float) else "symbol"


def _is_nested(kind: str) -> bool:
    return kind in ("object", "array")


def _rank(place: Place, kind: str) -> int:
    return 2 if place.feature is None or _is_nested(kind) else int(kind == "symbol")


def _fits_a_struct(path: Path) -> bool:
    """msgspec refuses field names that JSON has to escape."""
    return not any(character in '"\\' or character < " " for key in path for character in str(key))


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
