"""Open a file and hand it to the reader of its format."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import cast

from stream_nb.errors import Refusal
from stream_nb.files.chunks import Chunk
from stream_nb.files.formats.arff import read_arff
from stream_nb.files.formats.delimited import read_delimited
from stream_nb.files.formats.json_lines import read_json_lines
from stream_nb.files.formats.parquet import read_parquet
from stream_nb.files.formats.xlsx import read_workbook
from stream_nb.files.layout import Layout
from stream_nb.files.source import BLOCK_SIZE, GZIP_ERRORS, Source, full_blocks

_PARQUET = re.compile(rb"PAR1[\x00-\x08\x0e-\x1f]")  # PAR1 alone could be the start of a CSV header
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMMENTS = r"(?:\s|%.*)*+"  # ARFF comments, which may come before the line that shows the format
_ARFF = re.compile(_COMMENTS + r"(?i:@relation|@attribute)\s")


def read_events(path: str, layout: Layout) -> Iterator[Chunk]:
    """The rows of `path` as events, in file order. `-` is standard input."""
    name = "standard input" if path == "-" else path
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            rows = 0
            for chunk in _read(Source(cast(io.BufferedIOBase, file)), path, layout):
                rows += len(chunk.lines) + len(chunk.bad)
                yield chunk
            if not rows:
                raise Refusal("the file is empty: it has no rows of data")
    except GZIP_ERRORS:
        raise Refusal(f"{name}: the gzip data is cut short or damaged: copy it again") from None
    except OSError as error:
        raise Refusal(f"cannot read {name}: {error.strerror or error}") from None
    except Refusal as refusal:
        raise Refusal(f"{name}: {refusal}") from None


def _read(source: Source, path: str, layout: Layout) -> Iterator[Chunk]:
    """The format is detected from the content, since a pipe has no file name."""
    start = source.content.peek(8)
    if (parquet := _PARQUET.match(start)) or start.startswith(_WORKBOOK):
        with source.on_disk(path) as file:
            size, stored = file.stat().st_size, Path(path).stat().st_size if path != "-" else 0
            for chunk in (read_parquet if parquet else read_workbook)(file, layout):
                yield replace(chunk, bytes_read=chunk.bytes_read * stored // size)
    else:
        suffix = Path(path.lower().removesuffix(".gz")).suffix
        for chunk in _read_text(source, suffix, layout):
            yield replace(chunk, bytes_read=chunk.bytes_read or source.bytes_read)


def _read_text(source: Source, suffix: str, layout: Layout) -> Iterator[Chunk]:
    start = _start(blocks := source.blocks(layout.encoding))
    if not start.strip():
        return iter(())
    blocks, opening = chain([start], blocks), "".join(start[:1000].split())
    if _ARFF.match(start):
        return read_arff(full_blocks(blocks), layout)
    if opening[:2] in ("[", "[{"):
        raise Refusal("this is a JSON array, not JSON Lines: convert it with jq -c '.[]'")
    if opening.startswith("{") or suffix in (".jsonl", ".ndjson"):
        return read_json_lines(blocks if source.is_pipe else full_blocks(blocks), layout)
    return read_delimited(full_blocks(blocks), layout, source)


def _start(blocks: Iterator[str]) -> str:
    """Read only as much text as it takes to detect the format, since a pipe may be slow."""
    held, size = [], 0
    for block in blocks:
        held.append(block)
        size += 0 if block.isspace() else len(block)
        if size > BLOCK_SIZE or not re.fullmatch(_COMMENTS, block):
            break
    return "".join(held)
