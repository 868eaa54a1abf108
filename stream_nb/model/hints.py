"""Numbers that are probably no quantities: codes, identifiers and clocks. A bell curve misreads them all."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stream_nb.arrays import Floats
from stream_nb.model.batch import Batch

FEWEST_VALUES, SAMPLE_EVENTS = 30, 5000

_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "sku", "mcc", "port", "type", "category", "status"}
_EPOCH_S = 946_684_800, 2_208_988_800  # the years 2000 to 2039
_TEN_YEARS_S = 315_576_000
_UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}

Advice = Literal["categorical", "ignore"]


@dataclass(frozen=True)
class Hint:
    feature: str
    looks_like: str
    kind: Advice


def hints(sample: Sequence[Batch], declared: Collection[str]) -> list[Hint]:
    """From events in their order. A feature whose kind is `declared` is taken to be meant so."""
    values: dict[str, list[Floats]] = {}
    for batch in sample:
        entries = batch.numbers.entries()
        order = np.argsort(entries.columns, kind="stable")
        columns, firsts = np.unique(entries.columns[order], return_index=True)
        for column, part in zip(columns.tolist(), np.split(entries.values[order], firsts)[1:], strict=True):
            values.setdefault(batch.numbers.names[column], []).append(part)
    found = ((name, _suspect(name, np.concatenate(values[name]))) for name in sorted(values) if name not in declared)
    return [Hint(name, *suspicion) for name, suspicion in found if suspicion]


def setting(found: Sequence[Hint]) -> str:
    """TOML for the config file."""
    return "\n".join(["[model.features]", *(f'{_toml_key(hint.feature)} = "{hint.kind}"' for hint in found)])


def _toml_key(name: str) -> str:
    quoted = json.dumps(name, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)


def _suspect(name: str, values: Floats) -> tuple[str, Advice] | None:
    distinct = np.unique(values)
    if len(values) < FEWEST_VALUES or len(distinct) < 3:  # with two values, a number is as good as a category
        return None
    low, high = distinct[0], distinct[-1]
    for unit, per_s in _UNITS.items():
        if _EPOCH_S[0] <= low / per_s and high / per_s < _EPOCH_S[1] and (high - low) / per_s < _TEN_YEARS_S:
            return f"a clock, in {unit} since 1970", "ignore"
    if (distinct % 1).any():
        return None
    if (np.diff(values) > 0).all():
        return "a counter: it only ever rises", "ignore"
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    if words and words[-1].lower() in _CODE_WORDS:
        if len(distinct) > 0.9 * len(values):
            return "an identifier: its values hardly repeat", "ignore"
        return "a code, by its name", "categorical"
    if low >= 100 and len(distinct) <= min(30, len(values) / 10) and high - low > 10 * len(distinct):
        return f"a code: {len(distinct)} whole numbers, far apart", "categorical"
    return None
