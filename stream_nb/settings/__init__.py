"""The service's settings, with their defaults and their rules."""

import dataclasses
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    SecretStr,
    model_validator,
)

from stream_nb.data.events import EventLabel
from stream_nb.data.values import MAX_TIMESTAMP_MS, epoch_ms, label_text
from stream_nb.model.settings import ModelSettings, duration_ms
from stream_nb.settings.fields import STANDARD, Fields
from stream_nb.settings.label_fields import STANDARD_LABELS, LabelFields
from stream_nb.settings.loading import load_settings
from stream_nb.settings.output import Output
from stream_nb.settings.security import SecuritySettings
from stream_nb.settings.skips import Skipped

TOPIC_KINDS = ("labelled", "unlabelled", "predictions", "dead-letters", "model", "labels", "join")


def _kafka_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise ValueError("use up to 249 letters, digits, dots, underscores and hyphens")
    return name


def _addresses(servers: str) -> str:
    for server in servers.split(","):
        address = re.fullmatch(r"(\[[0-9A-Fa-f:]+\]|[\w.-]+)(:(\d+))?", server.strip())
        if not address or not 0 < int(address[3] or 9092) < 65536:
            raise ValueError("write host:port, or several with commas between them")
    return servers.replace(" ", "")


def _web_addresses(urls: str) -> str:
    if "@" in urls:
        raise ValueError("put credentials in schema_registry_username and STREAM_NB_SCHEMA_REGISTRY_PASSWORD")
    if not all(re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url.strip()) for url in urls.split(",")):
        raise ValueError("write https://host:port, or several with commas between them")
    return urls


KafkaName = Annotated[str, AfterValidator(_kafka_name)]


def _duration(text: str) -> str:
    if not duration_ms(text):
        raise ValueError('write a duration such as "30s", "5m" or "6h"')
    return text


def _start(given: object) -> object:
    """Parses the setting `start`. A time without a zone is in UTC."""
    text = given.isoformat() if isinstance(given, date) else str(given)
    if text in ("beginning", "now"):
        return text
    with suppress(ValueError, OverflowError):
        if not text.isdecimal() and (time_ms := epoch_ms(text)) is not None:  # a bare number has no clear unit
            return datetime.fromtimestamp(time_ms / 1000, UTC)
    raise ValueError("write beginning, now, or a time such as 2027-01-31T09:30:00Z")


Start = Annotated[Literal["beginning", "now"] | datetime, BeforeValidator(_start)]


def _with_text_labels(model: ModelSettings) -> ModelSettings:
    """Makes the new names in `classes` text, because every label from Kafka or from a file is text."""
    return dataclasses.replace(model, classes={old: label_text(new) for old, new in model.classes.items()})


