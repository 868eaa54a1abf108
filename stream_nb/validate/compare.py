"""The comparisons, and their tolerances."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from stream_nb.model.batch import Batch
from stream_nb.model.naive_bayes import NaiveBayes
from stream_nb.model.settings import ModelSettings, Scoring
from stream_nb.model.statistics import Statistics
from stream_nb.validate.history import History
from stream_nb.validate.references import REFERENCES, Curves, Reference
from stream_nb.validate.report import Check, Difference, Outcome, Report

RELATIVE = 1e-9
POSTERIORS = 1e-6
_ROUNDING = 256 * sys.float_info.epsilon  # of a running mean, relative to its size
_NAMED_FEATURES = 5


def compare(model: NaiveBayes, history: History, report: Report) -> None:
    report.events = len(history.labels)
    if not history.labels:
        outcome: Outcome = "failed" if model.classes else "not compared"
        report.checks.append(Check("counts", "batch refit", outcome, "the model's offsets cover no valid event"))
        return
    for name, scoring, fit in REFERENCES:
        reference = fit(history)
        if isinstance(reference, str):
            report.checks.append(Check("everything", name, "not compared", reference))
            continue
        results = list(compare_statistics(model.summary(), reference.classes, reference.curves))
        if all(outcome != "failed" for _, outcome, _ in results):
            results.append(("posteriors", *_compare_posteriors(model, reference, scoring, history.probes)))
            report.differences.append(_difference(model, name, scoring, history.probes))
        report.checks += [Check(subject, name, outcome, detail) for subject, outcome, detail in results]


def compare_statistics(
    summary: dict[str, Any], classes: dict[str, float], curves: Curves
) -> Iterator[tuple[str, Outcome, str]]:
    """A purely relative tolerance would reject correct models: a mean near zero, a constant column, a clock."""
    ours = {
        (name, label): (curve["count"], curve["mean"], curve["variance"])
        for name, kinds in summary["features"].items()
        for label, curve in kinds.get("gaussian", {}).items()
    }
    counts = [
        (f"class {label!r}", summary["classes"].get(label, 0), classes.get(label, 0))
        for label in sorted(summary["classes"].keys() | classes.keys())
    ]
    means, variances = [], []
    for key in sorted(ours.keys() | curves.keys()):
        place, mine, (count, mean, variance) = (
            f"{key[0]!r} in class {key[1]!r}",
            ours.get(key),
            curves.get(key, (0, 0, 0)),
        )
        counts.append((place, mine[0] if mine else 0, count))
        if mine and count:
            deviation, rounding = math.sqrt(variance), _ROUNDING * abs(mean)
            means.append((place, mine[1], mean, RELATIVE * (abs(mean) + deviation)))
            variances.append((place, mine[2], variance, RELATIVE * variance + rounding * (2 * deviation + rounding)))
    yield "counts", *_verdict([(*count, _count_tolerance(*count[1:])) for count in counts])
    yield "means", *_verdict(means)
    yield "variances", *_verdict(variances)


def _count_tolerance(ours: float, theirs: float) -> float:
    """Whole weights add up exactly, in any order."""
    return 0.0 if ours % 1 == theirs % 1 == 0 and theirs < 2**53 else RELATIVE * theirs


def _verdict(values: list[tuple[str, float, float, float]]) -> tuple[Outcome, str]:
    if not values:
        return "not compared", "there are none"
    wrong = [(place, ours, theirs) for place, ours, theirs, tolerance in values if not abs(ours - theirs) <= tolerance]
    if wrong:
        return "failed", "{:,} of {:,} differ, such as {}: {!r} against {!r}".format(len(wrong), len(values), *wrong[0])
    return "passed", f"{len(values):,} agree, to {max(abs(ours - theirs) for _, ours, theirs, _ in values):.1e}"


def _compare_posteriors(
    model: NaiveBayes, reference: Reference, scoring: Scoring, probes: list[dict[str, Any]]
) -> tuple[Outcome, str]:
    if isinstance(reference.predict, str):
        return "not compared", reference.predict
    theirs = reference.predict(probes)

    def gap(statistics: Statistics) -> float:
        ours = NaiveBayes.of(statistics, ModelSettings(scoring=scoring)).predict_proba_many(probes)
        return float(np.abs(ours - theirs).max())

    if (largest := gap(model.statistics)) <= POSTERIORS:
        return "passed", f"{len(probes):,} events agree, to {largest:.1e}"
    # Values such as clocks leave a mean few digits. If the statistics' rounding explains the gap, nothing is wrong.
    if gap(_statistics_of(reference)) <= POSTERIORS:
        return "not compared", f"the rounding of the statistics alone moves them by {largest:.1e}"
    return "failed", f"they differ by up to {largest:.1e} under {scoring} scoring"


def _statistics_of(reference: Reference) -> Statistics:
    statistics = Statistics()
    statistics.classes.add(reference.classes)
    statistics.weights = np.array(list(reference.classes.values()))
    statistics.moments.absorb(
        statistics.add_features(name for name, _ in reference.curves),
        statistics.classes.add(label for _, label in reference.curves),
        np.array([(count, mean, variance * count) for count, mean, variance in reference.curves.values()]),
    )
    return statistics


def _difference(model: NaiveBayes, name: str, scoring: Scoring, probes: list[dict[str, Any]]) -> Difference:
    other = NaiveBayes.of(model.statistics, ModelSettings(scoring=scoring))
    ours, theirs = model.predict_proba_many(probes), other.predict_proba_many(probes)
    gaps = {}
    for feature in {feature for probe in probes for feature in probe}:
        alone = Batch.of([{feature: probe[feature]} for probe in probes if feature in probe])
        mine, its = (each.classifier.log_likelihoods(alone) for each in (model, other))
        mine, its = (np.maximum(scores - scores.max(axis=1, keepdims=True), -50) for scores in (mine, its))
        gaps[feature] = np.abs(mine - its).max(axis=1).sum() / len(probes)
    features = sorted((feature for feature in gaps if gaps[feature] > 1e-3), key=lambda f: (-gaps[f], f))
    other_label = float(np.mean(ours.argmax(axis=1) != theirs.argmax(axis=1)))
    return Difference(name, float(np.abs(ours - theirs).max()), other_label, features[:_NAMED_FEATURES])
