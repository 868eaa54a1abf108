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
    keys: int = 0  # how many customers there are, if events name one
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
            if self.keys:
                features["customer"] = f"u{rng.integers(self.keys)}"
            yield features | text, f"c{label}"

    def matrix(self, count):
        """The numbers alone, and each row's class."""
        rng = np.random.default_rng()
        labels = rng.integers(self.classes, size=count)
        return rng.normal(rng.normal(0, 0.3, (self.classes, self.numbers))[labels]), labels

    def values(self, count):
        """Up to `count` records, as JSON."""
        most = max(min(DISTINCT_EVENTS, int(DISTINCT_VALUES / self.width)), self.vocabulary // 3, self.keys)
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


TEXT = {"numbers": 0, "vocabulary": 30_000}
SHAPES = {
    "4 numbers, 2 classes": Stream(numbers=4, classes=2),
    "200 numbers": Stream(numbers=200),
    "2,000 numbers": Stream(numbers=2000),
    "50 classes": Stream(classes=50),
    "200 classes": Stream(classes=200),
    "sparse, 20 of 2,000": Stream(numbers=2000, present=0.01),
    "a third null": Stream(missing=1 / 3),
    "a third NaN": Stream(missing=1 / 3, missing_as=float("nan")),
    "keys in changing order": Stream(shuffled=True),
    "1% bad records": Stream(bad=0.01),
    "one record a batch": Stream(batch=1),
    **{codec: Stream(codec=codec) for codec in ("gzip", "snappy", "lz4", "zstd")},
    "1 partition": Stream(partitions=1),
    "64 partitions": Stream(partitions=64),
    "20 categories": Stream(numbers=0, categories=20),
    "text": Stream(**TEXT),
    "a million words": Stream(numbers=0, vocabulary=1_000_000),
    "mixed": Stream(numbers=10, categories=5, vocabulary=30_000),
    **{kind: Stream(**TEXT, model={"features": {"text": kind}}) for kind in ("bernoulli", "complement")},
    **{kind: Stream(model={"numeric": kind}) for kind in ("kernel", "binned", "auto")},
    "half-life": Stream(model={"half_life": "6h"}),
    "adaptive": Stream(model={"adaptive": True}),
    "adaptive, text": Stream(**TEXT, model={"adaptive": True}),
    "adaptive, keys": Stream(numbers=4, keys=5000, classes=2, model={"adaptive": True}),
    "river scoring": Stream(model={"scoring": "river"}),
    "thresholds": Stream(model={"thresholds": {"c0": 0.1}, "min_confidence": 0.4}),
}
