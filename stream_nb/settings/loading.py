"""Combines the config file, the environment and flags into settings, and explains a setting that is not valid."""

import dataclasses
import json
import os
import re
import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from stream_nb.errors import Refusal
from stream_nb.model.settings import ModelSettings
from stream_nb.settings.fields import Fields
from stream_nb.settings.label_fields import LabelFields
from stream_nb.settings.output import Output
from stream_nb.settings.skips import Skipped

_PREFIX = "STREAM_NB_"
_TABLES = {
    "model": [field.name for field in dataclasses.fields(ModelSettings)],
    "fields": list(Fields.model_fields),
    "label_fields": list(LabelFields.model_fields),
    "output": list(Output.model_fields),
    "skip": list(Skipped.model_fields),
}
# Kubernetes and Docker links describe a service named stream-nb-metrics in variables that look like ours:
# STREAM_NB_METRICS_PORT=tcp://10.0.0.1:9464. A link named stream-nb also sets STREAM_NB_NAME=/web/stream-nb.
_LINK = re.compile(r"\w+_PORT=(tcp|udp|sctp)://([\d.]+|\[[\da-f:.]+\]):\d+|\w+_NAME=/[\w.-]+/(?i:stream[-_]nb)")


def load_settings[S: BaseModel](cls: type[S], config: Path | str | None, flags: dict[str, Any]) -> S:
    config = config or os.environ.get(f"{_PREFIX}CONFIG")
    layers = [_from_file(Path(config)) if config else {}, _from_environment(cls.model_fields), flags]
    merged = {key: value for layer in layers for key, value in layer.items()}
    if all(isinstance(layer.get("model", {}), dict) for layer in layers):
        merged["model"] = {key: value for layer in layers for key, value in layer.get("model", {}).items()}
    try:
        return cls(**merged)
    except ValidationError as error:
        raise Refusal(_explain(error, cls.model_fields)) from None


def _from_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise Refusal(f"cannot read the config file {path}: {error.strerror}") from None
    except UnicodeError:
        raise Refusal(f"the config file {path} is not UTF-8: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise Refusal(f"the config file {path} is not valid TOML: {error}") from None


def _from_environment(names: Collection[str]) -> dict[str, Any]:
    """The model's settings are STREAM_NB_MODEL_PRIORS and so on, with a table written as JSON."""
    environment = {name: text for name, text in os.environ.items() if not _LINK.fullmatch(f"{name}={text}")}
    found: dict[str, Any] = {name: environment.get(_PREFIX + name.upper()) for name in names}
    found["model"] = {}
    for table in _TABLES.keys() - {"model"}:
        found[table] = found[table] and _parse_table(table.upper(), found[table])
    for name in _TABLES["model"]:
        if text := environment.get(_PREFIX + (variable := f"MODEL_{name.upper()}")):
            found["model"][name] = _parse_table(variable, text) if text.startswith("{") else text
    return {name: value for name, value in found.items() if value}


def _parse_table(variable: str, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise Refusal(f"{_PREFIX}{variable} is not valid JSON: {error}") from None


def _explain(error: ValidationError, names: Collection[str]) -> str:
    first = error.errors()[0]
    location = [part for part in first["loc"] if not isinstance(part, int)]
    setting = ".".join(map(str, location[: 2 if location and location[0] in _TABLES else 1]))
    if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        if table := next((name for name, known in _TABLES.items() if setting in known), None):
            return f"the setting {setting} belongs under {'[[skip]]' if table == 'skip' else f'[{table}]'}"
        table, _, name = setting.rpartition(".")
        if near := get_close_matches(name, _TABLES.get(table, names), 1):
            return f"there is no setting {setting}: did you mean {near[0]}?"
        advice = f"the settings are {', '.join(_TABLES[table])}" if table in _TABLES else "docs/settings.md lists them"
        return f"there is no setting {setting}: {advice}"
    return f"bad setting{' ' if setting else ''}{setting}: {first['msg'].removeprefix('Value error, ')}"
