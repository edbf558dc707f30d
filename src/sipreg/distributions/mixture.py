"""Finite mixtures of Student t distributions, one mixture for each of M quantities.

weights, locations, scales, dof   (K, M), or (K, 1) where the quantities share them

Infinite dof gives a normal component, and a scale of 0 a point. An infinite scale means that the data set
no bound: half of the probability lies beyond every value, on either side.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, stdtrit

from sipreg.arrays import TINY, Array, Indices
from sipreg.distributions.student import log_student_density, student_cdf, student_variances, variance_factor

_NORMAL_DOF = 1e30
_QUANTILE_TOLERANCE = 1e-3  # Of the last Halley step, in scales. The error left is about its cube.
_MOST_STEPS = 200


def total_moments(weights: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """The mean and variance of a mixture, from those of its components along the first axis."""
    mean = np.vecdot(weights.T, means.T)
    return mean, np.vecdot(weights.T, (variances + np.square(means - mean)).T)


@dataclass(frozen=True)
class Mixture:
    weights: Array
    locations: Array
    scales: Array
    dof: Array

    @classmethod
    def pool(cls, parts: Sequence["Mixture"], shares: Array) -> "Mixture":
        """The mixture of `parts`."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([share * part.weights for part, share in zip(parts, shares, strict=True)]),
            np.concatenate([part.locations for part in parts]),
            np.concatenate([part.scales for part in parts]),
            np.concatenate([part.dof for part in parts]),
        )

    def __len__(self) -> int:
        return self.locations.shape[1]

    def __getitem__(self, index: slice | Indices) -> "Mixture":
        fields = (self.weights, self.locations, self.scales, self.dof)
        return Mixture(*(field[:, index] if field.shape[1] == len(self) else field for field in fields))

    def transformed(self, factor: Array | float, shift: Array | float) -> "Mixture":
        """The distribution of factor · value + shift, for a positive factor."""
        return Mixture(self.weights, factor * self.locations + shift, factor * self.scales, self.dof)

    @property
    def mean(self) -> Array:
        return self._moments[0]

    @property
    def std(self) -> Array:
        return np.sqrt(self._moments[1])

    def cdf(self, values: Array) -> Array:
        return np.minimum(
            (self.weights * student_cdf(self._dof, self._standardised(values))).sum(axis=0), 1.0
        )

    def sf(self, values: Array) -> Array:
        return np.minimum(
            (self.weights * student_cdf(self._dof, -self._standardised(values))).sum(axis=0), 1.0
        )

    def logpdf(self, values: Array) -> Array:
        standardised = self._standardised(values)
        points = np.where(values == self.locations, np.inf, -np.inf)
        densities = log_student_density(standardised, self._dof) - np.log(np.maximum(self.scales, TINY))
        return logsumexp(np.where(self.scales > 0, densities, points) + np.log(self.weights), axis=0)

    def quantile(self, probabilities: Array) -> Array:
        """Solve in the nearer tail, where the probability has its full precision."""
        signs = np.where(probabilities > 0.5, -1.0, 1.0)
        mirrored = Mixture(self.weights, signs * self.locations, self.scales, self.dof)
        return signs * mirrored._lower_quantile(np.minimum(probabilities, 1 - probabilities))

    def _lower_quantile(self, probabilities: Array) -> Array:
        """Halley's method, kept between the components' own quantiles by bisection."""
        shared = probabilities[:1] if (probabilities == probabilities[:1]).all() else probabilities
        standard = np.where(shared > 0, stdtrit(self._dof, shared), -np.inf)
        bounded = (self.scales > 0) & (shared < 0.5)
        own = self.locations + np.multiply(self.scales, standard, out=np.zeros(bounded.shape), where=bounded)
        low, high, roots = own.min(axis=0), own.max(axis=0), (self.weights * own).sum(axis=0)
        probabilities = np.broadcast_to(probabilities, len(self))

        active = np.flatnonzero(np.isfinite(roots) & (high > low) & np.isfinite(self.scales).all(axis=0))
        for _ in range(_MOST_STEPS):
            if not len(active):
                break
            part, guess = self[active], roots[active]
            excess = part.cdf(guess) - probabilities[active]
            low[active] = np.where(excess <= 0, guess, low[active])
            high[active] = np.where(excess >= 0, guess, high[active])
            step, width = part._halley_step(guess, excess)
            inside = (guess - step >= low[active]) & (guess - step <= high[active])
            roots[active] = np.where(inside, guess - step, (low[active] + high[active]) / 2)
            converged = inside & (np.abs(excess) <= _QUANTILE_TOLERANCE * probabilities[active])
            converged &= np.abs(step) <= _QUANTILE_TOLERANCE * width
            active = active[~converged & (roots[active] != guess)]
        return roots

    def _halley_step(self, values: Array, excess: Array) -> tuple[Array, Array]:
        """The step toward the root, and the scale of the components that matter here."""
        standardised, dof = self._standardised(values), self._dof
        with np.errstate(all="ignore"):  # A step that is not finite is replaced by bisection.
            masses = self.weights * np.exp(log_student_density(standardised, self._dof))
            densities = masses / self.scales
            slopes = -densities / self.scales * (dof + 1) * standardised / (dof + standardised**2)
            density = densities.sum(axis=0)
            newton = excess / density
            correction = np.clip(1 - newton * slopes.sum(axis=0) / (2 * density), 0.5, 2.0)
            return newton / correction, masses.sum(axis=0) / density

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        variances = student_variances(np.square(self.scales), variance_factor(self.dof))
        return total_moments(self.weights, self.locations, variances)

    @cached_property
    def _dof(self) -> Array:
        return np.clip(self.dof, 1, _NORMAL_DOF)  # Components without any dof have infinite scales.

    def _standardised(self, values: Array) -> Array:
        offsets = values - self.locations
        beyond = np.where(offsets >= 0, np.inf, -np.inf)
        return np.divide(offsets, self.scales, out=beyond, where=(self.scales > 0) & np.isfinite(offsets))
