"""What a model believes, as plain data for people and for JSON."""

from typing import Any

import numpy as np

from stream_nb.arrays import Floats, Ints
from stream_nb.model.adaptive import AdaptiveClassifier
from stream_nb.model.classifier import Classifier
from stream_nb.model.counts import Counts
from stream_nb.model.likelihoods.view import View
from stream_nb.model.readings import number_readings, string_readings
from stream_nb.model.settings import TEXT_KINDS
from stream_nb.model.state import SHORT_HALF_LIVES
from stream_nb.model.trust import VALUE, Trust
from stream_nb.model.values import Label

COMMONEST_VALUES, TELLING_WORDS = 50, 15


def summarise(classifier: Classifier) -> dict[str, Any]:
    """Class weights; and under each feature how it is read, and its statistics. Variances divide by the count."""
    view, labels = classifier.witness.view, classifier.labels
    statistics, names = view.statistics, tuple(view.statistics.features)
    features: dict[str, dict[str, Any]] = {name: {} for name in names}
    pairs, moments = statistics.moments.table.items()
    columns = np.argsort(view.classes)[pairs[:, 1]]
    for row in np.argsort(columns, kind="stable").tolist():
        count, mean, squares = moments[row].tolist()
        if count > 0:
            curve = {"count": count * statistics.unit, "mean": mean, "variance": squares / count}
            features[names[pairs[row, 0]]].setdefault("gaussian", {})[labels[columns[row]]] = curve

    readings = zip(number_readings(view, names), string_readings(view, names), strict=True)
    for f, (found, (as_number, as_string)) in enumerate(zip(features.values(), readings, strict=True)):
        found["kind"] = as_number if "gaussian" in found else as_string
        if as_string == "categorical" and statistics.categories.distinct[f]:
            found["categorical"] = frequencies(view, labels, f)
        if as_string in TEXT_KINDS and statistics.words.distinct[f]:
            found["text"] = telling_words(view, labels, f)
    weights = (statistics.weights[view.classes] * statistics.unit).tolist()
    summary = {"classes": dict(zip(labels, weights, strict=True)), "features": features}
    return (
        summary | {"trust": _trust(classifier.trust, names)} if isinstance(classifier, AdaptiveClassifier) else summary
    )


def _trust(trust: Trust, names: tuple[str, ...]) -> dict[str, Any]:
    """The weight of each memory's evidence, from the longest to the shortest."""
    memories = ["longest", *(f"{events} events" for events in SHORT_HALF_LIVES)]
    features = dict(zip(names, trust.of_features(names).tolist(), strict=True))
    return {"memories": memories, "priors": trust.weights[0, VALUE].tolist(), "features": features}


def _table(view: View, counts: Counts, feature: int) -> tuple[Ints, Floats, Floats]:
    """A feature's terms in the order of their keys, their counts, and the classes' totals beside each."""
    terms = counts.terms_of(feature)
    terms = terms[np.argsort(counts.vocabulary.pairs[terms, 1])]
    totals = counts.by_feature(np.array([feature]), view.classes)
    return terms, counts.by_term(terms, view.classes), np.repeat(totals, len(terms), axis=0)


def frequencies(view: View, labels: list[Label], feature: int) -> dict[str, Any]:
    categories = view.statistics.categories
    terms, counts, totals = _table(view, categories, feature)
    top = np.argsort(-counts.sum(axis=1), kind="stable")[:COMMONEST_VALUES]
    likelihoods = np.exp(view.log_shares(counts[top], totals[top], np.full(len(top), len(terms)))).tolist()
    values = {
        categories.spellings[term]: {
            label: {"count": count, "likelihood": likelihood}
            for label, count, likelihood in zip(labels, *row, strict=True)
        }
        for term, *row in zip(
            terms[top].tolist(), (counts[top] * view.statistics.unit).tolist(), likelihoods, strict=True
        )
    }
    return {"distinct": len(terms), "values": values}


def telling_words(view: View, labels: list[Label], feature: int) -> dict[str, Any]:
    """By the log odds of a word in the class against all others, ranked with a discount for rare words."""
    words = view.statistics.words
    terms, counts, totals = _table(view, words, feature)
    counts, totals = counts * view.statistics.unit, totals[0] * view.statistics.unit
    overall = counts.sum(axis=1)
    telling = {}
    for c, label in enumerate(labels):
        rest = max(totals.sum() - totals[c], 0)
        prior = overall / totals.sum() * len(terms)
        odds = np.log(
            (counts[:, c] + prior) / (totals[c] + len(terms)) * (rest + len(terms)) / (overall - counts[:, c] + prior)
        )
        top = np.argsort(-odds * np.log1p(counts[:, c]), kind="stable")[:TELLING_WORDS]
        telling[label] = [[words.spellings[terms[i]], float(odds[i])] for i in top.tolist() if odds[i] > 0]
    return {"distinct": len(terms), "words": telling}
