"""All that a model has learned: raw statistics that can be merged and scaled. Nothing here is smoothed."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Self

import numpy as np

from stream_nb.arrays import Floats, Ints, Mask, add_at
from stream_nb.model.batch import Batch
from stream_nb.model.cells import Cells, Entries
from stream_nb.model.counts import Counts, float_keys
from stream_nb.model.moments import Moments
from stream_nb.model.names import UNKNOWN, Names
from stream_nb.model.settings import TEXT_KINDS, ModelSettings
from stream_nb.model.table import Table
from stream_nb.model.text import Documents, Tokens
from stream_nb.model.values import Label, label_text

MAX_CATEGORIES, MAX_WORDS, MAX_BINS = 1 << 16, 1 << 18, 512  # exact up to these, for each feature

# The columns of `notes`: sums that say how to read a feature.
TEXTS, STRINGS, STRING_WORDS, GAUSSIAN_LOSS, KERNEL_LOSS, BINNED_LOSS = range(6)


class Statistics:
    def __init__(self) -> None:
        self.classes: Names[Label] = Names()
        self.features: Names[str] = Names()
        self.weights: Floats = np.zeros(0)  # of each class
        self.moments = Moments()
        self.categories, self.words, self.bins = Counts(MAX_CATEGORIES), Counts(MAX_WORDS), Counts(MAX_BINS)
        self.notes = Table(6)  # (feature, class)
        self.unit = 1.0  # what a stored weight of 1 counts for, so that scaling touches nothing else

    @classmethod
    def merged(
        cls, parts: Iterable["Statistics"], floor: float = 0.0, renamed: Mapping[str, str] | None = None
    ) -> Self:
        """New statistics, as if one learner had seen every part's events.

        What weighs no more than `floor` is left out, and so is a class that is renamed to "".
        """
        whole = cls()
        for part in parts:
            labels = (
                [renamed.get(label_text(label), label) for label in part.classes] if renamed else list(part.classes)
            )
            alive = part.weights * part.unit > floor
            if renamed:
                alive &= np.array([label != "" for label in labels], bool)
            if alive.any():
                whole._absorb(part, labels, alive, floor / part.unit)
        return whole

    @property
    def all_counts(self) -> tuple[Counts, Counts, Counts]:
        return self.categories, self.words, self.bins

    @property
    def size(self) -> int:
        """The number of entries."""
        return self.moments.table.size + sum(counts.weights.size for counts in self.all_counts)

    def learn(self, batch: Batch, labels: Sequence[Label], weights: Floats, settings: ModelSettings) -> None:
        """Learn checked rows that conform to the declared kinds."""
        if np.count_nonzero(weights) < len(weights):
            rows = np.flatnonzero(weights)
            batch, labels, weights = batch[rows], list(compress(labels, weights.tolist())), weights[rows]
        classes, weights = self.add_classes(labels), weights / self.unit
        add_at(self.weights, classes, weights)
        self._learn_numbers(batch.numbers, classes, weights, settings)
        if batch.symbols is not None:
            self._learn_symbols(batch.symbols, batch.documents, classes, weights, settings)

    def scale(self, factor: float) -> None:
        """As if every event so far had weighed `factor` times as much. Merge before `unit` nears a float's range."""
        self.unit *= factor

    def add_classes(self, labels: Iterable[Label]) -> Ints:
        classes = self.classes.add(labels)
        if len(self.classes) > len(self.weights):
            self.weights = np.pad(self.weights, (0, len(self.classes) - len(self.weights)))
        return classes

    def add_features(self, names: Iterable[str]) -> Ints:
        features = self.features.add(names)
        for counts in self.all_counts:
            counts.widen(len(self.features))
        return features

    def _number(self, cells: Cells) -> Ints:
        """Each name's feature. A name becomes one only when it has a value."""
        if not all(map(self.features.__contains__, cells.names)):
            self.add_features(compress(cells.names, cells.filled().tolist()))
        return self.features.find(cells.names)

    def _learn_numbers(self, numbers: Cells, classes: Ints, weights: Floats, settings: ModelSettings) -> None:
        if not numbers.names:
            return
        features = self._number(numbers)
        self.moments.learn(numbers, features, classes, weights, len(self.classes))
        if settings.numeric == "gaussian" and not settings.features:
            return
        if any(sketched := [settings.numeric_kind(name) != "gaussian" for name in numbers.names]):
            rows, columns, values = numbers.entries().in_columns(sketched)
            self.bins.learn(features[columns], float_keys(values), classes[rows], weights[rows])

    def _learn_symbols(
        self, symbols: Cells, documents: Documents, classes: Ints, weights: Floats, settings: ModelSettings
    ) -> None:
        """An undeclared string is counted both ways, because only the merged statistics can tell which it is."""
        features, entries = self._number(symbols), symbols.entries()
        kinds = [settings.features.get(name) for name in symbols.names]

        def count(counts: Counts, tokens: Tokens, chosen: Entries) -> tuple[Ints, Ints]:
            """Returns the feature and class of each entry."""
            place, found = (features[chosen.columns], classes[chosen.rows]), tokens.of(chosen.values)
            owners, numbers = found[0], found[1]
            counts.learn(
                place[0][owners], tokens.keys[numbers], place[1][owners], weights[chosen.rows][owners],
                lambda at: tokens.spell(numbers[at]),
            )  # fmt: skip
            return place

        if any(may_be_category := [kind not in TEXT_KINDS for kind in kinds]):
            strings = entries.in_columns(may_be_category)
            if documents.has_lists:
                strings = strings.where(~documents.listed[strings.values.astype(np.int64)])
            place = count(self.categories, documents.categories, strings)
            if None in kinds:
                words = documents.words.lengths[strings.values.astype(np.int64)]
                self.notes.add(*place, STRINGS, np.full(len(words), 1 / self.unit))
                self.notes.add(*place, STRING_WORDS, words / self.unit)
        if any(may_be_bag := [kind not in ("categorical", "bernoulli") for kind in kinds]):
            count(self.words, documents.words, entries.in_columns(may_be_bag))
        if "bernoulli" in kinds:
            texts = entries.in_columns([kind == "bernoulli" for kind in kinds])
            self.notes.add(*count(self.words, documents.distinct_words, texts), TEXTS, weights[texts.rows])

    def _absorb(self, part: "Statistics", labels: list[Label], alive: Mask, floor: float) -> None:
        pairs, moments = part.moments.table.items()
        kept = (moments[:, 0] > floor) & alive[pairs[:, 1]]
        kept_counts = [
            (c.weights.items()[1][:, 0] > floor) & alive[c.weights.items()[0][:, 1]] for c in part.all_counts
        ]
        used = np.full(len(part.features), not floor)
        used[pairs[kept, 0]] = True
        used[part.notes.items()[0][part.notes.items()[1][:, TEXTS] > floor, 0]] = True  # empty texts count too
        for counts, cells in zip(part.all_counts, kept_counts, strict=True):
            used[counts.vocabulary.pairs[counts.weights.items()[0][cells, 0], 0]] = True

        classes, features = np.full(len(alive), UNKNOWN), np.full(len(used), UNKNOWN)
        classes[alive] = self.add_classes(compress(labels, alive))
        features[used] = self.add_features(compress(part.features, used))
        np.add.at(self.weights, classes[alive], part.weights[alive] * part.unit)
        self.moments.absorb(
            features[pairs[kept, 0]], classes[pairs[kept, 1]], moments[kept] * (part.unit, 1, part.unit)
        )
        for ours, theirs, cells in zip(self.all_counts, part.all_counts, kept_counts, strict=True):
            ours.absorb(theirs, features, classes, part.unit, cells)
        pairs, notes = part.notes.items()
        kept = used[pairs[:, 0]] & alive[pairs[:, 1]]
        rows = self.notes.rows(features[pairs[kept, 0]], classes[pairs[kept, 1]])
        np.add.at(self.notes.values, rows, notes[kept] * part.unit)
