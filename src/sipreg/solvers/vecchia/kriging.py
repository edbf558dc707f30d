"""Noise-free kriging of many targets, each on its own few neighbours: f = b·f(neighbours) + √d z.

A group is a target's neighbours and then the target. Some neighbours are pivots, which take up the flat
terms. Any member, less its polynomial interpolant on the pivots, is then a contrast with a proper variance.
The targets are the last axis of the large arrays, so that every inner loop is long and vectorises.

groups    (T, G) indices of sites, with −1 for none. The target's is 0, since it need not be a site
lagrange  (G, N₀, T) the weight of each pivot in each member's interpolant
pairs     (G (G + 1) / 2, T) a symmetric matrix for each group: its lower triangle, row by row
"""

from typing import NamedTuple

import numpy as np

from sipreg.arrays import EPSILON, TINY, Array, Indices, Mask, blocks
from sipreg.covariances.polynomials import monomials
from sipreg.covariances.radial import Radial
from sipreg.data import Sites
from sipreg.solvers.threads import compiled
from sipreg.solvers.vecchia.neighbours import Neighbours

_TARGETS_AT_ONCE = 128
_NUGGET = 1e-13  # Of a stationary variance. It bounds the weights of a very smooth covariance.
_LEAST_PIVOT = 1e-7  # Of a monomial, in units of the group's size.
_MOST_UNSPANNED = 1e-5
_REDUNDANT = 1e3 * EPSILON  # A neighbour adds nothing once so little of its covariances' size is left.


class Regression(NamedTuple):
    neighbours: Neighbours
    weights: Array
    """(T, width): b"""
    variances: Array
    """(T,): d"""


class Kriging(NamedTuple):
    """Kriging among some sites."""

    covariance: Radial
    terms: Indices
    """Which of the covariance's flat monomials to reproduce."""
    sites: Sites
    scaled: Array
    """The sites' points in the covariance's metric."""
    crowding: float
    """Two neighbours count as one if they are this much closer to each other than to the target."""

    def regress(self, targets: Sites, neighbours: Neighbours) -> tuple[Regression, Mask]:
        """Also whether each target's neighbours determine its flat terms."""
        groups = np.zeros((len(targets), neighbours.shape[1] + 1), np.intp)
        groups[:, :-1], scaled = neighbours, np.ascontiguousarray(self.covariance.scaled(targets.points))
        weights, variances = np.empty(neighbours.shape), np.empty(len(targets))
        spanned = np.empty(len(targets), bool)
        local_terms, reaches = self._local_terms(groups, targets)
        for block in blocks(len(targets), _TARGETS_AT_ONCE):
            squares = _squared_distances(self.scaled, groups[block], scaled[block])
            _drop_crowded(squares, groups[block], reaches[block], self.crowding)
            pairs = self._covariances(groups[block], targets[block], squares)
            lagrange, pivots = _interpolate(
                local_terms[block], reaches[block], self.covariance.flat_degree, spanned[block]
            )
            sizes = _contrast(pairs, lagrange, pivots)
            _factorise(pairs, sizes, groups[block])
            _back_substitute(pairs, lagrange, pivots, weights[block])
            variances[block] = np.maximum(pairs[-1], EPSILON * sizes[-1] + TINY)
        return Regression(neighbours, weights, variances), spanned

    def _local_terms(self, groups: Indices, targets: Sites) -> tuple[Array, Array]:
        """(T, G, N₀) monomials about each target, and (T, G) distances from it: ∞ for what cannot be a pivot."""
        offsets, reaches, radii = _local_offsets(
            self.sites.points, groups, targets.points, 2 * len(self.terms)
        )
        orders = self._members(groups, targets).orders if self._has_orders(targets) else None
        terms = monomials(Sites(offsets.reshape(groups.size, -1), orders), self.covariance.flat_degree)
        terms = terms.take(self.terms, axis=1).reshape(*groups.shape, len(self.terms))
        if orders is not None:
            totals = orders.sum(axis=1).reshape(groups.shape)
            terms /= (radii[:, None] ** totals)[:, :, None]
            reaches[totals > 0] = np.inf
        return terms, reaches

    def _has_orders(self, targets: Sites) -> bool:
        return self.sites.orders is not None or targets.orders is not None

    def _members(self, groups: Indices, targets: Sites) -> Sites:
        """Those of each group in turn."""
        points = self.sites.points[groups]
        orders = np.zeros(points.shape, np.intp) if self.sites.orders is None else self.sites.orders[groups]
        points[:, -1], orders[:, -1] = targets.points, 0 if targets.orders is None else targets.orders
        return Sites(points.reshape(groups.size, -1), orders.reshape(groups.size, -1))

    def _covariances(self, groups: Indices, targets: Sites, squares: Array) -> Array:
        pairs = self.covariance.profile(squares)
        if self.covariance.constant:
            pairs += self.covariance.constant
        pairs[np.arange(1, groups.shape[1] + 1).cumsum() - 1] *= 1 + _NUGGET
        if not self._has_orders(targets):
            return pairs
        members = self._members(groups, targets)[np.arange(groups.size).reshape(groups.shape).T.ravel()]
        points = members.points.reshape(*groups.T.shape, -1)
        kinds, orders = np.empty(groups.T.shape, np.intp), []
        for kind, (places, order) in enumerate(members.by_order()):
            kinds.flat[places] = kind
            orders.append(order)
        rows, columns = np.tril_indices(groups.shape[1])
        origin = np.zeros((1, points.shape[2]))
        for row_kind, row_order in enumerate(orders):
            for column_kind, column_order in enumerate(orders):
                if row_order or column_order:
                    pair, target = np.nonzero((kinds == row_kind)[rows] & (kinds == column_kind)[columns])
                    offsets = points[columns[pair], target] - points[rows[pair], target]
                    pairs[pair, target] = self.covariance.block(origin, offsets, row_order, column_order)[0]
        return pairs


