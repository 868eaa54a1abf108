"""The features of an event that gave no evidence, and why. The classifier is asked, so its rules are not repeated."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from stream_nb.data.batch import Batch
from stream_nb.data.values import Value, check_features, flat_features, is_ignored
from stream_nb.model.classifier import Classifier
from stream_nb.model.kinds.conform import conform_one
from stream_nb.model.kinds.readings import NO_EVIDENCE
from stream_nb.model.settings import NUMERIC_KINDS, TEXT_KINDS

MOST_SUGGESTIONS = 20  # each takes a pass over the model's features
_NEGLIGIBLE = 1e-6  # in log odds


class Unused(NamedTuple):
    feature: str
    why: str


def unused_features(classifier: Classifier, given: Mapping[str, Any]) -> list[Unused]:
    """`given` holds the features of a valid event, as they were sent."""
    settings, likelihoods = classifier.settings, classifier.likelihoods
    event = conform_one(check_features(given, settings.features), settings)
    batch = likelihoods.readings.conformed(Batch.of([event]))
    used, scored = _with_evidence(classifier, batch), batch.to_dicts()[0]
    names, known = flat_features(given), likelihoods.estimates.statistics.features
    absent = {name.casefold(): name for name in known if name not in names}
    found = list[Unused]()
    for name in (name for name in names if name not in used):
        if is_ignored(name, settings.features):
            why = "[model.features] ignores it."
        elif name not in known:
            alike = get_close_matches(name.casefold(), absent, 1, 0.7) if len(found) < MOST_SUGGESTIONS else []
            why = "The model has no such feature." + (f" Did you mean {absent[alike[0]]!r}?" if alike else "")
        elif event[name] is None:
            why = "It has no value, so it is read as missing."
        else:
            why = _why_not_scored(classifier, name, scored.get(name))
        found.append(Unused(name, why))
    return found


def _with_evidence(classifier: Classifier, batch: Batch) -> set[str]:
    """The features that favour some class over another, through a likelihood or an adaptive model's experts."""
    used = set[str]()
    for some in classifier.pieces(batch):
        telling = ~np.isclose(some.log_likelihoods, some.log_likelihoods[:, :1], rtol=0, atol=_NEGLIGIBLE).all(axis=1)
        used.update(some.names[column] for column in some.columns[telling].tolist())
    return used


def _why_not_scored(classifier: Classifier, name: str, value: Value) -> str:
    """For a known feature that was given. `value` is what reached the likelihoods, which a stray does not."""
    estimates = classifier.likelihoods.estimates
    [kind] = classifier.likelihoods.readings.of_features((name,))
    if kind in NO_EVIDENCE:
        return f"It is left out, because {NO_EVIDENCE[kind]}. To use it, declare its kind under [model.features]."
    if value is None:
        [[low, high]] = estimates.fences(estimates.statistics.features.find((name,)))
        return f"This value is a stray: scoring leaves out those outside {low:.4g} to {high:.4g}."
    if kind in NUMERIC_KINDS and not isinstance(value, float):
        return "The model learned numbers here, and this is not one."
    if kind not in NUMERIC_KINDS and isinstance(value, float):
        return "The model learned words here, and this is a number."
    if kind in NUMERIC_KINDS or any(
        len(some.rows) for some in classifier.likelihoods.pieces(Batch.of([{name: value}]))
    ):
        return "It favours no class over another."
    if kind in TEXT_KINDS or isinstance(value, list):
        return "The model has seen none of its words."
    return "The model has not seen this value, or too seldom to go by."
