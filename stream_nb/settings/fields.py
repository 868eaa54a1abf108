"""Where in a record the parts of an event are: the `[fields]` table of the config file."""

from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

FLAT = "."  # as the path of the features: they are the record's own top-level fields
PARTS = ("id", "label", "weight", "timestamp")  # of an event, beside its features

FilterValue = str | int | bool
Conditions = dict[str, FilterValue | Annotated[tuple[FilterValue, ...], Field(min_length=1)]]


def choices(conditions: Conditions) -> dict[str, tuple[FilterValue, ...]]:
    """The values that a filter lets through at each path."""
    return {path: wanted if isinstance(wanted, tuple) else (wanted,) for path, wanted in conditions.items()}


def is_among(value: Any, wanted: tuple[FilterValue, ...]) -> bool:
    """Like `in`, except that true does not match 1."""
    return value in wanted and type(value) in [type(each) for each in wanted if each == value]


class Fields(BaseModel):
    """Each location is a dotted path, or "" if the records lack that part. docs/existing-topics.md has examples."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    envelope: Literal["connect", "debezium"] | None = None
    features: str = "features"
    id: str = "id"
    label: str = "label"
    weight: str = "weight"
    timestamp: str = "timestamp"
    use: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    mixed: bool = False
    learn_where: Conditions = {}
    score_where: Conditions = {}

    @model_validator(mode="before")
    @classmethod
    def _set_flat_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.get("envelope") == "debezium":
            given = {"features": FLAT} | given
        # In a flat record, a field called weight is more likely a feature (a parcel's weight) than the event's weight.
        return {"weight": ""} | given if given.get("features") == FLAT else given

    @model_validator(mode="after")
    def _require_paths(self) -> Self:
        if not self.features or not self.label:
            raise ValueError(f'features and label each need a path; features = "{FLAT}" takes flat records')
        return self

    def changed(self) -> dict[str, Any]:
        """The arguments that would recreate these fields, or {} for the standard shape."""
        return {} if self == STANDARD else self.model_dump(mode="json")

    @property
    def is_standard(self) -> bool:
        """Whether the topics hold standard events, whichever of them and of their features are used."""
        return bool(_places(self) == _places(STANDARD))


_places = attrgetter("envelope", "features", *PARTS, "learn_where", "score_where")
STANDARD = Fields()
