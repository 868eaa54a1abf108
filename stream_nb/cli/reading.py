"""What the commands that read a file share: progress, and the report of bad rows."""

import sys
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

from stream_nb.cli.output import plain, progress_bar
from stream_nb.errors import Refusal
from stream_nb.files import BadRow, Chunk, Layout, read_events


class BadRows:
    """Lists them on standard error as they come."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, rows: list[BadRow]) -> None:
        self.count += len(rows)
        for row in rows:
            print(f"line {row.line}: {plain(row.reason)}", file=sys.stderr)

    def __str__(self) -> str:
        return "1 bad row was" if self.count == 1 else f"{self.count:,} bad rows were"

    def require_none(self) -> None:
        if self.count:
            raise Refusal(f"{self} left out, and the rest were used: mend the lines above")


def size_of(file: str) -> int | None:
    return Path(file).stat().st_size if Path(file).is_file() else None


def read_with_progress(file: str, layout: Layout, doing: str | None, step: int = 1024) -> Generator[Chunk]:
    """In steps of so many rows, since one of the reader's chunks can take seconds, and its posteriors much memory."""
    with progress_bar(doing) if doing else nullcontext(lambda done, total: None) as show:
        size, done = size_of(file), 0
        chunks = read_events(file, layout)
        for chunk in chunks if size is None else _ahead(chunks):
            for i, part in enumerate(chunk.steps(step)):
                show(done + (chunk.bytes_read - done) * i * step // max(len(chunk.lines), 1), size)
                yield part
            done = chunk.bytes_read


def _ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Reads the next few on a second core. Not for a pipe, where that could wait for ever."""
    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(next, chunks, None) for _ in range(3))
        while chunk := coming.popleft().result():
            coming.append(reader.submit(next, chunks, None))
            yield chunk
