"""Text columns as the levels of a category. Results are null where a cell has no value."""

from collections.abc import Sequence

import polars as pl

from sipreg.tables.table import MISSING, Column, Table, name_key

_SWITCH = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def literal_levels(table: Table, column: Column) -> pl.Series:
    """Each spelling is a level of its own. Only an empty cell has no value, unless the others are numbers."""
    return (column.stripped() if table.holds_text(column) else column.text()).alias(column.name)


def commonest_spellings(cells: pl.Series) -> dict[str, str]:
    """For each cell, the commonest of those that differ from it only in case or spacing."""
    spellings: dict[str, str] = {}
    return {cell: spellings.setdefault(name_key(cell), cell) for cell in _commonest_first(cells)}


def tidy_levels(column: Column) -> pl.Series:
    """Each cell in its commonest spelling, and NA and its like as no value."""
    cells = column.stripped()
    spellings = commonest_spellings(cells)
    present = {*map(name_key, spellings)} - set(MISSING)
    if not present <= {"true", "false"}:  # Beside these, None is Python's.
        present.add("none")
    if "+" in present:
        present.add("-")
    kept = {cell: level for cell, level in spellings.items() if name_key(cell) in present}
    is_tidy = all(kept.get(cell) == cell for cell in spellings)
    return (cells if is_tidy else _renamed(cells, kept)).alias(column.name)


def matched_levels(table: Table, column: Column, levels: Sequence[str]) -> pl.Series:
    """The cells, spelled as the one of `levels` that each means. Others stay as they are."""
    cells = column.stripped()
    distinct = cells.drop_nulls().unique()
    names = {cell: cell for cell in column.text().drop_nulls().unique()}
    if _are_numbers(pl.Series(levels)) and not table.holds_text(column):
        by_value = {float(level): level for level in levels}
        for cell, value in pl.DataFrame({"cell": cells, "value": table.numbers(column)}).unique().iter_rows():
            if value in by_value:
                names[cell] = by_value[value]
    return _renamed(cells, names | find_levels(levels, distinct.to_list()))


def find_levels(levels: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    """For the cells that mean one of the levels, that level: spelled so exactly, or else the only one alike."""
    is_switch = {name_key(level) for level in levels} <= _SWITCH.keys()

    def key(text: str) -> str:
        return _SWITCH.get(name_key(text), name_key(text)) if is_switch else name_key(text)

    alike: dict[str, list[str]] = {}
    for level in levels:
        alike.setdefault(key(level), []).append(level)
    exact = set(levels)
    found = {cell: [cell] if cell in exact else alike.get(key(cell), []) for cell in cells}
    return {cell: matches[0] for cell, matches in found.items() if len(matches) == 1}


def switch_as_digits(column: Column) -> pl.Series:
    """The cells, with 1 and 0 for true and false."""
    cells = column.text()
    return cells.str.to_lowercase().replace_strict(_SWITCH, default=cells)


def _are_numbers(cells: pl.Series) -> bool:
    return not cells.cast(pl.Float64, strict=False).has_nulls()


def _commonest_first(cells: pl.Series) -> pl.Series:
    counts = cells.drop_nulls().alias("cell").value_counts()
    return counts.sort("count", "cell", descending=[True, False])["cell"]


def _renamed(cells: pl.Series, names: dict[str, str]) -> pl.Series:
    return cells.replace_strict(names, default=None, return_dtype=pl.String)
