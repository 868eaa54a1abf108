"""Parse an ARFF header's attributes, and check each value against its attribute."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from stream_nb.errors import Refusal
from stream_nb.files.chunks import shown
from stream_nb.files.formats.arff.syntax import QUOTED, values, without_comment
from stream_nb.files.kinds import BOOLEANS, Kind

_ATTRIBUTE = re.compile(rf"""(?i)@attribute\s+({QUOTED}|[^\s{{'"]++)\s*(\{{.*\}}|[a-z]++)\s*(.*)""")
# Java's date patterns, and their equivalents for strptime.
_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p"},
    **{"EEEE": "%A", "EEE": "%a", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z"},
}


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: Kind
    absent: str  # the value of a sparse row that omits this attribute
    choices: frozenset[str] | None = None
    date_format: str | None = None  # strptime's, or "" for ISO 8601

    def cell(self, value: str | None) -> str:
        if not value:
            return ""
        if self.choices is not None and value not in self.choices:
            raise ValueError(f"{shown(value)} in {shown(self.name)} is not among the attribute's declared values")
        if self.date_format is None:
            return value
        try:
            moment = datetime.strptime(value, self.date_format) if self.date_format else datetime.fromisoformat(value)
        except ValueError, re.error:  # re.error means that the format has a field twice
            raise ValueError(f"{shown(value)} in {shown(self.name)} is not a date in the declared format") from None
        return _iso(moment, self.date_format)


def read_attributes(lines: Iterator[tuple[int, str]]) -> list[Attribute]:
    """Consumes the numbered lines up to and including @data."""
    attributes: dict[str, Attribute] = {}
    for line, text in lines:
        try:
            if text.lstrip().lower().startswith("@relation") or not (text := without_comment(text)):
                continue
            if text.lower() == "@data" and attributes:
                return list(attributes.values())
            if (attribute := _attribute(text)).name in attributes:
                raise ValueError(f"two attributes are named {shown(attribute.name)}: rename one")
            attributes[attribute.name] = attribute
        except ValueError as why:
            raise Refusal(f"line {line}: {why}") from None
    raise Refusal("the ARFF header has no @data line: the file may be cut short")


def _attribute(text: str) -> Attribute:
    if not (match := _ATTRIBUTE.fullmatch(text)):
        raise ValueError(f"{shown(text)} is not `@attribute NAME TYPE`, which is all that may come before @data")
    name, declared = _unquoted(match[1]), match[2].lower()
    if declared.startswith("{"):
        return _nominal(name, match[2][1:-1].strip())
    if declared in ("numeric", "real", "integer"):  # a range may follow, which Weka ignores too
        return Attribute(name, Kind.NUMBER, "0")
    if declared == "string":
        return Attribute(name, Kind.VERBATIM, "")
    if declared == "date":
        date_format = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", _date_field, _unquoted(match[3]))
        return Attribute(name, Kind.VERBATIM, _iso(datetime(1970, 1, 1), date_format), date_format=date_format)
    raise ValueError(
        f"{shown(name)} has the type {shown(match[2])}, not numeric, string, date or {{a,b}}: "
        "change it, or quote a name that has spaces"
    )


def _nominal(name: str, listed: str) -> Attribute:
    choices = [value or "" for value in values(listed) if not isinstance(value, int)] if listed else []
    # TRUE and FALSE are booleans as they are in CSV, so that a model learned from one format can score the other.
    kind = Kind.BOOLEAN if {choice.lower() for choice in choices} == set(BOOLEANS) else Kind.VERBATIM
    return Attribute(name, kind, choices[0] if choices else "", frozenset(choices))


def _unquoted(text: str) -> str:
    return str(values(text)[0]) if text.startswith(("'", '"')) else text


def _date_field(match: re.Match[str]) -> str:
    if match[2] is None:
        return (match[0] if match[1] is None else match[1] or "'").replace("%", "%%")
    if match[0] not in _DATE_FIELDS:
        raise ValueError(f"{match[0]!r} in a date's format is not supported: declare the attribute as string")
    return _DATE_FIELDS[match[0]]


def _iso(moment: datetime, date_format: str) -> str:
    has_time = not date_format or re.search("%[HI]", date_format)
    return (moment if has_time else moment.date()).isoformat()
