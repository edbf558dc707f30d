"""The log likelihood of hyperparameters, with its gradient and its average information.

Σ = K + λ S exp(noise field) is the covariance in units of τ², and Σ = L Lᵀ. With W, α and q as for solvers:

log likelihood       −(log det + n log τ² + q/τ²) / 2, at τ² = q/n if the scale is free
gradient             ⟨B, ∂Σ⟩ with B = (ααᵀ/τ² − W) / 2
average information  uᵀWu / 2τ² with u = ∂Σ α (Gilmour, Thompson and Cullis 1995)

The average information stands in for the curvature, and needs only one vector for each parameter.
"""

from typing import NamedTuple

import numpy as np

from sipreg.arrays import EPSILON, TINY, Array
from sipreg.data import Observations
from sipreg.inference import Scales
from sipreg.linalg import add_product, building_on, factorise, matmul, orthonormal_basis
from sipreg.selection.family import Family
from sipreg.selection.noise import NoiseFamily
from sipreg.selection.parameters import Normal, Parameters
from sipreg.solvers.flat import FlatTerms, is_rounding

RATIO = "log_ratio"
_RATIO_PRIOR = Normal.scalar(-2.0, 4.0)
_FEWEST_DOF = 2
_JITTER = 10 * EPSILON  # Times the trace.


class Problem:
    """What is to be learned: a covariance's parameters, the noise's, and λ."""

    def __init__(
        self,
        family: Family,
        noise: NoiseFamily,
        scales: Scales,
        observations: Observations,
        ratio_prior: Normal = _RATIO_PRIOR,
        *,
        fine: tuple[int, ...] = (),
    ) -> None:
        """Along any `fine` features, the search starts from the finest detail that all rows could show."""
        self.family, self.noise, self.scales, self.fine = family, noise, scales, fine
        self.ratio, self.typical_ratio = scales.fixed_ratio, float(ratio_prior.mean[0])
        if scales.noise:  # Then τ² = σ²/λ, which should be about the target's variance.
            self.typical_ratio -= float(np.log(observations.spread))
        ratio = {RATIO: Normal.scalar(self.typical_ratio, ratio_prior.std)} if self.ratio is None else {}
        self.parameters = Parameters(ratio | family.priors | noise.priors)
        groups = (*family.optional, *noise.optional)
        self.optional = [names for names in groups if set(names) & set(self.parameters.free)]


class Slope(NamedTuple):
    gradient: Array
    information: Array


class Likelihood:
    """The likelihood of one set of observations."""

    def __init__(self, problem: Problem, observations: Observations) -> None:
        self.problem, self.observations = problem, observations
        covariance = problem.family.covariance(problem.parameters.unpack(np.zeros(len(problem.parameters))))
        self.flat = orthonormal_basis(FlatTerms(covariance, observations.sites).at_data)
        self.needs_projection = not covariance.definite
        self.dof = len(observations) - self.flat.shape[1] + observations.repeats.dof
        values = observations.values
        residuals = values - self.flat @ (values @ self.flat)
        exact = is_rounding(residuals @ residuals, values @ values)
        self.informative = len(values) - self.flat.shape[1] >= _FEWEST_DOF and not exact
        """Whether there is anything to learn from."""
        self.noise_terms = problem.noise.terms(observations.sites)

    def at(self, vector: Array) -> "Point":
        return Point(self, vector)


