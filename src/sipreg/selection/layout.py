"""What is read off the features before any search: their spread, their skew, and the target's main direction."""

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.warps import Warp, bend
from sipreg.data import Observations, Sites
from sipreg.linalg import Cholesky, matmul

_MOST_ROWS = 20_000
_SKETCH_ROWS = 128
_EVENING_BENDS = np.arange(-8.0, 9.0)
_RIDGE = 0.05
_UNIFORM_STD = 12**-0.5


class Layout:
    def __init__(self, observations: Observations, *, isotropic: bool) -> None:
        """With `isotropic`, all features keep one common unit."""
        observations = observations.sample(_MOST_ROWS)
        points = observations.sites.points
        self.features, self._isotropic = points.shape[1], isotropic
        ranks = np.linspace(0, len(points) - 1, min(len(points), _SKETCH_ROWS)).round().astype(int)
        self._sketch = np.clip(np.sort(points, axis=0)[ranks] + 0.5, 0, 1)

        # The fixed warp makes each feature as nearly uniform as one bend can.
        candidates = _standardised(bend(self._sketch, _EVENING_BENDS[:, None, None])[0], axis=1)
        agreement = np.einsum(
            "bnd,nd->bd", candidates, _standardised(_mid_ranks(self._sketch), axis=0)
        ) / len(ranks)
        self.fixed_warp = self.warp(
            _EVENING_BENDS[(agreement - 1e-4 * _EVENING_BENDS[:, None] ** 2).argmax(axis=0)]
        )

        values = observations.sites.is_value
        squashed = self.fixed_warp.squashed(points[values])[0]
        targets = _standardised(_mid_ranks(observations.values[values, None]), axis=0)
        gram = matmul(squashed.T, squashed) + _RIDGE * len(squashed) * np.eye(self.features)
        direction = Cholesky(gram).solve(matmul(targets.T, squashed))
        self.direction = direction[0] / (matmul(direction, squashed.T).std() or 1.0)
        """(D,): the combination of squashed features, of variance 1, along which the target's rank rises."""

    def warp(self, bends: Array) -> Warp:
        """`bends` may have leading axes, (..., 1, D), to make several warps at once."""
        bent = bend(self._sketch, bends)[0]
        centre = bent.sum(axis=-2, keepdims=bends.ndim > 1) / len(self._sketch)
        width = np.sqrt(np.square(bent - centre).sum(axis=-2, keepdims=bends.ndim > 1) / len(self._sketch))
        if self._isotropic:
            width[:] = np.sqrt(np.square(width).mean())
        return Warp(bends, centre, np.where(width > 1e-12, width, _UNIFORM_STD))

    def squashed(self, sites: Sites) -> Array:
        """(D, N)"""
        return np.ascontiguousarray(self.fixed_warp.squashed(sites.points)[0].T)


def _mid_ranks(columns: Array) -> Array:
    """Twice the mean rank, so that ties count alike. Values that differ by rounding are ties."""
    ranks = np.empty_like(columns)
    for rank, column in zip(ranks.T, columns.T, strict=True):
        ordered = np.sort(column)
        rank[:] = ordered.searchsorted(column - 1e-9) + ordered.searchsorted(column + 1e-9)
    return ranks


def _standardised(values: Array, axis: int) -> Array:
    centred = values - values.mean(axis=axis, keepdims=True)
    return centred / (np.sqrt(np.square(centred).mean(axis=axis, keepdims=True)) + 1e-9)
