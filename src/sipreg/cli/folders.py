"""A folder of Parquet files as the table to fit or to predict, a partition at a time, through Dask."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from sipreg import ProcessRegressor, progress
from sipreg.cli.terminal import count
from sipreg.cli.training import TrainingSet
from sipreg.tables import Column, ReadOptions, Table
from sipreg.tables.categories import literal_levels, tidy_levels
from sipreg.tables.read import typed_table

_SHOWN_ROWS = 10_000
_SHOWN_PARTITIONS = 8

_Reader = Callable[[Table, Column], pl.Series]
_Result = TypeVar("_Result")
_Work = Callable[[ProcessRegressor, Table, int], _Result]
"""Takes the model, a partition's rows and its number."""


class Folder:
    def __init__(self, path: str, reading: ReadOptions) -> None:
        self._path, self._reading = path, reading
        if not any(file.suffix in (".parquet", ".parq", ".pq") for file in Path(path).rglob("*")):
            raise ValueError(f"{path} is a folder with no .parquet files")
        self._frame = self._open()
        self.partitions: int = self._frame.npartitions

    def head(self) -> Table:
        """What the columns hold: the first rows of a few partitions, far apart in case the rows are sorted."""
        import pandas as pd

        total, shown = self.partitions, _SHOWN_ROWS // _SHOWN_PARTITIONS
        heads = {}
        for stretch in np.array_split(np.arange(total), min(total, _SHOWN_PARTITIONS)):
            for index in stretch.tolist():
                if len(part := self._frame.partitions[index].head(shown, compute=False).compute()):
                    heads[index] = part
                    break
        if not heads:
            raise ValueError(f"{self._path} has no rows of data")
        places = [
            f"{row + 1} of partition {index}" for index, part in heads.items() for row in range(len(part))
        ]
        return replace(_table(pd.concat(heads.values()), self._path, self._reading), lines=pl.Series(places))

    def fit(self, model: ProcessRegressor, head: TrainingSet) -> list[str]:
        """With the columns that were chosen from the head. Returns notes on the rows left out."""
        if "group" in head.roles:
            raise ValueError("--group does not go with a folder")
        roles = {role: values.name for role, values in head.roles.items()}
        features, targets, complete = head.features.columns, head.targets.columns, self._read_like(head)
        weight, noise_std = (
            complete[roles[role]] if role in roles else None for role in ("weight", "noise_std")
        )
        model.fit(complete[features], complete[targets], weight, noise_std=noise_std)
        lost = len(self._frame) - model.n_rows_
        return [f"Left out {count(lost, 'row')} with an empty cell."] if lost else []

    def map(self, work: _Work[_Result], model: ProcessRegressor) -> Iterator[_Result]:
        """The result for each partition that has rows, in order."""
        from sipreg.estimators.partitions.sending import on_workers
        from sipreg.estimators.partitions.tasks import as_stored, in_order, task

        stand_in = on_workers(model)
        results = in_order(
            task(_on_partition, work, stand_in, part, index, self._path, self._reading)
            for index, part in enumerate(as_stored(self._frame))
        )
        for done, result in enumerate(results, start=1):
            progress.report("predicting", done, self.partitions)
            if result is not None:
                yield result

    def _open(self, columns: list[str] | None = None) -> Any:
        import dask.dataframe as dd
        from pyarrow import ArrowException

        place = str(Path(self._path).resolve())
        try:
            # NumPy's types would make floats of whole numbers in just those partitions that have an empty cell.
            return dd.read_parquet(place, columns=columns, index=False, dtype_backend="pyarrow")
        except ArrowException as error:
            raise ValueError(
                f"{self._path} cannot be read as one table: {error.__cause__ or error}"
            ) from error

    def _read_like(self, head: TrainingSet) -> Any:
        """A Dask frame of the head's columns, with the complete rows of all partitions."""
        import dask.dataframe as dd

        from sipreg.estimators.partitions.tasks import as_stored, task

        headers = dict(zip((column.name for column in head.table.columns), self._frame.columns, strict=True))
        readers: dict[str, _Reader] = {values.name: Table.amounts for values in head.roles.values()}
        for values in (*head.features, *head.targets):
            if values.dtype != pl.String:
                readers[values.name] = Table.times if values.dtype.is_temporal() else Table.numbers
            elif values.name in head.declared:
                readers[values.name] = literal_levels
            else:
                readers[values.name] = partial(_respelled, self._spellings(headers[values.name], values))
        meta = _complete_rows(readers, head.table)[:0]
        read = partial(_read_partition, readers, meta, self._path, self._reading)
        parts = as_stored(self._open([headers[name] for name in readers]))
        tasks = [task(read, part, index) for index, part in enumerate(parts)]
        return dd.from_delayed(tasks, meta, verify_meta=False)

    def _spellings(self, header: str, head_levels: pl.Series) -> dict[str, str | None]:
        """The level that each cell of a text column means, which must be the same in all partitions."""
        distinct = _table(self._frame[[header]].drop_duplicates().compute(), self._path, self._reading)
        cells = pl.concat([head_levels, distinct.columns[0].stripped().alias(head_levels.name)]).drop_nulls()
        return dict(zip(cells, tidy_levels(Column(header, header, cells)), strict=True))


@contextmanager
def opened_folder(path: str | None, reading: ReadOptions, scheduler: str | None) -> Iterator[Folder | None]:
    """None if the path is no folder. Without a scheduler, Dask uses this process's threads."""
    if path is None or not Path(path).is_dir():
        yield None
        return
    if not find_spec("distributed"):
        raise ValueError(f"{path} is a folder, which needs Dask; install sipreg with its 'dask' extra")
    from distributed import Client

    with nullcontext() if scheduler is None else Client(scheduler):
        yield Folder(path, reading)


def _read_partition(
    readers: dict[str, _Reader], empty: Any, path: str, reading: ReadOptions, part: Any, index: int
) -> Any:
    return (
        _complete_rows(readers, _table(part, f"{path}, partition {index}", reading)) if len(part) else empty
    )


def _respelled(spellings: dict[str, str | None], _: Table, column: Column) -> pl.Series:
    levels = column.stripped().replace_strict(spellings, default=None, return_dtype=pl.String)
    return levels.alias(column.name)


def _complete_rows(readers: dict[str, _Reader], table: Table) -> Any:
    """The rows with no empty cell, as a pandas frame."""
    columns = [read(table, table.column(name)) for name, read in readers.items()]
    return pl.DataFrame(columns).drop_nulls().to_pandas()


def _on_partition(
    work: _Work[_Result], model: ProcessRegressor, part: Any, index: int, path: str, reading: ReadOptions
) -> _Result | None:
    return work(model, _table(part, f"{path}, partition {index}", reading), index) if len(part) else None


def _table(part: Any, source: str, reading: ReadOptions) -> Table:
    return typed_table(pl.from_pandas(part), source, reading)