class Point:
    """The likelihood at one packed parameter vector. It is −∞ where Σ is not definite."""

    def __init__(self, likelihood: Likelihood, vector: Array) -> None:
        self._likelihood = likelihood
        problem, observations = likelihood.problem, likelihood.observations
        values = problem.parameters.unpack(vector)
        ratio = float(np.exp(values[RATIO][0])) if problem.ratio is None else problem.ratio
        factors = np.full(len(observations), ratio)
        for name, terms in likelihood.noise_terms.items():
            factors *= np.exp(values[name] @ terms)
        self._noisy = observations.rescaled(factors) if ratio else None

        with building_on(observations.device):
            self._expansion = problem.family.expand(values, observations.sites)
        self._factor = factorise(self._covariance())
        if not self._factor.definite:
            self.log_likelihood = -np.inf
            return
        whitened = self._factor.whiten(np.vstack([observations.values, likelihood.flat.T]))
        self._flat = orthonormal_basis(whitened[1:].T).T
        self._residuals = self._without_flat(whitened[:1].copy())[0]

        repeats = (self._noisy or observations).repeats
        quadratic = float(self._residuals @ self._residuals) + repeats.sum_of_squares + TINY
        log_det = self._factor.log_det + repeats.log_det
        log_det += 2 * np.linalg.slogdet(matmul(self._flat, whitened[1:].T))[1]
        self._amplitude = float(
            problem.scales.amplitudes(np.array(ratio), np.array(quadratic / likelihood.dof))
        )
        deviance = (
            log_det + likelihood.dof * np.log(2 * np.pi * self._amplitude) + quadratic / self._amplitude
        )
        self.log_likelihood = -float(deviance) / 2

    def slope(self) -> Slope:
        """The likelihood's gradient and information, by the packed parameters. Call it only once."""
        likelihood, amplitude = self._likelihood, self._amplitude
        problem, size = likelihood.problem, len(likelihood.observations)
        solved = self._factor.unwhiten(np.vstack([self._residuals / np.sqrt(amplitude), self._flat]))
        alpha = solved[0] * np.sqrt(amplitude)
        sensitivity = self._factor.inverse(-0.5)
        add_product(sensitivity, solved.T, solved, 0.5)

        noise_terms = likelihood.noise_terms | {RATIO: np.ones((1, size))}
        derivatives = self._noise_derivatives(noise_terms, sensitivity, alpha)
        with building_on(likelihood.observations.device):
            derivatives |= self._expansion.differentiate(sensitivity, alpha)
        rows = np.vstack([derivatives[name] for name in problem.parameters.free])
        gradient, effects = rows[:, -1].copy(), self._without_flat(self._factor.whiten(rows[:, :-1]))
        residuals = self._residuals
        if self._noisy is not None and self._noisy.repeats.dof:
            repeats, zeros = self._noisy.repeats, np.zeros((len(rows), size))
            terms = np.vstack(
                [noise_terms.get(name, zeros[: len(derivatives[name])]) for name in problem.parameters.free]
            )
            gradient += terms @ (repeats.squares / amplitude - repeats.counts) / 2
            effects = np.hstack([effects, terms * np.sqrt(repeats.squares)])
            residuals = np.append(residuals, np.sqrt(repeats.squares))

        # Scaling τ² has the residuals as its effect. A free τ² absorbs that direction, and a known σ ties it to λ.
        quadratic = float(residuals @ residuals) + TINY
        if problem.scales.free:
            effects -= np.outer(np.einsum("pn,n->p", effects, residuals) / quadratic, residuals)
        elif problem.scales.amplitude is None:
            gradient[0] -= (quadratic / amplitude - likelihood.dof) / 2
            effects[0] -= residuals
        stds = problem.parameters.stds
        effects *= stds[:, None]
        return Slope(gradient * stds, matmul(effects, effects.T, 0.5 / amplitude))

    def _covariance(self) -> Array:
        matrix, flat = self._expansion.matrix.copy(), self._likelihood.flat
        if self._likelihood.needs_projection:  # Put the identity in place of K along the flat terms.
            half = matmul(matrix, flat)
            add_product(half, flat, matmul(flat.T, half) + np.eye(flat.shape[1]), -0.5)
            add_product(matrix, np.hstack([flat, half]), np.vstack([half.T, flat.T]), -1.0)
        diagonal = np.einsum("ii->i", matrix)
        diagonal += _JITTER * np.abs(diagonal).sum()
        if self._noisy is not None:
            noise = self._noisy.noise
            (diagonal if noise.ndim == 1 else matrix)[...] += noise
        return matrix

    def _without_flat(self, whitened: Array) -> Array:
        add_product(whitened, matmul(whitened, self._flat.T), self._flat, -1.0)
        return whitened

    def _noise_derivatives(
        self, noise_terms: dict[str, Array], sensitivity: Array, alpha: Array
    ) -> dict[str, Array]:
        """Each term is constant over any rows whose errors are correlated."""
        if self._noisy is None:
            return {}
        noise = self._noisy.noise
        if noise.ndim == 1:
            effect, gradient = noise * alpha, noise * sensitivity.diagonal()
        else:
            effect, gradient = np.einsum("ij,j->i", noise, alpha), np.einsum("ij,ij->i", noise, sensitivity)
        return {
            name: np.column_stack([terms * effect, terms @ gradient]) for name, terms in noise_terms.items()
        }
