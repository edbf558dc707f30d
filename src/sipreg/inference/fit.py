"""One covariance fitted to observations: a finite mixture over the noise ratio λ."""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from sipreg.arrays import EPSILON, Array
from sipreg.covariances.charted import Charted
from sipreg.covariances.comparable import Comparable
from sipreg.covariances.learned import Learned
from sipreg.covariances.seasons import with_seasons
from sipreg.data import Observations, Query, Sites
from sipreg.inference import quadrature
from sipreg.inference.model import Model
from sipreg.inference.quadrature import Rule
from sipreg.inference.scales import Nodes, Scales, evaluate, log_likelihood, total_dof
from sipreg.linalg import add_product, matmul
from sipreg.solvers import Conditional, Invertible, Solver, make_solver
from sipreg.solvers.dense import extend
from sipreg.solvers.season_terms import SeasonalConditional

_MOST_ROWS_FOR_DENSE_TASKS = 10_000
FEWEST_DOF_FOR_EXACTNESS = 4
_OPTIMISM = 3.0  # Akaike's 2 leaves bands on 30 real rows a little short.
# With no noise to absorb what the learned form misses, 95% bands on simulators cover 91%.
_EXACT_WIDENING = 1.8
_LEAST_TRUE_NOISE = 0.05
_UNSEEN_SLOPE = 2.0  # Standard deviations of the target, for each range of a feature.


