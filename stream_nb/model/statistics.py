"""All that a model has learned: raw statistics that can be merged and scaled. Nothing here is smoothed."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Self

import numpy as np

from stream_nb.arrays import Floats, Ints, Mask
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
            batch, labels, weights = batch[rows], [labels[row] for row in rows.tolist()], weights[rows]
        classes, weights = self.add_classes(labels), weights / self.unit
        np.add.at(self.weights, classes, weights)
        self._learn_numbers(batch.numbers, classes, weights, settings)
        if batch.symbols is not None:
            self._learn_symbols(batch.symbols, batch.documents, classes, weights, settings)

    def scale(self, factor: float) -> None:
        """As if every event so far had weighed `factor` times as much. Merge before `unit` nears a float's range."""
        self.unit *= factor

    def note(self, features: Ints, classes: Ints, column: int, amounts: Floats) -> None:
        rows = self.notes.rows(features, classes)
        np.add.at(self.notes.values[:, column], rows, amounts)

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
            self.add_features(cells.names[column] for column in np.unique(cells.entries().columns).tolist())
        return self.features.find(cells.names)

    def _learn_numbers(self, numbers: Cells, classes: Ints, weights: Floats, settings: ModelSettings) -> None:
        features = self._number(numbers)
        self.moments.learn(numbers, features, classes, weights, len(self.classes))
        if settings.numeric == "gaussian" and not settings.features:
            return
        if any(sketched := [settings.numeric_kind(name) != "gaussian" for name in numbers.names]):
            entries = numbers.entries()
            rows, columns, values = entries.where(np.array(sketched)[entries.columns])
            self.bins.learn(features[columns], float_keys(values), classes[rows], weights[rows])

    def _learn_symbols(
        self, symbols: Cells, documents: Documents, classes: Ints, weights: Floats, settings: ModelSettings
    ) -> None:
        """An undeclared string is counted both ways, because only the merged statistics can tell which it is."""
        features, entries = self._number(symbols), symbols.entries()
        kinds = [settings.features.get(name) for name in symbols.names]

        def count(counts: Counts, tokens: Tokens, chosen: Entries, once: Sequence[bool] = ()) -> None:
            owners, numbers = tokens.of(chosen.values.astype(np.int64))
            if any(once):
                owners, numbers = distinct_tokens(owners, numbers, tokens.keys, np.array(once)[chosen.columns])
            rows, keys = chosen.rows[owners], tokens.keys[numbers]
            counts.learn(
                features[chosen.columns[owners]],
                keys,
                classes[rows],
                weights[rows],
                lambda at: tokens.spell(numbers[at]),
            )

        if any(may_be_category := [kind not in TEXT_KINDS for kind in kinds]):
            listed = documents.listed[entries.values.astype(np.int64)]
            strings = entries.where(np.array(may_be_category)[entries.columns] & ~listed)
            count(self.categories, documents.categories, strings)
            if None in kinds:
                place, each = (
                    (features[strings.columns], classes[strings.rows]),
                    np.full(len(strings.rows), 1 / self.unit),
                )
                self.note(*place, STRINGS, each)
                self.note(*place, STRING_WORDS, each * documents.words.lengths[strings.values.astype(np.int64)])
        if any(may_be_text := [kind != "categorical" for kind in kinds]):
            texts = entries if all(may_be_text) else entries.where(np.array(may_be_text)[entries.columns])
            count(self.words, documents.words, texts, [kind == "bernoulli" for kind in kinds])
            if "bernoulli" in kinds:
                self.note(features[texts.columns], classes[texts.rows], TEXTS, weights[texts.rows])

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


def distinct_tokens(owners: Ints, tokens: Ints, keys: Ints, once: Mask) -> tuple[Ints, Ints]:
    """Without the repeats of a key within an owner for which `once` holds."""
    seen = Table(0).rows(owners, keys[tokens])  # numbered in order of first appearance
    kept = ~once[owners] | (seen > np.maximum.accumulate(np.append(-1, seen[:-1])))
    return owners[kept], tokens[kept]
