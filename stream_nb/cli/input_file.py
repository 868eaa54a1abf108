"""What the commands that read a file share: progress, the list of bad rows, and the check of their output."""

import sys
from collections.abc import Generator
from contextlib import nullcontext
from pathlib import Path

from stream_nb.cli.memory import keep_freed_memory
from stream_nb.cli.output import plain, progress_bar
from stream_nb.errors import Refusal
from stream_nb.files import BadRow, Chunk, Layout, read_events
from stream_nb.files.source import read_ahead


class BadRows:
    """Call it with bad rows to count them and list them on standard error."""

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
            raise Refusal(f"{self} skipped, and the rest were used: fix the lines listed above")


def check_output(output: Path, file: str, flag: str) -> None:
    """Call this before the work, so that a wrong path wastes no time."""
    if output.resolve() == Path(file).resolve():
        raise Refusal(f"the output would replace its own data, {file}: give {flag} another name")
    if not output.parent.is_dir():
        raise Refusal(f"cannot write {output}: there is no folder {output.parent}")


def size_of(file: str) -> int | None:
    return Path(file).stat().st_size if Path(file).is_file() else None


def read_with_progress(file: str, layout: Layout, doing: str | None, step: int = 1024) -> Generator[Chunk]:
    """Yields `step` rows at a time, since a whole chunk can take seconds to score and its posteriors much memory."""
    keep_freed_memory()
    with progress_bar(doing) if doing else nullcontext(lambda done, total: None) as show:
        size, done = size_of(file), 0
        chunks = read_events(file, layout)
        for chunk in chunks if size is None else read_ahead(chunks):
            for i, part in enumerate(chunk.steps(step)):
                show(done + (chunk.bytes_read - done) * i * step // max(len(chunk.lines), 1), size)
                yield part
            done = chunk.bytes_read
