"""Numbers as they are written in different countries. Cells come stripped, and null where empty."""

from collections.abc import Callable

import polars as pl

_SAMPLE_CELLS = 1000
_FEWEST_QUANTITIES = 3
_MARKED = r"^[<>≤≥~\p{Sc}]\s*[-+]?[\d.,]+$|^\d\d?:\d\d"
_WITH_UNIT = r"^[-+]?[\d.,]*\d\s*([^-+\d.,\s]\S*)$"
_THOUSANDS = {".": "[, '’]", ",": "[. '’]"}  # For each decimal mark, what can stand between thousands.


def grouped_pattern(between: str, decimal: str = ".") -> str:
    """Matches a number whose digits are grouped in threes by `between`."""
    return rf"^[-+−–(]?[1-9]\d{{0,2}}({between}\d{{3}})+([{decimal}]\d*)?[-)]?$"


def parse_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Floats, null for a cell that is no number with this decimal mark."""
    values = _parse_plain(cells, decimal)
    rest = (cells.is_not_null() & values.is_null()).arg_true()
    if not len(rest):
        return values
    # Normalising turns no-break spaces and full-width digits into plain ones, but would also make 10² 102.
    tidy = cells[rest].str.replace(r"\p{No}", "?").str.normalize("NFKC").str.replace_all("[−–]", "-")
    tidy = tidy.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")  # Accountants' (12) and 12-.
    between = _THOUSANDS[decimal]
    is_grouped = tidy.str.contains(grouped_pattern(between, decimal))
    tidy = tidy.str.replace_all(between, "").zip_with(is_grouped, tidy)
    return values.scatter(rest, _parse_plain(tidy, decimal))


def parse_if_all_plain(cells: pl.Series) -> pl.Series | None:
    """Floats, if every cell that is not null is a finite number as programs write them. Cells may be raw."""
    for some in (cells.head(_SAMPLE_CELLS), cells):
        values = _parse_plain(some, ".")
        if values.is_finite().sum() < some.count():
            return None
    return values


def points_are_decimal(plain: pl.Series) -> bool:
    """Whether plain numbers have no points, or begin with some that cannot stand between thousands."""
    top = plain.head(_SAMPLE_CELLS)
    decimal = top.str.contains(".", literal=True) & ~top.str.contains(grouped_pattern("[.]", ","))
    return decimal.any() or not plain.str.contains(".", literal=True).any()


def shown_decimal_mark(cells: pl.Series) -> str | None:
    """The mark under which more of the cells are numbers, if there is one."""
    sample = _first(cells, lambda some: some.str.contains("[.,]"))
    with_point, with_comma = (parse_numbers(sample, mark).count() for mark in ".,")
    return None if with_point == with_comma else "." if with_point > with_comma else ","


def look_like_percentages(cells: pl.Series) -> bool:
    """Whether most of the cells that are not 0 end in a percent sign."""
    sample = _first(cells, lambda some: some != "0")
    return 2 * sample.str.contains(r"\d\s*%$").sum() > len(sample)


def without_percent_signs(cells: pl.Series) -> pl.Series:
    return cells.str.replace(r"(\d)\s*%$", "${1}")


def look_like_numbers(cells: pl.Series) -> bool:
    """Whether at least half of the cells are numbers or percentages, with either decimal mark."""
    sample = without_percent_signs(cells.drop_nulls().head(_SAMPLE_CELLS))
    return any(2 * parse_numbers(sample, mark).count() >= len(sample) for mark in ".,")


def look_like_quantities(cells: pl.Series) -> bool:
    """Whether text is numbers after all: beside a frequent "n.d.", or written as $5, <5, 5 kg or 5:30."""
    distinct = cells.drop_nulls().unique(maintain_order=True).head(_SAMPLE_CELLS)
    if len(distinct) < _FEWEST_QUANTITIES:
        return False
    units = distinct.str.extract(_WITH_UNIT).drop_nulls()
    marked = distinct.str.contains(_MARKED).sum() + (units.unique_counts().to_numpy().max(initial=0))
    plain = max(parse_numbers(distinct, mark).count() for mark in ".,")
    return bool(2 * (plain + marked) > len(distinct))


def _first(cells: pl.Series, wanted: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """A sample of the wanted cells. It is mostly found at the top, without a pass over all."""
    top = cells.head(4 * _SAMPLE_CELLS)
    found = top.filter(wanted(top))
    return (found if len(found) >= _SAMPLE_CELLS else cells.filter(wanted(cells))).head(_SAMPLE_CELLS)


def _parse_plain(cells: pl.Series, decimal: str) -> pl.Series:
    if decimal == ",":
        cells = cells.set(cells.str.contains(".", literal=True), None).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)
