"""All that a model has learned: raw statistics that can be merged and scaled. Nothing here is smoothed."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from stream_nb.arrays import Floats, Ints
from stream_nb.model.batch import Numbers
from stream_nb.model.moments import Moments
from stream_nb.model.names import UNKNOWN, Names
from stream_nb.model.values import Label


class Statistics:
    def __init__(self) -> None:
        self.classes: Names[Label] = Names()
        self.features: Names[str] = Names()
        self.weights: Floats = np.zeros(0)  # of each class
        self.moments = Moments()

    @classmethod
    def merged(cls, parts: Iterable["Statistics"]) -> Self:
        """New statistics, as if one learner had seen every part's events. Parts are matched by name."""
        whole = cls()
        for part in parts:
            classes, features = whole._add_classes(part.classes), whole.features.add(part.features)
            whole.weights[classes] += part.weights
            pairs, moments = part.moments.table.items()
            whole.moments.absorb(features[pairs[:, 0]], classes[pairs[:, 1]], moments)
        return whole

    def learn(self, batch: Numbers, labels: Sequence[Label], weights: Floats, max_features: int | None = None) -> int:
        """Learn checked rows. Returns how many values were left out because their feature came past `max_features`."""
        if not weights.all():
            rows = np.flatnonzero(weights)
            batch, labels, weights = batch[rows], [labels[row] for row in rows.tolist()], weights[rows]
        classes = self._add_classes(labels)
        features, left_out = self._add_features(batch, max_features)
        np.add.at(self.weights, classes, weights)
        self.moments.learn(batch, features, classes, weights, len(self.classes))
        return left_out

    def scale(self, factor: float) -> None:
        """As if every event so far had weighed `factor` times as much."""
        self.weights *= factor
        self.moments.scale(factor)

    def _add_classes(self, labels: Iterable[Label]) -> Ints:
        classes = self.classes.add(labels)
        if len(self.classes) > len(self.weights):
            self.weights = np.pad(self.weights, (0, len(self.classes) - len(self.weights)))
        return classes

    def _add_features(self, batch: Numbers, limit: int | None) -> tuple[Ints, int]:
        """New features enter by the row that first has a value for them, then by name, so that any replay agrees."""
        features = self.features.find(batch.names)
        if UNKNOWN not in features:
            return features, 0
        rows, columns, _ = batch.present()
        new = features[columns] == UNKNOWN
        distinct, first = np.unique(columns[new], return_index=True)
        arrivals = sorted(zip(rows[new][first].tolist(), (batch.names[c] for c in distinct.tolist()), strict=True))
        room = None if limit is None else max(limit - len(self.features), 0)
        self.features.add(name for _, name in arrivals[:room])
        features = self.features.find(batch.names)
        return features, int(np.count_nonzero(features[columns] == UNKNOWN))
