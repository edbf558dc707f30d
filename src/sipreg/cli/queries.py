"""The rows to predict, block by block, and how a table supplies them."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from sipreg import ProcessRegressor
from sipreg.arrays import Array, blocks
from sipreg.cli.terminal import count
from sipreg.tables import Column, Table
from sipreg.tables.features import feature_names, has_names

BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class Block:
    carried: list[pl.Series]  # The cells that go to the output as they are.
    points: Array  # NaN where a cell is empty.
    noise_std: Array | None = None


@dataclass(frozen=True)
class Queries:
    headers: list[str]  # Of the carried columns.
    rows: int
    blocks: Iterator[Block]
    notes: tuple[str, ...] = ()


def table_queries(model: ProcessRegressor, table: Table, noise_column: str | None) -> Queries:
    """Every cell is checked here, before anything is predicted."""
    names = feature_names(model)
    columns = [table.column(name) for name in names] if has_names(model) else _unnamed_features(names, table)
    values = [
        table.days(column) if name in model.date_features_ else table.numbers(column)
        for name, column in zip(names, columns, strict=True)
    ]
    points = pl.DataFrame(dict(zip(names, values, strict=True)))
    noise_std = None if noise_column is None else table.amounts(table.column(noise_column))
    complete = (points if noise_std is None else points.filter(noise_std.is_not_null())).drop_nulls()
    incomplete = len(table) - len(complete)
    notes = [f"No prediction for {count(incomplete, 'row')} with an empty cell."] if incomplete else []
    carried = [column.writable_cells() for column in table.columns]
    parts = (
        Block(
            [cells[part] for cells in carried],
            points[part].to_numpy(),
            None if noise_std is None else noise_std[part].to_numpy(),
        )
        for part in blocks(len(table), BLOCK_ROWS)
    )
    return Queries([column.header for column in table.columns], len(table), parts, (*table.notes, *notes))


def _unnamed_features(names: list[str], table: Table) -> list[Column]:
    """For a model fitted on arrays: the columns with the stand-in names, or else all of them in order."""
    if all(table.matching(name) for name in names):
        return [table.column(name) for name in names]
    columns = [column for column in table.columns if column.is_named()]
    if len(columns) != len(names):
        raise ValueError(
            f"the model has {count(len(names), 'feature')} without names, and {table.source} has "
            f"{count(len(columns), 'column')}; keep only the features, or call them {', '.join(names)}"
        )
    return columns
