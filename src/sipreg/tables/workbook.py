"""Read one sheet of a workbook as a grid of cells."""

import io
from dataclasses import replace

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from sipreg.tables.options import ReadOptions
from sipreg.tables.table import Column, Table, name_key


def read_sheet(data: bytes, source: str, options: ReadOptions) -> Table:
    """Every row of the chosen sheet, or of the first that is not empty, as cells of text under no names."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data), load_merged_cells=False)  # type: ignore[call-arg]
        name = _choose_sheet(book, options.sheet, source)
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"{source} cannot be read as a workbook: {error}") from error
    if len(book.sheet_names) > 1:
        source = f"{source}, sheet '{name}'"
    decimal = options.decimal or "."
    columns = [
        Column.headed("", index, pl.Series([_as_text(cell, decimal) for cell in cells], dtype=pl.String))
        for index, cells in enumerate(zip(*rows, strict=True))
    ]
    lines = pl.int_range(1, len(rows) + 1, eager=True)
    return Table(source, columns, lines, "row", replace(options, decimal=decimal))


def _choose_sheet(book: CalamineWorkbook, wanted: str | None, source: str) -> str:
    names = book.sheet_names
    if wanted is None:
        return next((name for name in names if book.get_sheet_by_name(name).height), names[0])
    for name in names:
        if name_key(name) == name_key(wanted):
            return name
    raise ValueError(f"{source} has no sheet '{wanted}'; its sheets are {', '.join(names)}")


def _as_text(cell: object, decimal: str) -> str | None:
    """A cell as it would be typed, with every digit: a column can mix numbers with numbers stored as text."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell) or None
