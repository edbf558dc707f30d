"""A fitted model's features as the columns of a table, whether or not it was fitted with names.

points  (M, D), coded as `X_train_` is: a date in days since 1970, and a category by its level's position
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from sipreg.arrays import Array, Indices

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


def feature_index(model: "ProcessRegressor", feature: int | str) -> int:
    names = feature_names(model)
    if feature not in (*names, *range(len(names))):
        raise ValueError(f"The model has no feature {feature!r}; it has {', '.join(names)}.")
    return names.index(feature) if isinstance(feature, str) else feature


def levels_of(model: "ProcessRegressor", feature: int) -> list[str]:
    """Empty unless the feature is a category."""
    return model.categories_.get(feature_names(model)[feature], [])


def level_order(levels: list[str]) -> Indices:
    """The positions of levels in the order to show them: rising if all are numbers, and else as they are."""
    numbers = pl.Series(levels).cast(pl.Float64, strict=False)
    return np.arange(len(levels)) if numbers.has_nulls() else numbers.to_numpy().argsort()


def target_names(model: "ProcessRegressor") -> list[str]:
    return [single.target_name_ or f"y{index + 1}" for index, single in enumerate(model.estimators_)]


def training_points(model: "ProcessRegressor") -> Array:
    """`X_train_`, with longitudes that run on without a break, past 180 if the sites straddle the date line."""
    if model.coordinates_ is None:
        return model.X_train_
    points = model.X_train_.copy()
    longitudes = points[:, model.coordinates_[0]]
    around = np.unique(longitudes % 360)
    gaps = np.diff(around, prepend=around[-1] - 360)
    if np.ptp(longitudes) > max(180, 420 - gaps.max()):  # A gain of under 60° is not worth a shifted world.
        west = (around[gaps.argmax()] + 180) % 360 - 180
        longitudes -= 360 * np.floor((longitudes - west + 1e-9) / 360)
        longitudes -= 360 * (longitudes.max() > 360)
    return points


def commonest(codes: Array) -> int:
    """The level that a category has most often."""
    return int(np.bincount(codes.astype(int)).argmax())


def as_queries(model: "ProcessRegressor", points: Array) -> Any:
    """The points in the form that the model takes."""
    columns = []
    for feature, values in enumerate(points.T):
        levels = levels_of(model, feature)
        columns.append(pl.Series(levels).gather(values.astype(int)) if levels else pl.Series(values))
    return columns_as_queries(model, columns)


def columns_as_queries(model: "ProcessRegressor", columns: list[pl.Series]) -> Any:
    """One column for each feature, with categories by level, in the form that the model takes."""
    frame = pl.DataFrame(dict(zip(feature_names(model), columns, strict=True)))
    return frame if has_names(model) else frame.to_numpy()
