"""Runs all the comparisons, and holds those for Gaussian features."""

import math
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stream_nb.data.batch import Batch
from stream_nb.model.classifier import Classifier
from stream_nb.model.naive_bayes import NaiveBayes
from stream_nb.model.settings import ModelSettings, Scoring
from stream_nb.model.stats.statistics import Statistics
from stream_nb.model.summary import curves_of
from stream_nb.validate.covariances import compare_covariances
from stream_nb.validate.discrete import compare_discrete
from stream_nb.validate.experts import compare_experts
from stream_nb.validate.history import History
from stream_nb.validate.recount import compare_counts
from stream_nb.validate.references import REFERENCES, Curves, Reference, model_of
from stream_nb.validate.report import NAMED_FEATURES, Check, Difference, Outcome, Validation
from stream_nb.validate.tolerances import FADED, FORGOTTEN, POSTERIORS, RELATIVE, Pair, count_pairs, outcome_of

_ROUNDING = 256 * sys.float_info.epsilon  # of a running mean, relative to its size


def compare(model: NaiveBayes, history: History, report: Validation) -> None:
    report.events = len(history.labels)
    if not history.labels:
        outcome: Outcome = "failed" if model.classes else "not compared"
        report.checks.append(Check("counts", "batch refit", outcome, "the model's offsets cover no valid event"))
        return
    if history.forgets and history.limited:
        detail = "the model forgets and has reached max_classes or max_features, so what it admitted depends on timing"
        report.checks.append(Check("history", "batch refit", "not compared", detail))
        return
    report.checks += compare_covariances(model.pipeline.state, history)
    report.checks += compare_experts(model.pipeline.state, history)
    model = _plain(model)
    summary = model.summary()
    # The summary lacks the Gaussians of features that scoring ignores, which are compared too.
    for name, curves in curves_of(model.pipeline.statistics, model.classes).items():
        summary["features"][name]["gaussian"] = curves
    if history.columns or model.pipeline.statistics.moments.table.size:
        _compare_numbers(model, summary, history, report)
    else:
        classes = _class_pairs(summary, history.classes(), FORGOTTEN if history.forgets else 0.0)
        report.checks.append(Check("counts", "direct count", *outcome_of(classes)))
    report.checks += compare_counts(model.pipeline.statistics, history)
    report.checks += compare_discrete(model, summary, history)


def codes_of(model: NaiveBayes) -> set[str]:
    """The features whose numbers are read as categories even under scikit-learn's scoring."""
    names = tuple(model.pipeline.statistics.features)
    readings = Classifier(model.pipeline.statistics, replace(model.settings, scoring="sklearn")).likelihoods.readings
    return {name for name, kind in zip(names, readings.of_numbers(names), strict=True) if kind == "categorical"}


def _plain(model: NaiveBayes) -> NaiveBayes:
    """A model over the same statistics, without adaptation or forgetting."""
    kept = ("priors", "scoring", "numeric", "features", "alpha", "smoothing")
    return model_of(model.pipeline.statistics, ModelSettings(**{name: getattr(model.settings, name) for name in kept}))


def _compare_numbers(model: NaiveBayes, summary: dict[str, Any], history: History, report: Validation) -> None:
    ranges = {name: float(np.ptp(c.values)) for name, c in history.columns.items()} if history.forgets else None
    for name, scoring, fit in REFERENCES:
        reference = fit(history)
        if isinstance(reference, str):
            report.checks.append(Check("everything", name, "not compared", reference))
            continue
        results = list(compare_statistics(summary, reference.classes, reference.curves, ranges))
        if all(outcome != "failed" for _, outcome, _ in results) and any(history.probes):
            if history.forgets and min(count for count, _, _ in reference.curves.values()) < FADED:
                reference = replace(reference, predict="some of the history is forgotten, which the refit still holds")
            results.append(("posteriors", *_compare_posteriors(model, reference, scoring, history.probes)))
            report.differences.append(_difference(model, name, scoring, history.probes))
        report.checks += [Check(subject, name, outcome, detail) for subject, outcome, detail in results]


