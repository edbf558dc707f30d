"""A fitted model's features as the columns of a table, whether or not it was fitted with names."""

from typing import TYPE_CHECKING, Any

import polars as pl

from sipreg.arrays import Array

if TYPE_CHECKING:
    from sipreg import ProcessRegressor


def has_names(model: "ProcessRegressor") -> bool:
    return hasattr(model, "feature_names_in_")


def feature_names(model: "ProcessRegressor") -> list[str]:
    if has_names(model):
        return list(model.feature_names_in_)
    return [default_name(index) for index in range(model.n_features_in_)]


def default_name(index: int) -> str:
    return f"x{index + 1}"


def as_queries(model: "ProcessRegressor", points: Array) -> Any:
    """(M, D) points in the form that the model was fitted on."""
    return pl.DataFrame(points, schema=feature_names(model), orient="row") if has_names(model) else points
