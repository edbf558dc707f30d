"""The paper's objects in the paper's terms: splines, their η-norm and an orthonormal basis of them.

u  (N, D)  features as the paper has them: min-max scaled, or only shifted under scaling="none"
G  (N, N)  |uᵢ − uⱼ|^2η, times log |uᵢ − uⱼ| at an integer η
a  (N,)    radial coefficients, orthogonal to the polynomials
The squared η-norm is ∫(Δ^(s/2) f)² = |c · aᵀGa|, with s = η + D/2 and c = 4ˢ π^(D/2) Γ(s) / Γ(−η).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import factorial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PPoly
from scipy.linalg import eigh, lstsq, null_space
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import gammaln, xlogy

from sipreg.arrays import BLOCK_ELEMENTS, EPSILON, Array, Indices, blocks
from sipreg.covariances import PowerLaw
from sipreg.covariances.polynomials import exponents, monomials
from sipreg.data import Query, Sites
from sipreg.estimators.training import Units
from sipreg.inference import Fit
from sipreg.solvers import Conditional, DenseSolver, Invertible

_SEARCH_MARGIN = 20.0  # In log λ.


@dataclass(frozen=True)
class Spline:
    """f(x) = Σ aᵢ g(|u − centresᵢ|) + Σ cⱼ u^exponentsⱼ, at u = (x − origin) / unit. Call it on rows of x.

    g(r) = r^2η, or r^2η log r at an integer η. `coefficients` are the a, and `polynomial` the c.
    """

    regularity: float
    origin: Array
    unit: Array
    centres: Array
    coefficients: Array
    polynomial: Array

    @property
    def exponents(self) -> Indices:
        return exponents(len(self.origin), int(self.regularity))

    @property
    def norm(self) -> float:
        """The η-norm over u. For a cubic spline, its square is ∫f″²."""
        energy = self.coefficients @ _radial_sum(
            self.centres, self.centres, self.coefficients, self.regularity
        )
        return float(np.sqrt(_norm_constant(self.regularity, len(self.origin)) * abs(energy)))

    def __call__(self, X: ArrayLike) -> Array:
        points = (np.asarray(X, float).reshape(-1, len(self.origin)) - self.origin) / self.unit
        radial = _radial_sum(points, self.centres, self.coefficients, self.regularity)
        return radial + monomials(Sites(points), int(self.regularity)) @ self.polynomial


class SplineSpace:
    """The splines that a fit's sites span."""

    def __init__(self, fit: Fit, units: Units, *, as_given: bool) -> None:
        covariance, self._sites = fit.solver.covariance, fit.solver.observations.sites
        if (
            not isinstance(covariance, PowerLaw)
            or covariance.length_scales is not None
            or self._sites.orders is not None
        ):
            raise ValueError(
                "The paper's splines belong to the paper's model: a fixed regularity, scaling='range' or 'none', "
                "and no observed slopes."
            )
        self._fit, self._units, self._covariance = (
            fit.dense("The paper's form of a spline"),
            units,
            covariance,
        )
        low = self._sites.points.min(axis=0)
        self._stretch = float(units.lengths[0]) if as_given else 1.0
        self._origin = units.centre + units.lengths * low
        self._centres = (self._sites.points - low) * self._stretch

    def mean(self) -> Spline:
        return self._spline(self._fit.conditional, self._fit.weights)

    def maximum_posterior(self) -> Spline:
        return self._spline(self._solver.condition(np.array([self._maximum_ratio()])), np.ones(1))

    def orthonormal_basis(self) -> Array:
        regularity = self._covariance.regularity
        contrasts = null_space(self._fit.solver.flat.at_data.T)
        gram = contrasts.T @ _green(self._centres, self._centres, regularity) @ contrasts
        energies, vectors = eigh(np.sign(self._covariance.paper_factor) * gram)
        energies = np.maximum(energies, EPSILON * energies[-1]) * _norm_constant(
            regularity, len(self._origin)
        )
        return (contrasts @ vectors / np.sqrt(energies))[:, ::-1]

    @cached_property
    def _solver(self) -> DenseSolver:
        """One that can afford hundreds of ratios, however far from the likely ones."""
        solver = self._fit.solver
        if isinstance(solver, DenseSolver):
            return solver
        return DenseSolver(solver.covariance, replace(solver.observations, device=None))

    def _spline(self, conditional: Conditional, weights: Array) -> Spline:
        assert isinstance(conditional, Invertible)
        regularity, units = self._covariance.regularity, self._units
        factor = units.spread * self._covariance.paper_factor / self._stretch ** (2 * regularity)
        coefficients = factor * weights @ conditional.coefficients
        fitted = units.level + units.spread * conditional.mean(Query(self._sites), weights)
        rest = fitted - _radial_sum(self._centres, self._centres, coefficients, regularity)
        terms = monomials(Sites(self._centres), self._covariance.flat_degree)
        sizes = np.linalg.norm(terms, axis=0)
        sizes[sizes == 0] = 1.0
        polynomial = lstsq(terms / sizes, rest, cond=1e-10)[0] / sizes
        unit = units.lengths / self._stretch
        return Spline(regularity, self._origin, unit, self._centres, coefficients, polynomial)

    def _maximum_ratio(self) -> float:
        """The least λ at which the paper's iteration (54), λ ← nσ²/‖h‖², comes to rest; or else a pole."""
        fit = self._fit
        if len(fit.grid.weights) == 1:
            return float(fit.nodes.ratios[0])
        low, high = self._solver.log_ratio_range
        typical = fit.mean_log_ratio
        grid = np.arange(min(low, typical) - _SEARCH_MARGIN, high + _SEARCH_MARGIN, 0.1)
        rising = self._drift(grid) > 0
        rests = np.flatnonzero(rising[:-1] & ~rising[1:])
        if len(rests):
            return float(
                np.exp(brentq(lambda t: self._drift(np.array([t]))[0], *grid[rests[0] : rests[0] + 2]))
            )
        return float(np.exp(high + 2 * _SEARCH_MARGIN)) if rising[np.abs(grid - typical).argmin()] else 0.0

    def _drift(self, log_ratios: Array) -> Any:
        """nσ² − λ‖h‖²: positive where the iteration raises λ. An unknown σ is at its own maximum."""
        solver, ratios = self._solver, np.exp(log_ratios)
        noise, repeats = solver.observations.noise, solver.observations.repeats
        conditional = solver.condition(ratios)
        assert isinstance(conditional, Invertible)
        alpha = conditional.coefficients
        misfit = ((alpha * noise if noise.ndim == 1 else alpha @ noise) * alpha).sum(axis=1)
        squared_norm = solver.evidence(ratios).quadratic - ratios * misfit
        rows = len(noise) + repeats.dof
        variance = self._fit.scales.noise or (ratios**2 * misfit + repeats.sum_of_squares) / (rows + 1)
        return solver.dof * variance - ratios * squared_norm


