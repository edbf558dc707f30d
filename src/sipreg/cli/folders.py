"""A folder of Parquet files as the table to fit or to predict, a partition at a time, through Dask."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from sipreg import ProcessRegressor
from sipreg.cli.terminal import count
from sipreg.cli.training import TrainingSet
from sipreg.tables import ReadOptions, Table
from sipreg.tables.read import typed_table

_SHOWN_ROWS = 10_000


class Folder:
    def __init__(self, path: str, reading: ReadOptions) -> None:
        self._path, self._reading = path, reading
        if not any(file.suffix in (".parquet", ".parq", ".pq") for file in Path(path).rglob("*")):
            raise ValueError(f"{path} is a folder with no .parquet files")
        import dask.dataframe as dd

        self._frame = dd.read_parquet(str(Path(path).resolve()), index=False)

    def head(self) -> Table:
        """Some of the first rows, which show what the columns hold."""
        parts = (part.head(_SHOWN_ROWS, compute=False).compute() for part in self._frame.partitions)
        if (first := next((part for part in parts if len(part)), None)) is None:
            raise ValueError(f"{self._path} has no rows of data")
        return _table(first, self._path, self._reading)

    def fit(self, model: ProcessRegressor, head: TrainingSet) -> list[str]:
        """With the columns that were chosen from the head. Returns notes on the rows left out."""
        if "group" in head.roles:
            raise ValueError("--group does not go with a folder")
        roles = {role: values.name for role, values in head.roles.items()}
        features, targets = head.features.columns, head.targets.columns
        complete = self._frame[[*features, *targets, *roles.values()]].dropna()
        weight, noise_std = (
            complete[roles[role]] if role in roles else None for role in ("weight", "noise_std")
        )
        model.fit(complete[features], complete[targets], weight, noise_std=noise_std)
        lost = len(self._frame) - model.n_rows_
        return [f"Left out {count(lost, 'row')} with an empty cell."] if lost else []

    def map(self, work: Callable[[ProcessRegressor, Table], Any], model: ProcessRegressor) -> Iterator[Any]:
        """The result for each partition, in order."""
        from sipreg.estimators.partitions.predict import on_workers
        from sipreg.estimators.partitions.tasks import in_order, task

        stand_in = on_workers(model)
        return in_order(
            task(_on_table, work, stand_in, part, f"{self._path}, partition {index}", self._reading)
            for index, part in enumerate(self._frame.to_delayed())
        )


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


def _on_table(
    work: Callable[..., Any], model: ProcessRegressor, part: Any, source: str, reading: ReadOptions
) -> Any:
    return work(model, _table(part, source, reading)) if len(part) else None


def _table(part: Any, source: str, reading: ReadOptions) -> Table:
    return typed_table(pl.from_pandas(part), source, reading)
