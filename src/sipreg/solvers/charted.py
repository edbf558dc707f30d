"""A charted covariance for the solvers that need a stationary one: they work in the chart's coordinates."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from sipreg.arrays import Array, blocks
from sipreg.covariances import Covariance
from sipreg.covariances.chart import Chart
from sipreg.covariances.charted import Charted
from sipreg.data import Observations, Query, Sites
from sipreg.solvers.contract import Conditional, Evidence, Score, Solver
from sipreg.solvers.sampled import Smoother

_DERIVATIVES_AT_ONCE = 256


class ChartedSolver(Smoother):
    def __init__(
        self,
        covariance: Charted,
        observations: Observations,
        make: Callable[[Covariance, Observations], Solver],
    ) -> None:
        self._chart = covariance.chart
        sites = Sites(self._chart(observations.sites.points))
        if self._chart.folded:
            sites = sites.known_to_sort_by(observations.sites.ascending)
        inner = make(covariance.radial, replace(observations, sites=sites))
        assert isinstance(inner, Smoother)
        self._inner = inner
        self.covariance, self.observations = covariance, observations
        self.name, self.exact = inner.name, inner.exact
        self.flat, self.dof, self.flat_fits = inner.flat, inner.dof, inner.flat_fits

    def survey(self, score: Score, guess: float | None) -> tuple[float, float]:
        return self._inner.survey(score, guess)

    @property
    def log_ratio_range(self) -> tuple[float, float]:
        return self._inner.log_ratio_range

    def evidence(self, ratios: Array) -> Evidence:
        return self._inner.evidence(ratios)

    def terms(self, ratios: Array) -> tuple[Array, Array]:
        return self._inner.terms(ratios)

    def smooth(self, ratio: float, targets: Iterable[Array]) -> Iterator[Array]:
        return self._inner.smooth(ratio, targets)

    def condition(self, ratios: Array) -> "ChartedConditional":
        return ChartedConditional(self._chart, self._inner.condition(ratios))


class ChartedConditional(Conditional):
    def __init__(self, chart: Chart, inner: Conditional) -> None:
        self._chart, self._inner, self.ratios = chart, inner, inner.ratios

    def mean(self, query: Query, weights: Array) -> Array:
        mean = np.zeros(len(query.sites))
        for rows, order in query.sites.by_order():
            points = query.sites.points[rows]
            z = self._chart(points)
            for key, factors in self._chart.chain_rule(points, order).items():
                mean[rows] += factors * self._inner.mean(Query(Sites.of_order(z, key)), weights)
        return mean if query.weights is None else query.weights @ mean

    def moments(self, query: Query) -> tuple[Array, Array]:
        if query.weights is not None or query.sites.orders is None:
            return self._inner.moments(self._charted(query))
        parts = [
            self._inner.moments(self._charted(query[b])) for b in blocks(len(query), _DERIVATIVES_AT_ONCE)
        ]
        return np.hstack([means for means, _ in parts]), np.hstack([variances for _, variances in parts])

    def covariance(self, query: Query, weights: Array) -> Array:
        return self._inner.covariance(self._charted(query), weights)

    def draw(self, query: Query, node: int, count: int, random: np.random.Generator) -> Array:
        return self._inner.draw(self._charted(query), node, count, random)

    def _charted(self, query: Query) -> Query:
        """A derivative becomes a combination of derivatives by the chart's coordinates."""
        sites = query.sites
        z = self._chart(sites.points)
        if sites.orders is None:
            return Query(Sites(z), query.weights)
        terms = [
            (rows[used], np.tile(key or (0,) * z.shape[1], (len(used), 1)), factors[used])
            for rows, order in sites.by_order()
            for key, factors in self._chart.chain_rule(sites.points[rows], order).items()
            for used in [np.flatnonzero(factors)]
        ]
        rows, orders, factors = (np.concatenate(part) for part in zip(*terms, strict=True))
        weights = np.eye(len(sites)) if query.weights is None else query.weights
        return Query(Sites(z[rows], orders), weights[:, rows] * factors)
