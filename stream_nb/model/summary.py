"""What a model believes, as plain data for people and for JSON."""

from typing import Any

from stream_nb.model.statistics import Statistics
from stream_nb.model.values import label_order


def summarise(statistics: Statistics) -> dict[str, Any]:
    """Class weights, and under each feature its statistics by likelihood and label. Variances divide by the count."""
    labels, names = list(statistics.classes), list(statistics.features)
    features: dict[str, dict[str, Any]] = {name: {} for name in names}
    pairs, moments = statistics.moments.table.items()
    entries = sorted(zip(pairs.tolist(), moments.tolist(), strict=True), key=lambda e: label_order(labels[e[0][1]]))
    for (feature, label), (count, mean, squares) in entries:
        if count > 0:
            curves = features[names[feature]].setdefault("gaussian", {})
            curves[labels[label]] = {"count": count, "mean": mean, "variance": squares / count}
    weights = dict(zip(labels, statistics.weights.tolist(), strict=True))
    return {"classes": {label: weights[label] for label in sorted(labels, key=label_order)}, "features": features}
