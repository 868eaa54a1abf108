"""The model's settings: the `[model]` table of the config file, and the keyword arguments of NaiveBayes."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, Literal, Self, get_args

from stream_nb.data.values import BOOLEAN_SPELLINGS, Label, check_label, label_key

Priors = Literal["empirical", "uniform"]
Scoring = Literal["standard", "river", "sklearn"]
Smoothing = Literal["pooled", "laplace"]
NumericKind = Literal["gaussian", "kernel", "binned", "auto", "counts"]
TextKind = Literal["text", "bernoulli", "complement"]
Kind = Literal[NumericKind, "categorical", "key", TextKind, "ignore"]

NUMERIC_KINDS: tuple[str, ...] = get_args(NumericKind)
TEXT_KINDS: tuple[str, ...] = get_args(TextKind)

# The settings that decide what is counted, with their defaults.
_SHAPING: dict[str, Any] = {"numeric": "gaussian", "features": {}, "half_life": None, "adaptive": False}
_UNITS_MS = {"ms": 1, "s": 1000, "m": 60_000, "min": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    priors: Priors | dict[str, float] = "empirical"
    scoring: Scoring = "standard"
    numeric: NumericKind = "gaussian"
    features: dict[str, Kind] = field(default_factory=dict)
    alpha: float = 1.0
    smoothing: Smoothing = "pooled"
    thresholds: dict[str, float] | None = None
    min_confidence: float | None = None
    alert_rate: dict[str, float] | None = None
    target_accuracy: float | None = None
    half_life: float | str | None = None
    adaptive: bool = False
    classes: dict[str, Label] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_choice("scoring", self.scoring, Scoring)
        _check_choice("numeric", self.numeric, NumericKind)
        _check_choice("smoothing", self.smoothing, Smoothing)
        self._set("features", {str(name): kind for name, kind in (self.features or {}).items()})
        for name, kind in self.features.items():
            _check_choice(f"the kind of feature {name!r}", kind, Kind)
        if not 0 <= self.alpha < math.inf:
            raise ValueError(f"alpha must be 0 or more, not {self.alpha!r}")
        self._set("alpha", float(self.alpha))
        if isinstance(self.priors, Mapping):
            self._set("priors", _probabilities("priors", self.priors))
            if not 0 < (total := sum(self.priors.values())) <= 1.001:
                raise ValueError(f"priors add up to {total:g}; they must add up to 1 or less, above 0")
        else:
            _check_choice("priors", self.priors, Priors, " or a table of label to probability")
        if self.thresholds is not None:
            self._set("thresholds", _probabilities("thresholds", self.thresholds))
        if self.min_confidence is not None:
            self._set("min_confidence", _probability("min_confidence", self.min_confidence))
        self._check_targets()
        renames = {label_key(check_label(old)): "" if new is None else new for old, new in self.classes.items()}
        self._set("classes", {old: check_label(new) for old, new in renames.items()})
        if isinstance(self.half_life, str) and self.half_life.isdecimal():
            self._set("half_life", float(self.half_life))
        if self.half_life is not None and not 0 < (self.half_life_ms or self.half_life_events or 0) < math.inf:
            raise ValueError(f'half_life must be a duration such as "6h" or a number of events, not {self.half_life!r}')

    def _check_targets(self) -> None:
        if self.alert_rate is not None:
            if not isinstance(self.alert_rate, Mapping):
                raise ValueError("alert_rate must name its label, as in { fraud = 0.002 }")
            self._set("alert_rate", _probabilities("alert_rate", self.alert_rate))
            if not all(self.alert_rate.values()) or sum(self.alert_rate.values()) >= 1:
                raise ValueError("alert_rate is a share of events: each must be above 0, and their sum below 1")
            for label in self.alert_rate.keys() & (self.thresholds or {}):
                raise ValueError(f"alert_rate sets the threshold of {label!r}: remove that label from thresholds")
        if self.target_accuracy is not None:
            if not 0 < self.target_accuracy < 1:
                raise ValueError(f"target_accuracy must be between 0 and 1, such as 0.95, not {self.target_accuracy!r}")
            if self.min_confidence is not None:
                raise ValueError("target_accuracy sets min_confidence: remove one of the two")

    @property
    def has_targets(self) -> bool:
        """Whether thresholds follow from graded events."""
        return bool(self.alert_rate or self.target_accuracy)

    @property
    def half_life_ms(self) -> float | None:
        return duration_ms(self.half_life) if isinstance(self.half_life, str) else None

    @property
    def half_life_events(self) -> float | None:
        return None if isinstance(self.half_life, str) else self.half_life

    @property
    def has_counts(self) -> bool:
        return self.numeric == "counts" or "counts" in self.features.values()

    def changed(self) -> dict[str, Any]:
        """The settings that are not the defaults."""
        defaults = vars(ModelSettings())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def shape(self) -> dict[str, Any]:
        """Those of them that decide what is counted."""
        return {name: getattr(self, name) for name, default in _SHAPING.items() if getattr(self, name) != default}

    def scoring_settings(self) -> dict[str, Any]:
        """All the others."""
        return {name: value for name, value in self.changed().items() if name not in _SHAPING}

    def with_shape(self, shape: Mapping[str, Any]) -> Self:
        """These settings, changed to read statistics that were learned under `shape`."""
        return replace(self, **{name: shape.get(name, default) for name, default in _SHAPING.items()})

    def renamed(self, labels: Sequence[Label]) -> Sequence[Label]:
        """The labels after the `classes` setting has renamed them. A retired label becomes ""."""
        return [self.classes.get(label_key(label), label) for label in labels] if self.classes else labels

    def renames(self, labels: Collection[Label]) -> dict[Label, Label | None]:
        """Map each of a model's labels that is renamed to its new label, or to None if it is retired.

        A new name reuses the model's matching label, to keep its type. True, "TRUE" and "true" are one class.

        >>> ModelSettings(classes={1: "2", 3: ""}).renames([1, 2, 3, "True", "TRUE"])
        {1: 2, 3: None, 'True': 'true', 'TRUE': 'true'}
        """
        if not self.classes and not BOOLEAN_SPELLINGS.keys() & labels:
            return {}
        names: dict[str, Label] = {}
        for label in sorted(labels, key=lambda label: isinstance(label, bool)):
            if (key := label_key(label)) not in self.classes:
                names[key] = key if key in names and isinstance(label, str) else label
        found: dict[Label, Label | None] = {}
        for label in labels:
            if (key := label_key(label)) in self.classes:
                found[label] = None if (new := self.classes[key]) == "" else names.setdefault(label_key(new), new)
            elif key in BOOLEAN_SPELLINGS and names[key] != label:
                found[label] = names[key]
        return found

    def numeric_kind(self, feature: str) -> str:
        return self.features.get(feature, self.numeric)

    def numeric_kinds(self, features: Sequence[str]) -> list[str]:
        return (
            [*map(self.features.get, features, repeat(self.numeric))]
            if self.features
            else [self.numeric] * len(features)
        )

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


def duration_ms(text: str) -> float | None:
    """
    >>> duration_ms("1.5s"), duration_ms("6 h"), duration_ms("soon")
    (1500.0, 21600000.0, None)
    """
    parts = re.fullmatch(r"(\d+\.?\d*) ?([a-z]+)", text)
    return float(parts[1]) * _UNITS_MS[parts[2]] if parts and parts[2] in _UNITS_MS else None


def _check_choice(name: str, value: object, choices: object, otherwise: str = "") -> None:
    if value not in get_args(choices):
        raise ValueError(f"{name} must be one of {', '.join(get_args(choices))}{otherwise}, not {value!r}")


def _probability(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value!r}")
    return float(value)


def _probabilities(name: str, table: Mapping[Any, float]) -> dict[str, float]:
    return {label_key(check_label(label)): _probability(f"{name} of {label!r}", p) for label, p in table.items()}
