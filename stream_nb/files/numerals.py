"""Numbers as people write them: either decimal mark, grouped thousands, full-width digits."""

import polars as pl

_SAMPLE_CELLS = 2000
CODE = r"^[+-]?0[0-9]+$"
AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1,234 is a number under either mark, but not the same one


def parse(cells: pl.Series, decimal: str) -> pl.Series:
    """Floats, with null for whatever is no number under this decimal mark."""
    swapped = cells if decimal == "." else cells.str.replace_many([",", "."], [".", ","])
    values = swapped.cast(pl.Float64, strict=False)
    if values.has_nulls() and (unread := (values.is_null() & (swapped != "")).arg_true()).len():
        values = values.scatter(unread, _plain(swapped.gather(unread)).cast(pl.Float64, strict=False))
    return values


def _plain(cells: pl.Series) -> pl.Series:
    cells = cells.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-", literal=True)
    cells = cells.str.replace(r"^\(([0-9][^()]*)\)$|^([0-9][0-9,.' ]*)-$", "-${1}${2}")  # as accountants write them
    grouped = cells.str.contains(r"^[+-]?[1-9][0-9]{0,2}([, '\u2019][0-9]{3})+(\.[0-9]*)?$")
    return cells.str.replace_all(r"[, '\u2019]", "").zip_with(grouped, cells)


def readable(cells: pl.Series) -> pl.Series:
    """Which cells are numbers under one mark or the other."""
    return parse(cells, ".").is_not_null() | parse(cells, ",").is_not_null()


def decimal_mark(cells: pl.Series) -> str | None:
    """The mark that makes numbers of more cells, if one does."""
    if len(cells) > 10 * _SAMPLE_CELLS and (mark := decimal_mark(cells.sample(_SAMPLE_CELLS, seed=0))):
        return mark
    marked = cells.filter(cells.str.contains("[.,]"))
    points, commas = parse(marked, ".").count(), parse(marked, ",").count()
    return None if points == commas else "." if points > commas else ","
