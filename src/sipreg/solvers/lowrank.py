"""The low-rank solver: a spline through k knots, fitted to all rows in one pass. It suits smooth functions.

ψ(x), (k,), is the knots' φ(x) less its fit by the flat terms, rotated so that its Gram matrix over the rows is
diag(e). L, q and the posterior are those of ridge regression on ψ with penalty λ. What the knots miss, R,
passes for noise at the data, and is added to the variance of the function.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from sipreg.arrays import EPSILON, TINY, Array, Mask
from sipreg.covariances import Covariance
from sipreg.data import Observations, Query, Sites
from sipreg.data.observations import Repeats
from sipreg.linalg import Cholesky, add_product, building_on, diagonalise, matmul, placed
from sipreg.solvers.contract import Conditional, Evidence, Solver
from sipreg.solvers.flat import is_rounding
from sipreg.solvers.prior import prior_covariance
from sipreg.solvers.sums import Summation, Sums

_SAMPLED_ROWS = 499  # For the mean of R.
_LARGEST_JOINT_DRAW = 3000


class LowRankSolver(Solver):
    name = "lowrank"
    exact = False

    def __init__(
        self, covariance: Covariance, observations: Observations, knots: Sites, sums: Sums | None = None
    ) -> None:
        """With `sums` over all rows, the observations are only a sample."""
        summation = Summation(covariance, observations, knots, pivot=sums is None)
        self.covariance, self.flat, self.knots = covariance, summation.flat, summation.knots
        self.observations = (
            observations if sums is None else replace(observations, repeats=Repeats.none(len(observations)))
        )
        sums = sums or summation.over(observations, Repeats.none(0))
        self.dof, pins = sums.rows - self.flat.rank, self.knots.pin_terms

        # The flat terms are projected out of the features and the values.
        flat_gram = pins.T @ sums.corner[:-1, :-1] @ pins
        with_flat = np.vstack([sums.cross[:, :-1], sums.corner[-1:, :-1]]) @ pins
        self.flat_root = Cholesky(flat_gram.copy())
        shares = self.flat_root.solve(with_flat)
        self.flat_shares, self.flat_values = shares[:-1], shares[-1] + np.linalg.solve(pins, sums.offset)
        self._squares = max(float(sums.corner[-1, -1] - shares[-1] @ with_flat[-1]), 0.0)
        self.flat_fits = is_rounding(self._squares, sums.offset @ sums.corner[:-1, :-1] @ sums.offset)
        gram, values = sums.gram.copy(), sums.cross[:, -1] - with_flat[:-1] @ shares[-1]
        add_product(gram, self.flat_shares, with_flat[:-1].T, -1.0)
        with building_on(observations.device):
            eigenvalues, self.basis = diagonalise(placed(gram))
        self.eigenvalues = np.maximum(eigenvalues, 0) + 10 * EPSILON * eigenvalues.max(initial=TINY**0.25)
        self.values = matmul(values[None], self.basis)[0] * (not self.flat_fits)
        self._log_det = sums.log_det + self.flat_root.log_det

    @cached_property
    def absorbed(self) -> float:
        """A typical row's. What the knots miss at a few far-out rows says nothing of the others' noise."""
        sample = self.observations.sample(_SAMPLED_ROWS)
        missed = self.project(Query(sample.sites))[2] / sample.noise
        return float(np.minimum(missed, np.quantile(missed, 0.9)).mean())

    @property
    def log_ratio_range(self) -> tuple[float, float]:
        logs = np.log(self.eigenvalues) if len(self.eigenvalues) else np.zeros(1)
        return float(logs.min()), float(logs.max())

    def evidence(self, ratios: Array) -> Evidence:
        totals = self.eigenvalues + ratios[:, None]
        shares, explained = self.eigenvalues / totals, self.values**2 / self.eigenvalues
        left = max(self._squares - explained.sum(), 1000 * EPSILON * self._squares) * (not self.flat_fits)
        signal_dof, others = shares.sum(axis=1), self.dof - len(self.eigenvalues)
        mean = signal_dof / max(self.dof, 1)
        return Evidence(
            np.log(totals).sum(axis=1) + others * np.log(ratios) + self._log_det,
            left * (others > 0) / ratios + (explained / totals).sum(axis=1),
            signal_dof,
            np.square(shares - mean[:, None]).sum(axis=1) + max(others, 0) * mean**2,
        )

    def condition(self, ratios: Array) -> "LowRankConditional":
        return LowRankConditional(self, ratios)

    def project(self, query: Query) -> tuple[Array, Array, Array, Mask | None]:
        """The flat terms (M, N₀); φ less its fit by them (k, M); R; and which quantities have no bound."""
        terms, unbounded = self.flat.at(query)
        features = self.knots.features(query, terms)
        missed = self.knots.missed(query, features)
        add_product(features.values, self.flat_shares, terms.T, -1.0)
        return terms, features.values, missed, unbounded


class LowRankConditional(Conditional):
    def __init__(self, solver: LowRankSolver, ratios: Array) -> None:
        self._solver, self.ratios = solver, ratios
        totals = solver.eigenvalues + ratios[:, None]
        self._coefficients, self._variances = solver.values / totals, ratios[:, None] / totals

    def mean(self, query: Query, weights: Array) -> Array:
        solver = self._solver
        coefficients = matmul((weights @ self._coefficients)[None], solver.basis.T)
        flat = weights.sum() * solver.flat_values - matmul(coefficients, solver.flat_shares)[0]
        parts = []
        for block in self._solver.knots.blocks(len(query)):
            terms = solver.flat.at(query[block])[0]
            parts.append(
                matmul(coefficients, solver.knots.features(query[block], terms).values)[0] + terms @ flat
            )
        return np.concatenate(parts)

    def moments(self, query: Query) -> tuple[Array, Array]:
        means, variances = np.empty((2, len(self.ratios), len(query)))
        for block in self._solver.knots.blocks(len(query)):
            terms, features, missed, unbounded = self._solver.project(query[block])
            rotated = matmul(self._solver.basis.T, features)
            means[:, block] = matmul(self._coefficients, rotated) + terms @ self._solver.flat_values
            flat = np.square(self._solver.flat_root.whiten(terms)).sum(axis=1)
            part = (
                matmul(self._variances, np.square(rotated, out=rotated))
                + np.outer(self.ratios, flat)
                + missed
            )
            variances[:, block] = part if unbounded is None else np.where(unbounded, np.inf, part)
        return means, variances

    def covariance(self, query: Query, weights: Array) -> Array:
        solver = self._solver
        terms = solver.flat.at(query)[0]
        features, pin_weights, pulls = solver.knots.features(query, terms)
        total = prior_covariance(solver.covariance, query, solver.observations.device)
        add_product(total, pin_weights.T, pulls, -1.0)
        add_product(total, features.T, features, -1.0)
        total *= weights.sum()
        loadings = self._loadings(query, weights)
        add_product(total, loadings, loadings.T)
        return np.asarray((total + total.T) / 2)

    def draw(self, query: Query, node: int, count: int, random: np.random.Generator) -> Array:
        """For very many points, the little that the knots miss is drawn as independent."""
        if len(query) <= _LARGEST_JOINT_DRAW:
            return super().draw(query, node, count, random)
        normals = random.standard_normal((self._solver.knots.count + self._solver.flat.rank, count))
        draws = random.standard_normal((len(query), count))
        for block in self._solver.knots.blocks(len(query)):
            draws[block] *= np.sqrt(self._solver.project(query[block])[2])[:, None]
            add_product(
                draws[block], self._loadings(query[block], np.eye(1, len(self.ratios), node)[0]), normals
            )
        return draws

    def _loadings(self, query: Query, weights: Array) -> Array:
        """(M, k + N₀): a root of the coefficients' part of the covariance, summed over the ratios."""
        terms, features, _, _ = self._solver.project(query)
        radial = matmul(features.T, self._solver.basis) * np.sqrt(weights @ self._variances)
        return np.hstack([radial, np.sqrt(weights @ self.ratios) * self._solver.flat_root.whiten(terms)])
