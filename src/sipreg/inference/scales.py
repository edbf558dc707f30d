"""The posterior of t = log λ = log σ²/τ², with whichever of τ and σ is unknown integrated out.

The paper's prior ‖h‖⁻ⁿ is a Gaussian process mixed over dτ/τ, which leaves this one integral. The prior of
t is the reference prior (Berger, De Oliveira and Sansó 2001): free of units, and with finite weight at the
paper's two poles, interpolation (t → −∞) and the polynomial (t → ∞).
Symbols are those of the solver contract.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sipreg.arrays import TINY, Array
from sipreg.solvers import Solver


@dataclass(frozen=True)
class Scales:
    """τ and σ, each None if unknown."""

    amplitude: float | None = None
    noise: float | None = None

    @property
    def free(self) -> bool:
        """Whether nothing fixes the overall scale, so that f given λ is a Student t."""
        return self.amplitude is None and not self.noise

    @property
    def fixed_ratio(self) -> float | None:
        if self.noise == 0:
            return 0.0
        return None if self.amplitude is None or self.noise is None else (self.noise / self.amplitude) ** 2

    def likely_ratio(self, log_guess: float | None) -> float:
        """λ before it is integrated over: as fixed, or else as guessed, or else 1."""
        return float(np.exp(log_guess or 0.0)) if self.fixed_ratio is None else self.fixed_ratio

    def amplitudes(self, ratios: Array, mean_squares: Array) -> Array:
        """τ² at these λ, from q/n if nothing else fixes it."""
        if self.amplitude is not None:
            return np.full(ratios.shape, self.amplitude**2)
        return self.noise**2 / ratios if self.noise else mean_squares


class Nodes(NamedTuple):
    """The posterior's terms at some ratios; every field is (R,)."""

    ratios: Array
    log_likelihood: Array
    log_prior: Array
    amplitudes: Array
    """τ² given λ; q/n if the scale is free."""
    signal_dof: Array

    @property
    def log_density(self) -> Array:
        return self.log_likelihood + self.log_prior


def total_dof(solver: Solver) -> int:
    return solver.dof + solver.observations.repeats.dof


def log_likelihood(
    solver: Solver, scales: Scales, ratios: Array, log_det: Array, quadratic: Array
) -> tuple[Array, Array]:
    """With τ². It is the Gaussian likelihood, at τ² = q/n if the scale is free: integrating gives that shape."""
    repeats, dof = solver.observations.repeats, total_dof(solver)
    if repeats.dof:  # These have d = 0.
        log_det = log_det + repeats.dof * np.log(ratios) + repeats.log_det
        quadratic = quadratic + repeats.sum_of_squares / ratios
    amplitudes = scales.amplitudes(ratios, quadratic / max(dof, 1))
    positive = np.maximum(amplitudes, TINY)
    return -(log_det + dof * np.log(2 * np.pi * positive) + quadratic / positive) / 2, amplitudes


def evaluate(solver: Solver, scales: Scales, ratios: Array) -> Nodes:
    log_det, quadratic, signal_dof, spread = solver.evidence(ratios)
    dof = max(total_dof(solver), 1)
    if repeats := solver.observations.repeats.dof:
        spread = spread + signal_dof**2 * repeats / (max(solver.dof, 1) * dof)

    if scales.amplitude is not None:
        information = spread + (dof - signal_dof) ** 2 / dof  # Σw²
    elif scales.noise:
        information = spread + signal_dof**2 / dof  # Σ(1 − w)²
    else:
        # If all d are equal, the spread is 0 and λ is not identified. A logistic prior then takes over.
        information = spread + (1e-9 / dof**2 * signal_dof * (dof - signal_dof)) ** 2
    likelihood, amplitudes = log_likelihood(solver, scales, ratios, log_det, quadratic)
    return Nodes(ratios, likelihood, np.log(information + TINY) / 2, amplitudes, signal_dof)
