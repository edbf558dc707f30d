"""`sipreg predict` for a folder of queries, whose partitions Dask's workers predict. Each returns its notes."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from sipreg import ProcessRegressor
from sipreg.cli.folders import Folder
from sipreg.cli.outputs import new_folder, output_names, write_results
from sipreg.cli.predictor import Predictor
from sipreg.cli.queries import table_queries
from sipreg.files import replacing
from sipreg.tables import Table

_MOST_NOTES = 5

_Blocks = list[list[pl.Series]]


def write_folder_as_csv(
    output: Path, predictor: Predictor, folder: Folder, noise_std: str | None
) -> list[str]:
    """The workers send their rows here, to go into one file."""
    headers, notes = table_queries(predictor.model, folder.head(), noise_std).headers, list[str]()

    def blocks() -> Iterator[list[pl.Series]]:
        job = _Job(predictor.without_model(), noise_std)
        for own_blocks, own_notes in folder.map(job.predict, predictor.model):
            notes.extend(own_notes)
            yield from own_blocks

    renamed = write_results(output, headers, predictor.names(), blocks())
    return renamed + _first_few(notes)


def write_folder_as_parquet(
    output: Path, predictor: Predictor, folder: Folder, noise_std: str | None
) -> list[str]:
    """The workers write one file for each partition that has rows."""
    headers = table_queries(predictor.model, folder.head(), noise_std).headers
    names, renamed = output_names(headers, predictor.names())
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{output} would have two columns called '{repeated[0]}'; rename one")
    job, digits = _Job(predictor.without_model(), noise_std), len(str(folder.partitions - 1))
    with new_folder(output) as draft:
        written = folder.map(partial(job.write, draft, digits, names), predictor.model)
        notes = [note for own_notes in written for note in own_notes]
    return renamed + _first_few(notes)


@dataclass(frozen=True)
class _Job:
    """What a worker does with a partition. The model travels apart, so that each worker gets it once."""

    predictor_for: Callable[[ProcessRegressor], Predictor]
    noise_std: str | None

    def predict(self, model: ProcessRegressor, table: Table, _index: int) -> tuple[_Blocks, list[str]]:
        rows = table_queries(model, table, self.noise_std)
        notes = [f"{table.source}: {note}" for note in rows.notes]
        return list(self.predictor_for(model).blocks(rows)), notes

    def write(
        self, folder: Path, digits: int, names: list[str], model: ProcessRegressor, table: Table, index: int
    ) -> list[str]:
        blocks, notes = self.predict(model, table, index)
        frame = pl.concat(pl.DataFrame(dict(zip(names, block, strict=True))) for block in blocks)
        frame.write_parquet(content := io.BytesIO())  # Polars would hide a full disk in an error of its own.
        with replacing(folder / f"part-{index:0{digits}}.parquet") as stream:
            stream.write(content.getbuffer())
        return notes


def _first_few(notes: list[str]) -> list[str]:
    if len(notes) <= _MOST_NOTES:
        return notes
    return [*notes[:_MOST_NOTES], "Other partitions have such rows too."]
