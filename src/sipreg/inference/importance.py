"""How much each feature matters to the prediction."""

from collections.abc import Callable

import numpy as np

from sipreg.arrays import Array
from sipreg.data import Observations, Query, Sites

_ROWS = 128
_REPLACEMENTS = 4


def feature_importances(mean: Callable[[Query], Array], observations: Observations) -> Array:
    """(D,): Sobol's total effects of the mean, as shares of their sum.

    A feature's is the mean squared change in prediction when its value is replaced by another row's.
    """
    points = observations.sites.points
    rows = observations.sample(_ROWS).sites.points
    rows = rows[np.argsort(np.square(rows).sum(axis=1))]
    # Each row meets values from all over the feature's range, and no two rows meet the same ones.
    offsets = (np.arange(len(rows)) * (np.sqrt(5) - 1) / 2) % 1
    ranks = (
        ((np.arange(_REPLACEMENTS)[:, None] + offsets) / _REPLACEMENTS * len(points)).astype(np.intp).ravel()
    )
    before, effects = mean(Query(Sites(rows))), np.empty(points.shape[1])
    for feature, column in enumerate(points.T):
        moved = np.tile(rows, (_REPLACEMENTS, 1))
        moved[:, feature] = np.sort(column)[ranks]
        effects[feature] = np.mean((mean(Query(Sites(moved))).reshape(_REPLACEMENTS, -1) - before) ** 2)
    return effects / effects.sum() if effects.sum() > 1e-24 else np.zeros_like(effects)
