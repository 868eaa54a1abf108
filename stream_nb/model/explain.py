"""Bayes' rule with its parts named: log prior + each feature's log likelihood - log marginal = log posterior."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from stream_nb.arrays import Floats, Ints
from stream_nb.model.batch import Batch
from stream_nb.model.evidence import Pieces
from stream_nb.model.values import Label

_Parts = dict[str, dict[str | None, Floats]]  # by feature, then by word; None is what belongs to no word


def explain(
    batch: Batch, labels: list[Label], priors: Floats, pieces: Iterable[Pieces], posteriors: Floats, chosen: Ints
) -> list[dict[str, Any]]:
    rows: list[_Parts] = [defaultdict(dict) for _ in range(len(batch))]
    names = batch.names
    for some in pieces:
        words = repeat(None) if some.words is None else some.words[0].spell(some.words[1])
        for row, column, logs, word in zip(
            some.rows.tolist(), some.columns.tolist(), some.log_likelihoods, words, strict=False
        ):
            parts = rows[row][names[column]]
            parts[word] = parts.get(word, 0.0) + logs
    with np.errstate(all="ignore"):
        return [_explain_row(labels, priors, *each) for each in zip(rows, posteriors, chosen.tolist(), strict=True)]


def _explain_row(labels: list[Label], priors: Floats, parts: _Parts, posterior: Floats, chosen: int) -> dict[str, Any]:
    features = {name: sum(words.values(), np.zeros(len(labels))) for name, words in parts.items()}
    log_priors, total = np.log(priors), sum(features.values(), np.zeros(len(labels)))
    if not np.isfinite(log_priors + total).any():  # every class is impossible, so the evidence is set aside
        features, total = {}, np.zeros(len(labels))
    ranking = np.argsort(-(log_priors + total), kind="stable").tolist()
    label = chosen if chosen >= 0 else ranking[0]
    rival = next((other for other in ranking if other != label), label)

    def by_label(values: Floats) -> dict[Label, float]:
        return dict(zip(labels, values.tolist(), strict=True))

    def part(logs: Floats) -> dict[str, Any]:
        odds = 0.0 if logs[label] == logs[rival] else float(logs[label] - logs[rival])
        return {"likelihood": by_label(np.exp(logs)), "log_likelihood": by_label(logs), "log_odds": odds}

    def feature(name: str) -> dict[str, Any]:
        words = {word: part(logs) for word, logs in parts[name].items() if word is not None}
        return part(features[name]) | ({"words": words} if words else {})

    log_marginal = float(np.logaddexp.reduce(log_priors + total))
    return {
        "label": labels[label],
        "against": labels[rival],
        "prior": by_label(priors),
        "prior_log_odds": part(log_priors)["log_odds"],
        "features": {name: feature(name) for name in features},
        **part(total),
        "marginal": float(np.exp(log_marginal)),
        "log_marginal": log_marginal,
        "posterior": by_label(posterior),
    }
