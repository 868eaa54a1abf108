"""A bounded sample of labelled numbers, for the histograms and box plots that moments cannot give."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_nb.data.arrays import Floats, Ints
from stream_nb.data.batch import Batch
from stream_nb.data.rows import Entries, NamedRows
from stream_nb.data.strings import is_personal, personal_spans
from stream_nb.data.values import Features, Label, number_text
from stream_nb.model.classifier import Classifier
from stream_nb.model.kinds.conform import both_ways
from stream_nb.model.settings import ModelSettings

RESERVOIR_EVENTS = 2000


@dataclass(frozen=True)
class Sample:
    numbers: NamedRows
    labels: Sequence[Label]

    @classmethod
    def of(cls, features: Batch, labels: Sequence[Label], settings: ModelSettings) -> Sample:
        return cls(both_ways(features, settings).batch.numbers, settings.renamed(labels))

    def by_class(self, name: str) -> dict[str, Floats]:
        if name not in self.numbers.names:
            return {}
        rows, _, values = self._entries.where(self._entries.columns == self.numbers.names.index(name))
        groups = defaultdict(list)
        for row, value in zip(rows.tolist(), values.tolist(), strict=True):
            groups[str(self.labels[row])].append(value)
        return {label: np.array(group) for label, group in groups.items()}

    def take(self, rows: Ints) -> Sample:
        """A copy, so that the other rows can be freed."""
        numbers = NamedRows.of(self.numbers.names, len(rows), self.numbers[rows].entries())
        return Sample(numbers, [self.labels[row] for row in rows.tolist()])

    @cached_property
    def _entries(self) -> Entries:
        return self.numbers.entries()


class Reservoir:
    """A uniform sample of a whole stream, even one sorted by class. It keeps the rows with the lowest random keys."""

    def __init__(self) -> None:
        self.sample = Sample(NamedRows.dense((), np.empty((0, 0))), [])
        self._keys, self._random = np.empty(0), np.random.default_rng(0)

    def add(self, more: Sample) -> None:
        keys = np.append(self._keys, self._random.random(len(more.labels)))
        kept = np.argsort(keys)[:RESERVOIR_EVENTS]
        both = Sample(self.sample.numbers.followed_by(more.numbers), [*self.sample.labels, *more.labels])
        self.sample, self._keys = both.take(kept), keys[kept]


def without_personal_details(event: Features, classifier: Classifier) -> Features:
    """A copy that is safe to show: only features that the model knows, without identifiers or personal details."""
    statistics = classifier.likelihoods.estimates.statistics
    names, shown = tuple(name for name in event if name in statistics.features), Features()
    unique = statistics.categories.hardly_repeat(statistics.features.find(names), least=1).tolist()
    for name, kind, is_unique in zip(names, classifier.likelihoods.readings.of_features(names), unique, strict=True):
        value = event[name]
        if kind in ("identifier", "key", "counter") or (kind == "categorical" and is_unique):
            continue
        if isinstance(value, list):
            value = [token for token in value if not is_personal(token)]
        elif isinstance(value, str):
            for start, end in reversed(list(personal_spans(value))):
                value = f"{value[:start]}\N{HORIZONTAL ELLIPSIS}{value[end:]}"
        elif kind == "categorical" and isinstance(value, float) and is_personal(number_text(value)):
            continue
        shown[name] = value
    return shown
