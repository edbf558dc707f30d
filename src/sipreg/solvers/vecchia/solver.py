"""The nearest-neighbour solver. The function, and not the noisy data, is conditioned on its neighbours.

That prior is one sparse graph for all λ. Each λ then costs one sparse factorisation, in O(N).
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import lstsq

from sipreg.arrays import EPSILON, Array
from sipreg.covariances import Covariance
from sipreg.covariances.radial import Radial
from sipreg.data import Observations
from sipreg.solvers.flat import is_rounding
from sipreg.solvers.sampled import Smoother
from sipreg.solvers.vecchia.conditional import Trend, VecchiaConditional
from sipreg.solvers.vecchia.graph import Graph
from sipreg.solvers.vecchia.passes import Passes

_NEIGHBOURS = 30  # Fewer distort standard deviations by up to 20%.
_NEIGHBOURS_BEYOND_A_PLANE = 40


class VecchiaSolver(Smoother):
    name = "vecchia"

    def __init__(
        self, covariance: Covariance, observations: Observations, neighbours: int | None = None
    ) -> None:
        """As many `neighbours` as rows make it exact."""
        assert isinstance(covariance, Radial)
        super().__init__(covariance, observations)
        points, values, terms = observations.sites.points, observations.values, self.flat.at_data
        if neighbours is None:
            usual = _NEIGHBOURS if points.shape[1] <= 2 else _NEIGHBOURS_BEYOND_A_PLANE
            neighbours = max(usual, 2 * self.flat.rank + usual // 2)
        self._graph = graph = Graph(covariance, observations.sites, self.flat, neighbours)

        self._trend = Trend(self.flat, lstsq(terms, values)[0] if self.flat.rank else np.zeros(0))
        residuals = values - np.einsum("np,p->n", terms, self._trend.coefficients)
        self.flat_fits = is_rounding(np.square(residuals).sum(), np.square(values).sum())
        at_nodes = np.zeros(len(graph))
        at_nodes[graph.rows] = 0.0 if self.flat_fits else residuals

        coarse = graph.kriging.sites.points[:_NEIGHBOURS]
        self._signal = float(np.abs(covariance.block(coarse, coarse)).max()) or 1.0
        self._floor = EPSILON * self._signal
        self._passes = Passes(graph, observations.noise, at_nodes, self._floor)

    @cached_property
    def log_ratio_range(self) -> tuple[float, float]:
        noise = self.observations.noise
        unit = float(np.median(noise[noise > 0])) if noise.any() else 1.0
        least = np.clip(self._graph.prior.variances.min(), self._floor, self._signal)
        return float(np.log(least / unit)), float(np.log(len(noise) * self._signal / unit))

    def terms(self, ratios: Array) -> tuple[Array, Array]:
        return self._passes.terms(ratios)

    def smooth(self, ratio: float, targets: Iterable[Array]) -> Iterator[Array]:
        return self._passes.smooth(ratio, targets)

    def condition(self, ratios: Array) -> VecchiaConditional:
        means, posteriors = self._passes.posteriors(ratios)
        return VecchiaConditional(self._graph, self._trend, ratios, means, posteriors, self._floor)
