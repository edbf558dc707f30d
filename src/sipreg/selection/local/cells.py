"""A few hundred cells that stand for many rows: small where the function bends, and large where it does not."""

import heapq
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sipreg.arrays import Array, Indices
from sipreg.covariances.chart import Lens
from sipreg.data import Observations, Sites
from sipreg.data.observations import Repeats
from sipreg.inference import Fit

_NEIGHBOURS = 7
_COARSEST = 3.0  # Times the mean size of a cell.
_BIAS = 0.25  # The squared error of a cell's mean, as a share of the variance that a plane leaves beyond the noise.


class Spot(NamedTuple):
    centre: Array
    widths: Array


def summarise(
    observations: Observations, noise: Array, budget: int, spots: Sequence[Spot | Lens]
) -> Observations:
    """At most `budget` weighted means. `noise` is about each row's variance, in the target's units.

    The cell that a plane fits worst is halved, again and again. Half of the cells gather around any `spots`.
    """
    if len(observations) <= budget:
        return observations
    columns, weights = np.ascontiguousarray(observations.sites.points.T), 1 / observations.noise
    table, ties = np.vstack([columns, observations.values]), count()
    loudness = np.maximum(
        noise * weights / np.median(noise * weights), 1.0
    )  # Loud noise may be unresolved detail.
    needs = np.full(len(noise), 1 / len(noise))
    for spot in spots:
        nearness = (
            1 + np.square((observations.sites.points - spot.centre) / spot.widths).sum(axis=1)
        ) ** -2.0
        needs += nearness / nearness.sum() / len(spots)
    largest = _COARSEST * needs.sum() / budget

    def cell(rows: Indices) -> tuple[float, int, Indices, Array, float]:
        """Its urgency, negated; a tie-breaker; its rows; their mean; and its variance."""
        part, shares = table[:, rows], weights[rows]
        total = shares.sum()
        mean = np.einsum("dn,n->d", part, shares) / total
        excess = alarm = 0.0
        if len(rows) > len(table):
            part -= mean[:, None]
            gram = np.einsum("dn,en->de", part * shares, part)
            slopes = np.linalg.lstsq(gram[:-1, :-1], gram[-1, :-1])[0]
            squares = np.square(part[-1] - np.einsum("d,dn->n", slopes, part[:-1])) / noise[rows]
            expected = len(rows) + 3 * np.sqrt(2 * len(rows))
            excess, alarm = (
                max(total - expected, 0.0) for total in (squares.sum(), squares @ loudness[rows])
            )
        urgency = np.inf if len(rows) > 1 and needs[rows].sum() > largest else alarm + np.log(len(rows))
        return -urgency, next(ties), rows, mean, (1 + _BIAS * excess) / total

    cells = [cell(np.arange(len(observations)))]
    while len(cells) < budget:
        rows = heapq.heappop(cells)[2]
        column = columns[np.ptp(columns[:, rows], axis=1).argmax(), rows]
        low = column <= (column.min() + column.max()) / 2
        for half in (rows[low], rows[~low]):
            heapq.heappush(cells, cell(half))
    means, variances = np.array([cell[3] for cell in cells]), np.array([cell[4] for cell in cells])
    return Observations(Sites(means[:, :-1].copy()), means[:, -1].copy(), variances, Repeats.none(budget))


def without_outliers(cells: Observations) -> Observations:
    """Without those that lie far beyond all their neighbours but one. No lens should form around one or two."""
    points = cells.sites.points
    around = np.sort(cells.values[KDTree(points).query(points, _NEIGHBOURS + 1)[1][:, 1:]])
    low, high = around[:, 1], around[:, -2]
    beyond = np.maximum(cells.values - high, low - cells.values)
    return cells.subset(np.flatnonzero(beyond <= 1.5 * np.maximum(high - low, 1.3 * np.median(high - low))))


def row_noise(fit: Fit, observations: Observations) -> Array:
    """(N,) variances, in the target's units."""
    return (fit.weights @ fit.noise_variances) * fit.noise_factors(observations.sites) * observations.noise