def compare_statistics(
    summary: dict[str, Any], classes: dict[str, float], curves: Curves, ranges: Mapping[str, float] | None = None
) -> Iterator[tuple[str, Outcome, str]]:
    """Compare counts, means and variances.

    A purely relative tolerance would reject a correct mean near zero, constant column or column of timestamps.
    For a model that forgets, `ranges` has each feature's range, which bounds how far dropped values can move a mean.
    """
    ours = {
        (name, label): curve
        for name, kinds in summary["features"].items()
        for label, curve in kinds.get("gaussian", {}).items()
    }
    slack, least = (0.0, 0.0) if ranges is None else (FORGOTTEN, FADED)
    counts = {key: curve["count"] for key, curve in ours.items()}, {key: curve[0] for key, curve in curves.items()}
    means, variances = [], []
    for key, (count, mean, variance) in sorted(curves.items()):
        if key in ours and count > least:
            deviation, rounding, reach = math.sqrt(variance), _ROUNDING * abs(mean), ranges[key[0]] if ranges else 0.0
            pull, spread = slack / count * reach, RELATIVE * variance + rounding * (2 * deviation + rounding)
            means.append(Pair(_place(key), ours[key]["mean"], mean, RELATIVE * (abs(mean) + deviation) + pull))
            variances.append(Pair(_place(key), ours[key]["variance"], variance, spread + pull * reach))
    yield "counts", *outcome_of([*_class_pairs(summary, classes, slack), *count_pairs(*counts, _place, slack)])
    yield "means", *outcome_of(means)
    yield "variances", *outcome_of(variances)


def _class_pairs(summary: dict[str, Any], classes: dict[str, float], slack: float) -> list[Pair]:
    return list(count_pairs(summary["classes"], classes, "class {!r}".format, slack))


def _place(key: tuple[str, str]) -> str:
    return "{!r} in class {!r}".format(*key)


def _compare_posteriors(
    model: NaiveBayes, reference: Reference, scoring: Scoring, probes: list[dict[str, Any]]
) -> tuple[Outcome, str]:
    if isinstance(reference.predict, str):
        return "not compared", reference.predict
    if len(model.classes) < len(reference.classes):
        return "not compared", "a class is forgotten, which the refit still holds"
    theirs = reference.predict(probes)

    def gap(statistics: Statistics) -> float:
        ours = model_of(statistics, ModelSettings(scoring=scoring)).predict_proba_many(probes)
        return float(np.abs(ours - theirs).max())

    if (largest := gap(model.pipeline.statistics)) <= POSTERIORS:
        return "passed", f"{len(probes):,} events agree, to {largest:.1e}"
    # Means of large values, such as timestamps, lose digits. A gap that this rounding explains is no fault.
    if gap(_statistics_of(reference)) <= POSTERIORS:
        return "not compared", f"the rounding of the statistics alone moves them by {largest:.1e}"
    return "failed", f"they differ by up to {largest:.1e} under {scoring} scoring"


def _statistics_of(reference: Reference) -> Statistics:
    statistics = Statistics()
    statistics.classes.add(reference.classes)
    statistics.weights = np.array(list(reference.classes.values()))
    statistics.moments.assume(
        statistics.add_features(name for name, _ in reference.curves),
        statistics.classes.add(label for _, label in reference.curves),
        np.array([(count, mean, variance * count) for count, mean, variance in reference.curves.values()]),
    )
    return statistics


def _difference(model: NaiveBayes, name: str, scoring: Scoring, probes: list[dict[str, Any]]) -> Difference:
    other = model_of(model.pipeline.statistics, ModelSettings(scoring=scoring))
    ours, theirs = model.predict_proba_many(probes), other.predict_proba_many(probes)
    gaps = {}
    for feature in {feature for probe in probes for feature in probe}:
        alone = Batch.of([{feature: probe[feature]} for probe in probes if feature in probe])
        mine, its = (each.pipeline.classifier.log_likelihoods(alone) for each in (model, other))
        mine, its = (np.maximum(scores - scores.max(axis=1, keepdims=True), -50) for scores in (mine, its))
        gaps[feature] = np.abs(mine - its).max(axis=1).sum() / len(probes)
    features = sorted((feature for feature in gaps if gaps[feature] > 1e-3), key=lambda f: (-gaps[f], f))
    other_label = float(np.mean(ours.argmax(axis=1) != theirs.argmax(axis=1)))
    return Difference(name, float(np.abs(ours - theirs).max()), other_label, features[:NAMED_FEATURES])
