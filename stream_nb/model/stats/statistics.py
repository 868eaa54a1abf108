"""The statistics of naive Bayes, by feature and class. They can be merged and scaled, and are not smoothed."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import compress
from typing import cast

import numpy as np

from stream_nb.data.arrays import Floats, Ints, Mask, add_at, compiled
from stream_nb.data.batch import LabelledBatch
from stream_nb.data.names import UNKNOWN, Names
from stream_nb.data.pair_table import Buckets, PairTable, insert
from stream_nb.data.rows import Entries, NamedRows
from stream_nb.data.strings import DATE
from stream_nb.data.text import Documents, Tokens
from stream_nb.data.values import Label
from stream_nb.model.kinds.conform import both_ways
from stream_nb.model.settings import ModelSettings
from stream_nb.model.stats.categories import Categories
from stream_nb.model.stats.counts import Counts, float_keys
from stream_nb.model.stats.moments import Moments

MAX_CATEGORIES, MAX_WORDS, MAX_BINS = 1 << 16, 1 << 18, 512  # exact up to these, for each feature
MAX_EVENT_WORDS = 2000  # the most that one text or event can count, so a pasted log cannot outweigh its class

# The columns of `profile`, the sums that decide how a feature is read. These count each event by its weight:
TEXTS, GAUSSIAN_LOSS, KERNEL_LOSS, BINNED_LOSS = 0, 3, 4, 5
FRACTIONS, NUMERALS, CODES = 6, 7, 8  # the values that `both_ways` converted
# And these count each event once:
STRINGS, STRING_WORDS, DATES = 1, 2, 9  # of undeclared features
CUT_EVENTS = 10  # events that exceeded MAX_EVENT_WORDS

ReadStrings = Callable[[tuple[str, ...]], list[str]]  # features' names -> their kinds

_USES = (None, "categorical"), ("key",), (None,), ("text", "complement"), ("bernoulli",)  # None is undeclared
_NONE: Mask = np.zeros(0, bool)


class Statistics:
    def __init__(self) -> None:
        self.classes: Names[Label] = Names()
        self.features: Names[str] = Names()
        self.weights: Floats = np.zeros(0)  # of each class
        self.moments = Moments()
        self.categories, self.words, self.bins = Categories(MAX_CATEGORIES), Counts(MAX_WORDS), Counts(MAX_BINS)
        self.amounts = PairTable(1)  # (feature, class): the sum of the numbers that count things
        self.profile = PairTable(11)  # (feature, class)
        self.unit = 1.0  # true weight = stored weight x unit, so scaling changes only this number

    @property
    def all_counts(self) -> tuple[Counts, Counts, Counts]:
        return self.categories, self.words, self.bins

    @property
    def size(self) -> int:
        """The number of entries."""
        return self.moments.table.size + self.amounts.size + sum(counts.weights.size for counts in self.all_counts)

    def learn(self, events: LabelledBatch, settings: ModelSettings, read: ReadStrings | None = None) -> None:
        """Learn checked rows that conform to the declared kinds.

        A short memory is told how to `read` each feature's strings. It counts them only that way, and spells none.
        """
        if np.count_nonzero(events.weights) < len(events):
            events = events[np.flatnonzero(events.weights)]
        classes, weights = self.add_classes(events.labels), events.weights / self.unit
        add_at(self.weights, classes, weights)
        batch, fractions, numerals, codes = both_ways(events.features, settings)
        self._learn_numbers(batch.numbers, classes, weights, settings)
        if batch.symbols is not None and batch.symbols.names:
            names = batch.symbols.names
            kinds = tuple(read(names) if read else map(settings.features.get, names))
            self._learn_symbols(batch.symbols, batch.documents, classes, weights, kinds, shown=read is None)
        for column, values in (FRACTIONS, fractions), (NUMERALS, numerals), (CODES, codes):
            if values:
                names, (rows, columns, _) = values
                self.profile.add(self.features.find(names)[columns], classes[rows], column, weights[rows])

    def scale(self, factor: float) -> None:
        """Multiply every event's weight by `factor`. Call `forgetting.faded` instead if `unit` could underflow."""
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

    def _feature_numbers(self, cells: NamedRows) -> Ints:
        """The feature number of each name. A new name becomes a feature only once it has a value."""
        if not all(map(self.features.__contains__, cells.names)):
            self.add_features(compress(cells.names, cells.filled().tolist()))
        return self.features.find(cells.names)

    def _learn_numbers(self, numbers: NamedRows, classes: Ints, weights: Floats, settings: ModelSettings) -> None:
        if not numbers.names:
            return
        features = self._feature_numbers(numbers)
        if settings.numeric == "gaussian" and not settings.features:
            self.moments.learn(numbers, features, classes, weights, len(self.classes))
            return
        kinds = settings.numeric_kinds(numbers.names)
        if "counts" in kinds:
            counted = [kind == "counts" for kind in kinds]
            self._learn_amounts(numbers.entries().in_columns(counted), features, classes, weights)
            if not all(counted):
                self._learn_numbers(numbers.without(set(compress(numbers.names, counted))), classes, weights, settings)
            return
        self.moments.learn(numbers, features, classes, weights, len(self.classes))
        if any(needs_bins := [kind != "gaussian" for kind in kinds]):
            rows, columns, values = numbers.entries().in_columns(needs_bins)
            self.bins.learn(features[columns], float_keys(values), classes[rows], weights[rows])

    def _learn_amounts(self, entries: Entries, features: Ints, classes: Ints, weights: Floats) -> None:
        rows, columns, amounts = entries
        totals = np.bincount(rows, amounts, len(classes))
        scaled = weights * (MAX_EVENT_WORDS / np.maximum(totals, MAX_EVENT_WORDS))
        self.amounts.add(features[columns], classes[rows], 0, amounts * scaled[rows])
        if len(cut := (totals > MAX_EVENT_WORDS).nonzero()[0]):
            largest = np.lexsort((-amounts, rows))[rows.searchsorted(cut)]
            self._count_events(features[columns[largest]], classes[cut], CUT_EVENTS)

    def _learn_symbols(
        self,
        symbols: NamedRows,
        documents: Documents,
        classes: Ints,
        weights: Floats,
        kinds: tuple[str | None, ...],
        shown: bool,
    ) -> None:
        """An undeclared string counts as a category and as a text: only the merged statistics can tell which it is."""
        features, entries = self._feature_numbers(symbols), symbols.entries()

        def count(counts: Counts, tokens: Tokens, columns: Mask, skipped: Mask = _NONE, spelled: bool = shown) -> None:
            """`columns` chooses among the names, and `skipped` among the documents."""
            cells, amounts = _cells(*entries, columns, skipped, features, classes, weights, tokens.bounds, tokens.keys)
            counts.learn(
                cells[0], cells[1], cells[2], amounts,
                lambda at: tokens.spell(cells[3, at]) if spelled else [None if shown else ""] * len(at),
            )  # fmt: skip
            if len(amounts) >= MAX_EVENT_WORDS:
                too_long = (np.diff(tokens.bounds) > MAX_EVENT_WORDS) & (~skipped if len(skipped) else True)
                cut = entries.where(too_long[entries.values.astype(np.int64)] & columns[entries.columns])
                self._count_events(features[cut.columns], classes[cut.rows], CUT_EVENTS)

        categories, keys, undeclared, bags, sets = _columns_by_use(kinds)
        if len(categories):
            count(self.categories, documents.categories, categories, documents.listed)
        if len(keys) and shown:  # a key's short memories are its records
            count(self.categories, documents.categories, keys, spelled=False)
        if len(undeclared):
            wordless = documents.shapes.astype(bool)  # numerals, dates and codes hold no words
            if has_words := np.count_nonzero(wordless) < len(wordless):
                count(self.words, documents.words, undeclared, wordless)
            (profile := self.profile).reserve(min(len(entries.rows), len(features) * len(self.classes)))
            profile.size = _profile_strings(
                profile.buckets, profile.pairs, profile.values, profile.size, *entries, undeclared, features, classes,
                documents.listed, documents.shapes, documents.words.lengths if has_words else np.zeros(0), self.unit,
            )  # fmt: skip
        if len(bags):
            count(self.words, documents.words, bags)
        if len(sets):
            count(self.words, documents.distinct_words, sets)
            texts = entries.where(sets[entries.columns])
            self.profile.add(features[texts.columns], classes[texts.rows], TEXTS, weights[texts.rows])

    def _count_events(self, features: Ints, classes: Ints, column: int) -> None:
        self.profile.add(features, classes, column, np.full(len(features), 1 / self.unit))

    def absorb(
        self, part: Statistics, factor: float = 1.0, floor: float = 0.0,
        renames: Mapping[Label, Label | None] | None = None,
    ) -> None:  # fmt: skip
        """Add `part`'s events, times `factor`, as if they had been learned here.

        Entries whose weight is then `floor` or less are left out, and so are classes renamed to None.
        """
        labels, unit = [(renames or {}).get(label, label) for label in part.classes], part.unit * factor / self.unit
        alive = (part.weights * unit > floor) & np.array([label is not None for label in labels], bool)
        if not alive.any():
            return
        floor /= unit

        def kept(table: PairTable) -> Mask:
            pairs, values = table.items()
            rows: Mask = alive[pairs[:, 1]] & (values[:, 0] > floor)
            return rows

        used = np.full(len(part.features), not floor)
        for table in (part.moments.table, part.amounts, part.profile):  # empty texts appear only in the profile
            used[table.items()[0][kept(table), 0]] = True
        for counts in part.all_counts:
            used[counts.vocabulary.pairs[counts.weights.items()[0][kept(counts.weights), 0], 0]] = True

        classes, features = np.full(len(alive), UNKNOWN), np.full(len(used), UNKNOWN)
        classes[alive] = self.add_classes(compress(cast(list[Label], labels), alive))
        features[used] = self.add_features(compress(part.features, used))
        np.add.at(self.weights, classes[alive], part.weights[alive] * unit)
        self.moments.absorb(part.moments, features, classes, unit, kept(part.moments.table), floor)
        for ours, theirs in zip(self.all_counts, part.all_counts, strict=True):
            ours.absorb(theirs, features, classes, unit, kept(theirs.weights))
        for sums, (pairs, values) in ((self.amounts, part.amounts.items()), (self.profile, part.profile.items())):
            wanted = used[pairs[:, 0]] & alive[pairs[:, 1]]
            rows = sums.rows(features[pairs[wanted, 0]], classes[pairs[wanted, 1]])
            np.add.at(sums.values, rows, values[wanted] * unit)


