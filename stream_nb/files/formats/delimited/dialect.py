"""How a CSV file is written: its delimiter, whether it quotes cells, and how it escapes quotes."""

import csv
import io
import re
from _csv import Reader
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise

from stream_nb.errors import Refusal
from stream_nb.files.header import SAMPLE_LINES, TITLE_ROWS, header_among, usual_width
from stream_nb.files.layout import Layout, find

_SAMPLE_SIZE = 100_000
_DOUBLED = r'(?:[^"]++|"")*+'
_BACKSLASHED = r'(?:[^"\\]++|\\.)*+'


class Dialect:
    """Detected from `text`, the file's first block, and refined by later blocks."""

    def __init__(self, text: str, layout: Layout) -> None:
        lines = [line + "\n" for line in text.split("\n", SAMPLE_LINES)[:-1]]
        self.delimiter = delimiter = _given_delimiter(lines[0], layout) or _sniffed_delimiter(lines, layout)
        self.header = header = header_among(_rows(lines, delimiter), layout)
        self.widths = {len(header.names), header.row_width}
        self.backslashes = Backslashes(delimiter)
        self.writer_quotes_cells = (last := lines[header.line - 1]).startswith('"') and last.endswith('"\n')
        self.ambiguity_was_logged = False
        self._sample = ""

    @property
    def first_lines(self) -> list[str]:
        return self._sample.split("\n")[:-1]

    def add_to_sample(self, text: str) -> None:
        """Keep the file's first lines, since a later block may be too short to show what the columns hold."""
        if len(self._sample) < _SAMPLE_SIZE:
            self._sample += text[: text.find("\n", _SAMPLE_SIZE) + 1 or None]

    def reader(self, lines: Iterable[str], strict: bool = False) -> Reader:
        ended = (line + "\n" for line in lines)
        return csv.reader(ended, delimiter=self.delimiter, skipinitialspace=True, strict=strict)

    def cells(self, line: str) -> list[str] | None:
        """None if a quote stays open. Text may follow a closing quote, as in `"Jaws" was good`."""
        with suppress(csv.Error):
            row = next(self.reader([line]))
            return None if row and row[-1].endswith("\n") else row
        return None

    def needs_quotes(self, line: str) -> bool:
        """Whether the line has the header's number of cells only if its quotes are honoured."""
        misfits = '"' in line and line.count(self.delimiter) + 1 not in self.widths
        return misfits and len(self.cells(line) or ()) in self.widths


class Backslashes:
    """Tells Spark's backslashed quotes from RFC 4180's doubled ones, by which style explains more of the quotes."""

    def __init__(self, delimiter: str) -> None:
        border = re.escape(delimiter) + r"\n"
        # A cell may also end with the text, since the next block can hold the rest of it.
        start, end = rf'(?<![^{border}]) *+"', rf'(?:"(?= *[{border}])|\Z)'
        self._doubled = re.compile(start + _DOUBLED + end)
        self._backslashed = re.compile(start + _BACKSLASHED + end, re.DOTALL)
        self._lead = 0  # how many more quotes Spark's style has explained than RFC 4180's

    def as_doubled(self, text: str) -> str:
        """Rewrite the file's next lines in RFC 4180's style. Backslashes outside quoted cells are left alone."""
        if "\\" not in text:
            return text
        if '\\"' in text:
            self._lead += self._doubled.sub("", text).count('"') - self._backslashed.sub("", text).count('"')
        return self._backslashed.sub(_rewritten, text) if self._lead > 0 else text


def _rewritten(cell: re.Match[str]) -> str:
    return "\\".join(part.replace('\\"', '""') for part in cell[0].split("\\\\"))


def _given_delimiter(first_line: str, layout: Layout) -> str | None:
    if layout.delimiter is None:
        excel_hint = re.fullmatch(r'"?sep=([^"])"?\n', first_line)
        return excel_hint[1] if excel_hint else None
    delimiter = "\t" if layout.delimiter in ("tab", r"\t") else layout.delimiter
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise Refusal(f"--delimiter takes one character or 'tab', not {delimiter!r}")
    return delimiter


def _sniffed_delimiter(lines: list[str], layout: Layout) -> str:
    """The delimiter that makes the best table: with the label's name, with rows of one width, and starting highest."""
    scores = {}
    for delimiter in "\t;|,":  # the comma loses a tie, because it is common inside cells: in decimals, and in prose
        rows = _rows(lines, delimiter) if any(delimiter in line for line in lines) else {}
        if (width := usual_width(rows)) > 1:
            names_label = any(find(layout.label_name, row) for row in list(rows.values())[:TITLE_ROWS] if row[1:])
            even = {line: len(row) == width for line, row in rows.items()}
            start = next((line for line, below in pairwise(rows) if even[line] and even[below]), len(lines))
            scores[delimiter] = names_label, 3 * sum(even.values()) > 2 * len(rows), -start, sum(even.values())
    return max(scores, key=scores.__getitem__, default=",")


def _rows(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """The rows that are not blank, keyed by line number."""
    text = Backslashes(delimiter).as_doubled("".join(lines))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = {}
    with suppress(csv.Error):  # an endless cell ends the sample, and is reported with the other bad rows
        for row in reader:
            rows[reader.line_num] = [cell.strip() for cell in row]
    return {line: row for line, row in rows.items() if any(row)}
