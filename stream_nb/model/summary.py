"""What a model has learned, as plain data for people and for JSON."""

from collections import defaultdict
from functools import cached_property
from statistics import fmean
from typing import Any, cast

import numpy as np

from stream_nb.data.arrays import Floats, Ints
from stream_nb.data.strings import is_numeral
from stream_nb.data.values import Label
from stream_nb.model.adaptive import AdaptiveClassifier
from stream_nb.model.classifier import Classifier
from stream_nb.model.experts import EXPERTS, LONGEST
from stream_nb.model.experts.memory import Memory
from stream_nb.model.likelihoods.discrete import Multinomial
from stream_nb.model.settings import TEXT_KINDS
from stream_nb.model.stacking import VALUE, Stacking, prior_name
from stream_nb.model.stats.clusters import LOW
from stream_nb.model.stats.counts import Counts
from stream_nb.model.stats.fragments import are_fragments
from stream_nb.model.stats.spellings import Spellings, public_spellings
from stream_nb.model.stats.statistics import Statistics

COMMONEST_VALUES, DISTINCTIVE_WORDS, STRONGEST_PAIRS = 50, 15, 10
_LEAST_PAIR_WEIGHT = 0.005

Curves = dict[str, dict[Label, dict[str, float]]]  # by feature and class: count, mean and variance


class Summary:
    """Its lists omit values that must not be shown, such as personal details and identifiers."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier, self._labels = classifier, classifier.labels
        self._estimates = classifier.likelihoods.estimates
        self._statistics, self._readings = self._estimates.statistics, classifier.likelihoods.readings

    def as_data(self) -> dict[str, Any]:
        """The class weights, and for each feature its kind and its statistics."""
        statistics, names = self._statistics, tuple(self._statistics.features)
        curves, amounts, readings = curves_of(statistics, self._labels), self._amounts(), self._readings
        features: dict[str, dict[str, Any]] = {}
        kinds = zip(readings.of_features(names), readings.of_numbers(names), readings.of_strings(names), strict=True)
        for f, (name, (kind, as_number, as_string)) in enumerate(zip(names, kinds, strict=True)):
            is_quantity = name in curves and as_number not in ("categorical", "key", "identifier")
            found: dict[str, Any] = {"gaussian": curves[name]} if is_quantity else {}
            found |= {"counts": amounts[name]} if name in amounts else {}
            features[name] = found | {"kind": kind} | self.of_strings(f, as_string, kind)
        weights = (statistics.weights[self._estimates.classes] * statistics.unit).tolist()
        summary = {"classes": dict(zip(self._labels, weights, strict=True)), "features": features}
        return summary | self.of_experts()

    def of_experts(self) -> dict[str, Any]:
        if not isinstance(self._classifier, AdaptiveClassifier):
            return {}
        return {"trust": _stacking_weights(self._classifier.stacking, tuple(self._statistics.features))}

    def of_strings(self, feature: int, kind: str, kind_of_feature: str) -> dict[str, Any]:
        if kind == "key":
            return {"key": {"distinct": int(self._statistics.categories.values_seen(np.array([feature]))[0])}}
        if kind == "categorical" and self._statistics.categories.distinct[feature]:
            found = self._frequencies(feature)
            if kind_of_feature != kind:  # the feature is read as numbers, so its numerals are not categories
                found["values"] = {text: row for text, row in found["values"].items() if not is_numeral(text)}
            return {"categorical": found} if found["values"] or kind_of_feature == kind else {}
        if kind in TEXT_KINDS and self._statistics.words.distinct[feature]:
            return {"text": self._distinctive_words(feature, kind)}
        return {}

    @cached_property
    def _spellings(self) -> tuple[Spellings, Spellings]:
        return public_spellings(self._statistics)

    def _amounts(self) -> dict[str, dict[Label, float]]:
        statistics, found = self._statistics, dict[str, dict[Label, float]]()
        features = np.unique(statistics.amounts.items()[0][:, 0])
        sums = statistics.amounts.gather(features, self._estimates.classes)[:, :, 0] * statistics.unit
        for name, row in zip(statistics.features.at(features), sums.tolist(), strict=True):
            found[name] = dict(zip(self._labels, row, strict=True))
        return found

    def _spelled_terms(self, counts: Counts, feature: int, spellings: Spellings) -> tuple[Ints, Floats, Floats]:
        """A feature's spelled terms in the order of their keys, their counts, and the classes' totals."""
        terms = counts.terms_of(feature)
        terms = terms[[spellings[term] is not None for term in terms.tolist()]]
        terms, classes = terms[np.argsort(counts.vocabulary.pairs[terms, 1])], self._estimates.classes
        return terms, counts.by_class(terms, classes).T, counts.by_feature(np.array([feature]), classes)[0]

    def _logs(self, kind: str, feature: int, counts: Floats, totals: Floats) -> Floats:
        """(terms, classes), from the likelihood that scores them."""
        likelihood = cast(Multinomial, self._classifier.likelihoods.likelihood(kind))
        return likelihood.token_logs(np.full(len(counts), feature), counts, np.tile(totals, (len(counts), 1)))

    def _frequencies(self, feature: int) -> dict[str, Any]:
        categories, spellings = self._statistics.categories, self._spellings[0]
        terms, counts, totals = self._spelled_terms(categories, feature, spellings)
        top = np.argsort(-counts.sum(axis=1), kind="stable")[:COMMONEST_VALUES]
        logs = self._logs("categorical", feature, counts[top], totals)
        columns = counts[top] * self._statistics.unit, np.exp(logs), _log_odds(logs, self._classifier.priors)
        rows = terms[top].tolist(), *(column.tolist() for column in columns)
        values = {
            spellings[term]: {
                label: {"count": count, "likelihood": likelihood, "log_odds": odds}
                for label, count, likelihood, odds in zip(self._labels, *row, strict=True)
            }
            for term, *row in zip(*rows, strict=True)
        }
        return {"distinct": int(categories.distinct[feature]), "values": values}

    def _distinctive_words(self, feature: int, kind: str) -> dict[str, Any]:
        """Each class's top words by log odds against all other classes. Rare words are ranked lower."""
        words, spellings, by_class = self._statistics.words, self._spellings[1], {}
        terms, counts, totals = self._spelled_terms(words, feature, spellings)
        whole = ~are_fragments(words, feature, terms, counts.sum(axis=1))
        terms, counts = terms[whole], counts[whole]
        all_odds = _log_odds(self._logs(kind, feature, counts, totals), self._classifier.priors)
        for label, odds, own in zip(self._labels, all_odds.T, counts.T * self._statistics.unit, strict=True):
            top = np.argsort(-(odds * np.log1p(own)).round(9), kind="stable")[:DISTINCTIVE_WORDS]
            by_class[label] = [[spellings[terms[i]], float(odds[i])] for i in top.tolist() if odds[i] > 1e-9]
        return {"distinct": int(words.distinct[feature]), "words": by_class}


