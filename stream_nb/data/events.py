"""The schema of the records on each topic. These pydantic models alone define what is valid."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, StringConstraints, WithJsonSchema

from stream_nb.data.values import (
    MAX_MAGNITUDE,
    MAX_TIMESTAMP_MS,
    MAX_WEIGHT,
    Value,
    check_label,
    check_value,
    check_weight,
    epoch_ms,
    label_text,
)

MAX_RECORD_BYTES = 1 << 20
MAX_NESTING = 32
MAX_NAME_LENGTH = 256  # of a feature's name, and of a label
MAX_ID_LENGTH = 1024

Cause = Literal[
    "empty",
    "too_large",
    "not_decoded",
    "not_utf8",
    "not_json",
    "too_deep",
    "wrong_shape",
    "no_label",
    "bad_value",
    "too_many_classes",
    "no_event",
]


Reader = Literal["learner", "scorer", "joiner"]


def _label(value: object) -> str:
    text = label_text(check_label(value))
    if not 0 < len(text) <= MAX_NAME_LENGTH:
        raise ValueError(f"a label must have 1 to {MAX_NAME_LENGTH} characters")
    return text


def _id(value: object) -> str | int | None:
    if value is None or (isinstance(value, str) and len(value) <= MAX_ID_LENGTH):
        return value
    if type(value) is int and abs(value) < 2**64:
        return value
    raise ValueError(f"an id must be a whole number, or a string of at most {MAX_ID_LENGTH} characters")


def _given_id(value: object) -> str | int:
    if (id := _id(value)) is None:
        raise ValueError("a label needs the id of its event")
    return id


def _weight(value: object) -> float:
    return 1.0 if value is None else check_weight(value)


def _schema(*types: str, **rules: Any) -> WithJsonSchema:
    return WithJsonSchema({"type": list(types), **rules})


Name = Annotated[str, StringConstraints(max_length=MAX_NAME_LENGTH)]
Id = Annotated[str | int | None, PlainValidator(_id), _schema("string", "integer", "null", maxLength=MAX_ID_LENGTH)]
FeatureValue = Annotated[
    Value,
    PlainValidator(check_value),
    _schema("number", "string", "boolean", "array", "object", "null", minimum=-MAX_MAGNITUDE, maximum=MAX_MAGNITUDE),
]
EventLabel = Annotated[
    str, PlainValidator(_label), _schema("string", "integer", "boolean", minLength=1, maxLength=MAX_NAME_LENGTH)
]
Weight = Annotated[float, PlainValidator(_weight), _schema("number", "null", minimum=0, maximum=MAX_WEIGHT)]
EventTime = Annotated[
    float | None, PlainValidator(epoch_ms), _schema("string", "number", "null", minimum=0, maximum=MAX_TIMESTAMP_MS)
]


class _Contract(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, use_attribute_docstrings=True)


class UnlabelledEvent(_Contract):
    """An event to be scored. Its prediction repeats a readable `timestamp`. Other top-level fields are ignored."""

    id: Id = None
    """Defaults to the record's key, or else to topic:partition:offset."""
    features: dict[Name, FeatureValue]
    """An absent key, null and NaN all mean missing. Objects, and lists other than of strings, give dotted names."""


class LabelledEvent(UnlabelledEvent):
    """An event to be learned. Other top-level fields are ignored."""

    label: EventLabel
    """1, 1.0 and "1" are one class."""
    weight: Weight = 1.0
    timestamp: EventTime = None
    """ISO 8601, or epoch milliseconds."""


class LateLabel(_Contract):
    """The label of an unlabelled event, for `join`. Other top-level fields are ignored."""

    id: Annotated[str | int, PlainValidator(_given_id), _schema("string", "integer", maxLength=MAX_ID_LENGTH)]
    """The id of the event that this labels. Required: the record's key is never used instead."""
    label: EventLabel
    timestamp: EventTime = None
    """When the label was given: ISO 8601, or epoch milliseconds. Defaults to the record's timestamp."""


class Prediction(_Contract):
    """The posteriors of one unlabelled event. The record keeps the event's key."""

    id: str | int
    label: str | None
    """The most likely class, unless thresholds choose another; null below min_confidence."""
    posteriors: dict[str, float]
    """Of every class or, with [output] top, of the likeliest and the label's, highest first."""
    model_version: int = Field(ge=0)
    """The sum of the next offsets that the model covers: a measure of progress, not an identity."""
    model: str | None = None
    """The model's name. Earlier releases did not write it."""
    timestamp: int | None = None
    """The event's own time in epoch milliseconds, if it has one."""
    kept: dict[str, Any] | None = None
    """The features that [output] keep names, as they were sent. A missing one is null."""
    explanation: dict[str, Any] | None = None
    """Only from scorers that run with --explain."""


class DeadLetter(_Contract):
    """A record that was neither learned nor scored. Topic, partition and offset identify it."""

    topic: str
    partition: int
    offset: int
    reader: Reader | None = None
    """The role that rejected the record."""
    cause: Cause
    """One of a fixed set, for counting and alerts."""
    reason: str
    """What was wrong, in words for people."""
    key: str | None
    value: str | None
    """The original record's value, or its start if truncated."""
    encoding: Literal["utf-8", "base64"]
    """The encoding of key and value."""
    truncated: bool
