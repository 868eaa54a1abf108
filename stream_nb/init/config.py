"""The text of the config file that `init` writes."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import SecretStr

from stream_nb.init import Proposal
from stream_nb.model.kinds.hints import toml_string
from stream_nb.settings import TOPIC_KINDS, Settings
from stream_nb.settings.fields import FLAT, Fields

_NOT_COPIED = {"fields", "model", "maven_mirror"}  # the mirror's address may hold a password


def config_text(proposal: Proposal, settings: Settings) -> str:
    """Has the settings that are not defaults, but never a password or a token."""
    trial, fields = proposal.trial, proposal.fields
    scores = ", ".join(f"{name} {trial.score(name):.3f}" for name in trial.figures)
    model = proposal.model.changed() | {"adaptive": proposal.model.adaptive}
    model.pop("features", None)
    places = _changed(fields.model_dump(), Fields(features=fields.features).model_dump())
    places = {"features": fields.features} | proposal.parts | places
    about_places = {"mixed": "records with a label are learned, and the others are scored"}
    if fields.features == FLAT:
        about_places["features"] = "every other field of the record"
    sections = [
        [_comment("Written by `stream-nb init`. docs/settings.md describes every setting."), *_lines(_own(settings))],
        [
            "[fields]",
            _comment("Where the parts of an event are in the topics' records."),
            *_lines(places, about_places),
        ],
        ["[model]", _comment(f"On {trial.events:,} sampled events, by {trial.measure}: {scores}."), *_lines(model)],
    ]
    if features := proposal.model.features:
        kinds = _lines(features, proposal.reasons)
        sections.append(["[model.features]", _comment("The model works out the kinds of the others."), *kinds])
    return "\n\n".join("\n".join(lines) for lines in sections) + "\n"


def secrets_in(settings: Settings) -> list[str]:
    return [name for name, value in settings if isinstance(value, SecretStr)]


def _own(settings: Settings) -> dict[str, Any]:
    given = settings.model_dump(mode="json", exclude_defaults=True, exclude={*_NOT_COPIED, *secrets_in(settings)})
    return _changed(given, {f"{kind.replace('-', '_')}_topic": f"{settings.name}.{kind}" for kind in TOPIC_KINDS})


def _changed(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != defaults.get(name)}


def _lines(table: Mapping[str, Any], comments: Mapping[str, str] | None = None) -> list[str]:
    remarks = {name: f"  {_comment(text)}" for name, text in (comments or {}).items()}
    return [f"{_key(name)} = {_value(value)}{remarks.get(name, '')}" for name, value in table.items()]


def _comment(text: str) -> str:
    return "# " + "".join(c if c.isprintable() else " " for c in text)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_string(name)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_lines(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return toml_string(value) if isinstance(value, str) else json.dumps(value)
