"""Finding features that give the label away: they were written after it was known, so scorers will not have them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from stream_nb.data.arrays import Ints
from stream_nb.data.values import Features, Label

_FEWEST_EVENTS = 10  # outside the commonest class, and of events to be scored
_MOST_ERRORS = 0.02  # as a share of the majority baseline's, so that a rare class counts in full
_VALUES_A_CLASS = 10  # with more, the values are customers or texts, and each may fairly have one label

Column = dict[int, Any]  # a feature's values, by row


def leaks(rows: list[Features], labels: Sequence[Label], to_score: list[Features]) -> dict[str, str]:
    """Why each such feature is one. `to_score` has events without a label, if any were found."""
    codes = np.unique(list(map(str, labels)), return_inverse=True)[1]
    counts, truths = np.bincount(codes), codes.tolist()
    minority = len(rows) - counts.max()
    # One mistyped label must not hide a leak.
    allowed = max(_MOST_ERRORS * minority, float(minority >= 2 * _FEWEST_EVENTS))
    later = _columns(to_score) if len(to_score) >= _FEWEST_EVENTS else None
    found = {}
    for name, column in _columns(rows).items():
        if later is not None and name not in later and len(column) * len(to_score) >= _FEWEST_EVENTS * len(rows):
            found[name] = "only labelled records have it"
        elif later is not None and len(set(column.values())) > 1 and len(set(later.get(name, {}).values())) > 1:
            continue  # it varies before there is a label, so scorers do have it
        elif minority >= _FEWEST_EVENTS and _errors(column, truths, counts) <= allowed:
            found[name] = "gives the label away: it alone tells the classes apart"
    return found


def _columns(rows: list[Features]) -> dict[str, Column]:
    columns: dict[str, Column] = defaultdict(dict)
    for i, row in enumerate(rows):
        for name, value in row.items():
            if value is not None and value == value:
                columns[name][i] = " ".join(value) if isinstance(value, list) else value
    return columns


def _errors(column: Column, truths: list[int], counts: Ints) -> int:
    """How many labels the best simple rule on this one feature gets wrong. Having no value counts as a value."""
    absent = counts - np.bincount([truths[row] for row in column], minlength=len(counts))
    values, most = Counter(column.values()), _VALUES_A_CLASS * len(counts)
    # Rare values count as one, since a rule for each would only repeat the sample.
    common = {value for value, count in values.most_common(most if len(values) <= most else 1) if count > 2}
    groups: dict[Hashable, Counter[int]] = defaultdict(Counter)
    for row, value in column.items():
        groups[value if value in common else None][truths[row]] += 1
    errors = sum(group.total() - max(group.values()) for group in groups.values())
    if len(values) > most and all(type(value) is float for value in values):
        # Thresholds. Ties are in a scrambled order, so that the order of the rows tells nothing.
        ordered = sorted(column, key=lambda row: (column[row], row * 2654435761 % 2**32))
        changes = np.count_nonzero(np.diff([truths[row] for row in ordered]))
        errors = min(errors, max(int(changes) - len(counts) + 1, 0))
    return errors + int(absent.sum() - absent.max())