@lru_cache(16)
def _columns_by_use(kinds: tuple[str | None, ...]) -> list[Mask]:
    """For each of _USES, which names have one of its kinds. Empty if none has."""
    masks = [np.array([kind in use for kind in kinds]) for use in _USES]
    return [mask if mask.any() else _NONE for mask in masks]


@compiled
def _cells(
    rows: Ints, columns: Ints, documents: Floats, chosen: Mask, skipped: Mask,
    features: Ints, classes: Ints, weights: Floats, bounds: Ints, keys: Ints,
) -> tuple[Ints, Floats]:  # fmt: skip
    """For each token to count: (4, tokens) its feature, key, class and number; and its weight."""
    sizes, total, n = np.zeros(len(rows), np.int64), 0, 0
    for i in range(len(rows)):
        if chosen[columns[i]] and not (len(skipped) and skipped[int(documents[i])]):
            sizes[i] = min(bounds[int(documents[i]) + 1] - bounds[int(documents[i])], MAX_EVENT_WORDS)
            total += sizes[i]
    cells, amounts = np.empty((4, total), np.int64), np.empty(total)
    for i in range(len(rows)):
        for token in range(bounds[int(documents[i])], bounds[int(documents[i])] + sizes[i]):
            cells[0, n], cells[1, n], cells[2, n], cells[3, n] = (
                features[columns[i]],
                keys[token],
                classes[rows[i]],
                token,
            )
            amounts[n], n = weights[rows[i]], n + 1
    return cells, amounts


@compiled
def _profile_strings(
    buckets: Buckets, pairs: Ints, profile: Floats, size: int, rows: Ints, columns: Ints, documents: Floats,
    chosen: Mask, features: Ints, classes: Ints, listed: Mask, shapes: Ints, lengths: Floats, unit: float,
) -> int:  # fmt: skip
    """Count the strings, the dates among them, and their words. Returns the profile's size."""
    for i in range(len(rows)):
        document = int(documents[i])
        if chosen[columns[i]] and not listed[document]:
            row, size = insert(buckets, pairs, size, features[columns[i]], classes[rows[i]])
            profile[row, STRINGS] += 1 / unit
            profile[row, DATES] += (shapes[document] == DATE) / unit
            profile[row, STRING_WORDS] += 0.0 if shapes[document] else lengths[document] / unit
    return size
