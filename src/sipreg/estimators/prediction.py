"""The joint distribution of predictions, in the user's units."""

from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from sipreg import progress
from sipreg.arrays import Array, blocks
from sipreg.data import Query
from sipreg.distributions import Distribution, Mixture
from sipreg.distributions.distribution import generator
from sipreg.inference import NewNoise, Posterior

_MOMENTS_AT_ONCE = 2**16


class Prediction(Distribution):
    """factor · (f + noise) + shift at the queried places. Nothing is computed until it is asked for."""

    unit = ""
    """For a derivative along a date, its unit of time, such as "per day"."""

    def __init__(
        self, posterior: Posterior, query: Query, noise: NewNoise | None, factor: Array | float, shift: Array
    ) -> None:
        self._posterior, self._query, self._noise = posterior, query, noise
        self._factors, self._shift = np.full(len(query), factor), shift
        super().__init__(len(query), posterior.leader.solver.block_size)

    @cached_property
    def cov(self) -> Array:
        """(M, M): the joint covariance."""
        total = self._posterior.covariance(self._query, self._noise)
        total *= np.outer(self._factors, self._factors)
        return total

    @cached_property
    def interpolation_std(self) -> Array:
        """The function's uncertainty that would remain if it were known exactly at the data's points."""
        return np.minimum(
            self._factors * np.sqrt(self._posterior.interpolation_variance(self._query)), self._function_std
        )

    @cached_property
    def spline_std(self) -> Array:
        """The rest of the function's uncertainty, which comes from the noise. The two add in squares."""
        total, rest = self._function_std**2, self.interpolation_std**2
        return np.sqrt(np.subtract(total, rest, out=total, where=np.isfinite(total)))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """(M, n_samples) joint draws."""
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise ValueError(f"n_samples must be a positive whole number, not {n_samples!r}.")
        draws = self._posterior.draw(self._query, self._noise, n_samples, generator(random_state))
        return self._factors[:, None] * draws + self._shift[:, None]

    def mean_and_std(self) -> tuple[Array, Array]:
        """Both, for less work where nothing else is wanted."""
        size = self._size
        if size <= max(self._block_size, _MOMENTS_AT_ONCE):
            mean, variance = self._posterior.moments(self._query, self._noise)
        else:
            mean, variance = moments = np.empty((2, size))
            for block in blocks(size, max(self._block_size, _MOMENTS_AT_ONCE)):
                moments[:, block] = self._posterior.moments(*self._part(block))
                progress.report("predicting", block.stop, size)
        return self._factors * mean + self._shift, self._factors * np.sqrt(variance)

    def in_unit(self, unit: str, factor: float) -> "Prediction":
        scaled = Prediction(
            self._posterior, self._query, self._noise, factor * self._factors, factor * self._shift
        )
        scaled.unit = unit
        return scaled

    @cached_property
    def _function_std(self) -> Array:
        if self._noise is None:
            return self.std
        return Prediction(self._posterior, self._query, None, self._factors, self._shift).std

    def _marginals(self, block: slice) -> Mixture:
        return self._posterior.marginals(*self._part(block)).transformed(
            self._factors[block], self._shift[block]
        )

    def _part(self, block: slice) -> tuple[Query, NewNoise | None]:
        return self._query[block], None if self._noise is None else self._noise.part(block)
