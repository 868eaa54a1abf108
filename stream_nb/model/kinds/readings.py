"""Each feature's reading: its declared kind, or else the kind that its statistics suggest."""

from dataclasses import replace

import numpy as np

from stream_nb.data.arrays import Floats, Ints, compiled
from stream_nb.data.batch import Batch
from stream_nb.data.names import UNKNOWN
from stream_nb.data.rows import NamedRows
from stream_nb.model.kinds import conform
from stream_nb.model.kinds.number_rules import apply_rules, suggestions_of
from stream_nb.model.kinds.string_rules import read_strings
from stream_nb.model.likelihoods.estimates import Estimates
from stream_nb.model.stats.clusters import COUNT, MEAN, SQUARES, combine
from stream_nb.model.stats.statistics import BINNED_LOSS, CODES, GAUSSIAN_LOSS, NUMERALS

AUTO_KINDS = ("gaussian", "kernel", "binned")  # in the order of their losses in the profile
NO_EVIDENCE = {  # the readings that scoring leaves out, and why
    "identifier": "its values hardly repeat, or are card numbers",
    "clock": "its values are times or dates",
    "counter": "its values are evenly spaced whole numbers",
}

_OF_RULE = ("", "categorical", "clock", "counter", "identifier")
_NO_STRINGS = np.zeros((0, 3))


class Readings:
    """The readings for one state of the model. An unknown feature has the reading "", and is skipped."""

    def __init__(self, estimates: Estimates) -> None:
        self._estimates, self.settings = estimates, estimates.settings
        self._last_spreads: tuple[tuple[str, ...], Floats] | None = None
        self._last_batch: tuple[Batch, Batch] | None = None
        self._last_strings: tuple[tuple[str, ...], list[str]] | None = None
        self._last: tuple[tuple[str, ...], list[str]] | None = None

    def of_numbers(self, names: tuple[str, ...]) -> list[str]:
        """The reading of each feature's numbers. "categorical" means codes, which are scored as strings."""
        if not names:
            return []
        if (last := self._last) is None or last[0] != names:
            features = self._estimates.statistics.features.find(names)
            if UNKNOWN not in (listed := features.tolist()):
                readings = self._of_known_numbers(names, features)
            else:
                known = tuple(name for name, feature in zip(names, listed, strict=True) if feature >= 0)
                found = iter(self._of_known_numbers(known, features[features >= 0]))
                readings = [next(found) if feature >= 0 else "" for feature in listed]
            last = self._last = names, readings
        return last[1]

    def of_strings(self, names: tuple[str, ...]) -> list[str]:
        if (last := self._last_strings) is None or last[0] != names:
            estimates, statistics = self._estimates, self._estimates.statistics
            found = read_strings(
                statistics, statistics.features.find(names), estimates.classes, estimates.uses_heuristics
            )
            if declared := self.settings.features:
                found = [kind and declared.get(name, kind) for name, kind in zip(names, found, strict=True)]
            last = self._last_strings = names, found
        return last[1]

    def of_features(self, names: tuple[str, ...]) -> list[str]:
        """One reading for each known feature: that of its numbers or of its strings, whichever dominate."""
        statistics, classes = self._estimates.statistics, self._estimates.classes
        features = statistics.features.find(names)
        numbers = sum(table.sums(features, classes)[:, 0] for table in (statistics.moments.table, statistics.amounts))
        strings = statistics.categories.totals.sums(features, classes)[:, 0]
        only_strings = statistics.words.distinct[features] * (numbers == 0) > 0
        rows = zip(self.of_numbers(names), self.of_strings(names), (strings > 2 * numbers) | only_strings, strict=True)
        return [string if by_string or number == "categorical" else number for number, string, by_string in rows]

    def spreads(self, names: tuple[str, ...]) -> Floats:
        """Each number's standard deviation over all classes, without strays. 0 if it is unknown."""
        if (last := self._last_spreads) is None or last[0] != names:
            moments = self._estimates.moments(self._estimates.statistics.features.find(names))
            last = self._last_spreads = names, _spreads(moments)
        return last[1]

    def both_ways(self, batch: Batch) -> Batch:
        """The batch as it is learned, with whatever may be a code or a quantity as both. Experts share the result."""
        if (last := self._last_batch) is None or last[0] is not batch:
            last = self._last_batch = batch, conform.both_ways(batch, self.settings).batch
        return last[1]

    def conformed(self, batch: Batch) -> Batch:
        """The batch ready for scoring: quantities as numbers, codes as strings, and strays removed."""
        settings, statistics = self._estimates.settings, self._estimates.statistics
        if names := conform.with_numerals(batch, settings):
            numeric = {name for name, kind in zip(names, self.of_numbers(names), strict=True) if kind != "categorical"}
            batch = conform.numerals_as_numbers(batch, numeric)
        if settings.adaptive and (unknown := set(batch.names).difference(statistics.features)):
            batch = batch.without(unknown)  # or the adaptive model would allocate evidence for them in every class
        if "categorical" in (readings := self.of_numbers(batch.numbers.names)):
            coded = {name for name, kind in zip(batch.numbers.names, readings, strict=True) if kind == "categorical"}
            batch = conform.numbers_as_strings(batch, coded)
        return self._without_strays(batch) if statistics.moments.clusters.size else batch

    def _without_strays(self, batch: Batch) -> Batch:
        """Remove values beyond the fences. Scoring one would pick the class of widest variance, with certainty."""
        numbers = batch.numbers
        if not len(fences := self._estimates.fences(self._estimates.statistics.features.find(numbers.names))):
            return batch
        _, columns, values = entries = numbers.entries()
        inside = (fences[columns, 0] <= values) & (values <= fences[columns, 1])
        if inside.all():
            return batch
        return replace(batch, numbers=NamedRows.of(numbers.names, len(batch), entries.where(inside)))

    def _of_known_numbers(self, names: tuple[str, ...], features: Ints) -> list[str]:
        estimates, settings, statistics = self._estimates, self._estimates.settings, self._estimates.statistics
        readings = settings.numeric_kinds(names)
        if readings.count("counts") == len(readings):
            return readings
        strings, categories = _NO_STRINGS, statistics.categories
        # Numerals and codes are also counted as categories.
        if statistics.profile.size and np.count_nonzero(categories.distinct[features]):
            profile = statistics.profile.sums(features, estimates.classes)
            strings = np.column_stack([profile[:, NUMERALS], profile[:, CODES], categories.values_seen(features)])
        if "auto" in readings:
            losses = statistics.profile.sums(features, estimates.classes)[:, GAUSSIAN_LOSS : BINNED_LOSS + 1]
            best = losses.argmin(axis=1).tolist()
            readings = [AUTO_KINDS[i] if kind == "auto" else kind for kind, i in zip(readings, best, strict=True)]
        moments = estimates.moments(features)
        rules = apply_rules(moments, statistics.unit, suggestions_of(names), strings, estimates.uses_heuristics)
        for i in rules.nonzero()[0].tolist():
            if names[i] not in settings.features and readings[i] != "counts":
                readings[i] = _OF_RULE[rules[i]]
        return readings


@compiled
def _spreads(moments: Floats) -> Floats:
    spreads = np.zeros(len(moments))
    for f in range(len(moments)):
        total = mean = squares = 0.0
        for c in range(moments.shape[1]):
            cell = moments[f, c]
            total, mean, squares = combine(total, mean, squares, cell[COUNT], cell[MEAN], cell[SQUARES])
        spreads[f] = np.sqrt(squares / total) if total else 0.0
    return spreads
