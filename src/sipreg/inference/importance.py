"""How much each feature matters to the prediction."""

from collections.abc import Callable

import numpy as np

from sipreg.arrays import Array, Indices, members
from sipreg.data import Observations, Query, Sites

_ROWS = 128
_REPLACEMENTS = 4


def feature_importances(mean: Callable[[Query], Array], observations: Observations, owners: Indices) -> Array:
    """(D,): Sobol's total effects of the mean, as shares of their sum.

    A feature's is the mean squared change in prediction when its value is replaced by another row's.
    `owners` gives the feature that each column of the sites encodes.
    """
    points = observations.sites.points
    rows = observations.sample(_ROWS).sites.points
    rows = rows[np.argsort(np.square(rows).sum(axis=1))]
    # Each row meets values from all over the feature's range, and no two rows meet the same ones.
    offsets = (np.arange(len(rows)) * (np.sqrt(5) - 1) / 2) % 1
    quantiles = (np.arange(_REPLACEMENTS)[:, None] + offsets).ravel() / _REPLACEMENTS
    ranks = (quantiles * len(points)).astype(np.intp)
    before, effects = mean(Query(Sites(rows))), np.empty(owners.max() + 1)
    for feature, columns in enumerate(members(owners)):
        moved, values = np.tile(rows, (_REPLACEMENTS, 1)), points[:, columns]
        moved[:, columns] = values[np.einsum("nd,d->n", values, np.sqrt(columns + 2.0)).argsort()[ranks]]
        effects[feature] = np.mean((mean(Query(Sites(moved))).reshape(_REPLACEMENTS, -1) - before) ** 2)
    return effects / effects.sum() if effects.sum() > 1e-24 else np.zeros_like(effects)
