"""Where in a record the parts of a late label are: the `[label_fields]` table of the config file."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from stream_nb.data.events import EventLabel
from stream_nb.errors import Refusal
from stream_nb.settings.fields import FLAT, Conditions, Fields


class LabelFields(BaseModel):
    """Each location is a dotted path. docs/late-labels.md has examples."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    envelope: Literal["connect", "debezium"] | None = None
    id: str = "id"
    label: str = "label"
    timestamp: str = "timestamp"
    where: Conditions = {}
    value: EventLabel | None = None

    @model_validator(mode="after")
    def _require_paths(self) -> Self:
        if not self.id:
            raise ValueError("id needs the path of the field that holds the event's id")
        if self.value is None and not self.label:
            raise ValueError('label needs a path; if the records have no label field, set value = "LABEL"')
        if self.value is not None and self.label not in ("", "label"):
            raise ValueError("value is the label of every record, so label would not be read: remove one of them")
        return self

    def as_fields(self) -> Fields:
        """A label is read as a labelled event that uses no features."""
        paths = {"id": self.id, "label": self.label or "label", "timestamp": self.timestamp}
        return Fields.model_validate(
            paths | {"envelope": self.envelope, "features": FLAT, "use": ("",), "learn_where": self.where}
        )

    def require_standard(self) -> None:
        """Call before writing labels: a standard one would be misread, and would break the topic's other consumers."""
        if self != STANDARD_LABELS:
            raise Refusal(
                "[label_fields] means that the labels topic holds records in a shape of its own, and stream-nb sends "
                "only standard ones: send these labels with that topic's own producer"
            )


STANDARD_LABELS = LabelFields()