@compiled
def _pair(row: int, column: int) -> int:
    return row * (row + 1) // 2 + column


@compiled
def _local_offsets(points: Array, groups: Indices, targets: Array, near: int) -> tuple[Array, Array, Array]:
    """Offsets from the targets and their lengths (at least 1), in radii that hold the `near` first neighbours."""
    count, size = groups.shape
    offsets, reaches = np.zeros((count, size, points.shape[1])), np.full((count, size), np.inf)
    radii = np.zeros(count)
    for t in range(count):
        for j in range(size - 1):
            if groups[t, j] >= 0:
                reaches[t, j] = 0.0
                for d in range(points.shape[1]):
                    offsets[t, j, d] = points[groups[t, j], d] - targets[t, d]
                    reaches[t, j] = max(reaches[t, j], abs(offsets[t, j, d]))
                if j <= near:
                    radii[t] = max(radii[t], reaches[t, j])
        radii[t] = radii[t] or 1.0
        shrink = 1 / radii[t]
        for j in range(size - 1):
            reaches[t, j] = max(reaches[t, j] * shrink, 1.0)
            for d in range(points.shape[1]):
                offsets[t, j, d] *= shrink
    return offsets, reaches, radii


@compiled
def _squared_distances(points: Array, groups: Indices, targets: Array) -> Array:
    count, size = groups.shape
    coordinates = np.empty((size, points.shape[1], count))
    for t in range(count):
        for j in range(size):
            for d in range(points.shape[1]):
                coordinates[j, d, t] = points[groups[t, j], d] if j < size - 1 else targets[t, d]
    pairs = np.zeros((_pair(size, 0), count))
    for j in range(size):
        for k in range(j):
            pair = _pair(j, k)
            for d in range(points.shape[1]):
                for t in range(count):
                    pairs[pair, t] += (coordinates[j, d, t] - coordinates[k, d, t]) ** 2
    return pairs


@compiled
def _drop_crowded(squares: Array, groups: Indices, reaches: Array, crowding: float) -> None:
    """Leave out the later of two crowded neighbours. Their weights would be huge, and magnify every error."""
    count, size = groups.shape
    limits = crowding**2 * squares[_pair(size - 1, 0) :]
    crowded = np.zeros((count, size), np.bool_)
    for j in range(size - 1):
        for k in range(j):
            pair, close = _pair(j, k), 0
            for t in range(count):
                close += squares[pair, t] < limits[j, t]
            for t in range(count if close else 0):
                if squares[pair, t] < limits[j, t] and min(groups[t, j], groups[t, k]) >= 0:
                    crowded[t, j if groups[t, j] > groups[t, k] else k] = True
    for t in range(count):
        for j in range(size - 1):
            if crowded[t, j]:
                groups[t, j], reaches[t, j] = -1, np.inf


