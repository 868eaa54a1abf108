"""The user's options for reading a file, and which of its columns are the id, the label and the features."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from stream_nb.errors import Refusal
from stream_nb.files.chunks import listed

_INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__")  # pandas' index: saved once, twice, and in Parquet


@dataclass(frozen=True)
class Layout:
    label: str | None = None
    labelled: bool = True
    id: str | None = None
    weight: str | None = None
    timestamp: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    numbers: frozenset[str] = frozenset()
    strings: frozenset[str] = frozenset()
    keep: tuple[str, ...] = ()  # the features that chunks also give as the file has them

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise Refusal(f"--decimal takes '.' or ',', not {self.decimal!r}")

    @property
    def label_name(self) -> str:
        """`label` itself stays None unless the user gave it, since ARFF has a default of its own."""
        return self.label or "label"

    @property
    def field_columns(self) -> dict[str, str]:
        """The column name to look for, for each of the event's own fields."""
        names = {"id": self.id or "id", "label": self.label_name, "weight": self.weight, "timestamp": self.timestamp}
        return {field: name for field, name in names.items() if name}

    def roles(self, columns: Sequence[str]) -> Roles:
        """Sort `columns` into the event's own fields and its features."""
        fields = {field: column for field, name in self.field_columns.items() if (column := find(name, columns))}
        taken = {*fields.values(), *_INDEX_NAMES}
        if not self.labelled:
            fields.pop("label", None)
        spelling = {column: name for name in self.numbers | self.strings if (column := find(name, columns))}
        spelling = {column: name for column, name in spelling.items() if name not in columns}
        return Roles(fields, {spelling.get(c, c.strip()): c for c in columns if c not in taken})

    def require(self, columns: Collection[str]) -> None:
        """Refuse a file that lacks a column which the user named."""
        for field, name in self.field_columns.items():
            required = self.labelled if field == "label" else getattr(self, field)
            if required and not find(name, columns):
                raise Refusal(f"no column is named {name!r}: choose one of {listed(columns)} with --{field}")


@dataclass(frozen=True)
class Roles:
    """The column of each field, and the column of each feature."""

    fields: dict[str, str]
    features: dict[str, str]


def find(name: str, columns: Collection[str]) -> str | None:
    """The column of this name, or else the first that differs only in letter case or padding."""
    if name in columns:
        return name
    folded = name.strip().casefold()
    return next((column for column in columns if column.strip().casefold() == folded), None)
