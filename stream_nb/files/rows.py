"""Put rows of text under their header, and leave out those that are not data."""

import polars as pl

from stream_nb.errors import Refusal
from stream_nb.files.chunks import BadRow, shown
from stream_nb.files.header import Header
from stream_nb.files.table import Cells

_TOTALS = r"(?i)^((grand )?totals?|sum|summe|gesamt|합계|총계|合計|合计):?$"


def under(header: Header, frame: pl.DataFrame, lines: pl.Series, bad: list[BadRow]) -> Cells:
    """`frame` holds trimmed cells. Blank rows go without a word; the header again is a bad row."""
    names = header.names
    if frame[:, 0].is_in(["", names[0]]).any():
        blank = frame.select(pl.all_horizontal(pl.all() == "")).to_series()
        again = frame.select(pl.all_horizontal(pl.nth(i) == name for i, name in enumerate(names))).to_series()
        bad += [BadRow(line, "repeats the header") for line in lines.filter(again)]
        frame, lines = frame.filter(~(blank | again)), lines.filter(~(blank | again))
    for i in range(1, frame.width):
        if not any(names[i : i + 1]) and (used := (frame[:, i] != "").arg_true()).len():
            raise Refusal(
                f"line {lines[used[0]]} has {shown(frame[used[0], i])} in column {i + 1}, which has no name "
                f"on line {header.line}: name it, or give the right --delimiter"
            )
    columns = {name: column for name, column in zip(names, frame.get_columns(), strict=False) if name}
    return Cells(columns, lines.cast(pl.Int64).to_numpy(), bad)


def without_totals(cells: Cells) -> Cells:
    first = next(iter(cells.columns.values()))
    if first.str.contains(_TOTALS).arg_true().to_list() != [len(first) - 1]:
        return cells
    bad = [*cells.bad, BadRow(int(cells.lines[-1]), f"{shown(first[-1])} begins a row of totals")]
    return Cells({name: column[:-1] for name, column in cells.columns.items()}, cells.lines[:-1], bad)
