"""Which likelihood reads a feature, where the settings leave that to what has been seen."""

import numpy as np

from stream_nb.model.likelihoods.view import View
from stream_nb.model.statistics import BINNED_LOSS, GAUSSIAN_LOSS, STRING_WORDS, STRINGS

CONTENDERS = ("gaussian", "kernel", "binned")  # in the order of their losses in the notes


def number_readings(view: View, names: tuple[str, ...]) -> list[str]:
    kinds = [view.settings.numeric_kind(name) for name in names]
    if "auto" not in kinds:
        return kinds
    features = view.statistics.features.find(names)
    losses = view.statistics.notes.gather(features, view.classes)[:, :, GAUSSIAN_LOSS : BINNED_LOSS + 1].sum(axis=1)
    return [
        CONTENDERS[best] if kind == "auto" else kind for kind, best in zip(kinds, losses.argmin(axis=1), strict=True)
    ]


def string_readings(view: View, names: tuple[str, ...]) -> list[str]:
    declared = [view.settings.features.get(name) for name in names]
    if all(declared):
        return declared  # type: ignore[return-value]
    statistics, categories = view.statistics, view.statistics.categories
    features = statistics.features.find(names)
    notes, unit = np.add.reduce(statistics.notes.gather(features, view.classes), axis=1).tolist(), statistics.unit
    distinct = (np.inf if f < 0 or categories.shifts[f] else int(categories.distinct[f]) for f in features.tolist())
    return [
        kind or _judge(note[STRINGS] * unit, note[STRING_WORDS] * unit, values)
        for kind, note, values in zip(declared, notes, distinct, strict=True)
    ]


def _judge(count: float, words: float, distinct: float) -> str:
    """Values that repeat are categories, and so are any until there are enough to tell.

    >>> _judge(500, 900, 40), _judge(30, 400, 29), _judge(500, 500, 500), _judge(5, 60, 5)
    ('categorical', 'text', 'identifier', 'categorical')
    """
    if not count:
        return "text"  # it has only had lists of tokens
    mostly_unique = distinct > count / 2
    if words >= 4 * count and ((mostly_unique and distinct >= 10) or distinct >= 100):
        return "text"
    if words >= 1.5 * count and mostly_unique and distinct >= 100:
        return "text"
    return "identifier" if distinct >= 0.95 * count and count >= 100 else "categorical"
