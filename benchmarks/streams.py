"""Random events of any shape, fresh for each run."""

import json
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

DISTINCT_EVENTS, DISTINCT_VALUES = 20_000, 2_000_000  # a longer stream goes round again
WORDS_PER_TEXT, VALUES_PER_CATEGORY = 15, 12


@dataclass(frozen=True)
class Stream:
    numbers: int = 20
    categories: int = 0
    vocabulary: int = 0  # of one text, if there is one
    classes: int = 5
    present: float = 1.0  # the share of features that an event has
    missing: float = 0.0  # the share of values that are written as `missing_as`
    missing_as: float | None = None
    shuffled: bool = False  # whether the keys come in changing order
    bad: float = 0.0  # the share of records that are cut short
    partitions: int = 4
    codec: str = "none"
    batch: int = 10_000  # the most records in a produced batch
    model: dict = field(default_factory=dict)  # the settings that stream-nb is given

    @property
    def width(self):
        """About how many values an event has."""
        return (self.numbers + self.categories) * self.present + WORDS_PER_TEXT * bool(self.vocabulary)

    def events(self, count):
        """Each a dict of features, and a label."""
        rng = np.random.default_rng()
        labels = rng.integers(self.classes, size=count)
        names = [f"f{j}" for j in range(self.numbers)] + [f"k{j}" for j in range(self.categories)]
        centres, had = rng.normal(0, 0.3, (self.classes, len(names))), round(self.present * len(names))
        for label, text in zip(labels.tolist(), self._texts(labels, rng), strict=True):
            columns = rng.choice(len(names), had, replace=False)
            columns = columns if self.shuffled else np.sort(columns)
            drawn = zip(columns.tolist(), rng.normal(centres[label, columns]).round(4).tolist(), strict=True)
            features = {names[j]: x if j < self.numbers else f"v{round(3 * x) % VALUES_PER_CATEGORY}" for j, x in drawn}
            for j in columns[rng.random(had) < self.missing].tolist():
                features[names[j]] = self.missing_as
            yield features | text, f"c{label}"

    def values(self, count):
        """Up to `count` records, as JSON."""
        most = max(min(DISTINCT_EVENTS, int(DISTINCT_VALUES / self.width)), self.vocabulary // 3)
        values = [
            json.dumps({"id": f"e{i}", "features": features, "label": label}, separators=(",", ":")).encode()
            for i, (features, label) in enumerate(self.events(min(count, most)))
        ]
        cut = np.random.default_rng().random(len(values)) < self.bad
        return [value[: len(value) // 2] if is_cut else value for value, is_cut in zip(values, cut, strict=True)]

    def _texts(self, labels, rng):
        """Half of the words follow Zipf's law, a little shifted for each class; the rest are any in the vocabulary."""
        if not self.vocabulary:
            return [{}] * len(labels)
        sizes = rng.integers(5, 2 * WORDS_PER_TEXT - 4, len(labels))
        common = (self.vocabulary ** rng.random(sizes.sum())).astype(int) + np.repeat(labels, sizes)
        ranks = np.where(rng.random(len(common)) < 0.5, common, rng.integers(self.vocabulary, size=len(common)))
        words = [f"w{rank:x}" for rank in ranks.tolist()]
        return [{"text": " ".join(words[a:b])} for a, b in pairwise([0, *np.cumsum(sizes).tolist()])]
