"""Compares an adaptive model's counts with a direct count, where they cannot depend on partitions or batches.

The cells are worked out here from the model format. Only the tokeniser and the hashes are the model's.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations, pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from stream_nb.data.strings import DATE
from stream_nb.data.terms import Terms
from stream_nb.data.text import Documents
from stream_nb.data.values import label_text
from stream_nb.model.experts import class_counts
from stream_nb.model.experts.cells import MAX_PAIRED
from stream_nb.model.experts.class_counts import ClassCounts
from stream_nb.model.experts.protocol import first_names, name_keys
from stream_nb.model.settings import TEXT_KINDS
from stream_nb.model.state import State
from stream_nb.validate.history import History
from stream_nb.validate.recount import Bags, recount
from stream_nb.validate.report import Check
from stream_nb.validate.tolerances import FADED, Pair, count_pairs, outcome_of

_TERMS = {"words": "word_set", "word pairs": "word_pairs", "character runs": "character_runs"}  # by expert
_WIDE_BINS, _CATEGORIES = 1, 4  # a cell's first integer is one of these, plus 8 times the hash of the feature's name
_FEW_VALUES = 10  # undeclared strings with fewer values than this are categories from the start, unless they are dates
_PAST_CAP = "the table is as large as one that has passed its cap and dropped its lightest cells"
_NOT_PAIRED = "a feature may have lost its place among those that are paired"


class _Cells(NamedTuple):
    """The cells of a table that share their first integer."""

    title: str
    first: int
    weights: Mapping[tuple[int, str], float]  # by second integer and label
    merge: Callable[[int], int] = int  # maps a stored second integer to the one that it is compared under


def compare_experts(state: State, history: History) -> Iterator[Check]:
    if not state.experts:
        return
    if history.of_format_2:
        yield Check("experts' counts", "direct count", "not compared", "an earlier release learned events without them")
        return
    categories = {name: _keys_of(history, name) for name in sorted(history.symbols) if _is_category(history, name)}
    keys = [name for name in history.symbols if history.settings.features.get(name) == "key"]
    singles = [
        _Cells("the events", 0, {(0, label): weight for label, weight in history.classes().items()}),
        *(_wide_bins(history, name) for name in history.columns),
        *(_values(history, name, by_row) for name, by_row in categories.items()),
    ]
    for subject, name, cells, excuse in [
        ("cells", "cells", singles, ""),
        ("pairs of categories", "cells", list(_pairs(history, categories)), _NOT_PAIRED),
        ("key records", "key records", [_values(history, key, _keys_of(history, key)) for key in keys], ""),
    ]:
        if cells and isinstance(expert := state.experts[name], ClassCounts):
            # Cells that are not recounted take room too, so only the table's size can tell: the cap leaves half.
            capped = len(expert.table.items()[0]) >= _cap(expert) // 2
            yield _check(subject, _count_pairs(expert, cells, history), _PAST_CAP if capped else excuse)
    for name, terms in _TERMS.items():
        if isinstance(expert := state.experts[name], ClassCounts):
            cells = [_terms(history, feature, attrgetter(terms)) for feature in history.symbols]
            capped = sum(len({term for term, _ in each.weights}) for each in cells) > _cap(expert)
            if pairs := _count_pairs(expert, cells, history):
                yield _check(name, pairs, _PAST_CAP if capped else "")


def _check(subject: str, pairs: list[Pair], excuse: str) -> Check:
    """`excuse` is why a sound model may lack some weight. Nothing excuses too much."""
    subject, rest = f"experts' {subject}", [pair for pair in pairs if not pair.ours < pair.theirs - pair.tolerance]
    if not excuse or len(rest) == len(pairs):
        return Check(subject, "direct count", *outcome_of(pairs))
    if (result := outcome_of(rest))[0] == "failed":
        return Check(subject, "direct count", *result)
    detail = f"{excuse}: {len(pairs) - len(rest):,} of {len(pairs):,} counts are short, and none is too high"
    return Check(subject, "direct count", "not compared", detail)


def _cap(expert: ClassCounts) -> int:
    return min(class_counts.MAX_CELLS, class_counts.MAX_WEIGHTS // max(len(expert.classes), 1))


def _count_pairs(expert: ClassCounts, recounted: list[_Cells], history: History) -> list[Pair]:
    (cells, weights), labels = expert.table.items(), list(map(str, expert.classes))
    by_first = {each.first: each for each in recounted}
    rows, classes = np.nonzero((weights != 0) & np.isin(cells[:, :1], list(by_first)))
    stored: defaultdict[tuple[int, int, str], float] = defaultdict(float)
    for (first, second), c, weight in zip(cells[rows].tolist(), classes, weights[rows, classes].tolist(), strict=True):
        stored[first, by_first[first].merge(second), labels[c]] += weight * expert.unit
    direct = {(each.first, *cell): weight for each in recounted for cell, weight in each.weights.items()}

    def place(cell: tuple[int, int, str]) -> str:
        return f"{by_first[cell[0]].title} in class {cell[2]!r}"

    return list(count_pairs(stored, direct, place, FADED if history.forgets else 0.0))


def _hash(name: str) -> int:
    return int(name_keys((name,))[0])


def _is_category(history: History, name: str) -> bool:
    """Whether every shard has read the feature's strings as categories in every batch."""
    if kind := history.settings.features.get(name):
        return kind == "categorical"
    if any(isinstance(value, list) for value in history.symbols[name].values()):
        return False
    values = list(set(map(label_text, history.symbols[name].values())))  # type: ignore[arg-type]
    return len(values) < _FEW_VALUES and DATE not in Documents(values).shapes


