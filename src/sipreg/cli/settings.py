"""The search space of `sipreg suggest`, from a table's columns and the options that describe them."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from sipreg.cli.options import finite_number
from sipreg.optimise import Categorical, Integer, Real
from sipreg.optimise.dimensions import Dimension
from sipreg.optimise.space import Point, Space
from sipreg.tables import Column, Table
from sipreg.tables.categories import commonest_spellings, find_levels

_PERCENT_SIGN = re.compile(r"(?<=\d)\s*%\s*(?=$|[:,])")


def read_setting(
    table: Table, column: Column, dimension: Dimension | None, known: Sequence[Any] = ()
) -> list[Any]:
    """A column's cells: numbers, or text if it is categorical. None where empty.

    Text is spelled as in the dimension's choices, or else as in the `known` cells, or else as it most often is.
    """
    if table.holds_dates(column):
        raise ValueError(f"{table.source}, column '{column.name}' holds dates; leave it out with --exclude")
    if isinstance(dimension, Categorical):
        textual = any(isinstance(choice, str) for choice in dimension.choices)
    else:
        textual = dimension is None and column.is_used() and table.holds_text(column)
    if not textual:
        return table.numbers(column).to_list()
    if column.is_used() and not table.holds_text(column):
        raise ValueError(
            f"'{column.name}' holds numbers, so its --range must be FROM:TO or a list of numbers"
        )
    cells = _as_text(column)  # "none" or "-" may be a choice.
    spellings = commonest_spellings(pl.Series(cells, dtype=pl.String))
    for levels in (known, dimension.choices if isinstance(dimension, Categorical) else ()):
        spellings |= find_levels([*{level for level in levels if isinstance(level, str)}], [*spellings])
    return [cell and spellings[cell] for cell in cells]


def respellings(column: Column, values: Sequence[Any]) -> dict[str, str]:
    """The cells that `read_setting` gave in another spelling."""
    pairs = zip(_as_text(column), values, strict=True)
    return {cell: value for cell, value in pairs if cell and isinstance(value, str) and cell != value}


def _as_text(column: Column) -> list[str | None]:
    return [("" if cell is None else str(cell)).strip() or None for cell in column.cells]


def check_percent_signs(table: Table, names: Collection[str], option: str, text: str) -> None:
    """For an option with a percentage. 40% is read as 40, which is right only where the table writes it so too."""
    if all(column.is_used() and not table.holds_percentages(column) for column in map(table.column, names)):
        raise ValueError(
            f"{option} has a % in '{text}', but the table has plain numbers; write it as they are"
        )


def spanned(name: str, values: Sequence[Any]) -> Dimension:
    """What a column's own values allow."""
    seen = [value for value in values if value is not None]
    if not seen:
        raise ValueError(f"'{name}' has no values yet; give its range with --range {name}=FROM:TO")
    if isinstance(seen[0], str):
        return Categorical([*dict.fromkeys(seen)])
    return (Integer if all(value % 1 == 0 for value in seen) else Real)(min(seen), max(seen))


def rounded(space: Space, point: Point) -> Point:
    """Without the digits that no one can set: those beyond about a ten-thousandth of a range."""
    exact = {*space.fixed, *(name for constraint in space.linear for name in constraint.weights)}
    point = dict(point)
    for name, dimension in space.dimensions.items() if space.candidates is None else ():
        if isinstance(dimension, Real) and dimension.count == math.inf and name not in exact:
            size = min(dimension.high - dimension.low, point[name] if dimension.log else math.inf)
            digits = 4 - math.ceil(math.log10(size))
            point[name] = min(max(round(point[name], digits), dimension.low), dimension.high)
    return point


def describe(name: str, dimension: Dimension) -> str:
    if isinstance(dimension, Categorical):
        return f"{name} among {', '.join(map(str, dimension.choices))}"
    whole = " in whole numbers" if isinstance(dimension, Integer) else ""
    return f"{name} from {dimension.low:g} to {dimension.high:g}{whole}"


def assignments(table: Table, option: str, texts: Sequence[str]) -> dict[str, str]:
    """NAME=TEXT options, by the column's own name."""
    for text in texts:
        if "=" not in text:
            raise ValueError(f"{option} needs NAME=..., not '{text}'")
    return {
        table.column(name).name: rest.strip() for name, _, rest in (text.rpartition("=") for text in texts)
    }


def in_percent(table: Table, texts: dict[str, str]) -> set[str]:
    """The columns whose values are written with a percent sign: in the table or, while they are empty, in `texts`."""
    return {
        column.name
        for column in table.columns
        if table.holds_percentages(column)
        or (not column.is_used() and _PERCENT_SIGN.search(texts.get(column.name, "")))
    }


def without_percent_signs(table: Table, option: str, name: str, text: str) -> str:
    """An option's values for a column, unless they are choices in words."""
    bare = _PERCENT_SIGN.sub("", text)
    has_words = re.search(r"[^-+\d.,:\seE]", bare.removesuffix("log"))
    if bare == text or has_words or table.holds_text(table.column(name)):
        return text
    check_percent_signs(table, [name], option, text)
    return bare


def parse_range(name: str, text: str) -> Dimension:
    if ":" not in text:
        choices = [choice.strip() for choice in text.split(",")]
        numbers = [finite_number(choice) for choice in choices]
        return Categorical(choices if None in numbers else numbers, others=True)
    parts = [part.strip() for part in text.split(":")]
    log = parts[-1] == "log"
    bounds = [number for part in parts[: -1 if log else None] if (number := finite_number(part)) is not None]
    if len(bounds) not in (2, 3) or len(bounds) + log != len(parts):
        raise ValueError(
            f"--range {name} needs FROM:TO, FROM:TO:STEP, either with :log, or A,B,C; not '{text}'"
        )
    low, high, step = bounds[0], bounds[1], bounds[2] if bounds[2:] else None
    is_whole = step and step % 1 == 0 and low % 1 == 0
    return (Integer if is_whole else Real)(low, high, log, step)
