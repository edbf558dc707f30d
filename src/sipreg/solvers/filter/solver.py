"""The scale-invariant process of half-integer η is integrated white noise, so two filters solve it exactly.

One runs from the left and one from the right; a query joins their states. The posterior of the states at
sorted queries is a Markov chain, which gives joint draws and the variance of any combination.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from itertools import product
from math import factorial

import numpy as np
from numpy.polynomial import polynomial

from sipreg.arrays import BLOCK_ELEMENTS, Array, Indices, blocks
from sipreg.covariances import Covariance, PowerLaw
from sipreg.data import Observations, Query, Sites
from sipreg.linalg import matmul
from sipreg.solvers.contract import Conditional
from sipreg.solvers.filter import sweeps
from sipreg.solvers.filter.steps import FIELDS
from sipreg.solvers.flat import is_rounding
from sipreg.solvers.sampled import Smoother
from sipreg.solvers.threads import in_threads

_STORED_NUMBERS = 2**20  # For each direction. States between those stored are worked out again.
_FEWEST_QUERIES_TO_SHARE = 512


class FilterSolver(Smoother):
    name = "filter"
    exact = True
    batch = 2 * sweeps.LANES
    ratio_step = 0.5

    def __init__(self, covariance: Covariance, observations: Observations) -> None:
        assert isinstance(covariance, PowerLaw)
        self.x, self.y, variances = observations.ascending
        super().__init__(
            covariance, observations, Sites(self.x[np.linspace(0, len(self.x) - 1, 16).astype(int), None])
        )
        self.shape = (0,) * (covariance.flat_degree + 1)
        uniform = variances.min() == variances.max()
        noisy = variances[:1] if uniform else variances
        self.weights = 1 / np.maximum(noisy, 1 / sweeps.EXACT**2)
        self._noisy = np.count_nonzero(variances)
        self._log_det = np.log(noisy[noisy > 0]).sum() * (len(variances) if uniform else 1)
        self._typical_weight = 1 / float(np.median(noisy[noisy > 0])) if self._noisy else 1.0
        self.weights = np.broadcast_to(self.weights, len(variances))
        self.flat_fits = self._is_polynomial(
            slice(None, None, len(self.x) // 16 + 1)
        ) and self._is_polynomial(slice(None))

    @property
    def log_ratio_range(self) -> tuple[float, float]:
        rows, power = np.log(len(self.x)), 2 * len(self.shape) - 1
        unit = np.log(self._typical_weight) + power * np.log(self.x[-1] - self.x[0])
        return unit - power * rows - 2, unit + rows

    def terms(self, ratios: Array) -> tuple[Array, Array]:
        nowhere = np.empty((0, 0, FIELDS))
        jobs = [ratios[lanes] for lanes in blocks(len(ratios), sweeps.LANES)]
        parts = in_threads(lambda job: self.sweep(job, False, len(self.x), nowhere), jobs, "solving")
        log_det, quadratic = np.hstack(parts)
        noisy = np.where(ratios > 0, self._noisy, 0)
        log_det += noisy * np.log(np.where(ratios > 0, ratios, 1)) + (ratios > 0) * self._log_det
        log_det -= (len(self.x) - noisy) * np.log(sweeps.EXACT)
        return log_det + 2 * np.log(factorial(len(self.shape) - 1)), quadratic * (not self.flat_fits)

    def condition(self, ratios: Array) -> "FilterConditional":
        return FilterConditional(self, ratios)

    def smooth(self, ratio: float, targets: Iterable[Array]) -> Iterator[Array]:
        order, other, ascending = self.observations.sites.ascending, copy(self), Query(Sites(self.x[:, None]))
        for values in targets:
            other.y, means = np.ascontiguousarray(values[order]), np.empty(len(values))
            means[order] = other.condition(np.array([ratio])).mean(ascending, np.ones(1))
            yield means

    def sweep(self, ratios: Array, backward: bool, stride: int, stops: Array) -> Array:
        return sweeps.sweep(
            self.x, self.y, self.weights, _precisions(ratios), backward, stride, stops, self.shape
        )

    def _is_polynomial(self, rows: slice) -> bool:
        x, y = self.x[rows], self.y[rows]
        fitted = polynomial.polyval(x, polynomial.polyfit(x, y, len(self.shape) - 1, full=True)[0])
        return is_rounding(np.square(y - fitted).sum(), np.square(y).sum())


class FilterConditional(Conditional):
    def __init__(self, solver: FilterSolver, ratios: Array) -> None:
        self._solver, self.ratios = solver, ratios
        self._stride = 1 + len(solver.x) * len(ratios) * FIELDS // _STORED_NUMBERS

    @cached_property
    def _stops(self) -> Array:
        solver, stride = self._solver, self._stride
        stops = np.zeros((2, len(solver.x) // stride + 1, len(self.ratios), FIELDS))

        def fill(job: tuple[int, slice]) -> None:
            side, lanes = job
            solver.sweep(self.ratios[lanes], bool(side), stride, stops[side, :, lanes])

        in_threads(fill, [*product((0, 1), blocks(len(self.ratios), sweeps.LANES))], "solving")
        return stops

    def mean(self, query: Query, weights: Array) -> Array:
        parts = [
            weights @ self._marginals(query.sites[part])[0]
            for part in blocks(len(query.sites), BLOCK_ELEMENTS // 16)
        ]
        return np.concatenate(parts) if query.weights is None else query.weights @ np.concatenate(parts)

    def moments(self, query: Query) -> tuple[Array, Array]:
        means, variances = self._marginals(query.sites)
        if query.weights is None:
            return means, variances
        loadings = (self._loadings(query, node) for node in range(len(self.ratios)))
        return matmul(means, query.weights.T), np.array(
            [np.einsum("ij,ij->j", part, part) for part in loadings]
        )

    def covariance(self, query: Query, weights: Array) -> Array:
        total = np.zeros((len(query), len(query)))
        for node in np.flatnonzero(weights):
            loadings = self._loadings(query, int(node))
            total += matmul(loadings.T, loadings, weights[node])
        return total

    def draw(self, query: Query, node: int, count: int, random: np.random.Generator) -> Array:
        order, transitions, roots = self._chain(query.sites, node)
        states = roots @ random.standard_normal((*roots.shape[:2], count))
        sweeps.run_chain(transitions, states)
        draws = states[order.argsort(), _orders(query.sites)]
        return draws if query.weights is None else matmul(query.weights, draws)

    def _marginals(self, sites: Sites) -> tuple[Array, Array]:
        size, orders, rows = len(self._solver.shape), _orders(sites), np.arange(len(sites))
        if orders.max(initial=0) >= size:
            raise ValueError(
                f"The filter solver gives derivatives up to order {size - 1}; for more, use solver='dense'."
            )
        means, roots = self._states(
            sites.points[:, 0], self._solver.y, self.ratios, self._stops, chained=False
        )
        return means[rows, :, orders].T, np.square(roots[rows, :, orders]).sum(axis=2).T

    def _states(
        self, places: Array, y: Array, ratios: Array, stops: Array, *, chained: bool
    ) -> tuple[Array, Array]:
        solver, places = self._solver, np.ascontiguousarray(places)
        size, ends = len(solver.shape), solver.x.searchsorted(places, side="right")
        means = np.empty((len(places), size if chained else len(ratios), size))
        roots = np.empty((*means.shape, size))

        def fill(part: slice) -> None:
            given = solver.x, y, solver.weights, _precisions(ratios), self._stride, stops
            sweeps.smooth(*given, places[part], ends[part], chained, means[part], roots[part], solver.shape)

        in_threads(
            fill, [*blocks(len(places), len(places) if chained else _FEWEST_QUERIES_TO_SHARE)], "predicting"
        )
        return means, roots

    def _chain(self, sites: Sites, node: int) -> tuple[Indices, Array, Array]:
        """The sites' order, and for each the (s, s) transition from the one before and root of what is new."""
        order, stops = sites.points[:, 0].argsort(), self._stops[:, :, node : node + 1].copy()
        stops[..., [0, 3, 7]] = 0.0  # Deviations do not depend on the values, so these z are those of y = 0.
        zeros = np.zeros_like(self._solver.y)
        responses, roots = self._states(
            sites.points[order, 0], zeros, self.ratios[node : node + 1], stops, chained=True
        )
        return order, np.ascontiguousarray(responses.transpose(0, 2, 1)), roots[:, 0]

    def _loadings(self, query: Query, node: int) -> Array:
        """(sites · s, M): each quantity as a combination of the chain's independent steps."""
        order, transitions, roots = self._chain(query.sites, node)
        weights = np.eye(len(query)) if query.weights is None else query.weights
        pulls = np.zeros((*roots.shape[:2], len(query)))
        pulls[np.arange(len(order)), _orders(query.sites)[order[::-1]]] = weights.T[order[::-1]]
        sweeps.run_chain(
            np.ascontiguousarray(np.roll(transitions[::-1], 1, axis=0).transpose(0, 2, 1)), pulls
        )
        return (roots.transpose(0, 2, 1) @ pulls[::-1]).reshape(-1, len(query))


def _precisions(ratios: Array) -> Array:
    return 1 / np.maximum(ratios, 1 / sweeps.EXACT**2)


def _orders(sites: Sites) -> Indices:
    return np.zeros(len(sites), np.intp) if sites.orders is None else sites.orders[:, 0]
