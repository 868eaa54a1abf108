"""Read ARFF, the format of Weka and MOA, as cells of text whose kinds the header declares."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from stream_nb.data.values import check_weight
from stream_nb.files.chunks import BadRow, Chunk, shown
from stream_nb.files.formats.arff.attributes import Attribute, read_attributes
from stream_nb.files.formats.arff.syntax import values, without_comment
from stream_nb.files.kinds import Kind
from stream_nb.files.layout import Layout, find
from stream_nb.files.table import Cells, Table
from stream_nb.files.values import NOT_A_WEIGHT, normalise_text

_BLOCK_CELLS = 1_000_000  # a short sparse line stands for a whole row, so bytes alone do not bound memory
_WEIGHT = re.compile(r"[,\s]\{([^{}'\"]*)\}$")

_log = logging.getLogger(__name__)


def read_arff(blocks: Iterator[str], layout: Layout) -> Iterator[Chunk]:
    lines = _Lines(blocks)
    attributes = read_attributes(lines.all())
    names = [attribute.name for attribute in attributes]
    layout = replace(layout, label=_label(attributes, layout), decimal=".")
    layout.require(names)
    table = Table(names, layout, file_kinds={attribute.name: attribute.kind for attribute in attributes})
    for part in lines.parts(_BLOCK_CELLS // len(names) + 1):
        cells, weights = _cells(part, attributes)
        chunk = table.events(cells)
        yield _weighted(chunk, weights) if weights and not layout.weight else chunk


class _Lines:
    """Numbered lines: one at a time for the header, and then the rest in parts that stay within a block."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks, self._count = blocks, 0
        self._current: Iterator[tuple[int, str]] = iter(())

    def all(self) -> Iterator[tuple[int, str]]:
        while self._advance():
            yield from self._current

    def parts(self, size: int) -> Iterator[list[tuple[int, str]]]:
        while (part := list(islice(self._current, size))) or self._advance():
            if part:
                yield part

    def _advance(self) -> bool:
        lines = normalise_text(next(self._blocks, "")).split("\n")[:-1]
        self._current = enumerate(lines, self._count + 1)
        self._count += len(lines)
        return bool(lines)


def _label(attributes: list[Attribute], layout: Layout) -> str | None:
    """As in Weka, the last attribute is the class unless --label is given or an attribute is named `label`."""
    names = [attribute.name for attribute in attributes]
    if layout.label or find(layout.label_name, names):
        return layout.label
    roles = layout.roles(names)
    if not roles.features:
        return None
    feature, column = list(roles.features.items())[-1]
    if not layout.labelled:
        if feature in layout.numbers | layout.strings:  # known as a feature, so this file has no class
            return None
        if attributes[names.index(column)].kind is not Kind.VERBATIM:  # a number or boolean is often a feature
            _log.warning(
                "the last attribute, %s, is taken for the class: if it is a feature, declare it", shown(column)
            )
    return column


def _cells(lines: list[tuple[int, str]], attributes: list[Attribute]) -> tuple[Cells, dict[int, float]]:
    """The cells, and the weight of each row that ends in one, keyed by line number."""
    flat, used, bad, weights = [], [], [], {}
    absent = [attribute.absent for attribute in attributes]
    for line, text in lines:
        try:
            if text := without_comment(text):
                if text.endswith("}") and (weight := _WEIGHT.search(text)):
                    text, weights[line] = text[: weight.start()].rstrip(), _weight(weight[1])
                flat.extend(_row(text, attributes, absent))
                used.append(line)
        except ValueError as why:
            bad.append(BadRow(line, str(why)))
    cells, width = pl.Series(flat, dtype=pl.String).str.strip_chars(), len(attributes)
    columns = {attribute.name: cells.gather(np.arange(i, len(cells), width)) for i, attribute in enumerate(attributes)}
    return Cells(columns, np.array(used, np.int64), bad), weights


def _row(text: str, attributes: list[Attribute], absent: list[str]) -> list[str]:
    found, width = values(text), len(attributes)
    if isinstance(found, list):
        if len(found) != width:
            raise ValueError(f"{len(found)} value{'s' * (len(found) != 1)}, but the header has {width} attributes")
        return list(map(Attribute.cell, attributes, found, strict=True))
    row = absent.copy()
    for index, value in found.items():
        if index >= width:
            raise ValueError(f"the index {index} is past the last attribute, which is {width - 1}")
        row[index] = attributes[index].cell(value)
    return row


def _weight(text: str) -> float:
    try:
        return check_weight(float(text))
    except ValueError:
        raise ValueError(f"{shown(text)} in the last braces {NOT_A_WEIGHT}") from None


def _weighted(chunk: Chunk, weights: dict[int, float]) -> Chunk:
    assert isinstance(chunk.content, pl.DataFrame)
    column = pl.Series([weights.get(line, 1.0) for line in chunk.lines.tolist()], dtype=pl.Float64)
    return replace(chunk, content=chunk.content.with_columns(weight=column))
