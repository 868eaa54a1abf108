"""What a label, a weight and a feature's value may be. The Python API and the event contracts share these rules."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice, product
from numbers import Real
from typing import Annotated, Any
from uuid import UUID

import msgspec
import numpy as np

MAX_MAGNITUDE = 1e100  # small enough that sums of squares stay finite over any stream
MAX_WEIGHT = 1e9  # rejects timestamps since 2001 and the sentinel 2**31 - 1 sent as weights
MAX_TIMESTAMP_MS = 253_402_300_799_999  # the end of the year 9999
MAX_EVENT_FEATURES = 1 << 19  # only sparse vectors can expand a record to this many
MAX_DENSE_VECTOR = 2048  # a larger sparse vector gives only the values that it lists

BOOLEAN_SPELLINGS = {
    "".join(letters): word for word in ("true", "false") for letters in product(*zip(word, word.upper(), strict=True))
}
_EPOCH_NUMERAL = re.compile(r"-?([0-9]{9,}|[0-9]{1,7})(\.[0-9]*)?")  # eight digits are read as a date instead
_NOT_WHOLE = {float, str, bool, type(None)}
_VECTOR_KEYS = {"type", "size", "indices", "values"}

Timestamp = date | str | float | None
Label = str | int | float | bool
Symbol = str | bool | list[str]  # a category, a text, or a text's tokens
Value = float | Symbol | None
Features = dict[str, Value]


class _Plain(msgspec.Struct, array_like=True, gc=False):
    """Lets msgspec check the common cases in C. It accepts nothing that `check_value` would refuse."""

    features: dict[str, Annotated[float, msgspec.Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)] | str | bool | None]


def plain(value: Any) -> Any:
    """Convert a numpy, pandas or database value to a JSON type. Dates and times become ISO 8601 text."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas need not be installed
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    return float(value) if isinstance(value, Decimal) else str(value) if isinstance(value, UUID) else value


def check_value(value: object) -> Value:
    """The plain Python value, or None if it is missing."""
    value = value if type(value) in (float, int, str) else plain(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, list | tuple) and all(isinstance(token, str) for token in value):
        return list(value)
    if not isinstance(value, Real):
        raise ValueError(f"a {type(value).__name__} is not a number, a string, a boolean or a list of strings")
    if value != value:
        return None
    if not -MAX_MAGNITUDE <= value <= MAX_MAGNITUDE:  # type: ignore[operator]
        raise ValueError(f"a number must be finite and at most {MAX_MAGNITUDE:g} in magnitude")
    return float(value)


def check_features(features: Mapping[Any, Any], kinds: Mapping[str, str] | None = None) -> Features:
    """A checked, flattened copy, with every name as text. Features that `kinds` ignores are not checked."""
    try:
        return msgspec.convert((features,), _Plain).features  # type: ignore[return-value]
    except msgspec.ValidationError:
        if not hasattr(features, "items"):
            raise TypeError(f"features must map names to values, not be a {type(features).__name__}") from None
    checked = {}
    for name, value in flat_features(features).items():
        try:
            checked[name] = check_value(value)
        except ValueError as error:
            if not is_ignored(name, kinds or {}):
                raise ValueError(f"feature {name!r}: {error}") from None
    return checked


def exact_features(features: Mapping[Any, Any], kinds: Mapping[str, str]) -> Mapping[str, Value]:
    """Like `check_features`, but whole numbers stay whole and keep all their digits, for sending.

    >>> exact_features({"card": {"id": np.int64(2**62 + 1)}, "n": 7, "x": 7.0, "new": True}, {})
    {'card.id': 4611686018427387905, 'n': 7, 'x': 7.0, 'new': True}
    """
    checked, types = check_features(features, kinds), {type(value) for _, value in features.items()}
    if types <= _NOT_WHOLE:
        return checked
    for key, value in features.items() if types - _NOT_WHOLE == {int} else flattened(features):
        if (type(value) is int or isinstance(value, np.integer)) and (name := str(key)) in checked:
            checked[name] = value if type(value) is int else plain(value)
    return checked


def is_ignored(name: str, kinds: Mapping[str, str]) -> bool:
    """Whether the feature, or an object that it is nested in, has the kind "ignore".

    >>> is_ignored("user.mail", {"user": "ignore"}), is_ignored("username", {"user": "ignore"})
    (True, False)
    """
    while kinds.get(name) != "ignore":
        name, dot, _ = name.rpartition(".")
        if not dot:
            return False
    return True


