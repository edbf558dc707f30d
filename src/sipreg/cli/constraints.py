"""The constraints of `sipreg suggest`: chains of comparisons between linear sums of a table's columns."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from sipreg.cli.settings import check_percent_signs
from sipreg.tables import Table

_STRICT_MARGIN = 1e-6
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_COMPARISON = r"<=|>=|==|[<>=≤≥]"

_Sum = dict[str | None, float]
"""Weights by column, and the constant under None."""


class Limit(NamedTuple):
    """lower ≤ Σ weights[name] · value[name] ≤ upper, as `Optimizer` takes it."""

    weights: dict[str, float]
    lower: float | None
    upper: float | None


def parse_constraint(table: Table, text: str) -> list[Limit]:
    """One limit for each comparison, so two for '1 <= a + 2*b <= 10'."""
    sums, comparisons = _split(table, text)
    limits = [_limit(*sides, sign) for sides, sign in zip(pairwise(sums), comparisons, strict=True)]
    if not limits or not all(limit.weights for limit in limits):
        raise ValueError(
            "--constraint needs columns and a bound, such as 'a + 2*b <= 10', 'a <= b' or '1 <= a + b <= 5', "
            f"not '{text}'. The columns are {', '.join(column.name for column in table.columns)}"
        )
    return limits


def _split(table: Table, text: str) -> tuple[list[_Sum], list[str]]:
    """The sums and the comparisons between them, or none of either if the text is anything else."""
    longest_first = sorted((column.name for column in table.columns), key=len, reverse=True)
    names = "|".join(map(re.escape, longest_first))
    # Names may hold signs and digits, so a term is whatever lets the next operator follow.
    term = re.compile(
        rf"\s*(?P<sign>[-+]?)\s*(?:(?P<last>{_NUMBER})$|(?:(?P<factor>{_NUMBER})\s*\*\s*)?(?P<name>{names})"
        rf"|(?P<number>{_NUMBER})\s*(?P<percent>%)?)\s*(?:(?P<comparison>{_COMPARISON})|(?=[-+]|$))",
        re.IGNORECASE,
    )
    sums: list[_Sum] = [defaultdict(float)]
    comparisons, rest, percent = [], text.strip(), False
    while rest:
        if not (match := term.match(rest)):
            return [], []
        name = table.column(match["name"]).name if match["name"] else None
        sums[-1][name] += float(match["sign"] + (match["last"] or match["factor"] or match["number"] or "1"))
        if match["comparison"]:
            comparisons.append(match["comparison"])
            sums.append(defaultdict(float))
        rest, percent = rest[match.end() :], percent or bool(match["percent"])
    if percent:
        check_percent_signs(table, [name for side in sums for name in side if name], "--constraint", text)
    return (sums, comparisons) if all(sums) else ([], [])


def _limit(left: _Sum, right: _Sum, comparison: str) -> Limit:
    difference = {name: left.get(name, 0.0) - right.get(name, 0.0) for name in left | right}
    bound = -difference.get(None, 0.0)
    margin = _STRICT_MARGIN * max(1, abs(bound)) * (comparison in ("<", ">"))
    return Limit(
        {name: weight for name, weight in difference.items() if name and weight},
        None if comparison[0] in "<≤" else bound + margin,
        None if comparison[0] in ">≥" else bound - margin,
    )
