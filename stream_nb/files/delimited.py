"""Cut CSV and TSV into cells of text, keeping each row's line."""

import csv
from collections.abc import Iterator
from itertools import chain, pairwise
from unicodedata import normalize

import numpy as np
import polars as pl

from stream_nb.errors import Refusal
from stream_nb.files.chunks import BadRow, Chunk, shown
from stream_nb.files.header import Header, find_header
from stream_nb.files.layout import Layout
from stream_nb.files.table import Cells, Table

_TOTALS = r"(?i)^((grand )?totals?|sum|summe|gesamt|합계|총계|合計|合计):?$"


def read_delimited(blocks: Iterator[str], layout: Layout) -> Iterator[Chunk]:
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 20))  # as much as a Kafka record holds
    blocks = (normalize("NFC", block) for block in blocks)
    first = next(blocks)
    header = find_header(first, layout)
    table = Table(header.names, layout, expects_commas=header.delimiter == ";")
    line, unfinished = header.line + 1, list[str]()
    for block, following in pairwise(chain([first.split("\n", header.line)[-1]], blocks, [None])):
        assert block is not None
        lines = unfinished + block.split("\n")[:-1]
        if unfinished or '"' in block:
            rows, bad, unfinished = _split_quoted(lines, line, header.delimiter, last=following is None)
        else:
            rows, bad = _split_plain(lines, line, header.delimiter), []
        line += len(lines) - len(unfinished)
        cells = _under(header, rows, bad)
        yield table.events(_without_totals(cells) if following is None else cells)


def _split_plain(lines: list[str], first_line: int, delimiter: str) -> pl.DataFrame:
    cells = pl.Series("cells", lines, pl.String).str.split(delimiter)
    return cells.to_frame().with_row_index("line", first_line)


def _split_quoted(
    lines: list[str], first_line: int, delimiter: str, last: bool
) -> tuple[pl.DataFrame, list[BadRow], list[str]]:
    """The rows, those with a broken quote, and the lines of a row that goes on in the next block."""
    starts, widths, cells, bad = [], [], [], []

    def keep(at: int, row: list[str]) -> None:
        # One flat list: polars takes it many times as fast as a list of lists.
        starts.append(first_line + at)
        widths.append(len(row))
        cells.extend(row)

    at = 0
    while at < len(lines):
        start, rest = at, (lines[i] + "\n" for i in range(at, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                keep(at, row)
                at = start + reader.line_num
        except csv.Error as error:
            if "end of data" in str(error) and not last:
                break
            if start + reader.line_num == at + 1 and "expected after" in str(error):  # "Jaws" was good
                keep(at, next(csv.reader([lines[at]], delimiter=delimiter, skipinitialspace=True)))
            else:
                bad.append(BadRow(first_line + at, "a quote is never closed, or a cell is over 1 MB"))
            at += 1
    line = pl.Series(np.repeat(np.array(starts, np.int64), widths)).set_sorted()
    flat = pl.DataFrame({"line": line, "cells": pl.Series(cells, dtype=pl.String)})
    return flat.group_by("line", maintain_order=True).agg("cells"), bad, lines[at:]


def _under(header: Header, rows: pl.DataFrame, bad: list[BadRow]) -> Cells:
    """Put the cells in columns. Blank rows go without a word; rows of another width, and the header again, are bad."""
    names, width = header.names, max(len(header.names), header.row_width)
    fits = rows["cells"].list.len().is_in([len(names), header.row_width])
    for line, row in rows.filter(~fits).iter_rows():
        if "".join(row).strip():
            bad.append(BadRow(line, f"{len(row)} cell{'s' * (len(row) > 1)}, but the header has {len(names)}"))
    rows = rows.filter(fits)
    columns = [pl.col("cells").list.get(i, null_on_oob=True).fill_null("").alias(str(i)) for i in range(width)]
    frame = rows.select(columns).select(pl.all().str.strip_chars())
    blank = frame.select(pl.all_horizontal(pl.all() == "")).to_series()
    again = frame.select(pl.all_horizontal(pl.nth(i) == name for i, name in enumerate(names))).to_series()
    bad += [BadRow(line, "repeats the header") for line in rows["line"].filter(again)]
    frame, lines = frame.filter(~(blank | again)), rows["line"].filter(~(blank | again))
    for i in range(1, width):
        if not any(names[i : i + 1]) and (used := (frame[:, i] != "").arg_true()).len():
            raise Refusal(
                f"line {lines[used[0]]} has {shown(frame[used[0], i])} in column {i + 1}, which has no name "
                f"on line {header.line}: name it, or give the right --delimiter"
            )
    return Cells({name: frame[:, i] for i, name in enumerate(names) if name}, lines.cast(pl.Int64).to_numpy(), bad)


def _without_totals(cells: Cells) -> Cells:
    first = next(iter(cells.columns.values()))
    if first.str.contains(_TOTALS).arg_true().to_list() != [len(first) - 1]:
        return cells
    bad = [*cells.bad, BadRow(int(cells.lines[-1]), f"{shown(first[-1])} begins a row of totals")]
    return Cells({name: column[:-1] for name, column in cells.columns.items()}, cells.lines[:-1], bad)
