"""What a label, a weight and a feature's value may be. The Python API and the event contracts share these rules."""

import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from numbers import Real
from typing import Annotated, Any

import msgspec
import numpy as np

MAX_MAGNITUDE = 1e100  # squares of it, summed over any stream, stay finite
MAX_TIMESTAMP_MS = 253_402_300_799_999  # the end of the year 9999

Timestamp = datetime | str | float | None
Label = str | int | float | bool
Symbol = str | bool | list[str]  # a category, a text, or a text's tokens
Value = float | Symbol | None
Features = dict[str, Value]


class _Plain(msgspec.Struct, array_like=True, gc=False):
    """For msgspec, which checks the common cases in C. It accepts nothing that `check_value` would refuse."""

    features: dict[str, Annotated[float, msgspec.Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)] | str | bool | None]


def check_value(value: object) -> Value:
    """The plain Python value, or None if it is missing."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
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


def check_features(features: Mapping[Any, Any]) -> Features:
    """A checked copy, with every name as text."""
    try:
        return msgspec.convert((features,), _Plain).features  # type: ignore[return-value]
    except msgspec.ValidationError:
        if not hasattr(features, "items"):
            raise TypeError(f"features must map names to values, not be a {type(features).__name__}") from None
    checked = {}
    for name, value in flattened(features):
        try:
            checked[name] = check_value(value)
        except ValueError as error:
            raise ValueError(f"feature {name!r}: {error}") from None
    return checked


def children(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """The keys and values inside an object or a list; None for a single value, as a list of tokens is."""
    if hasattr(value, "items"):
        return value.items()  # type: ignore[no-any-return]
    listed = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return enumerate(value) if listed and not all(isinstance(token, str) for token in value) else None


def flattened(features: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """
    >>> dict(flattened({"user": {"age": 30}, "xy": [1, 2], "tags": ["a", "b"]}))
    {'user.age': 30, 'xy.0': 1, 'xy.1': 2, 'tags': ['a', 'b']}
    """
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
    is_number = type(weight) is float or (isinstance(weight, Real) and not isinstance(weight, bool))
    if not (is_number and 0 <= weight <= MAX_MAGNITUDE):
        raise ValueError(f"a weight must be a number from 0 to {MAX_MAGNITUDE:g}")
    return float(weight)


def epoch_ms(value: object) -> float | None:
    """A time without a zone is in UTC."""
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.upper())
        except ValueError:
            raise ValueError("a timestamp must be ISO 8601, such as 2027-01-31T09:30:00Z") from None
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp() * 1000
    if value is None:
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


def label_order(label: Label) -> tuple[bool, Any]:
    """A sort key that also copes with numbers and strings in one model."""
    return isinstance(label, str), label
