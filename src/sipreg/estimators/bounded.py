"""Predictions of a target with bounds, from those of the latent quantity z that has none.

The function is what observations average to, the mean of g(z + noise). Its slopes, its combinations and its
seasons are not monotone in any one z, so for those g is replaced by the line that matches it in the mean.
"""

from functools import cache, cached_property
from typing import Any

import numpy as np

from sipreg.arrays import TINY, Array, blocks
from sipreg.data import Order, Query
from sipreg.distributions import BoundedMixture, Bounds
from sipreg.distributions.bounds import blurred
from sipreg.estimators.fitted import Fitted
from sipreg.estimators.prediction import Prediction
from sipreg.inference import NewNoise


class BoundedPrediction(Prediction):
    def __init__(self, latent: Prediction, bounds: Bounds, blur: Array | None = None) -> None:
        super().__init__(latent._posterior, latent._query, latent._noise, latent._factors, latent._shift)
        self._latent, self._bounds, self._blur = latent, bounds, blur

    @cached_property
    def cov(self) -> Array:
        """(M, M), with the latent quantities' correlations."""
        with np.errstate(invalid="ignore"):
            total = self._latent.cov * np.outer(self._gains, self._gains)
        np.fill_diagonal(total, self.std**2)
        return total

    @cached_property
    def interpolation_std(self) -> Array:
        return self._gained(self._latent.interpolation_std)

    @cached_property
    def spline_std(self) -> Array:
        return self._gained(self._latent.spline_std)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        draws = blurred(self._bounds.apply, self._latent.sample(n_samples, random_state).T, self._blur)
        return np.clip(draws.T, self._bounds.low, self._bounds.high)

    def mean_and_std(self) -> tuple[Array, Array]:
        return self.mean, self.std

    def slopes(self) -> Array:
        """(2, M): the mean and standard deviation of g′."""
        return np.hstack([self._marginals(block).slopes() for block in blocks(len(self), self._block_size)])

    @cached_property
    def _gains(self) -> Array:
        latent = self._latent.std
        return np.divide(self.std, latent, out=np.zeros(len(self)), where=(latent > 0) & (latent < np.inf))

    def _gained(self, stds: Array) -> Array:
        return np.multiply(stds, self._gains, out=self.std.copy(), where=stds < np.inf)

    def _marginals(self, block: slice) -> BoundedMixture:
        blur = None if self._blur is None else self._blur[block]
        return BoundedMixture.of(self._latent._marginals(block), self._bounds, blur)


def bounded_function(
    fitted: Fitted, bounds: Bounds, X: Array, order: Order, part: str | None, weights: Array | None
) -> Prediction:
    if sum(order) > 1:
        raise ValueError("A target with bounds has only first derivatives.")
    noise = fitted.posterior.noise_variance(fitted.locate(X)[0]) * fitted.new_noise(X).variances

    blur = fitted.units.spread * np.sqrt(noise) if bounds.softness else None

    @cache
    def values(part: str | None) -> BoundedPrediction:
        return BoundedPrediction(fitted.latent_function(X, part=part), bounds, blur)

    def expected(part: str | None) -> Array:
        return (
            values(part).slopes()[0] * fitted.latent_mean(X, order, part) if any(order) else values(part).mean
        )

    if not any(order) and weights is None and part != "season":
        return values(part)
    means = expected(None) - expected("trend") if part == "season" else expected(part)
    mean_slopes, slope_stds = values(None if part == "season" else part).slopes()
    gains, factor = np.hypot(mean_slopes, slope_stds) + TINY**0.25, fitted.units.factor(order)
    sites, level = fitted.locate(X, order, part)
    posterior, latent = fitted.posterior.differentiable(sum(order), part), fitted.latent_mean(X, order, part)
    shift = means - gains * (latent - level)
    # A slope or a season is a product with g′, which is itself uncertain.
    doubt = (slope_stds * latent / factor) ** 2 * (any(order) or part == "season")
    if weights is None:
        return Prediction(
            posterior, Query(sites), NewNoise(doubt / gains**2, known=True), factor * gains, shift
        )
    doubts = NewNoise(np.einsum("cm,cm,m->c", weights, weights, doubt), known=True)
    combined = Prediction(posterior, Query(sites, weights * gains), doubts, factor, weights @ shift)
    if doubt.any() or weights.min() < 0 or not np.allclose(weights.sum(axis=1), 1):
        return combined
    return BoundedPrediction(combined, Bounds(bounds.low, bounds.high, 0.0))
