"""Where pictures ask the model: along some features, with the others at typical values."""

from typing import Any

import numpy as np

from sipreg import ProcessRegressor
from sipreg.arrays import Array, Indices
from sipreg.plots import style
from sipreg.tables.features import as_queries, commonest, level_order, levels_of, training_points

_CURVE_POINTS = 400
_MOST_CURVE_POINTS = 1000
_POINTS_PER_PERIOD = 24
_MOST_SEASONAL_POINTS = 3000


def typical_point(model: ProcessRegressor) -> Array:
    """Each feature's mean, or its commonest level."""
    columns = enumerate(training_points(model).T)
    return np.array(
        [commonest(x) if levels_of(model, feature) else x.mean() for feature, x in columns], float
    )


def along(model: ProcessRegressor, varied: dict[int, Any]) -> Any:
    """Queries with these values of some features."""
    points = np.tile(typical_point(model), (max(map(np.size, varied.values())), 1))
    for feature, values in varied.items():
        points[:, feature] = values
    if model.coordinates_:
        points[:, model.coordinates_[0]] %= 360  # A picture's margin may run past a full turn.
    return as_queries(model, points)


def curve_places(model: ProcessRegressor, feature: int) -> Array:
    """Across a feature's data and a little beyond, densely enough for the curve's wiggles."""
    values = model.X_train_[:, feature]
    points = int(np.clip(4 * model.edf_, _CURVE_POINTS, _MOST_CURVE_POINTS))
    margin = 1 / max(model.edf_, 20)  # The more a curve wiggles, the sooner its band flares outside the data.
    x = spaced(model, feature, *style.span(values, margin), points)
    distinct = np.unique(values)
    # An interpolant's band closes at the data.
    return np.union1d(x, distinct) if len(distinct) < points else x


def spaced(model: ProcessRegressor, feature: int, low: float, high: float, points: int) -> Array:
    """At least so many even places, and more where the feature's seasons need them."""
    cycles = (high - low) / min(model.periods_.get(feature, [np.inf]))
    return np.linspace(low, high, max(points, int(min(_POINTS_PER_PERIOD * cycles, _MOST_SEASONAL_POINTS))))


def commonest_levels(model: ProcessRegressor, feature: int, most: int) -> Indices:
    """The positions of as many levels as can be shown, in the order to show them."""
    counts = np.bincount(model.X_train_[:, feature].astype(int))
    order = level_order(levels_of(model, feature))
    return order[np.isin(order, np.argsort(-counts, kind="stable")[:most])]
