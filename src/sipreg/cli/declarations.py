"""The estimator's parameters that name features, from the options that name columns."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from sipreg.cli.columns import listed_columns
from sipreg.cli.training import TrainingSet
from sipreg.tables import Column

Period = tuple[str | None, str | float]
"""A feature's name, if one is given, and a length or a unit of time."""


def declared_parameters(
    training: TrainingSet, categorical: Sequence[str], coordinates: str | None, periods: Sequence[Period]
) -> dict[str, Any]:
    def feature(option: str, column: Column) -> str:
        if column.name not in training.features.columns:
            known = ", ".join(training.features.columns)
            raise ValueError(f"{option}: '{column.name}' is not among the features, which are {known}")
        return column.name

    table, parameters = training.table, dict[str, Any]()
    categories = [feature("--categorical", column) for column in listed_columns(table, categorical)]
    # Or the library would judge them again.
    categories += training.features.select(pl.col(pl.String)).columns
    if categories:
        parameters["categorical"] = [*dict.fromkeys(categories)]
    if coordinates is not None:
        pair = tuple(feature("--coordinates", column) for column in listed_columns(table, [coordinates]))
        if len(set(pair)) != 2 or len(pair) != 2:
            raise ValueError(f"--coordinates needs two columns, as LONGITUDE,LATITUDE, not '{coordinates}'")
        parameters["coordinates"] = pair
    by_feature: dict[str | None, list[str | float]] = {}
    for name, length in periods:
        by_feature.setdefault(name and feature("--period", table.column(name)), []).append(length)
    if None in by_feature and len(by_feature) > 1:
        raise ValueError("--period: name the feature in each, as NAME=year, or in none")
    if by_feature:
        parameters["period"] = by_feature.get(None, by_feature)
    return parameters
