"""A cheap look at a stationary fit for signs of a local scale. Only then is the search worth its time.

The signs are sums of α over half-planes and over small neighbourhoods: the score tests of a step and of a bump.
Each row of `orders` lists sites so that its prefixes are such sets.
"""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from sipreg.arrays import TINY, Array, Indices, Mask
from sipreg.covariances.learned import Learned
from sipreg.data import Observations, Query, Sites
from sipreg.inference import Fit, Model
from sipreg.linalg import matmul
from sipreg.selection.local.cells import Spot
from sipreg.selection.local.scores import Scores

_SIZES = np.array([2, 4, 8, 16])  # Of the neighbourhoods.
_DIRECTIONS = np.column_stack([turn(np.arange(16) * np.pi / 16) for turn in (np.cos, np.sin)])
_VERIFIED = 12  # The largest sums of each kind get their exact variance.
_BUMP_SIZES = (0.6, 2.0)  # Squared widths of the bumps that are tested, in squared radii of a neighbourhood.
# By which a log likelihood ratio must exceed the log of the number of sites.
_EXACT_MARGINS = (1.9, 3.0)  # For rows, by the number of features.
_BUMP_MARGIN, _STEP_MARGIN, _ENERGY_MARGIN = 5.0, 1.8, 3.0  # For cells.
_ROWS_PER_CELL, _FEWEST_CELLS, _MOST_CELLS = (16, 8), 400, (512, 8192)
_ADAPTATION = 6.5  # In log likelihood. Stationary rows gain as much in one fit of thirty.
_DOF_PER_STRETCH, _MOST_STRETCHES, _LEAP_CHANCE = 4.0, 8.0, 0.025
_MOST_REFITTED = 400
_GENTLE_EDF, _GENTLE_EDF_PER_ROW = 25.0, 0.3
_TRIM = 9.0  # The most that one square counts toward a variance, in mean squares.


def screen(fit: Fit) -> list[Spot] | None:
    """None if nothing stands out. Otherwise any places that deserve a close look."""
    if fit.model.solver != "dense":
        return _screen_cells(fit)
    if _is_gentle(fit) or (plain := _plain(fit.model)) is None:
        return _screen_rows(fit)
    observations = fit.solver.observations.rescaled(1 / fit.noise_factors(fit.solver.observations.sites))
    sample = observations.sample(_MOST_REFITTED)
    unadapted = Fit(plain, sample)
    if sample is observations:
        adapted, spots = fit, _screen_rows(unadapted)
    else:
        adapted, spots = Fit(fit.model, sample), _screen_rows(fit)
    if spots is None and adapted.log_likelihood > unadapted.log_likelihood + _ADAPTATION:
        return []
    return spots


def _is_gentle(fit: Fit) -> bool:
    """Whether a surface is too simple for its warps to be hiding detail. They often help a smooth one."""
    rows, features = fit.solver.observations.sites.points.shape
    return features > 1 and fit.edf < min(_GENTLE_EDF, _GENTLE_EDF_PER_ROW * rows)


def _plain(model: Model) -> Model | None:
    """Without its warps, product amplitude and varying noise, which can hide a local scale. None if it has none."""
    covariance = model.covariance
    if not isinstance(covariance, Learned):
        return None
    if not (model.noise_field or covariance.warp.bends.any() or covariance.amplitude_slopes.any()):
        return None
    zeros = np.zeros_like(covariance.amplitude_slopes)
    covariance = replace(covariance, warp=replace(covariance.warp, bends=zeros), amplitude_slopes=zeros)
    return replace(model, covariance=covariance, noise_field=None)


def _screen_rows(fit: Fit) -> list[Spot] | None:
    points, scores = fit.solver.observations.sites.points, Scores(fit)
    halves = _likely_steps(points, scores.alpha)
    centres, squares, reaches = _likely_bumps(points, scores.alpha)
    bumps = [np.exp(-np.minimum(squares / (size * reaches), 50)) for size in _BUMP_SIZES]
    limit = 2 * (np.log(len(points)) + _EXACT_MARGINS[points.shape[1] - 1])
    if not (high := scores(np.vstack([halves, *bumps])) ** 2 > limit).any():
        return [] if _leaps(points, scores.means, fit.edf) else None
    chosen = high[len(halves) :].reshape(len(bumps), -1).any(axis=0)
    return [*map(Spot, centres[chosen], np.sqrt(reaches[chosen]))]


def _likely_steps(points: Array, alpha: Array) -> Mask:
    """(K, N): the half-planes with the largest sums."""
    places = _projections(points)
    orders = places.argsort(axis=1)
    ascending = np.take_along_axis(places, orders, axis=1)
    steps = np.abs(alpha[orders].cumsum(axis=1))[:, :-1]
    # In a rough fit to one feature, the sum's variance is inverse to the gap.
    kinds = [steps, steps * np.sqrt(np.diff(ascending))] if points.shape[1] == 1 else [steps]
    rows, ends = np.divmod(np.concatenate([_largest(kind) for kind in kinds]), len(points) - 1)
    return places[rows] <= ascending[rows, ends][:, None]


