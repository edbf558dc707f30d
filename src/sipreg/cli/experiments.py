"""An optimiser from the table of experiments and the options of `sipreg suggest`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from sipreg.arrays import Array, Mask
from sipreg.cli import settings
from sipreg.cli.columns import as_comments, choose_features, listed_columns
from sipreg.cli.constraints import Limit, parse_constraint
from sipreg.cli.options import finite_number
from sipreg.cli.terminal import listing
from sipreg.optimise import Categorical, Optimizer
from sipreg.optimise.dimensions import Dimension
from sipreg.optimise.space import Point
from sipreg.tables import Column, ReadOptions, Table, read_table
from sipreg.tables.categories import find_levels
from sipreg.tables.results import SPREAD_NAMES

_FAILED = ("fail", "failed", "error")


def set_up(
    table: Table,
    target: Column,
    candidates: str | None,
    *,
    maximize: bool,
    ranges: Sequence[str],
    fix: Sequence[str],
    constraints: Sequence[str],
    features: Sequence[str],
    exclude: Sequence[str],
    measured: Sequence[str],
    seed: int,
) -> tuple[Optimizer, list[str]]:
    """An optimiser that has been told the table, and notes on what was assumed."""
    given = {
        name: settings.parse_range(name, settings.without_percent_signs(table, "--range", name, text))
        for name, text in settings.assignments(table, "--range", ranges).items()
    }
    results = [target, *listed_columns(table, measured)]
    columns, notes = _setting_columns(table, results, features, exclude, ranged=given.keys())
    cells = {column.name: settings.read_setting(table, column, given.get(column.name)) for column in columns}
    for column in columns:
        if changes := settings.respellings(column, cells[column.name]):
            read = listing(f"'{cell}' as '{level}'" for cell, level in changes.items())
            notes.append(f"In '{column.name}', read {read}. To keep them apart, list each in --range.")
    listed: dict[str, list[Any]] = {name: [] for name in cells}
    if candidates is not None:
        listed = _read_candidates(candidates, table.options, cells, given)
    fixed: dict[str, Any] = settings.assignments(table, "--fix", fix)
    if strays := [name for name in (*given, *fixed) if name not in cells]:
        raise ValueError(f"'{strays[0]}' is not among the settings, which are {', '.join(cells)}")

    space = {name: given.get(name) or settings.spanned(name, [*cells[name], *listed[name]]) for name in cells}
    assumed = [settings.describe(name, space[name]) for name in space if name not in {*given, *fixed}]
    if assumed and candidates is None:
        notes.append(f"Searched {'; '.join(assumed)}. Change that with --range.")
    for name, text in fixed.items():
        fixed[name], space[name] = _held(table, name, text, space[name])

    limits = [limit for text in constraints for limit in parse_constraint(table, text)]
    optimizer = Optimizer(
        space,
        maximize=maximize,
        fixed=fixed,
        constraints=[limit for limit in limits if limit.weights.keys() <= space.keys()],
        candidates=None if candidates is None else pl.DataFrame(listed),
        seed=seed,
    )
    on_results = [limit for limit in limits if not limit.weights.keys() <= space.keys()]
    excesses = [excess for limit in on_results for excess in _excesses(table, limit)]
    tally = _tell(optimizer, table, target, cells, np.reshape(excesses, (len(excesses), len(table))).T)
    return optimizer, [*table.notes, *notes, tally]


def _held(table: Table, name: str, text: str, dimension: Dimension) -> tuple[Any, Dimension]:
    """The value that --fix means, and the dimension with that among its choices if they are words."""
    if isinstance(dimension, Categorical) and isinstance(dimension.choices[0], str):
        choice = find_levels(dimension.choices, [text]).get(text, text)
        return choice, replace(dimension, choices=[*dict.fromkeys([*dimension.choices, choice])])
    number = finite_number(settings.without_percent_signs(table, "--fix", name, text))
    return text if number is None else number, dimension


def _setting_columns(
    table: Table,
    results: list[Column],
    features: Sequence[str],
    exclude: Sequence[str],
    ranged: Collection[str],
) -> tuple[list[Column], list[str]]:
    """Unless they are asked for, run numbers, dates, comments and pasted predictions are no settings."""
    if features:
        return choose_features(table, results, features, exclude)
    unwanted = [*results, *listed_columns(table, exclude)]
    others = [column for column in table.columns if column not in unwanted and column.name not in ranged]
    strays = [column.name for column in others if _is_stray(table, column)]
    dated = [column.name for column in others if table.holds_dates(column)]
    named = []
    if not len(table):  # Columns under a bare header are empty, and yet are meant.
        named = [column.name for column in table.columns if column.is_named() and column not in results]

    def unfit(column: Column) -> str | None:
        return as_comments(table, column, column.stripped()) if column in others else None

    columns, notes = choose_features(table, results, named, [*exclude, *strays, *dated], unfit)
    notes += [f"Left out '{name}', which holds dates." for name in dated]
    notes += [
        f"Left out '{name}', which looks like no setting. To use it, give it a --range." for name in strays
    ]
    return columns, notes


def _is_stray(table: Table, column: Column) -> bool:
    """Whether a column holds pasted predictions, or only numbers the runs."""
    run_numbers = [str(row + 1) for row in range(len(table))]
    numbers_runs = len(table) > 2 and column.text().to_list() == run_numbers
    return column.is_named() and (column.name in SPREAD_NAMES or numbers_runs)


def _read_candidates(
    path: str, reading: ReadOptions, cells: dict[str, list[Any]], given: dict[str, Any]
) -> dict[str, list[Any]]:
    """The settings' columns, and the others as they stand, which come out with the chosen rows."""
    table = read_table(path, reading, expected=list(cells))
    columns = {name: table.column(name) for name in cells}
    listed = {
        name: settings.read_setting(table, column, given.get(name), cells[name])
        for name, column in columns.items()
    }
    for name, values in listed.items():
        if None in values:
            raise ValueError(f"{table.source}, {table.name_row(values.index(None))} has no '{name}'")
    others = [column for column in table.columns if column not in columns.values()]
    return {column.name: column.writable_cells().to_list() for column in others} | listed