class Fit:
    """Given λ, f is a Student t with `dof` degrees of freedom and squared scale τ² · variance."""

    limits: tuple[float, float]
    """Of the log λ at which the solver can give its evidence, unless there is only one."""
    grid: Rule
    """The posterior of λ in full."""
    nodes: Nodes
    weights: Array
    """The few nodes that predictions use, and their weights."""
    amplitudes: Array
    noise_variances: Array
    """τ² and σ² at the nodes, widened for what was learned."""

    def __init__(self, model: Model, observations: Observations, solver: Solver | None = None) -> None:
        """`solver` is the model's, if one is at hand."""
        self.model, self.scales, self._observations = model, model.scales, observations
        covariance = with_seasons(model.covariance, model.seasons)
        likely = model.scales.likely_ratio(-np.inf if model.log_ratio is None else model.log_ratio)
        self.solver = solver = solver or make_solver(
            model.solver, covariance, model.adjusted(observations), model.knots, model.pooled, likely
        )
        self.dof = float(total_dof(solver)) if self.scales.free else np.inf
        evaluator = partial(evaluate, solver, self.scales)
        if (ratio := self._only_ratio()) is not None:
            self.grid = rule = Rule(evaluator(np.array([ratio])), np.ones(1))
        else:
            self.limits = solver.survey(
                lambda *terms: log_likelihood(solver, self.scales, *terms)[0], model.log_ratio
            )
            self.grid = quadrature.resolve(evaluator, solver.log_ratio_range, self.limits)
            rule = quadrature.compress(evaluator, self.grid, exact=solver.exact)
        self.nodes, self.weights = rule

        # As in Akaike's final prediction error, p learned parameters make the residuals look too small.
        # Each also adds as much to the function's variance as one of its effective degrees of freedom does.
        self.optimism = float(np.exp(_OPTIMISM * model.learned_dof / max(total_dof(solver), 1)))
        residual = self.optimism if self.scales.free else 1.0
        self.amplitudes = self.nodes.amplitudes * residual * (1 + model.learned_dof / max(self.edf, 1))
        if self.scales.noise == 0 and isinstance(model.covariance, Learned):
            self.amplitudes *= _EXACT_WIDENING
        self.noise_variances = self.nodes.amplitudes * self.nodes.ratios * residual
        if self.scales.noise is None:
            self.noise_variances *= np.maximum(1 - solver.absorbed / self.nodes.ratios, _LEAST_TRUE_NOISE)

    @cached_property
    def conditional(self) -> Conditional:
        return self._with_fixed_seasons(self.solver.condition(self.nodes.ratios))

    @property
    def mean_log_ratio(self) -> float:
        return float(np.log(self.nodes.ratios) @ self.weights)

    @property
    def modal_ratio(self) -> float:
        return float(self.nodes.ratios[self.weights.argmax()])

    def with_guess(self) -> Model:
        """The model, with this fit's λ as its guess."""
        return replace(self.model, log_ratio=float(np.log(self.modal_ratio)) if self.modal_ratio else None)

    def extended(self, new: Observations, merged: Observations) -> "Fit":
        """The same model with `new` values, which make the observations `merged`."""
        model = self.with_guess()
        with suppress(np.linalg.LinAlgError):
            if (solver := extend(self.solver, self.model.adjusted(new))) is not None:
                return Fit(model, merged, solver)
        return Fit(model, merged)

    def with_tails(self, noise_dof: float) -> "Fit":
        fit = copy(self)
        fit.model = replace(self.model, noise_dof=noise_dof)
        return fit

    def dense(self, task: str) -> "Fit":
        """The same model under the dense solver, for a task that needs the whole precision matrix."""
        if self.model.pooled is not None:
            raise ValueError(
                f"{task} needs all rows in memory. To check a fit to partitions, use validation()."
            )
        if self.model.solver == "dense" and len(self.solver.observations) == len(self._observations):
            return self
        if self.model.solver != "dense" and len(self._observations) > _MOST_ROWS_FOR_DENSE_TASKS:
            raise ValueError(
                f"{task} costs N² or more, so beyond {_MOST_ROWS_FOR_DENSE_TASKS:,} rows it needs solver='dense'. "
                "To check a fit of any size, use validation()."
            )
        return Fit(replace(self.model, solver="dense", knots=None), self._observations)

    @cached_property
    def invertible(self) -> Invertible:
        conditional = (
            self.conditional if self.model.fixed_seasons is None else self.solver.condition(self.nodes.ratios)
        )
        assert isinstance(conditional, Invertible)
        return conditional

    @property
    def fits_exactly(self) -> bool:
        """Whether the flat terms leave no residual at all."""
        return self.solver.flat_fits and not self.solver.observations.repeats.sum_of_squares

    @cached_property
    def too_few_to_trust(self) -> bool:
        """A few rows can agree exactly by chance, and then say nothing about the size of the noise."""
        return self.scales == Scales() and self.fits_exactly and self.dof < FEWEST_DOF_FOR_EXACTNESS

    def noise_variance(self, sites: Sites) -> Array:
        """(M,): the squared scale of the noise where S = 1."""
        return (self.weights @ self.noise_variances) * self.noise_factors(sites)

    def noise_factors(self, sites: Sites) -> Array:
        field = self.model.noise_field
        return np.ones(len(sites)) if field is None else field.factors(sites)

    @property
    def log_likelihood(self) -> float:
        """At the best λ."""
        return float(self.grid.nodes.log_likelihood.max())

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: the trace of the map from targets to fitted values."""
        beyond = (
            0.0 if self.scales.free and self.fits_exactly else float(self.weights @ self.nodes.signal_dof)
        )
        return self.solver.flat.rank + beyond

    def moments(self, query: Query, *, averaged: bool = False) -> tuple[Array, Array]:
        """(R, M): the locations and squared scales of f. If `averaged`, the scales are right only on average."""
        if averaged and self._varies:
            means, variances = self.conditional.averaged_moments(query, self.weights * self.amplitudes)
        else:
            means, variances = self.conditional.moments(query)
        if not self._varies:
            variances[np.isfinite(variances)] = 0.0
        else:
            variances *= self.amplitudes[:, None]
        if (unseen := self._unseen(query)) is not None:
            # Its slopes are flat for the solver's sake alone.
            if isinstance(self.model.covariance, Comparable):
                variances[np.isinf(variances) & unseen.any(axis=1)] = self._observations.spread
            variances += np.square(unseen).sum(axis=1)
        if not self.dof or self.too_few_to_trust:
            variances[:] = np.inf
        elif not self.solver.dof and self.scales.amplitude is None:  # Nothing shows how f varies.
            variances[:, self._interpolation.moments(query)[1][0] > np.sqrt(EPSILON)] = np.inf
        return means, variances

    def interpolation_variance(self, query: Query) -> Array:
        """The squared scale that would be left if f were known exactly at the data."""
        variances = self._interpolation.moments(query)[1][0]
        amplitude = self.weights @ self.amplitudes
        np.multiply(variances, amplitude, out=variances, where=np.isfinite(variances))
        return (
            variances
            if (unseen := self._unseen(query)) is None
            else variances + np.square(unseen).sum(axis=1)
        )

    def covariance(self, query: Query, weights: Array) -> Array:
        """(M, M): the scale matrices of f, summed over the nodes with `weights`."""
        total = self.conditional.covariance(query, weights * self.amplitudes)
        if (unseen := self._unseen(query)) is not None:
            add_product(total, unseen, unseen.T, float(weights.sum()))
        return total

    def draw(self, query: Query, node: int, count: int, random: np.random.Generator) -> Array:
        """(M, count): normal deviations from the mean, with one node's scale matrix."""
        deviations = np.sqrt(self.amplitudes[node]) * self.conditional.draw(query, node, count, random)
        if (unseen := self._unseen(query)) is not None:
            deviations += matmul(unseen, random.standard_normal((unseen.shape[1], count)))
        return deviations

    def _unseen(self, query: Query) -> Array | None:
        """Loadings on unknown slopes where the data never go, and on the places of steps.

        Learning may drop one of several dependent features, and would then be sure of itself off their span.
        """
        if query.sites.part == "season":
            return None
        rows, covariance, parts = self._observations, self.model.covariance, []
        if self.model.learned_dof and (departures := rows.extent.departures(query)) is not None:
            parts.append(_UNSEEN_SLOPE * np.sqrt(rows.spread) * departures)
        if (
            isinstance(covariance, Learned)
            and (doubts := covariance.doubts(query, rows.extent.low, rows.extent.high)) is not None
        ):
            parts.append(np.sqrt(rows.spread) * doubts)
        if isinstance(covariance, Charted) and covariance.chart.fronts:
            parts.append(covariance.doubts(query))
        return np.hstack(parts) if parts else None

    @cached_property
    def _varies(self) -> bool:
        return bool(self.amplitudes.all())

    @cached_property
    def _interpolation(self) -> Conditional:
        return self._with_fixed_seasons(self.solver.condition(np.zeros(1)))

    def _with_fixed_seasons(self, conditional: Conditional) -> Conditional:
        if (seasons := self.model.fixed_seasons) is None:
            return conditional
        return SeasonalConditional(conditional, seasons, float(self.weights @ self.amplitudes))

    def _only_ratio(self) -> float | None:
        """λ, where there is nothing to integrate over."""
        if self.scales.fixed_ratio is not None:
            return self.scales.fixed_ratio
        if not (self.solver.dof if self.scales.amplitude is None else total_dof(self.solver)):
            return 1.0
        return 1.0 if self.scales.free and self.fits_exactly else None
