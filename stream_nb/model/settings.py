"""The model's settings: the `[model]` table of the config file, and the keyword arguments of NaiveBayes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from stream_nb.model.values import Label, check_label, label_text

Priors = Literal["empirical", "uniform"]
Scoring = Literal["standard", "river", "sklearn"]


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    priors: Priors | dict[str, float] = "empirical"
    scoring: Scoring = "standard"

    def __post_init__(self) -> None:
        _check_choice("scoring", self.scoring, Scoring)
        if isinstance(self.priors, Mapping):
            table = _probabilities("priors", self.priors)
            if not 0 < sum(table.values()) <= 1.001:
                raise ValueError(f"priors add up to {sum(table.values()):g}; they must add up to 1 or less, above 0")
            object.__setattr__(self, "priors", table)
        else:
            _check_choice("priors", self.priors, Priors, " or a table of label to probability")

    def shape(self) -> dict[str, Any]:
        """The settings that decide what is counted. Statistics of different shapes cannot be merged."""
        return {}


def _check_choice(name: str, value: object, choices: object, otherwise: str = "") -> None:
    if value not in get_args(choices):
        raise ValueError(f"{name} must be one of {', '.join(get_args(choices))}{otherwise}, not {value!r}")


def _probabilities(name: str, table: Mapping[Any, float] | Mapping[Label, float]) -> dict[str, float]:
    for label, probability in table.items():
        if not 0 <= probability <= 1:
            raise ValueError(f"{name} of {label!r} must be from 0 to 1, not {probability!r}")
    return {label_text(check_label(label)): float(probability) for label, probability in table.items()}
