"""Cut CSV and TSV into cells of text, keeping each row's line."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise

import numpy as np
import polars as pl

from stream_nb.files.chunks import BadRow, Chunk
from stream_nb.files.header import Header, find_header
from stream_nb.files.layout import Layout
from stream_nb.files.rows import under, without_totals
from stream_nb.files.table import Cells, Table
from stream_nb.files.values import tidy


def read_delimited(blocks: Iterator[str], layout: Layout) -> Iterator[Chunk]:
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 20))  # as much as a Kafka record holds
    blocks = map(tidy, blocks)
    first = next(blocks)
    delimiter, header = find_header(first, layout)
    table = Table(header.names, layout, expects_commas=delimiter == ";")
    line, unfinished = header.line + 1, list[str]()
    for block, following in pairwise(chain([first.split("\n", header.line)[-1]], blocks, [None])):
        assert block is not None
        quoted = unfinished or '"' in block
        if not quoted and (frame := _split_regular(block, delimiter, header.width)) is not None:
            cells = under(header, frame, pl.int_range(line, line + len(frame), eager=True), [])
            line += len(frame)
        else:
            lines = unfinished + block.split("\n")[:-1]
            if quoted:
                rows, bad, unfinished = _split_quoted(lines, line, delimiter, last=following is None)
            else:
                rows, bad = _split_plain(lines, line, delimiter), []
            line += len(lines) - len(unfinished)
            cells = _in_columns(header, rows, bad)
        yield table.events(without_totals(cells) if following is None else cells)


def _split_regular(block: str, delimiter: str, width: int) -> pl.DataFrame | None:
    """The quick way, for a block whose lines all have `width` cells. polars would pad a short line without a word."""
    data = np.frombuffer(text := block.encode(), np.uint8)
    height = np.count_nonzero(data == ord("\n"))
    if not (delimiter.isascii() and height and np.count_nonzero(data == ord(delimiter)) == height * (width - 1) > 0):
        return None
    with suppress(pl.exceptions.PolarsError):  # a long line, which made up for a short one
        schema = {str(i): pl.String for i in range(width)}
        frame = pl.read_csv(text, has_header=False, separator=delimiter, quote_char=None, schema=schema).fill_null("")
        if len(frame) == height:
            padded = not block.isascii() or any(space in block for space in set(" \t\v\f") - {delimiter})
            return (frame.select(pl.all().str.strip_chars()) if padded else frame).rechunk()
    return None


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


def _in_columns(header: Header, rows: pl.DataFrame, bad: list[BadRow]) -> Cells:
    named = len(header.names)
    fits = rows["cells"].list.len().is_in([named, header.row_width])
    for line, row in rows.filter(~fits).iter_rows():
        if "".join(row).strip():
            bad.append(BadRow(line, f"{len(row)} cell{'s' * (len(row) > 1)}, but the header has {named}"))
    rows = rows.filter(fits)
    columns = [pl.col("cells").list.get(i, null_on_oob=True).fill_null("").alias(str(i)) for i in range(header.width)]
    return under(header, rows.select(columns).select(pl.all().str.strip_chars()), rows["line"], bad)
