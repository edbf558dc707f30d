"""One covariance fitted to observations: a finite mixture over the noise ratio λ."""

from functools import cached_property, partial

import numpy as np

from sipreg.arrays import EPSILON, Array
from sipreg.data import Query
from sipreg.inference import quadrature
from sipreg.inference.quadrature import Rule
from sipreg.inference.scales import Nodes, Scales, evaluate, total_dof
from sipreg.solvers import Conditional, Solver


class Fit:
    """Given λ, f is a Student t with `dof` degrees of freedom and squared scale τ² · variance."""

    grid: Rule
    """The posterior of λ in full."""
    nodes: Nodes
    weights: Array
    """The few nodes that predictions use, and their weights."""

    def __init__(self, solver: Solver, scales: Scales) -> None:
        self.solver, self.scales = solver, scales
        self.dof = float(total_dof(solver)) if scales.free else np.inf
        evaluator = partial(evaluate, solver, scales)
        if (ratio := self._only_ratio()) is not None:
            self.grid = rule = Rule(evaluator(np.array([ratio])), np.ones(1))
        else:
            self.grid = quadrature.resolve(evaluator, *solver.log_ratio_range)
            rule = quadrature.compress(evaluator, self.grid)
        self.nodes, self.weights = rule
        self.conditional = solver.condition(self.nodes.ratios)

    @property
    def fits_exactly(self) -> bool:
        """Whether the flat terms leave no residual at all."""
        return self.solver.flat_fits and not self.solver.observations.repeats.sum_of_squares

    @property
    def noise_variance(self) -> float:
        """σ², or the mean of its squared scale."""
        return float(self.weights @ (self.nodes.amplitudes * self.nodes.ratios))

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: the trace of the map from targets to fitted values."""
        return self.solver.flat.rank + float(self.weights @ self.nodes.signal_dof)

    def moments(self, query: Query) -> tuple[Array, Array]:
        """(R, M): the locations and squared scales of f."""
        means, variances = self.conditional.moments(query)
        if not self.nodes.amplitudes.all():
            variances[np.isfinite(variances)] = 0.0
        else:
            variances *= self.nodes.amplitudes[:, None]
        if not self.dof:
            variances[:] = np.inf
        elif not self.solver.dof and self.scales.amplitude is None:  # Nothing shows how f varies.
            variances[:, self._interpolation.moments(query)[1][0] > np.sqrt(EPSILON)] = np.inf
        return means, variances

    def interpolation_variance(self, query: Query) -> Array:
        """The squared scale that would be left if f were known exactly at the data."""
        variances = self._interpolation.moments(query)[1][0]
        amplitude = self.weights @ self.nodes.amplitudes
        return np.multiply(variances, amplitude, out=variances, where=np.isfinite(variances))

    @cached_property
    def _interpolation(self) -> Conditional:
        return self.solver.condition(np.zeros(1))

    def _only_ratio(self) -> float | None:
        """λ, where there is nothing to integrate over."""
        amplitude, noise = self.scales.amplitude, self.scales.noise
        if noise == 0:
            return 0.0
        if amplitude is not None and noise is not None:
            return (noise / amplitude) ** 2
        if not (self.solver.dof if amplitude is None else total_dof(self.solver)):
            return 1.0
        return 1.0 if self.scales.free and self.fits_exactly else None
