"""`sipreg suggest`: the next experiments to run, from a table of those so far."""

from pathlib import Path
from typing import Any

import numpy as np

from sipreg import progress
from sipreg.cli import settings, terminal
from sipreg.cli.experiments import set_up
from sipreg.cli.outputs import check_csv_name, check_outputs, check_picture_name, write_picture, write_results
from sipreg.cli.progress_bar import showing_progress
from sipreg.optimise import Optimizer, SpaceExhausted
from sipreg.optimise.space import Point
from sipreg.tables import ReadOptions, read_table
from sipreg.tables.results import SPREAD_NAMES, spread_columns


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
    optimizer, notes = set_up(table, table.column(target), candidates, **options)
    with showing_progress():
        points = _ask(optimizer, count)
    if len(points) < count:
        notes.append(f"Only {terminal.count(len(points), 'experiment')} remain.")

    names = list(points[0])
    percent = settings.in_percent(table, settings.assignments(table, "--range", options["ranges"]))
    points = [settings.rounded(optimizer.space, point) for point in points]
    columns = [[_written(point[name], name in percent) for point in points] for name in names]
    columns += _predictions(optimizer, points)
    notes += write_results(output, names, [*SPREAD_NAMES], [columns])
    for note in notes:
        terminal.tell(note)
    if plot:
        from sipreg.plots import plot_search

        write_picture(plot, plot_search(optimizer))


def _ask(optimizer: Optimizer, wanted: int) -> list[Point]:
    """Fewer if the space runs out."""
    points: list[Point] = []
    try:
        while len(points) < wanted:
            progress.report("choosing", len(points), wanted)
            with progress.muted():
                points.append(optimizer.ask())
    except SpaceExhausted as error:
        if not points:
            raise ValueError(f"{error} Widen it with --range.") from None
    return points


def _written(value: Any, percent: bool) -> Any:
    """As the table has it, so that a suggestion can be pasted in."""
    return f"{value:.15g}%" if percent and not isinstance(value, str) else value


def _predictions(optimizer: Optimizer, points: list[Point]) -> list[Any]:
    if not any(np.isfinite(result.value) for result in optimizer.results):
        return [[None] * len(points)] * len(SPREAD_NAMES)
    return spread_columns(optimizer.predict(points), 0.95)
