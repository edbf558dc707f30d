"""`sipreg suggest`: the next experiments to run, from a table of those so far."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sipreg import progress
from sipreg.arrays import Array
from sipreg.cli import settings
from sipreg.cli.columns import as_comments, choose_features, listed_columns
from sipreg.cli.constraints import Limit, parse_constraint
from sipreg.cli.options import finite_number
from sipreg.cli.outputs import check_csv_name, check_outputs, check_picture_name, write_results
from sipreg.cli.progress_bar import showing_progress
from sipreg.cli.terminal import count as counted
from sipreg.cli.terminal import listing, tell
from sipreg.files import replacing
from sipreg.optimise import Categorical, Optimizer, SpaceExhausted
from sipreg.tables import Column, ReadOptions, Table, read_table
from sipreg.tables.categories import find_levels
from sipreg.tables.results import SPREAD_NAMES, spread_columns

_FAILED = ("fail", "failed", "error")


def run_suggest(
    *,
    data: str,
    target: str,
    count: int,
    output: Path,
    plot: Path | None,
    candidates: str | None,
    reading: ReadOptions,
    **options: Any,
) -> None:
    check_outputs([output, plot], inputs=[data, candidates])
    check_csv_name(output)
    if plot:
        check_picture_name(plot)
    table = read_table(data, reading, expected=[target], may_be_empty=True)
    optimizer, notes = _set_up(table, table.column(target), candidates, **options)
    points: list[dict[str, Any]] = []
    with showing_progress():
        try:
            while len(points) < count:
                progress.report("choosing", len(points), count)
                with progress.listen(lambda *_: None):
                    points.append(optimizer.ask())
        except SpaceExhausted as error:
            if not points:
                raise ValueError(f"{error} Widen it with --range.") from None
            notes.append(f"Only {counted(len(points), 'experiment')} remain.")

    names = list(points[0])
    percent = settings.in_percent(table, settings.assignments(table, "--range", options["ranges"]))
    points = [settings.rounded(optimizer.space, point) for point in points]
    columns = [[_written(point[name], name in percent) for point in points] for name in names]
    columns += _predictions(optimizer, points)
    notes += write_results(output, names, [*SPREAD_NAMES], [columns])
    for note in notes:
        tell(note)
    if plot:
        from sipreg.plots import plot_search

        figure = plot_search(optimizer)
        with replacing(plot) as stream:
            figure.savefig(stream, format=plot.suffix[1:].lower())


def _set_up(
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
    listed = (
        {name: [] for name in cells}
        if candidates is None
        else _read_candidates(candidates, table.options, cells, given)
    )
    fixed: dict[str, Any] = settings.assignments(table, "--fix", fix)
    if strays := [name for name in (*given, *fixed) if name not in cells]:
        raise ValueError(f"'{strays[0]}' is not among the settings, which are {', '.join(cells)}")

    space = {name: given.get(name) or settings.spanned(name, [*cells[name], *listed[name]]) for name in cells}
    if assumed := [settings.describe(name, space[name]) for name in space if name not in {*given, *fixed}]:
        notes += [f"Searched {'; '.join(assumed)}. Change that with --range."] * (candidates is None)
    for name, text in fixed.items():
        if isinstance(dimension := space[name], Categorical) and isinstance(dimension.choices[0], str):
            fixed[name] = find_levels(dimension.choices, [text]).get(text, text)
            space[name] = replace(dimension, choices=[*dict.fromkeys([*dimension.choices, fixed[name]])])
        elif (
            number := finite_number(settings.without_percent_signs(table, "--fix", name, text))
        ) is not None:
            fixed[name] = number

    limits = [limit for text in constraints for limit in parse_constraint(table, text)]
    optimizer = Optimizer(
        space,
        maximize=maximize,
        fixed=fixed,
        constraints=[limit for limit in limits if limit.weights.keys() <= space.keys()],
        candidates=None if candidates is None else pl.DataFrame(listed),
        seed=seed,
    )
    excesses = [
        excess
        for limit in limits
        if not limit.weights.keys() <= space.keys()
        for excess in _excesses(table, limit)
    ]
    return optimizer, [
        *table.notes,
        *notes,
        _tell(optimizer, table, target, cells, np.reshape(excesses, (len(excesses), len(table))).T),
    ]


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
    strays = [
        c.name
        for c in others
        if c.is_named() and (c.name in SPREAD_NAMES or settings.is_bookkeeping(table, c))
    ]
    named = [c.name for c in table.columns if c.is_named() and c not in results] if not len(table) else []
    dated = [c.name for c in others if table.holds_dates(c)]

    def unfit(column: Column) -> str | None:
        return as_comments(table, column, column.stripped()) if column in others else None

    columns, notes = choose_features(table, results, named, [*exclude, *strays, *dated], unfit)
    return columns, [
        *notes,
        *(f"Left out '{name}', which holds dates." for name in dated),
        *(
            f"Left out '{name}', which looks like no setting. To use it, give it a --range."
            for name in strays
        ),
    ]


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
    return {c.name: c.writable_cells().to_list() for c in table.columns if c not in columns.values()} | listed


def _excesses(table: Table, limit: Limit) -> list[Array]:
    """By how much each run breaks each bound of a constraint on measured columns."""
    weights, lower, upper = limit
    total = np.sum(
        [weight * table.numbers(table.column(name)).to_numpy() for name, weight in weights.items()], axis=0
    )
    return [sign * (total - bound) for sign, bound in ((-1, lower), (1, upper)) if bound is not None]


def _tell(
    optimizer: Optimizer, table: Table, target: Column, cells: dict[str, list[Any]], excesses: Array
) -> str:
    words = target.text().str.to_lowercase()
    failed = words.is_in(_FAILED).fill_null(False)
    blanked = pl.select(pl.when(~failed & words.ne_missing("pending")).then(target.cells)).to_series()
    values = table.numbers(replace(target, cells=blanked)).to_list()
    tally = dict.fromkeys(("done", "failed", "pending"), 0)
    for row, (value, has_failed) in enumerate(zip(values, failed, strict=True)):
        point = {name: column[row] for name, column in cells.items()}
        if empty := [name for name, cell in point.items() if cell is None]:
            if value is None and not has_failed and len(empty) == len(point):
                continue
            raise ValueError(
                f"{table.source}, {table.name_row(row)} has no '{empty[0]}'; fill it in, or use --exclude"
            )
        try:
            if value is None and not has_failed:
                optimizer.add_pending([point])
            else:
                pending = optimizer.pending  # A finished run does not answer a pending repeat of it.
                optimizer.cancel(pending)
                optimizer.tell(point, value, excesses[row])
                optimizer.add_pending(pending)
        except ValueError as error:
            raise ValueError(f"{table.source}, {table.name_row(row)}: {error}") from error
        tally["failed" if has_failed else "pending" if value is None else "done"] += 1
    return f"Runs so far: {', '.join(f'{number:,} {state}' for state, number in tally.items() if number) or 'none'}."


def _written(value: Any, percent: bool) -> Any:
    """As the table has it, so that a suggestion can be pasted in."""
    return f"{value:.15g}%" if percent and not isinstance(value, str) else value


def _predictions(optimizer: Optimizer, points: list[dict[str, Any]]) -> list[Any]:
    if not any(np.isfinite(result.value) for result in optimizer.results):
        return [[None] * len(points)] * len(SPREAD_NAMES)
    return spread_columns(optimizer.predict(points), 0.95)
