"""Read CSV and TSV as cells of text, keeping each row's line number."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import polars as pl

from stream_nb.files.chunks import BadRow, Chunk
from stream_nb.files.formats.delimited.dialect import Dialect
from stream_nb.files.formats.delimited.quoted_block import MAX_CELL_SIZE, QuotedBlock, Row
from stream_nb.files.header import Header, under_header, without_totals
from stream_nb.files.layout import Layout
from stream_nb.files.source import Source, count_bytes, read_ahead
from stream_nb.files.table import Cells, Table
from stream_nb.files.values import normalise_text


def read_delimited(blocks: Iterator[str], layout: Layout, source: Source) -> Iterator[Chunk]:
    """Splitting and typing take about as long as each other, so a file is split on a thread of its own."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_SIZE))
    blocks = map(normalise_text, blocks)
    first = next(blocks)
    dialect = Dialect(first, layout)
    table = Table(dialect.header.names, layout, expects_commas=dialect.delimiter == ";")
    rows = chain([first.split("\n", dialect.header.line)[-1]], blocks)
    split = ((cells, source.bytes_read) for cells in _cells(rows, dialect))
    for cells, bytes_read in split if source.is_pipe else read_ahead(split):
        yield replace(table.events(cells), bytes_read=bytes_read)


def _cells(blocks: Iterator[str], dialect: Dialect) -> Iterator[Cells]:
    delimiter, header = dialect.delimiter, dialect.header
    line, unfinished = header.line + 1, ""
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        if unfinished or '"' in block:
            quoted = QuotedBlock(block := unfinished + block, line, following is None, dialect)
            cells = _in_columns(header, _as_frame(quoted.rows()), quoted.bad)
            block = block.removesuffix(unfinished := quoted.unfinished)
            line += block.count("\n")
        elif (frame := _split_regular(block, delimiter, header.width)) is not None:
            cells = under_header(header, frame, pl.int_range(line, line + len(frame), eager=True), [])
            line += len(frame)
        else:
            cells = _in_columns(header, _split_plain(block, line, delimiter), [])
            line += block.count("\n")
        dialect.add_to_sample(block)
        yield without_totals(cells) if following is None else cells


def _split_regular(block: str, delimiter: str, width: int) -> pl.DataFrame | None:
    """The fast path. None unless every line has `width` cells, since polars would silently pad a short line."""
    height = count_bytes(text := block.encode(), "\n")
    if not (delimiter.isascii() and height and count_bytes(text, delimiter) == height * (width - 1) > 0):
        return None
    with suppress(pl.exceptions.PolarsError):  # the count was right only because a long line offset a short one
        schema = {str(i): pl.String for i in range(width)}
        frame = pl.read_csv(text, has_header=False, separator=delimiter, quote_char=None, schema=schema).fill_null("")
        if len(frame) == height:
            padded = not block.isascii() or any(space in block for space in set(" \t\v\f") - {delimiter})
            return (frame.select(pl.all().str.strip_chars()) if padded else frame).rechunk()
    return None


def _split_plain(block: str, first_line: int, delimiter: str) -> pl.DataFrame:
    cells = pl.Series("cells", block.split("\n")[:-1], pl.String).str.split(delimiter)
    return cells.to_frame().with_row_index("line", first_line)


def _as_frame(rows: Iterator[Row]) -> pl.DataFrame:
    # One flat list: polars converts it many times faster than a list of lists.
    starts, widths, cells = [], [], []
    for start, row in rows:
        starts.append(start)
        widths.append(len(row))
        cells.extend(row)
    line = pl.Series(np.repeat(np.array(starts, np.int64), widths)).set_sorted()
    flat = pl.DataFrame({"line": line, "cells": pl.Series(cells, dtype=pl.String)})
    return flat.group_by("line", maintain_order=True).agg("cells")


def _in_columns(header: Header, rows: pl.DataFrame, bad: list[BadRow]) -> Cells:
    fits = rows["cells"].list.len().is_in([len(header.names), header.row_width])
    for line, row in rows.filter(~fits).iter_rows():
        if "".join(row).strip():
            bad.append(BadRow(line, header.width_fault(row)))
    rows = rows.filter(fits)
    columns = [pl.col("cells").list.get(i, null_on_oob=True).fill_null("").alias(str(i)) for i in range(header.width)]
    return under_header(header, rows.select(columns).select(pl.all().str.strip_chars()), rows["line"], bad)
