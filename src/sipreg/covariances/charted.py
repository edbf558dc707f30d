"""A stationary covariance of a chart's coordinates:  k(x, x′) = φ(z(x), z(x′))."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.base import Covariance
from sipreg.covariances.chart import Chart
from sipreg.covariances.radial import Radial
from sipreg.data import Order, Query, Sites
from sipreg.linalg import matmul, zeros


@dataclass(frozen=True)
class Charted(Covariance):
    chart: Chart
    radial: Radial
    noise_variance: float = 1.0
    """About σ², against which the doubt about a step's place is weighed at the rows near it."""
    definite = False

    @property
    def smoothness(self) -> float:
        return self.radial.smoothness if self.chart.folded else 2.0

    @property
    def flat_degree(self) -> int:
        return self.radial.flat_degree

    def scaled(self, points: Array) -> Array:
        return self.radial.scaled(self.chart(points))

    def flat(self, sites: Sites) -> Array:
        if sites.orders is None:
            return self.radial.flat(Sites(self._coordinates(sites)))
        terms = np.zeros_like(self.flat(Sites(sites.points)))
        for rows, order in sites.by_order():
            z = self.chart(sites.points[rows])
            for key, factors in self.chart.chain_rule(sites.points[rows], order).items():
                terms[rows] += factors[:, None] * self.radial.flat(Sites.of_order(z, key))
        return terms

    def block(self, first: Array, second: Array, first_order: Order = (), second_order: Order = ()) -> Array:
        rows, columns = self.chart(first), self.chart(second)
        if not first_order and not second_order:
            return self.radial.block(rows, columns)
        total = zeros(len(first), len(second))
        for (row_key, row_factors), (key, factors) in product(
            self.chart.chain_rule(first, first_order).items(),
            self.chart.chain_rule(second, second_order).items(),
        ):
            total += row_factors[:, None] * self.radial.block(rows, columns, row_key, key) * factors
        return total

    def matrix(self, first: Sites, second: Sites) -> Array:
        if first.orders is not None or second.orders is not None:
            return super().matrix(first, second)
        return self.radial.block(self._coordinates(first), self._coordinates(second))

    def _coordinates(self, sites: Sites) -> Array:
        return sites.kept(self.chart, lambda: self.chart(sites.points))

    def variances(self, points: Array, order: Order = ()) -> Array:
        origin, total = np.zeros((1, self.chart.coordinates)), np.zeros(len(points))
        if not order:
            return total + self.radial.variances(origin)
        for (first, first_factors), (second, factors) in product(
            self.chart.chain_rule(points, order).items(), repeat=2
        ):
            total += first_factors * factors * self.radial.block(origin, origin, first, second)[0, 0]
        return total

    def doubts(self, query: Query) -> Array:
        """(M, terms): loadings on independent unknowns, for where the steps lie."""
        sites = query.sites
        doubts = np.empty((len(sites), self.chart.doubts(sites.points[:0]).shape[1]))
        for rows, order in sites.by_order():
            doubts[rows] = self.chart.doubts(sites.points[rows], order)
        return doubts if query.weights is None else matmul(query.weights, doubts)

    def noise_factors(self, points: Array, variances: Array) -> Array:
        """A row that may lie on either side of a step says less about both."""
        doubts = sum(front.doubt_variances(points) for front in self.chart.fronts)
        return 1 + doubts / (self.noise_variance * variances)
