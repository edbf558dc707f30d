"""Where the data lie."""

from functools import cached_property

import numpy as np
from scipy.linalg import svd

from sipreg.arrays import Array, Mask
from sipreg.data.sites import Query
from sipreg.data.ties import RESOLUTION
from sipreg.linalg import matmul

MAP_FEATURES = 3
"""With at most so many features, rows are a map: they fill their space. With more they are a table."""
_SPARE_ROWS = 3  # Beyond the features' rank, before a dependence among them is more than a lack of rows.


class Extent:
    """The box of some points, and their principal axes within it."""

    def __init__(self, points: Array) -> None:
        self._points = points
        self.low, self.high, self._centre = points.min(axis=0), points.max(axis=0), points.mean(axis=0)
        self._widths = np.where(self.high > self.low, self.high - self.low, 1.0)
        standard = (points - self._centre) / self._widths
        _, strengths, axes = svd(standard, full_matrices=len(points) < points.shape[1], check_finite=False)
        self._axes = axes.T / self._widths[:, None]
        self._spreads = np.append(strengths / np.sqrt(len(points)), np.zeros(len(axes) - len(strengths)))

    def outside(self, points: Array) -> Mask:
        """Beyond the box, or of greater leverage than any row, as beside a band of correlated features."""
        margins = RESOLUTION * self._widths
        beyond = (points < self.low - margins) | (points > self.high + margins)
        return beyond.any(axis=1) | (self._leverages(points) > self._most_leverage * (1 + 1e-6))

    def departures(self, query: Query) -> Array | None:
        """(M, axes): the coordinates, in ranges, along the axes on which the data never vary. None if none."""
        if not (axes := self._unvaried_axes).size:
            return None
        sites = query.sites
        offsets = sites.points - self._centre
        if sites.orders is not None:
            total = sites.orders.sum(axis=1, keepdims=True)
            offsets = np.where(total == 0, offsets, sites.orders * (total == 1))
        coordinates = matmul(offsets, axes)
        coordinates[np.abs(coordinates) < 100 * RESOLUTION] = 0.0
        return coordinates if query.weights is None else matmul(query.weights, coordinates)

    def _leverages(self, points: Array) -> Array:
        whitened = matmul(points - self._centre, self._axes / (self._spreads + 10 * RESOLUTION))
        return np.einsum("nd,nd->n", whitened, whitened)

    @cached_property
    def _most_leverage(self) -> float:
        return float(self._leverages(self._points).max())

    @cached_property
    def _unvaried_axes(self) -> Array:
        flat = self._spreads < 10 * RESOLUTION
        if len(self._points) < np.count_nonzero(~flat) + 1 + _SPARE_ROWS:
            return np.eye(len(flat))[:, self.high == self.low]
        return self._axes[:, flat]
