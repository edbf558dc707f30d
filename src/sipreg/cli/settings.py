"""The search space of `sipreg suggest`, from a table's columns and the options that describe them."""

import math
import re
from collections.abc import Sequence
from typing import Any

from sipreg.cli.options import finite_number
from sipreg.optimise import Categorical, Integer, Real
from sipreg.optimise.space import Point, Space
from sipreg.tables import Column, Table

_STRICT_MARGIN = 1e-6
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def read_setting(table: Table, column: Column, dimension: Real | Categorical | None) -> list[Any]:
    """A column's cells: numbers, or text if it is categorical. None where empty."""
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
    return [
        ("" if cell is None else str(cell)).strip() or None for cell in column.cells
    ]  # "none" may be a choice.


def is_bookkeeping(table: Table, column: Column) -> bool:
    """Whether a column only numbers the runs."""
    return len(table) > 2 and column.text().to_list() == [str(number + 1) for number in range(len(table))]


def spanned(name: str, values: Sequence[Any]) -> Real | Categorical:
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
            point[name] = min(
                max(round(point[name], 4 - math.ceil(math.log10(size))), dimension.low), dimension.high
            )
    return point


def describe(name: str, dimension: Real | Categorical) -> str:
    if isinstance(dimension, Categorical):
        return f"{name} among {', '.join(map(str, dimension.choices))}"
    return f"{name} from {dimension.low:g} to {dimension.high:g}" + " in whole numbers" * isinstance(
        dimension, Integer
    )


def assignments(table: Table, option: str, texts: Sequence[str]) -> dict[str, str]:
    """NAME=TEXT options, by the column's own name."""
    for text in texts:
        if "=" not in text:
            raise ValueError(f"{option} needs NAME=..., not '{text}'")
    return {
        table.column(name).name: rest.strip() for name, _, rest in (text.rpartition("=") for text in texts)
    }


def parse_range(name: str, text: str) -> Real | Categorical:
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
    return (Integer if step and step % 1 == 0 == low % 1 else Real)(low, high, log, step)


def parse_constraint(table: Table, text: str) -> tuple[dict[str, float], float | None, float | None]:
    """'a + 2*b <= 10' as weights, a lower and an upper bound."""
    names = "|".join(
        re.escape(column.name) for column in sorted(table.columns, key=lambda column: -len(column.name))
    )
    term = re.compile(rf"\s*([-+]|^)\s*(?:({_NUMBER})\s*\*\s*)?({names})\s*", re.IGNORECASE)
    match = re.fullmatch(rf"(.+?)(<=|>=|==|<|>|=)\s*([-+]?{_NUMBER})\s*", text.strip())
    if not match or term.sub("", match[1]):
        raise ValueError(f"--constraint needs columns and a bound, such as 'a + 2*b <= 10', not '{text}'")
    weights: dict[str, float] = {}
    for sign, factor, name in term.findall(match[1]):
        name = table.column(name).name
        weights[name] = weights.get(name, 0.0) + float(sign + (factor or "1"))
    bound = float(match[3])
    margin = _STRICT_MARGIN * max(1, abs(bound)) * (match[2] in ("<", ">"))
    return weights, None if "<" in match[2] else bound + margin, None if ">" in match[2] else bound - margin