def _log_odds(logs: Floats, priors: Floats) -> Floats:
    """What each term, seen alone, adds to the log odds of each class against all the others. Both are (terms, classes).

    Without smoothing a term can rule a class out. JSON has no infinity, so that gives about 700.

    >>> _log_odds(np.log([[0.4, 0.1, 0.3]]), np.array([0.5, 0.25, 0.25])).round(2).tolist()
    [[0.69, -1.3, 0.0]]
    """
    if len(priors) < 2:
        return np.zeros_like(logs)
    logs, log_priors = np.maximum(logs, -700.0), np.log(np.maximum(priors, 1e-300))
    odds: Floats = logs - _of_the_others(logs + log_priors) + _of_the_others(log_priors[None])
    return np.where(np.abs(odds) > 1e-12, odds, 0.0)


def _of_the_others(logs: Floats) -> Floats:
    """For each column, the log of the sum of all other columns."""
    padded = np.pad(logs, ((0, 0), (1, 1)), constant_values=-np.inf)
    left, right = np.logaddexp.accumulate(padded, axis=1), np.logaddexp.accumulate(padded[:, ::-1], axis=1)[:, ::-1]
    others: Floats = np.logaddexp(left[:, :-2], right[:, 2:])
    return others


def curves_of(statistics: Statistics, labels: list[Label]) -> Curves:
    """Each feature's moments by class, in the order of `labels`, strays included. Variances divide by the count."""
    (pairs, moments), names, curves = statistics.moments.table.items(), list(statistics.features), Curves()
    columns = np.argsort(statistics.classes.find(labels))[pairs[:, 1]]
    for row in np.argsort(columns, kind="stable").tolist():
        count, mean, squares = moments[row, :LOW].tolist()
        if count > 0:
            curve = {"count": count * statistics.unit, "mean": mean, "variance": squares / count}
            curves.setdefault(names[pairs[row, 0]], {})[labels[columns[row]]] = curve
    return curves


def _stacking_weights(stacking: Stacking, features: tuple[str, ...]) -> dict[str, Any]:
    """Each memory's weight for its priors and for each feature, or None; the other experts'; the strongest pairs."""
    memories = [LONGEST, *(name for name, (empty, _) in EXPERTS.items() if empty is Memory)]
    weights, others = dict(zip(stacking.names, stacking.weights[:, VALUE].tolist(), strict=True)), defaultdict(list)
    for (source, *_), weight in weights.items():
        if (expert := source.partition(": ")[0]) in EXPERTS and expert not in memories:
            others[expert].append(weight)
    pairs = [(weight, names) for (source, *names), weight in weights.items() if source.endswith(": pairs")]
    strongest = sorted(pairs, reverse=True)[:STRONGEST_PAIRS]
    return {
        "memories": memories,
        "priors": [weights.get(prior_name(memory)) for memory in memories],
        "features": {name: [weights.get((memory, name)) for memory in memories] for name in features},
        "experts": {
            name: {"pieces": len(own), "mean": fmean(own), "largest": max(own)}
            for name in EXPERTS
            if (own := others[name])
        },
        "pairs": [{"features": names, "weight": weight} for weight, names in strongest if weight >= _LEAST_PAIR_WEIGHT],
    }