def _excesses(table: Table, limit: Limit) -> list[Array]:
    """By how much each run breaks each bound of a constraint on measured columns."""
    weights, lower, upper = limit
    terms = [weight * table.numbers(table.column(name)).to_numpy() for name, weight in weights.items()]
    total = np.sum(terms, axis=0)
    return [sign * (total - bound) for sign, bound in ((-1, lower), (1, upper)) if bound is not None]


def _tell(
    optimizer: Optimizer, table: Table, target: Column, cells: dict[str, list[Any]], excesses: Array
) -> str:
    """Returns a note on how many runs there are."""
    words = target.text().str.to_lowercase()
    failed = words.is_in(_FAILED).fill_null(False)
    blanked = target.cells.set(failed | words.eq_missing("pending"), None)
    values = table.numbers(replace(target, cells=blanked))
    finished = (failed | values.is_not_null()).to_numpy()
    points = _points(optimizer, table, cells, finished)
    told = [row for row in points if finished[row]]
    if told:
        optimizer.tell([points[row] for row in told], values.to_numpy()[told], excesses[told])
    # Last, since a finished run does not answer a pending repeat of it.
    optimizer.add_pending([point for row, point in points.items() if not finished[row]])
    tally = {"done": values.count(), "failed": failed.sum(), "pending": len(points) - len(told)}
    counts = ", ".join(f"{number:,} {state}" for state, number in tally.items() if number)
    return f"Runs so far: {counts or 'none'}."


def _points(
    optimizer: Optimizer, table: Table, cells: dict[str, list[Any]], finished: Mask
) -> dict[int, Point]:
    """The settings by row, for the rows that hold a run. All are checked."""
    points = {}
    for row in range(len(table)):
        point = {name: column[row] for name, column in cells.items()}
        empty = [name for name, cell in point.items() if cell is None]
        if not empty:
            points[row] = point
        elif finished[row] or len(empty) < len(point):
            raise ValueError(
                f"{table.source}, {table.name_row(row)} has no '{empty[0]}'; fill it in, or use --exclude"
            )
    try:
        optimizer.space.encode(list(points.values()))
    except ValueError:
        for row, point in points.items():  # One by one is slow, but finds the line.
            try:
                optimizer.space.encode([point])
            except ValueError as error:
                raise ValueError(f"{table.source}, {table.name_row(row)}: {error}") from error
    return points
