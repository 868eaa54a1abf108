"""What a user should know about how the model reads their data: what it leaves out, and labels that look wrong."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from stream_nb.data.strings import is_numeral, normalised, numeral
from stream_nb.data.values import label_key, number_text
from stream_nb.model.classifier import Classifier
from stream_nb.model.kinds.readings import NO_EVIDENCE
from stream_nb.model.stats.categories import DROPPED
from stream_nb.model.stats.clusters import COUNT
from stream_nb.model.stats.statistics import (
    CODES,
    CUT_EVENTS,
    FRACTIONS,
    MAX_EVENT_WORDS,
    NUMERALS,
    STRINGS,
    Statistics,
)

_MOST_LOGGED = 20  # at a time
_MANY_CLASSES = 20
_MANY_SPARSE_FEATURES, _SPARSE_SHARE = 100, 0.2
_OVERRIDE = "to override this, declare its kind under [model.features]"

log = logging.getLogger(__name__)


class Notice(NamedTuple):
    subject: str  # a feature, a label or a setting
    rule: str  # one of a fixed set, for programs
    message: str


class NoticeLog:
    """Logs each notice once."""

    def __init__(self) -> None:
        self._logged: set[tuple[str, str]] = set()

    def say(self, found: list[Notice]) -> None:
        new = [notice for notice in found if notice[:2] not in self._logged]
        self._logged.update(notice[:2] for notice in new)
        for notice in new[:_MOST_LOGGED]:
            log.warning("%s", notice.message)
        if len(new) > _MOST_LOGGED:
            log.warning("and %d more notices like these, which the model's summary lists", len(new) - _MOST_LOGGED)


def feature_notices(classifier: Classifier) -> list[Notice]:
    return [*_of_readings(classifier), *_of_strays(classifier), *_of_sparse_numbers(classifier)]


def label_notices(classifier: Classifier, learned: Statistics) -> list[Notice]:
    """Notices about labels. `learned` holds the classes as they were before renaming."""
    settings, found, alike = classifier.settings, [], defaultdict(list)
    for label in classifier.labels:
        visible = "".join(c for c in normalised(label_key(label)).casefold() if c.isprintable() and c != " ")
        alike[number_text(numeral(visible)) if is_numeral(visible) else visible].append(label)
    for name, labels in alike.items():
        if len(labels) > 1:
            message = f"the classes {' and '.join(map(repr, labels))} look alike: [model.classes] can merge them"
            found.append(Notice(name, "alike_labels", message))
    once = np.count_nonzero(learned.weights * learned.unit <= 1)
    if once >= max(_MANY_CLASSES, len(learned.classes) / 2):
        message = f"{once:,} of {len(learned.classes):,} classes were seen once at most: is the label an id column?"
        found.append(Notice("classes", "classes_seen_once", message))
    for setting in ("alert_rate", "thresholds", "priors", "classes"):
        table = getattr(settings, setting)
        known = set(map(label_key, learned.classes if setting == "classes" else classifier.labels))
        for label in sorted(table.keys() - known) if isinstance(table, dict) and known else ():
            folded = {each.casefold(): each for each in sorted(known)}
            near = get_close_matches(label.casefold(), folded, 1)
            advice = f"did you mean {folded[near[0]]!r}?" if near else "check its spelling"
            message = f"{setting} names {label!r}, but the model has no such class so far: {advice}"
            found.append(Notice(f"{setting}.{label}", "unknown_label", message))
    return found


def _of_readings(classifier: Classifier) -> Iterator[Notice]:
    estimates, readings = classifier.likelihoods.estimates, classifier.likelihoods.readings
    statistics, names = estimates.statistics, tuple(estimates.statistics.features)
    profile = statistics.profile.sums(np.arange(len(names)), estimates.classes) * statistics.unit
    swamped = statistics.categories.are_swamped() & estimates.uses_heuristics
    for f, (name, kind, sums) in enumerate(zip(names, readings.of_features(names), profile, strict=True)):
        if kind in NO_EVIDENCE:
            yield Notice(name, kind, f"{name!r} gives no evidence, because {NO_EVIDENCE[kind]}: {_OVERRIDE}")
        elif kind in ("categorical", "key"):
            if sums[CODES]:
                message = f"{name!r} is read as categories, because its name suggests a code: {_OVERRIDE}"
                yield Notice(name, "codes", message)
            if swamped[f] or statistics.categories.census[f, DROPPED]:
                yield Notice(
                    name, "rare_values", f"{name!r} has many values that were seen only once: those give no evidence"
                )
        elif kind != "text" and sums[FRACTIONS] + sums[NUMERALS] > sums[STRINGS] / 2:
            yield Notice(name, "numerals", f"{name!r} is read as numbers, though its values are strings: {_OVERRIDE}")
        if sums[CUT_EVENTS]:
            events = f"{sums[CUT_EVENTS]:,.0f} of the events with {name!r}"
            yield Notice(name, "long_texts", f"{events} had over {MAX_EVENT_WORDS:,} words; the excess was not counted")


def _of_strays(classifier: Classifier) -> Iterator[Notice]:
    estimates, statistics = classifier.likelihoods.estimates, classifier.likelihoods.estimates.statistics
    fences = estimates.fences(features := np.arange(len(statistics.features)))
    features = features[np.isfinite(fences[:, 1])] if len(fences) else features[:0]
    all_weights = statistics.moments.table.sums(features, estimates.classes)[:, COUNT]
    weights = (all_weights - estimates.moments(features)[:, :, COUNT].sum(axis=1)) * statistics.unit
    for name, weight, (low, high) in zip(statistics.features.at(features), weights, fences[features], strict=True):
        values = f"{weight:,.6g} stray value{'' if round(weight, 6) == 1 else 's'} of {name!r}"
        yield Notice(name, "strays", f"scoring leaves out {values}, outside {low:.4g} to {high:.4g}")


def _of_sparse_numbers(classifier: Classifier) -> Iterator[Notice]:
    statistics = classifier.likelihoods.estimates.statistics
    count = statistics.moments.overall(len(statistics.features))[:, COUNT]
    rare = np.count_nonzero((count > 0) & (count < _SPARSE_SHARE * statistics.weights.sum()))
    if rare >= max(_MANY_SPARSE_FEATURES, 0.8 * len(count)):
        advice = 'if they count things, as a bag of words does, set numeric = "counts"'
        yield Notice(
            "numeric", "sparse", f"most numeric features are absent from most events, and read as missing: {advice}"
        )
