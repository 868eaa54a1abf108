"""Read JSON Lines, one object to a line."""

import json
import math
from collections.abc import Iterator

import msgspec

from stream_nb.files.chunks import BadRow, Chunk, shown
from stream_nb.files.layout import Layout
from stream_nb.files.objects import Objects, Row


def read_json_lines(blocks: Iterator[str], layout: Layout) -> Iterator[Chunk]:
    objects, first_line = Objects(layout), 1
    for block in blocks:
        texts = block.split("\n")[:-1]
        rows, bad = {}, []
        for line, text in enumerate(texts, first_line):
            try:
                if text.strip():
                    rows[line] = _decode(text)
            except ValueError as why:
                bad.append(BadRow(line, str(why)))
        first_line += len(texts)
        yield objects.events(rows, bad)


def _decode(text: str) -> Row:
    try:
        try:
            row = msgspec.json.decode(text)
        except msgspec.DecodeError:  # Python writes NaN and Infinity, which only its own parser accepts
            row = json.loads(text, parse_constant=lambda word: None if word == "NaN" else math.inf)
    except ValueError, RecursionError:
        row = None
    if not isinstance(row, dict):
        raise ValueError(f"{shown(text)} is not a JSON object on one line")
    return row
