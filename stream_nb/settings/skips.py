"""Which events are not to be learned: the `[[skip]]` tables of the config file."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from stream_nb.data.values import BOOLEAN_SPELLINGS, MAX_TIMESTAMP_MS, epoch_ms, number_text
from stream_nb.settings.fields import Fields

_DIGEST = re.compile(r"sha256:[0-9a-f]{32}")
_FRACTION = re.compile(r"-?\d{1,15}\.\d{1,20}")
_LONG_WHOLE = re.compile(r"-?[1-9]\d{15,99}")
_RECORD_BOUNDS = {"partition", "from_offset", "to_offset", "from_time", "to_time"}

Time = Annotated[float, BeforeValidator(epoch_ms)]


def _digest(value: object) -> str:
    """The same for a number and for the string that spells it.

    >>> len({_digest(value) for value in (42, 42.0, "42", "42.0")}), _digest("042") == _digest(42)
    (1, False)
    """
    if isinstance(value, str) and _FRACTION.fullmatch(value):
        value = float(value)
    text = number_text(value) if isinstance(value, float) else str(value)
    return "sha256:" + hashlib.sha256(BOOLEAN_SPELLINGS.get(text, text).encode()).hexdigest()[:32]


def _digests(given: object) -> list[str]:
    """The values are personal, so nothing but their digests is kept."""
    values: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not values or not all(isinstance(value, str | int | float) for value in values):
        raise ValueError('give each name in where a value or a list of values, and quote a dotted name: "user.id" = 7')
    # A feature that came as a long number has been rounded to a float.
    values += [float(value) for value in values if _LONG_WHOLE.fullmatch(str(value))]
    return sorted({value if _DIGEST.fullmatch(str(value)) else _digest(value) for value in values})


class Skipped(BaseModel):
    """Events not to learn. An event must meet every condition, and bounds are inclusive."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    partition: int | None = None
    from_offset: int = 0
    to_offset: int = 2**63 - 1
    from_time: Time = -1.0
    to_time: Time = float(MAX_TIMESTAMP_MS)
    from_event_time: Time = -1.0
    to_event_time: Time = float(MAX_TIMESTAMP_MS)
    where: dict[str, Annotated[list[str], BeforeValidator(_digests)]] = {}

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        if self.from_event_time > self.to_event_time:
            raise ValueError("from_event_time is after to_event_time: swap them")
        if "where" in self.model_fields_set and not self.where and not self.bounds():
            raise ValueError('an empty where would skip every event: write where = { customer = "c42" }')
        return self

    def bounds(self) -> dict[str, Any]:
        """The conditions that were given, as snapshots store them."""
        return self.model_dump(exclude_defaults=True)

    def digest(self) -> str:
        """Identifies the skip in a model file."""
        return _digest(json.dumps(self.bounds(), sort_keys=True))

    @property
    def is_timed(self) -> bool:
        return self.from_event_time >= 0 or self.to_event_time < MAX_TIMESTAMP_MS

    @property
    def is_about_events(self) -> bool:
        """Whether it means the same outside the labelled topic: in a file, or in `join`."""
        return bool(bounds := self.bounds()) and _RECORD_BOUNDS.isdisjoint(bounds)

    def covers(self, partition: int, offsets: Any, times_ms: Any) -> Any:
        """Whether a labelled record is within the bounds on records. Given arrays, returns a mask."""
        inside = (self.from_offset <= offsets) & (offsets <= self.to_offset) & (self.partition in (None, partition))
        return inside & (self.from_time <= times_ms) & (times_ms <= self.to_time)

    def covers_event_time(self, times_ms: Any) -> Any:
        return ((self.from_event_time <= times_ms) & (times_ms <= self.to_event_time)) | (not self.is_timed)

    def covers_value(self, name: str, value: Any) -> bool:
        """Whether `where` has this value under that name. In a list of tokens, one is enough."""
        tokens = value if isinstance(value, list) else [value]
        return any(token is not None and _digest(token) in self.where[name] for token in tokens)


def fields_to_match(skips: Iterable[Skipped], fields: Fields) -> Fields | None:
    """Fields that read only the features that `where` names, ignored or not, of any record. None if it names none."""
    names = tuple(sorted({name for skip in skips for name in skip.where}))
    unfiltered = {"use": names, "ignore": (), "mixed": False, "learn_where": {}, "score_where": {}}
    return fields.model_copy(update=unfiltered) if names else None
