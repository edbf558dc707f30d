"""`sipreg predict`: write each query's cells with its prediction, a raster, or averages over areas."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from sipreg import ProcessRegressor, load, progress
from sipreg.cli.folders import Folder, opened_folder
from sipreg.cli.grid import grid_axes, grid_queries
from sipreg.cli.maps import write_averages, write_raster
from sipreg.cli.options import is_raster
from sipreg.cli.outputs import check_csv_name, check_outputs, is_terminal, write_results
from sipreg.cli.predictor import Predictor
from sipreg.cli.progress_bar import showing_progress
from sipreg.cli.queries import Block, Queries, is_complete, named_feature, table_queries
from sipreg.cli.terminal import tell
from sipreg.tables import ReadOptions, Table, read_table
from sipreg.tables.features import columns_as_queries, feature_names

_MOST_NOTES = 5


def run_predict(
    *,
    model_path: str,
    queries: str | None,
    output: Path,
    grid: Sequence[str],
    level: float,
    function: bool,
    above: float | None,
    slopes: Sequence[str],
    part: str | None,
    per: str | None,
    noise_std: str | None,
    crs: str | None,
    average_by: str | None,
    weight: str | None,
    device: str,
    scheduler: str | None,
    reading: ReadOptions,
) -> None:
    check_outputs([output], inputs=[model_path, queries])
    if not is_raster(output):
        check_csv_name(output)
    with (
        opened_folder(queries, reading, scheduler) as folder,
        showing_progress(enabled=not is_terminal(output)),
    ):
        progress.report("loading the model")
        model = load(model_path, device)
        features = [*dict.fromkeys(named_feature(model, "--slope", name) for name in slopes)]
        predictor = Predictor(model, level, function, above, features, part, per)
        if is_raster(output):
            notes = write_raster(output, predictor, grid_axes(model, grid), crs)
        elif queries is None:
            notes = _write_rows(output, predictor, grid_queries(model, grid_axes(model, grid)))
        elif folder:
            if average_by is not None:
                raise ValueError("--average-by does not go with a folder")
            notes = _write_partitions(output, predictor, folder, noise_std)
        else:
            table = read_table(queries, reading, feature_names(model))
            if average_by is None:
                notes = _write_rows(output, predictor, table_queries(model, table, noise_std))
            else:
                notes = write_averages(output, predictor, table, average_by, weight)
    for note in (*notes, *predictor.notes):
        tell(note)


def _write_rows(output: Path, predictor: Predictor, rows: Queries) -> list[str]:
    return [*rows.notes, *write_results(output, rows.headers, predictor.names(), _blocks(predictor, rows))]


def _write_partitions(output: Path, predictor: Predictor, folder: Folder, noise_std: str | None) -> list[str]:
    headers, notes = table_queries(predictor.model, folder.head(), noise_std).headers, list[str]()
    work = partial(
        _predict_partition,
        {name: value for name, value in vars(predictor).items() if name != "model"},
        noise_std,
    )

    def blocks() -> Iterator[list[pl.Series]]:
        for own_blocks, own_notes in filter(None, folder.map(work, predictor.model)):
            notes.extend(own_notes)
            yield from own_blocks

    renamed = write_results(output, headers, predictor.names(), blocks())
    return [
        *renamed,
        *notes[:_MOST_NOTES],
        *["Other partitions have such rows too."] * (len(notes) > _MOST_NOTES),
    ]


def _predict_partition(
    options: dict[str, Any], noise_std: str | None, model: ProcessRegressor, table: Table
) -> tuple[list[list[pl.Series]], list[str]]:
    rows = table_queries(model, table, noise_std)
    return list(_blocks(Predictor(model, **options), rows)), [
        f"{table.source}: {note}" for note in rows.notes
    ]


def _blocks(predictor: Predictor, rows: Queries) -> Iterator[list[pl.Series]]:
    done = 0
    for block in rows.blocks:
        progress.report("predicting", done, rows.rows)
        with progress.listen(lambda *_: None):  # The library would count within the block.
            columns = [*block.carried, *_results(predictor, block)]
        done += len(columns[0])
        yield columns


def _results(predictor: Predictor, block: Block) -> list[pl.Series]:
    """Null in the rows that have an empty cell."""
    complete = is_complete([*block.features, block.noise_std])
    if not complete.any():
        return [pl.Series([None] * len(complete)) for _ in predictor.names()]
    X = columns_as_queries(predictor.model, [values.filter(complete) for values in block.features])
    noise_std = None if block.noise_std is None else block.noise_std.filter(complete).to_numpy()
    positions = (complete.cum_sum().cast(pl.Int64) - 1).set(~complete, None)
    return [pl.Series(values).gather(positions) for values in predictor.at(X, noise_std)]
