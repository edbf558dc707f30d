"""Read one sheet of a workbook as a grid of cells."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from sipreg.tables.layout import SAMPLE_ROWS
from sipreg.tables.numbers import shown_decimal_mark
from sipreg.tables.options import ReadOptions
from sipreg.tables.table import Column, Table, listed_keys, name_key

_Rows = list[list[Any]]


def read_sheet(data: bytes, source: str, options: ReadOptions, expected: Sequence[str]) -> Table:
    """Every row of a sheet, as cells of text under no names."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names if options.sheet is None else [_named(book, options.sheet, source)]
        name, rows = _first_with(book, names, expected)
    except CalamineError as error:
        raise ValueError(f"{source} cannot be read as a workbook: {error}") from error
    if len(book.sheet_names) > 1:
        source = f"{source}, sheet '{name}'"
    # A column can mix true numbers with numbers stored as text, so write the former as the latter are.
    decimal = options.decimal or shown_decimal_mark(pl.Series(_texts_at_top(rows), dtype=pl.String))
    columns = [
        Column.headed("", index, pl.Series([_as_text(cell, decimal) for cell in cells], dtype=pl.String))
        for index, cells in enumerate(zip(*rows, strict=True))
    ]
    lines = pl.int_range(1, len(rows) + 1, eager=True)
    return Table(source, columns, lines, "row", replace(options, decimal=decimal))


def _named(book: CalamineWorkbook, wanted: str, source: str) -> str:
    for name in book.sheet_names:
        if name_key(name) == name_key(wanted):
            return name
    raise ValueError(f"{source} has no sheet '{wanted}'; its sheets are {', '.join(book.sheet_names)}")


def _first_with(book: CalamineWorkbook, names: list[str], expected: Sequence[str]) -> tuple[str, _Rows]:
    """The first sheet with the expected column names or, failing that, the longest."""
    sheets = {}
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheets[name] = sheet.to_python(skip_empty_area=False)
        if rows and listed_keys(expected) <= listed_keys(_texts_at_top(rows)):
            return name, rows
    return max(sheets.items(), key=lambda item: len(item[1]))


def _texts_at_top(rows: _Rows) -> list[str]:
    return [cell.strip() for row in rows[:SAMPLE_ROWS] for cell in row if isinstance(cell, str)]


def _as_text(cell: object, decimal: str | None) -> str | None:
    """A cell as it would be typed, with every digit."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    return str(cell) or None
