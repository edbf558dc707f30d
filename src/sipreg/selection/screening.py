"""Find features along which the target changes quickly. A search that starts smooth would take that for noise."""

import numpy as np

from sipreg.arrays import Array
from sipreg.data import Observations

_FEWEST_ROWS = 25
_SLOW_LAG = 1 / 12  # Of the rows.
_SIGNIFICANT = 3.0  # Standard errors.
_FADED = 0.6  # A strong, slow effect loses some correlation too, but keeps more than this share.


def quick_lengths(observations: Observations) -> Array | None:
    """(D,): each such feature's correlation length, and infinity for the others. None if there is none.

    With the rows sorted by a quick feature, neighbours are far more alike than rows somewhat apart.
    """
    values = observations.sites.is_value
    points, targets = observations.sites.points[values], observations.values[values]
    size = len(targets)
    if size < _FEWEST_ROWS:
        return None
    order = points.argsort(axis=0)
    ascending, targets = np.take_along_axis(points, order, axis=0), (targets - targets.mean())[order]
    lags = np.unique(np.geomspace(1, max(_SLOW_LAG * size, 4), 10).round().astype(int))
    correlations = np.array(
        [np.einsum("nd,nd->d", targets[lag:], targets[:-lag]) / (size - lag) for lag in lags]
    )
    correlations /= np.square(targets[:, 0]).mean() or 1.0

    quick = correlations[0] - np.maximum(correlations[-1], 0) > _SIGNIFICANT / np.sqrt(size)
    quick &= correlations[-1] < _FADED * correlations[0]
    quick &= np.count_nonzero(np.diff(ascending, axis=0) > 1e-9, axis=0) > size / 2  # Ties have no order.
    if not quick.any():
        return None
    halved = np.where(
        (fallen := correlations < correlations[0] / 2).any(axis=0), lags[fallen.argmax(axis=0)], lags[-1]
    )
    spacings = (ascending[3 * size // 4] - ascending[size // 4]) / (size / 2)
    return np.where(quick, 2 * halved * spacings, np.inf)