def _keys_of(history: History, name: str) -> dict[int, int]:
    """The hash of the feature's value, by event."""
    symbols = history.symbols[name]
    return dict(zip(symbols, Documents(list(symbols.values())).categories.keys.tolist(), strict=True))


def _values(history: History, name: str, keys: dict[int, int]) -> _Cells:
    weights = recount({row: [key] for row, key in keys.items()}, history)
    return _Cells(f"a value of {name!r}", 8 * _hash(name) + _CATEGORIES, weights)


def _pairs(history: History, categories: dict[str, dict[int, int]]) -> Iterator[_Cells]:
    """A name that never had a value can take a place among the paired features, and the history does not show it."""
    paired = set(first_names((), (*history.columns, *history.symbols), MAX_PAIRED)) - history.columns.keys()
    for a, b in combinations(sorted(paired & categories.keys()), 2):
        rows = list(categories[a].keys() & categories[b].keys())
        x, y = (np.array([categories[name][row] for row in rows], np.int64) for name in (a, b))
        bags: Bags = {row: [key] for row, key in zip(rows, (x * 0x1E3779B97F4A7C15 + y).tolist(), strict=True)}
        if bags:
            yield _Cells(f"a pair of {a!r} and {b!r}", -1 - (_hash(a) << 31 ^ _hash(b)), recount(bags, history))


def _wide_bins(history: History, name: str) -> _Cells:
    """A wide bin is a number's sign and exponent. Shards merge those below half their spread, so here they are one."""
    column = history.columns[name]
    values = np.asarray(column.values)
    # No shard has seen a spread above half the range. The other terms allow for rounding, and for a column of zeros.
    spread = max(float(np.ptp(values)) / 2, 1e-9 * float(np.abs(values).max()), 1e-300)
    least_exponent = math.ceil(math.log2(spread)) - 1 + 1023

    def merge(wide_bin: int) -> int:
        return wide_bin if wide_bin < 2048 and wide_bin & 0x7FF >= least_exponent else 0

    bins = (values.view(np.int64) >> 52).tolist()
    bags: Bags = {row: [merge(each)] for row, each in zip(column.rows, bins, strict=True)}
    return _Cells(f"a bin of {name!r}", 8 * _hash(name) + _WIDE_BINS, recount(bags, history), merge)


def _terms(history: History, name: str, terms_of: Callable[[Documents], Terms]) -> _Cells:
    """An undeclared string counts as a text if it has two words, and is no number or date. Term 0 is the total."""
    kind, bags = history.settings.features.get(name), Bags()
    if kind in (None, *TEXT_KINDS):
        documents = Documents(list((symbols := history.symbols[name]).values()))
        texts = (np.diff(documents.words.bounds) > 1) & (documents.shapes == 0) | (kind is not None)
        if texts.any():
            bounds, keys = terms_of(documents)
            spans = zip(symbols, texts, pairwise(bounds.tolist()), strict=True)
            bags = {row: keys.data[first:stop] for row, is_text, (first, stop) in spans if is_text}
    weights = recount(bags, history)
    for (_, label), weight in list(weights.items()):
        weights[0, label] = weights.get((0, label), 0.0) + weight
    return _Cells(f"a term of {name!r}", _hash(name), weights)
