"""Turn columns of text into events. A column's kind is decided by its first values, and never changes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl

from stream_nb.data.arrays import Ints
from stream_nb.data.values import MAX_MAGNITUDE, MAX_WEIGHT
from stream_nb.errors import Refusal
from stream_nb.files import kinds, values
from stream_nb.files.chunks import BadRow, Chunk, shown
from stream_nb.files.kept import Kept, kept_of_columns, typed_cells
from stream_nb.files.kinds import Kind
from stream_nb.files.layout import Layout

_FORMULA_ERROR = r"^#(DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)$"


@dataclass(frozen=True)
class Cells:
    """Consecutive rows as trimmed text, with "" for an empty cell. A reader of a tabular format yields these."""

    columns: dict[str, pl.Series]
    lines: Ints
    bad: list[BadRow]

    def reject(self, column: str, rows: Iterable[int], why: str) -> None:
        cells = self.columns[column]
        self.bad.extend(BadRow(int(self.lines[row]), f"{shown(cells[row])} in {shown(column)} {why}") for row in rows)


class Table:
    def __init__(
        self,
        names: Sequence[str],
        layout: Layout,
        expects_commas: bool = False,
        file_kinds: Mapping[str, Kind] | None = None,
    ) -> None:
        """With `expects_commas`, 1.234 is ambiguous until another number in the file shows the decimal mark.

        `file_kinds` are those that the file itself declares, by column. The layout's declarations take precedence.
        """
        roles = layout.roles(names)
        self._fields, self._features, self._keep = roles.fields, roles.features, layout.keep
        if not self._features:
            raise Refusal(f"no column is left as a feature among {shown(list(names))}: check --label and --delimiter")
        self._decimal, self._expects_commas = layout.decimal, expects_commas
        self._declared_numbers = {column for name, column in self._features.items() if name in layout.numbers}
        self._kinds: dict[str, Kind | None] = dict.fromkeys(self._declared_numbers, Kind.NUMBER)
        self._declared_strings = {column for name, column in self._features.items() if name in layout.strings}
        for column, kind in (file_kinds or {}).items():
            self._kinds.setdefault(column, Kind.VERBATIM if column in self._declared_strings else kind)
            if kind is Kind.NUMBER:
                self._declared_numbers.add(column)
        if weight := self._fields.get("weight"):
            self._kinds[weight] = Kind.NUMBER

    def events(self, cells: Cells) -> Chunk:
        for column in [*self._features.values(), self._fields.get("label")]:
            if column and not self._kinds.get(column):
                self._kinds[column] = self._kind(column, cells.columns[column])
        event = {"label": self._labels(cells)} if "label" in self._fields else {}
        numbers = self._numbers(cells)
        features = {name: numbers[c] if c in numbers else self._words(cells, c) for name, c in self._features.items()}
        event["features"] = pl.DataFrame(features).to_struct()
        if column := self._fields.get("id"):
            event = {"id": cells.columns[column].replace("", None), **event}
        if column := self._fields.get("weight"):
            cells.reject(column, (~numbers[column].is_between(0, MAX_WEIGHT)).arg_true(), values.NOT_A_WEIGHT)
            event["weight"] = numbers[column].fill_null(1.0)
        if column := self._fields.get("timestamp"):
            event["timestamp"] = _timestamps(cells, column)
        kept = {n: typed_cells(cells.columns[self._features[n]], features[n]) for n in self._keep if n in features}
        return _chunk(pl.DataFrame(event), cells, kept_of_columns(kept, self._keep, len(cells.lines)))

    def _kind(self, column: str, cells: pl.Series) -> Kind | None:
        kind = kinds.kind_of(cells)
        if kind is Kind.TEXT and column not in self._declared_strings and column != self._fields.get("label"):
            kinds.warn_of_numbers_as_text(column, cells)
        return Kind.TEXT if column in self._declared_strings and kind in (Kind.NUMBER, Kind.BOOLEAN) else kind

    def _labels(self, cells: Cells) -> pl.Series:
        column = self._fields["label"]
        labels, kind = cells.columns[column], self._kinds[column]
        missing = (Kind.CODES if kind is None or kind is Kind.TEXT else kind).missing(labels)
        cells.bad.extend(BadRow(int(cells.lines[row]), values.NO_LABEL) for row in missing.arg_true())
        cells.reject(column, labels.str.contains(_FORMULA_ERROR).arg_true(), "is a spreadsheet's error, not a label")
        renamed = {label: name for label in labels.unique() if (name := values.class_name(label)) != label}
        return labels.replace(renamed) if renamed else labels

    def _words(self, cells: Cells, column: str) -> pl.Series:
        kind, text = self._kinds[column] or Kind.TEXT, cells.columns[column]
        missing = kind.missing(text)
        if kind is not Kind.BOOLEAN:
            return text.set(missing, None)
        booleans = text.str.to_lowercase().replace_strict(kinds.BOOLEANS, default=None, return_dtype=pl.Boolean)
        cells.reject(column, (booleans.is_null() & ~missing).arg_true(), "is neither true nor false")
        return booleans

    def _numbers(self, cells: Cells) -> dict[str, pl.Series]:
        """Parse all the numeric columns joined end to end, so that a wide file costs no more than a long one."""
        candidates = [*self._features.values(), self._fields.get("weight", "")]
        columns, height = [c for c in candidates if self._kinds.get(c) is Kind.NUMBER], len(cells.lines)
        if not columns:
            return {}
        text = pl.concat([cells.columns[column] for column in columns], rechunk=True)
        self._decimal = self._decimal or kinds.decimal_mark(text)
        if self._decimal is None:
            self._refuse_ambiguity(cells, columns, text)
        numbers = kinds.parse_numbers(text, self._decimal or ".").fill_nan(None)
        whole = (numbers == numbers.floor()).arg_true()
        codes = whole.filter(text.gather(whole).str.contains(values.LEADING_ZERO))
        faults = self._unparsed_cells(text, numbers) if numbers.has_nulls() else {}
        faults[values.OUT_OF_RANGE] = (numbers.abs() > MAX_MAGNITUDE).arg_true()
        faults[values.LOSES_ZEROS] = [at for at in codes if columns[at // height] not in self._declared_numbers]
        for why, places in faults.items():
            for at in places:
                cells.reject(columns[at // height], [at % height], why)
        return {column: numbers.slice(i * height, height) for i, column in enumerate(columns)}

    def _unparsed_cells(self, text: pl.Series, numbers: pl.Series) -> dict[str, Iterable[int]]:
        """The positions of the cells that are neither numbers nor missing, by reason."""
        unread = (numbers.is_null() & (text != "")).arg_true()
        odd = unread.filter(~Kind.NUMBER.missing(text.gather(unread)))
        other_mark = kinds.are_numerals(text.gather(odd))
        return {
            values.NOT_A_NUMBER: odd.filter(~other_mark),
            f"is not a number with --decimal '{self._decimal or '.'}'": odd.filter(other_mark),
        }

    def _refuse_ambiguity(self, cells: Cells, columns: list[str], text: pl.Series) -> None:
        ambiguous = text.str.contains(kinds.AMBIGUOUS_NUMERAL) & (text.str.contains(",") | self._expects_commas)
        if ambiguous.any():
            at = ambiguous.arg_true()[0]
            column, row = divmod(at, len(cells.lines))
            raise Refusal(
                f"line {cells.lines[row]}: {text[at]!r} in {shown(columns[column])} could be a fraction or thousands: "
                "give --decimal ',' or --decimal '.'"
            )


def _timestamps(cells: Cells, column: str) -> pl.Series:
    text = cells.columns[column]
    times: list[int | str | float | None] = [None] * len(text)
    for row, cell in enumerate(text.set(Kind.NUMBER.missing(text), None)):
        try:
            times[row] = cell and values.timestamp(cell)
        except ValueError as why:
            cells.reject(column, [row], str(why))
    if str in map(type, times):
        return pl.Series([None if time is None else cell for time, cell in zip(times, text, strict=True)])
    return pl.Series(times, dtype=pl.Int64)


def _chunk(events: pl.DataFrame, cells: Cells, kept: Kept) -> Chunk:
    reasons = dict(reversed(cells.bad))  # only a row's first fault is reported
    good = ~np.isin(cells.lines, list(reasons))
    events = events.filter(good) if reasons else events
    bad = [BadRow(*row) for row in sorted(reasons.items())]
    return Chunk(events, cells.lines[good], bad, kept=list(compress(kept, good)))