def piecewise_polynomial(derivative: Callable[[Array, int], Array], knots: Array, degree: int) -> PPoly:
    """A natural spline from its derivatives, taken between the knots, where none of them jumps."""
    margin = np.ptp(knots) / len(knots) or 1.0
    breaks = np.concatenate([[knots[0] - margin], knots, [knots[-1] + margin]])
    halves = np.diff(breaks) / 2
    middles = np.array([derivative(breaks[:-1] + halves, order) for order in range(degree + 1)])
    middles[degree // 2 + 1 :, [0, -1]] = 0.0  # Outside the knots only the flat terms are left.
    coefficients = [
        sum(middles[order + k] * (-halves) ** k / factorial(k) for k in range(degree + 1 - order))
        / factorial(order)
        for order in range(degree, -1, -1)
    ]
    return PPoly(np.array(coefficients), breaks)


def _green(points: Array, centres: Array, regularity: float) -> Array:
    distances = cdist(points, centres)
    powers = distances ** (2 * regularity)
    return xlogy(powers, distances) if regularity.is_integer() else powers


def _radial_sum(points: Array, centres: Array, coefficients: Array, regularity: float) -> Array:
    parts = blocks(len(points), BLOCK_ELEMENTS // len(centres))
    return np.concatenate([_green(points[part], centres, regularity) @ coefficients for part in parts])


def _norm_constant(regularity: float, features: int) -> float:
    """|c|. At an integer η, η!/2 stands in for 1/Γ(−η)."""
    order = regularity + features / 2
    last = gammaln(regularity + 1) - np.log(2) if regularity.is_integer() else -gammaln(-regularity)
    return float(np.exp(order * np.log(4) + features / 2 * np.log(np.pi) + gammaln(order) + last))
