"""Noise fields: a learned factor on the noise variance at each site."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sipreg.arrays import Array, Indices
from sipreg.covariances.seasons import Pattern
from sipreg.covariances.warps import Warp
from sipreg.data import Sites

_WIDEST_LOG = 4.5  # The noise stays within about a hundredfold of its typical size.


class NoiseField(ABC):
    @abstractmethod
    def factors(self, sites: Sites) -> Array: ...


@dataclass(frozen=True)
class NoiseByOrder(NoiseField):
    """One factor for values, and one for the slopes along each feature."""

    log_factors: Array

    @staticmethod
    def kinds(sites: Sites) -> Indices:
        """0 for a value, and d + 1 for a slope along feature d."""
        if sites.orders is None:
            return np.zeros(len(sites), np.intp)
        return sites.orders @ np.arange(1, sites.orders.shape[1] + 1)

    def factors(self, sites: Sites) -> Array:
        return np.exp(self.log_factors)[self.kinds(sites)]


@dataclass(frozen=True)
class NoiseTrend(NoiseField):
    """The noise's log standard deviation: linear in the squashed features, plus a few cosines of each.

    It may also follow the seasons.
    """

    warp: Warp
    slopes: Array
    waves: Array
    """(D, waves)"""
    seasons: Sequence[tuple[Pattern, Array]] = ()
    """Each with the coefficients of its harmonics."""

    def factors(self, sites: Sites) -> Array:
        squashed = self.warp.squashed(sites.points)
        logs = np.vecdot(squashed[0], self.slopes)
        if np.count_nonzero(self.waves):
            logs += np.einsum("ndk,dk->n", self.warp.waves(squashed, self.waves.shape[1])[0], self.waves)
        for pattern, coefficients in self.seasons:
            logs += np.einsum("nj,j->n", pattern.harmonics(Sites(sites.points)), coefficients)
        return np.exp(2 * np.minimum(np.maximum(logs, -_WIDEST_LOG), _WIDEST_LOG))
