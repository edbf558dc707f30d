"""Settle a front on all the rows near it: where it lies, how soft it is, and how sure its place is.

J  (N,)  the function above the front less the function below, as both would be at each row
p  (N,)  Φ(g / s), a row's mean rise. The blur s is part real softness and part doubt
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, logsumexp, ndtr

from sipreg.arrays import TINY, Array
from sipreg.covariances.chart import Front, normal_density
from sipreg.data import Observations
from sipreg.linalg import matmul
from sipreg.selection.local.details import curve_terms

_QUANTILES = (np.arange(16) + 0.5) / 16
_MOST_ROWS, _FEWEST_ROWS = 3000, 40
_PLACES = 400
_WIDTHS = np.array([1e-6, 0.25, 0.5, 0.75, 1.0, 1.4])  # Times the width that was found on cells.
_SOFT_COST = 2.0  # In log evidence.
_ZOOMS, _SCORING_STEPS = 4, 30
_BLURS = np.array([0.75, 0.87, 1.0, 1.15])
_OVERLAP = 0.3  # The least width of a step at one offset, in spacings of the offsets.
_NEAR = 12.0  # In blurs.
_SHARP = 1.3  # A blur within this many doubts is all doubt.
_DRAWS, _LEAST_WIDTH = 48, 0.03
_WIDENING = 1.5  # A normal posterior is too sure of a curve, whose true one has hard edges.
_STRAY = 1e-3  # The least chance that a row's value belongs to the other side.
_DAMPING = 0.3
_WRONG_SIDE = 9.0  # A squared z-score, beyond which a row's say is bounded.
_GUARDS = np.mgrid[-0.6:0.6:13j, -0.6:0.6:13j].reshape(2, -1).T
_CLEARANCE = 0.15


class _Near(NamedTuple):
    """Some rows, in the order of their levels g."""

    points: Array
    levels: Array
    rises: Array
    """The values, less the function below."""
    jumps: Array
    noise: Array

    def squares(self, levels: Array) -> Array:
        """χ² for each row of g / s."""
        return np.einsum("kn,n->k", np.square(self.rises - self.jumps * ndtr(levels)), 1 / self.noise)


class FrontRows(NamedTuple):
    observations: Observations
    noise: Array
    """(N,) variances, in the target's units."""
    sides: Callable[[Array], Array]
    """From points, the function below the front and above it."""

    def near(self, front: Front, reach: float) -> _Near:
        points = self.observations.sites.points
        levels = front.levels(points)
        distances, fewest = np.abs(levels), min(_FEWEST_ROWS, len(levels)) - 1
        rows = np.flatnonzero(distances <= max(reach, np.partition(distances, fewest)[fewest]))
        rows = rows[levels[rows].argsort()][:: 1 + len(rows) // _MOST_ROWS]
        below, above = self.sides(points[rows])
        rises = self.observations.values[rows] - below
        return _Near(points[rows], levels[rows], rises, above - below, self.noise[rows])


def settle_step(front: Front, rows: FrontRows) -> Front:
    """With one feature, the posterior of the place is summed over a grid, for each of a few widths."""
    reach = 8 * front.width
    for _ in range(_ZOOMS):
        near = rows.near(front, reach)
        gaps, widths = len(near.levels) - 1, front.width * _WIDTHS
        ranks = np.linspace(0, gaps, 1 + (_PLACES // gaps * gaps or _PLACES))
        edges = np.interp(ranks, np.arange(gaps + 1), near.levels)
        distances = near.levels - (edges[1:] + edges[:-1])[:, None] / 2
        logs = np.log(np.diff(edges) + TINY) - np.array([near.squares(distances / w) for w in widths]) / 2
        best = int((logsumexp(logs, axis=1) - _SOFT_COST * (widths > widths[0])).argmax())
        masses = np.append(0, np.exp(logs[best] - logs[best].max()).cumsum())
        offsets = np.interp(_QUANTILES * masses[-1], masses, edges)
        width, centre = max(widths[best], _OVERLAP * float(np.median(np.diff(offsets)))), offsets.mean()
        jump = float(np.interp(centre, near.levels, near.jumps))
        deviations = np.outer(centre - offsets, [1, 0])
        front = Front(front.surface - [centre, 0], width, front.height, deviations, np.ptp(offsets), jump)
        reach, earlier = 8 * max(width, np.ptp(offsets), np.ptp(edges) / gaps), reach
        if gaps < _PLACES or reach > earlier / 4:
            break
    return front


def settle_curve(front: Front, basis: Array, known: Array, rows: FrontRows, cells: Array) -> Front:
    """The surface moves by `basis` (P, terms) times parameters of prior N(0, I), which start at `known`.
    `cells` are the points on which the front was found.

    Scoring with the variance noise + share · J²p(1 − p) alternates with narrowing s, down to the standard
    deviation of the curve's place or the width that the rows show. `share` is the part of s² that is doubt.
    """
    surface, blur, selected, share = front.surface, front.width, np.inf, 1.0
    guards = _guards(front, cells)
    guard_terms = matmul(basis, guards.T)
    precision = np.eye(len(basis)) + matmul(guard_terms, guard_terms.T)
    pull = guard_terms @ (2 - guards @ surface.ravel()) - known
    for _ in range(_SCORING_STEPS):
        if blur < selected / 2:
            near, selected = rows.near(replace(front, surface=surface), _NEAR * blur), blur
            terms, levels = matmul(basis, curve_terms(near.points)), near.levels
        p, density = ndtr(levels / blur), normal_density(levels / blur) + TINY
        errors, spread = near.rises - near.jumps * p, near.jumps**2 * p * (1 - p)
        variances = np.maximum(near.noise + share * spread, errors**2 / _WRONG_SIDE)
        slopes = near.jumps * density / blur
        weights = slopes**2 / variances
        step, covariance = _regress(precision, pull, terms, weights, slopes * errors / variances)
        step *= min(0.7, blur / (_along(density, (step @ terms) ** 2) + TINY))
        pull, levels = pull - precision @ step, levels + step @ terms
        surface = surface + (step @ basis).reshape(surface.shape)

        doubt = _along(density, _variances(covariance, terms))
        blurs = blur * _BLURS
        blur = max(blurs[near.squares(levels / blurs[:, None]).argmin()], min(doubt, blurs[-1]))
        seen = (errors**2 - near.noise) @ spread / (spread @ spread + TINY)
        share = float(np.clip(max(seen, (doubt / blur) ** 2), 0.0, 1.0))

    width, further = blur * np.sqrt(1 - share), np.sqrt(max(share * blur**2 - doubt**2, 0.0))
    if blur < _SHARP * doubt:
        step, covariance = _propagate(precision, pull, terms, near._replace(levels=levels), weights)
        surface, width, further = surface + (step @ basis).reshape(surface.shape), 0.0, 0.0
    normals = np.random.default_rng(0).standard_normal((_DRAWS // 2, len(basis) + 1))
    draws = _WIDENING * normals[:, 1:] @ np.linalg.cholesky(covariance).T
    deviations = matmul(draws, basis)
    deviations[:, 0] += further * normals[:, 0]
    close = np.abs(levels) < _NEAR * blur / 2
    return Front(
        surface,
        max(width, _LEAST_WIDTH * blur),
        front.height,
        np.vstack([deviations, -deviations]).reshape(-1, *surface.shape),
        float(np.abs(matmul(draws, terms[:, close])).max(initial=blur) + 3 * further),
        float(np.copysign(_along(density, near.jumps**2), near.jumps @ density)),
    )


def _propagate(
    precision: Array, pull: Array, terms: Array, near: _Near, weights: Array
) -> tuple[Array, Array]:
    """The parameters' posterior for a sharp step, by expectation propagation (Minka 2001) from these `weights`."""
    odds = (near.rises - near.jumps / 2) * near.jumps / near.noise
    above, pulls = np.clip(expit(odds), _STRAY, 1 - _STRAY), np.zeros(len(weights))
    for _ in range(_SCORING_STEPS):
        step, covariance = _regress(precision, pull, terms, weights, pulls)
        variances = _variances(covariance, terms)
        others = variances / np.maximum(1 - variances * weights, 1e-3)  # Given the other rows alone.
        moves = others * (step @ terms / variances - pulls)
        z = (near.levels + moves) / np.sqrt(others)
        ratios = (2 * above - 1) * normal_density(z) / (1 - above + (2 * above - 1) * ndtr(z))
        shrinkage = np.clip(ratios * (z + ratios), 0.0, 0.99)
        new = shrinkage / (1 - shrinkage) / others
        pulls += _DAMPING * (new * moves + ratios / np.sqrt(others) / (1 - shrinkage) - pulls)
        weights = weights + _DAMPING * (new - weights)
    return _regress(precision, pull, terms, weights, pulls)


def _regress(
    precision: Array, pull: Array, terms: Array, weights: Array, pulls: Array
) -> tuple[Array, Array]:
    """The mean and covariance of the parameters, from the natural parameters of their prior and of each level."""
    covariance = np.linalg.inv(precision + matmul(terms * weights, terms.T))
    return covariance @ (pull + terms @ pulls), covariance


def _variances(covariance: Array, terms: Array) -> Array:
    return np.einsum("pn,pn->n", matmul(covariance, terms), terms)


def _along(density: Array, squares: Array) -> float:
    """The root mean along the curve."""
    return float(np.sqrt(np.average(squares, weights=density)))


def _guards(front: Front, points: Array) -> Array:
    """Far from the curve g should be the signed distance, give or take half, or it may cross 0 again.

    Each row holds the terms at such a place, over that half.
    """
    above = front.levels(points) > 0
    if above.all() or not above.any():
        return np.empty((0, front.surface.size))
    to_below, to_above = (KDTree(points[side]).query(_GUARDS)[0] for side in (~above, above))
    distances = to_below - to_above
    far = np.abs(distances) > _CLEARANCE
    return (2 * curve_terms(_GUARDS[far]) / distances[far]).T