@compiled
def _interpolate(terms: Array, reaches: Array, degree: int, spanned: Mask) -> tuple[Array, Indices]:
    """Gauss–Jordan elimination of the monomials, which gives `lagrange` and the (N₀, T) pivots.

    Near pivots are preferred, as far ones would drown the near contrasts in rounding. A monomial that
    vanishes on the neighbours is left out.
    """
    count, size, rank = terms.shape
    lagrange, pivots = np.empty((size, rank, count)), np.zeros((rank, count), np.intp)
    basis, discounts = np.empty((rank, size)), np.empty(size)
    for t in range(count):
        spanned[t], target_size = True, 0.0
        for j in range(size):
            discounts[j] = 1 / reaches[t, j]
            for _ in range(degree):
                discounts[j] /= reaches[t, j]
        for p in range(rank):
            target_size = max(target_size, abs(terms[t, -1, p]))
            for j in range(size):
                basis[p, j] = terms[t, j, p]
        for p in range(rank):
            pivot, best = 0, 0.0
            for j in range(size - 1):
                merit = abs(basis[p, j]) * discounts[j]
                if merit > best and merit * reaches[t, j] > _LEAST_PIVOT:
                    pivot, best = j, merit
            if not best and abs(basis[p, -1]) > _MOST_UNSPANNED * target_size:
                spanned[t] = False
            pivots[p, t], inverse = pivot, 1 / basis[p, pivot] if best else 0.0
            for j in range(size):
                basis[p, j] *= inverse
            basis[p, pivot] = best > 0
            for q in range(rank):
                factor = basis[q, pivot] * (q != p)
                for j in range(size):
                    basis[q, j] -= factor * basis[p, j]
        for p in range(rank):
            for j in range(size):
                lagrange[j, p, t] = basis[p, j]
    return lagrange, pivots


@compiled
def _contrast(pairs: Array, lagrange: Array, pivots: Indices) -> Array:
    """Turn the members' covariances into their contrasts'. Gives the (G, T) size of what each variance sums."""
    size, rank, count = lagrange.shape
    with_pivots = np.empty((size, rank, count))
    for j in range(size):
        for p in range(rank):
            for t in range(count):
                with_pivots[j, p, t] = pairs[_pair(max(j, pivots[p, t]), min(j, pivots[p, t])), t]
    among_pivots = np.empty((rank, rank, count))
    for p in range(rank):
        for q in range(rank):
            for t in range(count):
                among_pivots[p, q, t] = with_pivots[pivots[p, t], q, t]

    sizes = np.empty((size, count))
    for j in range(size):
        for t in range(count):
            sizes[j, t] = abs(pairs[_pair(j, j), t])
        for p in range(rank):
            for t in range(count):
                sizes[j, t] += 2 * abs(lagrange[j, p, t] * with_pivots[j, p, t])
            for q in range(rank):
                for t in range(count):
                    term = lagrange[j, q, t] * among_pivots[p, q, t]
                    with_pivots[j, p, t] -= term / 2
                    sizes[j, t] += abs(lagrange[j, p, t] * term)
        for k in range(j + 1):
            pair = _pair(j, k)
            for p in range(rank):
                for t in range(count):
                    pairs[pair, t] -= (
                        lagrange[j, p, t] * with_pivots[k, p, t] + lagrange[k, p, t] * with_pivots[j, p, t]
                    )
    return sizes


@compiled
def _factorise(pairs: Array, sizes: Array, groups: Indices) -> None:
    """Cholesky in place, with the inverse on the diagonal: 0 for a redundant neighbour. The last entry is d."""
    size, count = sizes.shape
    totals = np.empty(count)
    for j in range(size):
        row = _pair(j, 0)
        for k in range(j + 1):
            above = _pair(k, 0)
            for t in range(count):
                totals[t] = pairs[row + k, t]
            for i in range(k):
                for t in range(count):
                    totals[t] -= pairs[row + i, t] * pairs[above + i, t]
            if k < j:
                for t in range(count):
                    pairs[row + k, t] = totals[t] * pairs[above + k, t]
        for t in range(count):
            useful = groups[t, j] >= 0 and totals[t] > _REDUNDANT * sizes[j, t]
            pairs[row + j, t] = totals[t] if j == size - 1 else 1 / np.sqrt(totals[t]) if useful else 0.0


@compiled
def _back_substitute(pairs: Array, lagrange: Array, pivots: Indices, weights: Array) -> None:
    """Regress the target's contrast on the others, and write that as weights on the neighbours."""
    size, rank, count = lagrange.shape
    slopes = pairs[_pair(size - 1, 0) :]
    for j in range(size - 2, -1, -1):
        row = _pair(j, 0)
        for t in range(count):
            slopes[j, t] *= pairs[row + j, t]
        for k in range(j):
            for t in range(count):
                slopes[k, t] -= slopes[j, t] * pairs[row + k, t]
        for p in range(rank):
            for t in range(count):
                lagrange[size - 1, p, t] -= slopes[j, t] * lagrange[j, p, t]
    for t in range(count):
        for j in range(size - 1):
            weights[t, j] = slopes[j, t]
        for p in range(rank):
            weights[t, pivots[p, t]] += lagrange[size - 1, p, t]