class Settings(SecuritySettings):
    """docs/settings.md describes each one."""

    bootstrap_servers: Annotated[str, AfterValidator(_addresses)] = "localhost:9092"
    max_request_size: Annotated[int, Field(ge=64 << 10, lt=2**31)] = 8 << 20
    request_timeout_ms: Annotated[int, Field(ge=1000, le=120_000)] = 10_000
    session_timeout_ms: Annotated[int, Field(ge=3000, le=300_000)] = 8000  # how long a dead member keeps its partitions
    transaction_timeout_ms: Annotated[int, Field(ge=1000, le=900_000)] = 7000  # how long a dead scorer blocks readers
    name: KafkaName = "stream-nb"
    labelled_topic: KafkaName = ""
    unlabelled_topic: KafkaName = ""
    predictions_topic: KafkaName = ""
    dead_letters_topic: KafkaName = ""
    model_topic: KafkaName = ""
    labels_topic: KafkaName = ""
    join_topic: KafkaName = ""
    partitions: PositiveInt = 4
    instance_id: KafkaName | None = None
    start: Start = "beginning"
    start_again: bool = False
    explain: bool = False
    dead_letter_payloads: bool = True
    max_features: PositiveInt = 10_000
    max_classes: PositiveInt = 1_000
    skip: tuple[Skipped, ...] = ()
    checkpoint_every: Annotated[str, AfterValidator(_duration)] = "1m"
    wait: Annotated[str, AfterValidator(_duration)] = "60d"
    default_label: EventLabel | None = None
    trust_labels: bool = False
    keep: Literal["first", "last"] = "first"
    keep_ignored: bool = False
    state_dir: Path | None = None
    metrics_port: Annotated[int, Field(gt=0, lt=65536)] | None = None
    metrics_host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    token: SecretStr | None = None
    token_file: Path | None = None
    schema_registry_url: Annotated[str, AfterValidator(_web_addresses)] | None = None
    schema_registry_username: str | None = None
    schema_registry_password: SecretStr | None = None
    schema_registry_password_file: Path | None = None
    schema_registry_cafile: Path | None = None
    predictions_format: Literal["json", "avro", "json-schema", "protobuf"] = "json"
    maven_mirror: str | None = None
    log_format: Literal["text", "json"] = "text"
    fields: Fields = STANDARD
    label_fields: LabelFields = STANDARD_LABELS
    output: Output = Output()
    model: Annotated[ModelSettings, AfterValidator(_with_text_labels)] = ModelSettings()

    @model_validator(mode="before")
    @classmethod
    def _name_the_topics(cls, given: dict[str, Any]) -> dict[str, Any]:
        name = given.get("name", cls.model_fields["name"].default)
        return {f"{kind.replace('-', '_')}_topic": f"{name}.{kind}" for kind in TOPIC_KINDS} | given

    @model_validator(mode="after")
    def _keep_topics_apart(self) -> Self:
        inputs = {self.labelled_topic, self.unlabelled_topic, self.labels_topic}
        outputs = [self.predictions_topic, self.dead_letters_topic, self.model_topic, self.join_topic]
        if len(inputs | set(outputs)) < len(inputs) + len(outputs):
            raise ValueError("predictions, dead letters, the model and the join each need a topic of their own")
        return self

    @model_validator(mode="after")
    def _check_registry(self) -> Self:
        if self.predictions_format != "json" and not self.schema_registry_url:
            raise ValueError(f"predictions_format {self.predictions_format} needs schema_registry_url")
        passwords = bool(self.schema_registry_password) + bool(self.schema_registry_password_file)
        if passwords != bool(self.schema_registry_username):
            raise ValueError(
                "to log in to the registry, set schema_registry_username and exactly one of "
                "STREAM_NB_SCHEMA_REGISTRY_PASSWORD and schema_registry_password_file"
            )
        return self

    @property
    def learner_group(self) -> str:
        return f"{self.name}.learners"

    @property
    def scorer_group(self) -> str:
        return f"{self.name}.scorers"

    @property
    def joiner_group(self) -> str:
        return f"{self.name}.joiners"

    @property
    def request_timeout_s(self) -> float:
        return self.request_timeout_ms / 1000

    @property
    def wait_ms(self) -> int:
        return round(min(duration_ms(self.wait) or 0, MAX_TIMESTAMP_MS))

    @property
    def checkpoint_every_ms(self) -> float:
        return duration_ms(self.checkpoint_every) or 0.0

    @property
    def event_skips(self) -> list[Skipped]:
        """The skips that also apply to files and in `join`."""
        return [skip for skip in self.skip if skip.is_about_events]

    def shape(self) -> dict[str, Any]:
        """The settings that change what is learned, without those at their defaults. Snapshots store them."""
        skipped = [each.bounds() for each in self.skip]
        return self.model.shape() | {name: v for name, v in (("skip", skipped), ("fields", self.fields.changed())) if v}

    @classmethod
    def load(cls, config: Path | str | None = None, **flags: Any) -> Self:
        """A flag overrides a STREAM_NB_* variable, which overrides the config file."""
        return load_settings(cls, config, flags)
