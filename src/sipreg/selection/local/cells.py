"""A few hundred cells that stand for many rows: small where the function bends, and large where it does not."""

import heapq
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sipreg.arrays import Array
from sipreg.covariances.chart import Lens
from sipreg.data import Observations, Sites
from sipreg.inference import Fit

_NEIGHBOURS = 7
_COARSEST = 3.0  # Times the mean size of a cell.
_BIAS = 0.25  # The squared error of a cell's mean, as a share of the variance that a plane leaves beyond the noise.


class Spot(NamedTuple):
    centre: Array
    widths: Array


class _Cell(NamedTuple):
    """In a heap, the most urgent to halve comes first."""

    calm: float
    serial: int
    """Breaks ties."""
    table: Array
    """(5 + D, rows): their weights, needs, precisions and quiet precisions, then their points and values."""
    mean: Array
    """(D + 1,): of its points and values."""
    variance: float

    @classmethod
    def of(cls, table: Array, serial: int) -> "_Cell":
        (weights, needs), precisions, rows = table[:2], table[2:4], table[4:]
        mean, size = np.einsum("dn,n->d", rows, weights) / weights.sum(), len(weights)
        excesses = np.zeros(2)
        if size > len(rows):
            squares = np.einsum("kn,n->k", precisions, _off_plane(rows - mean[:, None], weights) ** 2)
            excesses = np.maximum(squares - size - 3 * np.sqrt(2 * size), 0)
        urgency = np.inf if size > 1 and needs.sum() > 1 else excesses[1] + np.log(size)
        return cls(-urgency, serial, table, mean, (1 + _BIAS * excesses[0]) / weights.sum())

    def halves(self) -> tuple[Array, Array]:
        """The tables on either side of the middle of its longest edge."""
        points = self.table[4:-1]
        lows, highs = points.min(axis=1), points.max(axis=1)
        axis = int((highs - lows).argmax())
        low = points[axis] <= (lows[axis] + highs[axis]) / 2
        return self.table.compress(low, axis=1), self.table.compress(~low, axis=1)


def summarise(
    observations: Observations, noise: Array, budget: int, spots: Sequence[Spot | Lens]
) -> Observations:
    """At most `budget` weighted means. `noise` is about each row's variance, in the target's units.

    The cell that a plane fits worst is halved, again and again. Half of the cells gather around any `spots`.
    So few are quickest on the host, whatever the rows' device.
    """
    if len(observations) <= budget:
        return replace(observations, device=None)
    points, weights, serials = observations.sites.points, 1 / observations.noise, count()
    needs = np.full(len(noise), 1 / len(noise))
    for spot in spots:
        nearness = np.square(1 / (1 + np.square((points - spot.centre) / spot.widths).sum(axis=1)))
        needs += nearness / nearness.sum() / len(spots)
    needs *= budget / _COARSEST / needs.sum()
    # Loud noise may be unresolved detail, so it does not excuse a cell from being halved.
    quiet = np.minimum(noise, np.median(noise * weights) / weights)

    table = np.array([weights, needs, 1 / noise, 1 / quiet, *points.T, observations.values])
    cells = [_Cell.of(table, next(serials))]
    while len(cells) < budget:
        for half in heapq.heappop(cells).halves():
            heapq.heappush(cells, _Cell.of(half, next(serials)))
    means, variances = np.array([cell.mean for cell in cells]), np.array([cell.variance for cell in cells])
    return Observations.unrepeated(Sites(means[:, :-1].copy()), means[:, -1].copy(), variances)


def _off_plane(centred: Array, weights: Array) -> Array:
    """The errors of the best plane through (D + 1, rows) points and values."""
    gram = np.einsum("dn,en->de", centred * weights, centred)
    slopes = np.linalg.lstsq(gram[:-1, :-1], gram[-1, :-1])[0]
    return np.einsum("d,dn->n", np.append(slopes, -1), centred)


def without_outliers(cells: Observations) -> Observations:
    """Without those that lie far beyond all their neighbours but one. No lens should form around one or two."""
    points = cells.sites.points
    around = np.sort(cells.values[KDTree(points).query(points, _NEIGHBOURS + 1)[1][:, 1:]])
    low, high = around[:, 1], around[:, -2]
    beyond = np.maximum(cells.values - high, low - cells.values)
    return cells.subset(np.flatnonzero(beyond <= 1.5 * np.maximum(high - low, 1.3 * np.median(high - low))))


def row_noise(fit: Fit, observations: Observations) -> Array:
    """(N,) variances, in the target's units."""
    return fit.noise_variance(observations.sites) * observations.noise
