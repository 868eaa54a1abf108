"""Rules that recognise undeclared strings as categories, keys, identifiers, dates or free text."""

import numpy as np

from stream_nb.data.arrays import Floats, Ints, also_compiled, compiled
from stream_nb.model.kinds.number_rules import FEWEST_VALUES, NEARLY_ALL
from stream_nb.model.stats.categories import COMMON, DROPPED, REPEATED, are_keys, mostly_once
from stream_nb.model.stats.statistics import DATES, STRING_WORDS, STRINGS, Statistics

_READINGS = ("", "clock", "text", "identifier", "key", "categorical")
_UNKNOWN, _CLOCK, _TEXT, _IDENTIFIER, _KEY, _CATEGORICAL = range(6)


def read_strings(statistics: Statistics, features: Ints, classes: Ints, heuristics: bool) -> list[str]:
    """Each feature's reading, or "" if it is unknown."""
    counts, profile = statistics.categories, statistics.profile.sums(features, classes)
    rules = _apply_rules(features, profile, statistics.unit, counts.census, counts.distinct, counts.shifts, heuristics)
    return [*map(_READINGS.__getitem__, rules.tolist())]


@also_compiled
def is_text(count: float, words: float, distinct: float) -> bool:
    """Whether a feature's strings are free text. Strings that repeat, or are too few to tell, are categories.

    >>> is_text(500, 900, 40), is_text(30, 400, 29), is_text(500, 500, 500), is_text(5, 60, 5)
    (False, True, False, False)
    """
    if not count:
        return not distinct  # no strings, so the feature has had only lists of tokens
    mostly_unique = distinct > count / 2
    if words >= 4 * count and ((mostly_unique and distinct >= 10) or distinct >= 100):
        return True
    return words >= 1.5 * count and mostly_unique and distinct >= 100


@compiled
def _apply_rules(
    features: Ints, profile: Floats, unit: float, census: Ints, distinct: Ints, shifts: Ints, heuristics: bool
) -> Ints:
    found = np.empty(len(features), np.int64)
    for i, f in enumerate(features):
        if f < 0:
            found[i] = _UNKNOWN
            continue
        strings, seen = profile[i, STRINGS] * unit, distinct[f] + census[f, DROPPED]
        if heuristics and profile[i, DATES] * unit >= max(NEARLY_ALL * strings, FEWEST_VALUES):
            found[i] = _CLOCK
        elif is_text(strings, profile[i, STRING_WORDS] * unit, seen):
            found[i] = _TEXT
        elif shifts[f] > 0 or (mostly_once(seen, census[f, REPEATED]) and not census[f, COMMON]):
            found[i] = _IDENTIFIER  # format 2 shortened the keys of a feature with too many values
        else:
            found[i] = _KEY if are_keys(census[f, REPEATED]) else _CATEGORICAL
    return found
