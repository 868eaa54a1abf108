"""Open a file and hand it to the reader of its format."""

import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import cast

from stream_nb.errors import Refusal
from stream_nb.files.chunks import Chunk
from stream_nb.files.delimited import read_delimited
from stream_nb.files.json_lines import read_json_lines
from stream_nb.files.layout import Layout
from stream_nb.files.source import Source, gathered

CHUNK_BYTES = 4 << 20


def read_events(path: str, layout: Layout) -> Iterator[Chunk]:
    """The rows of `path` as events, in file order. `-` is standard input."""
    name = "standard input" if path == "-" else path
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".xlsx", ".xls", ".ods", ".zip"):
        raise Refusal(f"{name}: {suffix} files cannot be read: save it as CSV or JSON Lines")
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            source = Source(cast(io.BufferedIOBase, file))
            rows = 0
            for chunk in _read_text(source.blocks(layout.encoding), suffix, layout, live=not file.seekable()):
                rows += len(chunk.events) + len(chunk.bad)
                yield from replace(chunk, bytes_read=source.bytes_read).split(CHUNK_BYTES)
            if not rows:
                raise Refusal("the file is empty: it has no rows of data")
    except OSError as error:
        raise Refusal(f"cannot read {name}: {error.strerror}") from None
    except Refusal as refusal:
        raise Refusal(f"{name}: {refusal}") from None


def _read_text(blocks: Iterator[str], suffix: str, layout: Layout, live: bool) -> Iterator[Chunk]:
    start = ""
    for block in blocks:
        start += block
        if not block.isspace():
            break
    else:
        return iter(())
    blocks, opening = chain([start], blocks), "".join(start[:1000].split())
    if opening[:2] in ("[", "[{"):
        raise Refusal("this is a JSON array, not JSON Lines: convert it with jq -c '.[]'")
    if opening.startswith("{") or suffix in (".jsonl", ".ndjson"):
        return read_json_lines(blocks if live else gathered(blocks), layout)
    return read_delimited(gathered(blocks), layout)