def children(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """The keys and values inside an object or a list. None for a single value, which includes a list of tokens."""
    if hasattr(value, "items"):
        vector = _spark_vector(value) if isinstance(value, dict) and "values" in value else None
        return value.items() if vector is None else vector
    listed = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return enumerate(value) if listed and not all(isinstance(token, str) for token in value) else None


def _spark_vector(value: dict[Any, Any]) -> Iterable[tuple[int, Any]] | None:
    """Spark writes a vector as an object whose `type` is 0 if it is sparse, and 1 if it is dense.

    >>> list(_spark_vector({"type": 0, "size": 3, "indices": [1], "values": [2.5]}))
    [(0, 0.0), (1, 2.5), (2, 0.0)]
    """
    kind, size, indices, values = (plain(value.get(key)) for key in ("type", "size", "indices", "values"))
    if not (value.keys() <= _VECTOR_KEYS and type(kind) is int and isinstance(values, list)):
        return None
    if kind == 1 and indices is None:
        return enumerate(values)
    if not (kind == 0 and type(size) is int and isinstance(indices, list) and len(indices) == len(values)):
        return None
    if not all(type(index) is int and 0 <= index < size for index in indices):
        return None
    zeros = dict.fromkeys(range(size if size <= MAX_DENSE_VECTOR else 0), 0.0)
    return (zeros | dict(zip(indices, values, strict=True))).items()


def flat_features(features: Any) -> dict[str, Any]:
    """
    >>> flat_features({"user": {"age": 30}, "xy": [1, 2], "tags": ["a", "b"]})
    {'user.age': 30, 'xy.0': 1, 'xy.1': 2, 'tags': ['a', 'b']}
    """
    if len(flat := list(islice(flattened(features), MAX_EVENT_FEATURES + 1))) > MAX_EVENT_FEATURES:
        raise ValueError(f"an event may have up to {MAX_EVENT_FEATURES:,} features")
    return dict(flat)


def flattened(features: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in children(features) or ():
        if children(value) is None:
            yield f"{prefix}{key}", value
        else:
            yield from flattened(value, f"{prefix}{key}.")


def check_label(label: object) -> Label:
    if type(label) is str:
        return label
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, str):
        return label
    if isinstance(label, int | float) and abs(label) < 2**63 and label == math.floor(label):
        return label
    raise ValueError("a label must be a string, a whole number or a boolean")


def check_weight(weight: Any) -> float:
    is_number = type(weight) is float or (isinstance(weight, Real | Decimal) and not isinstance(weight, bool))
    if not (is_number and 0 <= weight <= MAX_WEIGHT):
        raise ValueError(f"a weight must be a number from 0 to {MAX_WEIGHT:,.0f}")
    return float(weight)


def epoch_ms(value: object) -> float | None:
    """Parse a timestamp into epoch milliseconds: ISO 8601, in UTC unless it has a zone, or epoch milliseconds.

    >>> epoch_ms("1970-01-01t00:00:01z"), epoch_ms(" 1701011200000"), epoch_ms("19700102"), epoch_ms(math.nan)
    (1000.0, 1701011200000.0, 86400000.0, None)
    """
    value = value if type(value) in (str, float, int, datetime) else plain(value)
    if isinstance(value, str):
        text = value.strip().upper()
        try:
            value = float(text) if _EPOCH_NUMERAL.fullmatch(text) else datetime.fromisoformat(text) if text else None
        except ValueError:
            raise ValueError("a timestamp must be ISO 8601, such as 2027-01-31T09:30:00Z") from None
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp() * 1000
    if value is None or value != value:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= MAX_TIMESTAMP_MS:
        raise ValueError("a timestamp must be ISO 8601 text or epoch milliseconds")
    return float(value)


def label_text(label: Label) -> str:
    """A label as it is written on Kafka and in settings.

    >>> [label_text(label) for label in (1, 1.0, "1", True)]
    ['1', '1', '1', 'true']
    """
    if isinstance(label, str):
        return label
    return str(label).lower() if isinstance(label, bool) else str(int(label))


def number_text(number: float) -> str:
    return f"{number + 0.0:.0f}" if number.is_integer() else repr(number)


def label_key(label: Label) -> str:
    """The key that labels are compared by: their text, with "true" and "false" in lower case."""
    return BOOLEAN_SPELLINGS.get(text := label_text(label), text)


def label_order(label: Label) -> tuple[bool, Any]:
    """A sort key that also copes with numbers and strings in one model."""
    return isinstance(label, str), label
