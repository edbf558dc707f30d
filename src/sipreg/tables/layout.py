"""Find the table in a grid of cells, among titles, blank rows and totals."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from sipreg.tables.features import default_name
from sipreg.tables.table import MISSING, Column, Table, listed_keys, name_key

SAMPLE_ROWS = 200
"""The layout is judged from this many rows at the top."""

_VALUE = re.compile(r"[-+−(]?[.,]?\d[-+\d.,:/\s)etz%]*")  # Loosely, a number or a date.
_TOTALS = r"(?i)^\s*((grand )?totals?|sum|average|mean):?\s*$"


def find_table(grid: Table, expected: Sequence[str]) -> Table:
    """Name the columns of `grid` from its header, and keep the rows of data."""
    grid = _without_blank_rows(grid)
    if grid.options.header_line == 0:
        return replace(grid, columns=_numbered(grid.columns))
    row = _header_row(grid, expected)
    columns = [
        Column.headed(column.cells[row] or "", index, column.cells)
        for index, column in enumerate(grid.columns)
    ]
    notes = (f"Skipped everything above the header on {grid.name_row(row)}.",) if row else ()
    table = replace(grid, columns=columns, notes=notes).rows(slice(row + 1, None))
    table = replace(table, columns=[column for column in table.columns if column.header or column.is_used()])
    _refuse_overlong_rows(table)
    return _without_totals(table)


def is_word(cell: str) -> bool:
    """Whether a cell could be a column's name rather than a value."""
    key = name_key(cell)
    return key not in MISSING and not _VALUE.fullmatch(key)


def _without_blank_rows(grid: Table) -> Table:
    blank = pl.repeat(True, len(grid), eager=True)
    for column in grid.columns:
        if blank.any():
            cells = column.cells if blank.all() else column.cells.set(~blank, None)  # Nulls cost nothing.
            blank &= cells.str.strip_chars().fill_null("") == ""
    if blank.all():
        raise ValueError(f"{grid.source} is empty")
    return grid.rows(~blank)


def _numbered(columns: list[Column]) -> list[Column]:
    used = [column for column in columns if column.is_used()]
    return [Column.headed(default_name(index), index, column.cells) for index, column in enumerate(used)]


def _header_row(grid: Table, expected: Sequence[str]) -> int:
    """The first row with the most expected names and, among those, the most words."""
    if (line := grid.options.header_line) is not None:
        if (stated := grid.lines.index_of(line)) is None:
            raise ValueError(f"{grid.source} has nothing on {grid.row_word} {line}; check --header-line")
        return stated
    wanted = listed_keys(expected)
    top = zip(*(column.cells.head(SAMPLE_ROWS) for column in grid.columns), strict=True)
    scores = [_header_score(row, wanted) for row in top]
    if not any(words for _, words in scores):
        raise ValueError(
            f"{grid.source} has no column names; give --header-line 0 to call them x1, x2, ..., "
            "or --header-line 1 if its first line holds them"
        )
    above_gap = (grid.lines.head(SAMPLE_ROWS + 1).diff().shift(-1) > 1).to_list()  # As a title is.
    return max(range(len(scores)), key=lambda row: (scores[row], not above_gap[row]))


def _header_score(row: Sequence[str | None], wanted: set[str]) -> tuple[int, int]:
    words = [cell for cell in row if cell and is_word(cell)]
    if not words:
        return 0, 0
    return len(wanted & listed_keys(cell for cell in row if cell)), len(words)


def _refuse_overlong_rows(table: Table) -> None:
    """Cells beyond the last name mean that a row's cells may have slid out from under their names."""
    if table.separator and table.columns and not (last := table.columns[-1]).header:
        row = last.text().is_not_null().arg_true()[0]
        raise ValueError(
            f"{table.source}, {table.name_row(row)} has more cells than the header has names; "
            f"name every column, and put quotes around a cell that holds {table.separator!r}"
        )


def _without_totals(table: Table) -> Table:
    """Drop a last row labelled as a total, unless other rows share its label."""
    for column in table.columns:
        if column.cells.tail(1).str.contains(_TOTALS).any() and column.cells.str.contains(_TOTALS).sum() == 1:
            note = f"Left out the '{column.cells[-1]}' row on {table.name_row(-1)}."
            return replace(table, notes=(*table.notes, note)).rows(slice(-1))
    return table
