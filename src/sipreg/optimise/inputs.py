"""The forms in which a user may give a space, points and linear constraints."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint

from sipreg.optimise.dimensions import Categorical, Dimension, Real, as_dimension, is_number
from sipreg.optimise.space import Linear, Point


def as_dimensions(space: Any) -> dict[str, Dimension]:
    """Those of a list, or of SciPy's bounds, are called x1, x2, ..."""
    if isinstance(space, Bounds):
        space = zip(*np.broadcast_arrays(space.lb, space.ub), strict=True)
    if not isinstance(space, Mapping):
        space = {f"x{index + 1}": part for index, part in enumerate(space)}
    return {name: as_dimension(name, part) for name, part in space.items()}


def spanned_by(candidates: Any) -> dict[str, Dimension] | list[Dimension]:
    """The least space that holds the candidates."""
    if candidates is None or not (rows := _rows(candidates)):
        raise ValueError("Give a space to search, or some candidates.")

    def dimension(values: Sequence[Any]) -> Dimension:
        if all(map(is_number, values)):
            return Real(float(min(values)), float(max(values)))
        return Categorical([*dict.fromkeys(values)])

    if isinstance(rows[0], Mapping):
        return {name: dimension([row[name] for row in rows]) for name in rows[0]}
    return [dimension(column) for column in zip(*rows, strict=True)]


def as_name(names: list[str], key: str | int) -> str:
    return names[key] if isinstance(key, int) and key < len(names) else str(key)


def as_points(names: list[str], table: Any) -> list[Point]:
    """Several points, or one."""
    rows = [table] if hasattr(table, "keys") and not hasattr(table, "columns") else _rows(table)
    if len(rows) == len(names) > 1 and all(np.ndim(row) == 0 and not hasattr(row, "keys") for row in rows):
        rows = [rows]
    return [_as_point(names, row) for row in rows]


def as_linear(names: list[str], constraints: Any) -> Iterator[Linear]:
    """Several constraints, or one of SciPy's."""
    for constraint in constraints if isinstance(constraints, list | tuple) else [constraints]:
        match constraint:
            case LinearConstraint():
                yield from _from_scipy(names, constraint)
            case (Mapping() as weights, lower, upper):
                named = {as_name(names, key): weight for key, weight in weights.items()}
                yield Linear(named, -np.inf if lower is None else lower, np.inf if upper is None else upper)
            case _:
                raise ValueError(
                    "constraints must be a list of (weights by name, lower, upper) or LinearConstraint. "
                    "Give the values of any other constraint with each result."
                )


def _from_scipy(names: list[str], constraint: LinearConstraint) -> Iterator[Linear]:
    matrix = np.atleast_2d(constraint.A).tolist()
    for row, lower, upper in zip(matrix, constraint.lb, constraint.ub, strict=True):
        if len(row) != len(names):
            raise ValueError(f"A linear constraint needs {len(names)} weights, not {len(row)}.")
        weights = {name: weight for name, weight in zip(names, row, strict=True) if weight}
        yield Linear(weights, float(lower), float(upper))


def _as_point(names: list[str], row: Any) -> Point:
    if hasattr(row, "keys") and set(names) & set(row.keys()):  # Such as a pandas row.
        row = dict(row)
    if not isinstance(row, Mapping):
        values = np.atleast_1d(np.asarray(row, object))
        if len(values) != len(names):
            raise ValueError(f"A point needs {len(names)} values, not {len(values)}.")
        row = dict(zip(names, values, strict=True))
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in row.items()}


def _rows(table: Any) -> list[Any]:
    """The rows of a list, an array, or a pandas or Polars frame."""
    if not hasattr(table, "columns"):
        return list(table)
    columns = [table[name].to_list() for name in table.columns]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]
