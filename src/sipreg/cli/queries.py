"""The rows to predict, block by block, and how a table supplies them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sipreg import ProcessRegressor
from sipreg.arrays import blocks
from sipreg.cli.terminal import count, listing
from sipreg.tables import Column, Table, name_key
from sipreg.tables.categories import matched_levels, switch_as_digits
from sipreg.tables.features import feature_names, has_names, levels_of

BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class Block:
    carried: list[pl.Series]  # The cells that go to the output as they are.
    features: list[pl.Series]  # Numbers, day numbers or levels; null where a cell is empty.
    noise_std: pl.Series | None = None


@dataclass(frozen=True)
class Queries:
    headers: list[str]  # Of the carried columns.
    rows: int
    blocks: Iterator[Block]
    notes: tuple[str, ...] = ()


def table_queries(model: ProcessRegressor, table: Table, noise_column: str | None) -> Queries:
    """Every cell is checked here, before anything is predicted."""
    features, notes = read_features(model, table)
    noise_std = None if noise_column is None else table.amounts(table.column(noise_column))
    if incomplete := len(table) - int(is_complete([*features, noise_std]).sum()):
        notes.append(f"No prediction for {count(incomplete, 'row')} with an empty cell.")
    carried = [column.writable_cells() for column in table.columns]
    parts = (
        Block(
            [cells[part] for cells in carried],
            [values[part] for values in features],
            None if noise_std is None else noise_std[part],
        )
        for part in blocks(len(table), BLOCK_ROWS)
    )
    return Queries([column.header for column in table.columns], len(table), parts, tuple(notes))


def read_features(model: ProcessRegressor, table: Table) -> tuple[list[pl.Series], list[str]]:
    """The model's features as `Block` has them, and notes on the reading."""
    names, features, notes = feature_names(model), [], [*table.notes]
    columns = [table.column(name) for name in names] if has_names(model) else _unnamed_features(names, table)
    for feature, (name, column) in enumerate(zip(names, columns, strict=True)):
        if levels := levels_of(model, feature):
            values = matched_levels(table, column, levels)
            if len(unseen := values.filter(~values.is_in(levels))):
                examples = listing(f"'{level}'" for level in unseen.unique(maintain_order=True))
                notes.append(
                    f"The fit saw no such '{name}' as in {count(len(unseen), 'row')} ({examples}), "
                    "so the band there is wider."
                )
        elif name in model.date_features_:
            values = table.days(column)
        elif table.holds_text(column) and np.isin(model.X_train_[:, feature], (0, 1)).all():
            values = table.numbers(replace(column, cells=switch_as_digits(column)))
        else:
            values = table.numbers(column)
        features.append(values)
    for feature, limit in zip(model.coordinates_ or (), (360, 90), strict=False):
        table.refuse_first(columns[feature], features[feature].abs() > limit, f"is beyond ±{limit}°")
    return features, notes


def is_complete(columns: Sequence[pl.Series | None]) -> pl.Series:
    """Which rows have a value in every column that is given."""
    return pl.select(
        pl.all_horizontal(cells.is_not_null() for cells in columns if cells is not None)
    ).to_series()


def find_feature(model: ProcessRegressor, name: str) -> int | None:
    """The feature called exactly `name` or, failing that, in another letter case or spacing."""
    names = feature_names(model)
    alike = (index for index, known in enumerate(names) if name_key(known) == name_key(name))
    return names.index(name) if name in names else next(alike, None)


def named_feature(model: ProcessRegressor, option: str, name: str) -> int:
    if (feature := find_feature(model, name)) is None:
        raise ValueError(
            f"{option}: the model has no feature '{name}'; it has {', '.join(feature_names(model))}"
        )
    return feature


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
