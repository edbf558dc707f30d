"""Quantities that stay within bounds: a smooth, rising map g of quantities z that have none.

g(z) = a + s [softplus((z − a) / s) − softplus((z − b) / s)]

Within about s of a bound, a or b, it is exponential, and farther in it has slope 1. So a large s gives a
logarithmic or logistic scale and a small one the plain scale, and no prediction ever grows exponentially.

An s of 0 is for a target that is often on a bound. z is then the target itself, whose mean and spread are
right as they stand, and only its quantiles are cut off.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtr, roots_hermitenorm, stdtrit

from sipreg.arrays import TINY, Array, Indices
from sipreg.distributions.mixture import Mixture

_NODES, _WEIGHTS = roots_hermitenorm(17)
_BLUR_NODES, _BLUR_WEIGHTS = roots_hermitenorm(7)
_SATURATED = 40.0  # Times s, beyond the upper bound.
_BISECTIONS = 40


@dataclass(frozen=True)
class Bounds:
    low: float
    high: float
    softness: float
    """s"""
    margin: float = 0.0
    """Where values reach a bound, a and b lie this far beyond the bounds, and g is cut off at them."""

    def apply(self, latent: Array) -> Array:
        """g"""
        low, high = self.low - self.margin, self.high + self.margin
        softness, inside = self.softness, self.margin == 0
        if not softness:
            return np.clip(latent, self.low, self.high)
        if low == -np.inf:
            values = high - softness * np.logaddexp(0, (high - latent) / softness)
        else:
            latent = np.minimum(latent, high + _SATURATED * softness)
            values = np.logaddexp(0, (latent - low) / softness)
            if high < np.inf:
                values -= np.logaddexp(0, (latent - high) / softness)
            values = low + softness * values
        ends = np.array([self.low, self.high])
        return np.clip(values, *np.where(inside & np.isfinite(ends), np.nextafter(ends, ends[::-1]), ends))

    def invert(self, values: Array) -> Array:
        """g⁻¹, infinite beyond the bounds."""
        latent = values
        if self.softness:
            with np.errstate(divide="ignore", invalid="ignore"):
                below, above = (
                    np.log(-np.expm1(-np.maximum(gap + self.margin, 0) / self.softness))
                    for gap in (values - self.low, self.high - values)
                )
                latent = np.where(np.isinf(values), values, values + self.softness * (below - above))
        return np.where(values < self.low, -np.inf, np.where(values > self.high, np.inf, latent))

    def slope(self, latent: Array) -> Array:
        """g′, as if it were not cut off."""
        if not self.softness:
            return np.ones_like(latent)
        above, below = latent - self.low + self.margin, self.high + self.margin - latent
        width = self.high - self.low + 2 * self.margin
        return expit(above / self.softness) * expit(below / self.softness) * -np.expm1(-width / self.softness)


def blurred(function: Callable[[Array], Array], latent: Array, blur: Array | None) -> Array:
    """The mean of `function` over normal noise of standard deviation `blur`."""
    if blur is None:
        return function(latent)
    terms = (
        weight * function(latent + node * blur)
        for node, weight in zip(_BLUR_NODES, _BLUR_WEIGHTS, strict=True)
    )
    return sum(terms, np.zeros(1)) / _BLUR_WEIGHTS.sum()


@dataclass(frozen=True)
class BoundedMixture(Mixture):
    """g(z), where z is the mixture. With `blur` it is the mean of g(z + noise): what observations average to."""

    bounds: Bounds
    blur: Array | None
    """(M,): the noise's standard deviation."""

    @classmethod
    def of(cls, latent: Mixture, bounds: Bounds, blur: Array | None = None) -> "BoundedMixture":
        return cls(latent.weights, latent.locations, latent.scales, latent.dof, bounds, blur)

    @cached_property
    def latent(self) -> Mixture:
        return Mixture(self.weights, self.locations, self.scales, self.dof)

    def __getitem__(self, index: slice | Indices) -> "BoundedMixture":
        return self.of(self.latent[index], self.bounds, None if self.blur is None else self.blur[index])

    @property
    def mean(self) -> Array:
        return np.clip(self._bounded_moments[0], self.bounds.low, self.bounds.high)

    @property
    def std(self) -> Array:
        return np.where(
            np.isinf(self.latent.std), (self.bounds.high - self.bounds.low) / 2, self._bounded_moments[1]
        )

    def slopes(self) -> Array:
        """(2, M): the mean and standard deviation of g′."""
        return self._average(self.bounds.slope)

    def quantile(self, probabilities: Array) -> Array:
        values = blurred(self.bounds.apply, self.latent.quantile(probabilities), self.blur)
        return np.clip(values, self.bounds.low, self.bounds.high)

    def cdf(self, values: Array) -> Array:
        return np.where(values >= self.bounds.high, 1.0, self.latent.cdf(self._invert(values)))

    def sf(self, values: Array) -> Array:
        return np.where(values >= self.bounds.high, 0.0, self.latent.sf(self._invert(values)))

    def logpdf(self, values: Array) -> Array:
        latent = self._invert(values)
        slopes = blurred(self.bounds.slope, np.where(np.isfinite(latent), latent, 0.0), self.blur)
        return self.latent.logpdf(latent) - np.log(slopes + TINY)

    @cached_property
    def _bounded_moments(self) -> Array:
        return (
            self._average(self.bounds.apply)
            if self.bounds.softness
            else np.array([self.latent.mean, self.latent.std])
        )

    def _average(self, function: Callable[[Array], Array]) -> Array:
        """(2, M): mean and std, by Gauss–Hermite quadrature over the one Student t that matches the mixture."""
        centres = self.latent.mean
        squares = (self.weights * (self.scales**2 + (self.locations - centres) ** 2)).sum(axis=0)
        dofs, kinds = np.unique(self._dof.min(axis=0), return_inverse=True)
        steps = (
            -np.sign(_NODES[:, None]) * stdtrit(np.maximum(dofs, 3), ndtr(-np.abs(_NODES[:, None])))[:, kinds]
        )
        values = blurred(
            function, centres + steps * np.sqrt(np.where(squares < np.inf, squares, 0)), self.blur
        )
        means = np.einsum("k,km->m", _WEIGHTS / _WEIGHTS.sum(), values)
        return np.array(
            [means, np.sqrt(np.einsum("k,km->m", _WEIGHTS / _WEIGHTS.sum(), (values - means) ** 2))]
        )

    def _invert(self, values: Array) -> Array:
        latent = self.bounds.invert(values)
        if self.blur is None:
            return latent
        step = _BLUR_NODES.max() * self.blur
        for _ in range(_BISECTIONS):
            step = step / 2
            latent = latent + np.where(blurred(self.bounds.apply, latent, self.blur) > values, -step, step)
        return latent
