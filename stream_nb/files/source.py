"""A file or standard input, plain or gzipped, read as blocks of whole lines or as a seekable file."""

import codecs
import gzip
import io
import shutil
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from stream_nb.errors import Refusal

BLOCK_SIZE = 2 << 20
GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)


class Source(io.RawIOBase):
    """Counts the bytes read from `file`, since a pipe has no position to ask for."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file = file
        self.bytes_read, self.is_pipe = 0, not file.seekable()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto1(buffer)
        self.bytes_read += size
        return size

    @cached_property
    def content(self) -> io.BufferedReader[Any] | gzip.GzipFile:
        raw = io.BufferedReader(self, BLOCK_SIZE)
        return gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw

    @contextmanager
    def on_disk(self, path: str) -> Iterator[Path]:
        """The file at `path` if it is seekable and not gzipped, or else a temporary copy of its content."""
        if path != "-" and not self.is_pipe and not isinstance(self.content, gzip.GzipFile):
            yield Path(path).absolute()
            return
        with TemporaryDirectory(prefix="stream-nb-") as folder:
            with (copy := Path(folder, "content")).open("wb") as file:
                shutil.copyfileobj(self.content, file)
            yield copy

    def blocks(self, encoding: str) -> Iterator[str]:
        """Yield whole lines as soon as they arrive, with every line ending turned into a line feed."""
        try:
            decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
        except LookupError:
            raise Refusal(f"--encoding {encoding} is unknown: try utf-8, utf-16, cp1252 or cp949") from None
        line, rest = 1, ""
        try:
            while data := self.content.read1(BLOCK_SIZE):
                whole, end, rest = (rest + decoder.decode(data)).rpartition("\n")
                if end:
                    yield (whole.removeprefix("\ufeff") if line == 1 else whole) + end
                    line += count_bytes(whole.encode(errors="replace"), "\n") + 1
            if rest := rest + decoder.decode(b"", final=True):
                yield rest.removeprefix("\ufeff").removesuffix("\n") + "\n"
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise Refusal(
                f"line {line} is not {encoding} text: name the encoding with --encoding (cp1252, cp949, utf-16, ...)"
            ) from None
        except GZIP_ERRORS:
            raise Refusal(f"the gzip data is cut short or damaged after line {line - 1}: copy it again") from None


def count_bytes(data: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def full_blocks(blocks: Iterable[str]) -> Iterator[str]:
    """Join small blocks, such as a pipe's, into blocks of about BLOCK_SIZE."""
    held: list[str] = []
    size = 0
    for block in blocks:
        held.append(block)
        size += len(block)
        if size >= BLOCK_SIZE * 0.9:  # even a full read is short by its unfinished last line
            yield "".join(held)
            held, size = [], 0
    if held:
        yield "".join(held)


def read_ahead[T](items: Iterator[T]) -> Iterator[T]:
    """Make the next few items on another thread. Not for a pipe, where that thread could block for ever."""
    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(next, items, None) for _ in range(3))
        while (item := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, items, None))
            yield item
