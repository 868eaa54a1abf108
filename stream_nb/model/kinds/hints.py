"""Hints about numeric features that the model reads as quantities, but that look like counters or codes.

Unlike the model's own rules, hints see events in order. They are less certain, so they are only shown to the user.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stream_nb.data.arrays import Floats
from stream_nb.data.batch import Batch
from stream_nb.model.classifier import Classifier
from stream_nb.model.kinds.number_rules import FEWEST_VALUES
from stream_nb.model.settings import NUMERIC_KINDS

SAMPLE_EVENTS = 5000

SuggestedKind = Literal["categorical", "ignore"]


@dataclass(frozen=True)
class Hint:
    feature: str
    looks_like: str
    kind: SuggestedKind


def hints(sample: Sequence[Batch], classifier: Classifier) -> list[Hint]:
    """Hints for the undeclared features in the sample."""
    values: dict[str, list[Floats]] = {}
    for batch in sample:
        entries = batch.numbers.entries()
        order = np.argsort(entries.columns, kind="stable")
        columns, firsts = np.unique(entries.columns[order], return_index=True)
        for column, part in zip(columns.tolist(), np.split(entries.values[order], firsts)[1:], strict=True):
            values.setdefault(batch.numbers.names[column], []).append(part)
    names = tuple(sorted(values.keys() - classifier.settings.features.keys()))
    kinds = zip(names, classifier.likelihoods.readings.of_numbers(names), strict=True)
    found = ((name, _looks_like(np.concatenate(values[name]))) for name, kind in kinds if kind in ("", *NUMERIC_KINDS))
    return [Hint(name, *guess) for name, guess in found if guess]


def setting(found: Sequence[Hint]) -> str:
    """The TOML that applies these hints in the config file."""
    return "\n".join(["[model.features]", *(f'{toml_string(hint.feature)} = "{hint.kind}"' for hint in found)])


def toml_string(name: str) -> str:
    quoted = json.dumps(name, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)


def _looks_like(values: Floats) -> tuple[str, SuggestedKind] | None:
    distinct = np.unique(values)
    if len(values) < FEWEST_VALUES or len(distinct) < 3:  # two values score alike as number or category
        return None
    low, high = distinct[0], distinct[-1]
    if (distinct % 1).any():
        return None
    if (np.diff(values) > 0).all():
        return "a counter: it only ever rises", "ignore"
    if low >= 100 and len(distinct) <= min(30, len(values) / 10) and high - low > 10 * len(distinct):
        return f"a code: {len(distinct)} whole numbers, far apart", "categorical"
    return None
