"""`sipreg predict`: write each query's cells with its prediction, a raster, or averages over areas."""

from collections.abc import Sequence
from pathlib import Path

from sipreg import load, progress
from sipreg.cli.folder_predictions import write_folder_as_csv, write_folder_as_parquet
from sipreg.cli.folders import opened_folder
from sipreg.cli.grid import grid_axes, grid_queries
from sipreg.cli.maps import write_averages, write_raster
from sipreg.cli.options import is_raster
from sipreg.cli.outputs import check_csv_name, check_new_folder, check_outputs, is_terminal, write_results
from sipreg.cli.predictor import Predictor
from sipreg.cli.progress_bar import showing_progress
from sipreg.cli.queries import Queries, named_feature, table_queries
from sipreg.cli.terminal import tell
from sipreg.tables import ReadOptions, read_table
from sipreg.tables.features import feature_names


def run_predict(
    *,
    model_path: str,
    queries: str | None,
    output: Path,
    to_folder: bool,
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
    if to_folder:
        assert queries is not None
        check_new_folder(output, Path(queries))
    else:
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
            write = write_folder_as_parquet if to_folder else write_folder_as_csv
            notes = write(output, predictor, folder, noise_std)
        else:
            table = read_table(queries, reading, feature_names(model))
            if average_by is None:
                notes = _write_rows(output, predictor, table_queries(model, table, noise_std))
            else:
                notes = write_averages(output, predictor, table, average_by, weight)
    for note in (*notes, *predictor.notes):
        tell(note)


def _write_rows(output: Path, predictor: Predictor, rows: Queries) -> list[str]:
    return [*rows.notes, *write_results(output, rows.headers, predictor.names(), predictor.blocks(rows))]
