"""The service's settings, and how flags, the environment and a file combine into them."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, PositiveInt, ValidationError, model_validator

from stream_nb.errors import Refusal
from stream_nb.model.settings import ModelSettings
from stream_nb.security import SecuritySettings

PREFIX = "STREAM_NB_"
TOPIC_KINDS = ("labelled", "unlabelled", "predictions", "dead-letters", "model")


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


KafkaName = Annotated[str, AfterValidator(_kafka_name)]


class Settings(SecuritySettings):
    """docs/settings.md describes each one."""

    bootstrap_servers: Annotated[str, AfterValidator(_addresses)] = "localhost:9092"
    name: KafkaName = "stream-nb"
    labelled_topic: KafkaName = ""
    unlabelled_topic: KafkaName = ""
    predictions_topic: KafkaName = ""
    dead_letters_topic: KafkaName = ""
    model_topic: KafkaName = ""
    partitions: PositiveInt = 4
    instance_id: KafkaName | None = None
    explain: bool = False
    max_features: PositiveInt = 10_000
    max_classes: PositiveInt = 1_000
    heartbeat_file: Path | None = None
    maven_mirror: str | None = None
    log_format: Literal["text", "json"] = "text"
    model: ModelSettings = ModelSettings()

    @model_validator(mode="before")
    @classmethod
    def _name_the_topics(cls, given: dict[str, Any]) -> dict[str, Any]:
        name = given.get("name", cls.model_fields["name"].default)
        return {f"{kind.replace('-', '_')}_topic": f"{name}.{kind}" for kind in TOPIC_KINDS} | given

    @model_validator(mode="after")
    def _keep_topics_apart(self) -> Self:
        inputs = {self.labelled_topic, self.unlabelled_topic}
        outputs = [self.predictions_topic, self.dead_letters_topic, self.model_topic]
        if len(inputs | set(outputs)) < len(inputs) + len(outputs):
            raise ValueError("predictions, dead letters and the model each need a topic of their own")
        return self

    @property
    def learner_group(self) -> str:
        return f"{self.name}.learners"

    @property
    def scorer_group(self) -> str:
        return f"{self.name}.scorers"

    @classmethod
    def load(cls, config: Path | str | None = None, **flags: Any) -> Self:
        """A flag beats a STREAM_NB_* variable, which beats the file."""
        config = config or os.environ.get(f"{PREFIX}CONFIG")
        layers = [_from_file(Path(config)) if config else {}, _from_environment(os.environ), flags]
        merged = {key: value for layer in layers for key, value in layer.items()}
        if all(isinstance(layer.get("model", {}), dict) for layer in layers):
            merged["model"] = {key: value for layer in layers for key, value in layer.get("model", {}).items()}
        try:
            return cls(**merged)
        except ValidationError as error:
            raise Refusal(_explain(error)) from None


def _from_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise Refusal(f"cannot read the config file {path}: {error.strerror}") from None
    except UnicodeError:
        raise Refusal(f"the config file {path} is not UTF-8: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise Refusal(f"the config file {path} is not valid TOML: {error}") from None


def _from_environment(environment: Mapping[str, str]) -> dict[str, Any]:
    """The model's settings are STREAM_NB_MODEL_PRIORS and so on, with a table written as JSON."""
    found: dict[str, Any] = {name: environment.get(PREFIX + name.upper()) for name in Settings.model_fields}
    found["model"] = {}
    for field in fields(ModelSettings):
        variable = f"{PREFIX}MODEL_{field.name.upper()}"
        if text := environment.get(variable):
            try:
                found["model"][field.name] = json.loads(text) if text.startswith("{") else text
            except ValueError as error:
                raise Refusal(f"{variable} is not valid JSON: {error}") from None
    return {name: value for name, value in found.items() if value}


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"][: 2 if first["loc"][:1] == ("model",) else 1]))
    if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        known = [field.name for field in fields(ModelSettings)] if "." in place else Settings.model_fields
        return f"there is no setting {place}: the settings are {', '.join(known)}"
    return f"bad setting{' ' if place else ''}{place}: {first['msg'].removeprefix('Value error, ')}"