def _likely_bumps(points: Array, alpha: Array) -> tuple[Array, Array, Array]:
    """The neighbourhoods with the largest sums: centres (K, D), squared distances (K, N) and squared radii (K, 1)."""
    orders = _neighbourhoods(points)
    sums = alpha[orders].cumsum(axis=1)[:, _SIZES - 1]
    rows, sizes = np.divmod(_largest(sums**2 / (np.square(sums).mean(axis=0) + TINY)), len(_SIZES))
    inside = np.arange(_SIZES[-1]) < _SIZES[sizes, None]
    centres = np.einsum("kj,kjd->kd", inside, points[orders[rows]]) / _SIZES[sizes, None]
    squares = cdist(centres, points, "sqeuclidean")
    reaches = (np.take_along_axis(squares, orders[rows], axis=1) * inside).max(axis=1, keepdims=True)
    return centres, squares, reaches


def _leaps(points: Array, means: Array, edf: float) -> bool:
    """Whether the squared slope of a fit to one feature gathers in one stretch or gap, by Fisher's g test."""
    if points.shape[1] > 1:
        return False
    order, stretches = points[:, 0].argsort(), min(edf / _DOF_PER_STRETCH, _MOST_STRETCHES)
    x, rises = points[order, 0], np.diff(means[order])
    energies = np.append(0.0, np.cumsum(rises**2 / np.diff(x)))
    ends = np.minimum(x.searchsorted(x + np.ptp(x) / stretches), len(x) - 1)
    share = (energies[ends] - energies).max() / (energies[-1] + TINY)
    return bool(stretches > 2 and stretches * (1 - share) ** (stretches - 1) < _LEAP_CHANCE)


def _screen_cells(fit: Fit) -> list[Spot] | None:
    """Beside bumps and steps, this looks for neighbourhoods whose residuals are larger than elsewhere."""
    totals, values, points = _cells(fit.solver.observations)
    if len(points) <= _SIZES[-1]:
        return []
    means = fit.conditional.mean(Query(Sites(points)), fit.weights)
    residuals = (values - means) * np.sqrt(totals)
    orders = _neighbourhoods(points)
    bumps = _surprises(residuals[orders].cumsum(axis=1)[:, [0, *_SIZES - 1]]).max(axis=1)
    energies = np.maximum(2 * _surprises(residuals)[orders].mean(axis=1), 1.0)
    energies = _SIZES[-1] / 2 * (energies - 1 - np.log(energies))
    alpha = residuals * np.sqrt(totals)
    alpha -= totals * alpha.sum() / totals.sum()
    steps = _surprises(alpha[_projections(points).argsort()].cumsum(axis=1).ravel())
    rows, chance = _largest(bumps), np.log(len(points))
    near = points[orders[rows[bumps[rows] > chance + _BUMP_MARGIN], :3]]
    spots = [Spot(own[0], np.abs(own[2] - own[0]).max(keepdims=True)) for own in near]
    wider = steps.max() > chance + _STEP_MARGIN or energies.max() > chance + _ENERGY_MARGIN
    return spots if spots or wider or _leaps(points, means, fit.edf) else None


def _surprises(sums: Array) -> Array:
    """z²/2, with each column's variance taken from itself."""
    squares = np.square(sums)
    return squares / (np.minimum(squares, _TRIM * squares.mean(axis=0)).mean(axis=0) + TINY) / 2


def _cells(observations: Observations) -> tuple[Array, Array, Array]:
    """The precisions, mean values and centroids of runs of sorted rows, or of the squares of a grid."""
    size, features = observations.sites.points.shape
    count = min(max(size // _ROWS_PER_CELL[features - 1], _FEWEST_CELLS), _MOST_CELLS[features - 1], size)
    if features == 1:
        x, values, noise = observations.ascending
        starts, weights = np.arange(count) * size // count, 1 / noise
        sums = [np.add.reduceat(column, starts) for column in (weights, weights * values, weights * x)]
    else:
        points, weights, side = observations.sites.points, 1 / observations.noise, int(np.sqrt(count))
        places = np.clip((points + 0.5) * side, 0, side - 1).astype(np.intp)
        labels = places[:, 0] * side + places[:, 1]
        columns = weights, weights * observations.values, *(weights * points.T)
        sums = [np.bincount(labels, column).astype(float) for column in columns]
    totals, *others = np.array(sums)[:, sums[0] > 0]
    return totals, others[0] / totals, np.column_stack(others[1:]) / totals[:, None]


def _projections(points: Array) -> Array:
    """(directions, N)"""
    return points.T if points.shape[1] == 1 else matmul(_DIRECTIONS, points.T)


def _neighbourhoods(points: Array) -> Indices:
    if points.shape[1] == 1:
        order = points[:, 0].argsort()
        rising, falling = (sliding_window_view(own, _SIZES[-1]) for own in (order, order[::-1]))
        return np.vstack([rising, falling[: _SIZES[-1]]])
    return KDTree(points).query(points, _SIZES[-1])[1]


def _largest(numbers: Array) -> Indices:
    return numbers.argpartition(-_VERIFIED, axis=None)[-_VERIFIED:]
