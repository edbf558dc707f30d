"""Seasons: a pattern that repeats along one feature, added to a trend of any covariance.

Δ     the lag along that feature
m(u)  (1 + |u|) e^(−|u|), the Matérn correlation of ν = 3/2

pattern    m(Δ / drift) Σ vⱼ cos ωⱼΔ, which may change slowly
anomalies  each cycle's brief departures from the pattern. Otherwise they would pass for bends in the trend
sweep      the trend's longest curve. One law cannot fit both that and its wiggles, and forecasts need both
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np

from sipreg.arrays import Array, cosine
from sipreg.covariances.base import Covariance
from sipreg.data import Order, Sites
from sipreg.linalg import matmul, placed, zeros

SEASON_SMOOTHNESS = 1.5
_FADED = 100.0  # In lengths. Beyond it, underflow would be slow.

Periods = Mapping[int, Sequence[float]]
"""Those along each feature that has any."""


@dataclass(frozen=True)
class Fading(Covariance):
    """variance · m(Δ / length)"""

    feature: int
    variance: float
    length: float

    @property
    def smoothness(self) -> float:
        return SEASON_SMOOTHNESS

    @property
    def flat_degree(self) -> int:
        return -1

    def block(self, first: Array, second: Array, first_order: Order = (), second_order: Order = ()) -> Array:
        row_order, column_order = self._own(first_order), self._own(second_order)
        if row_order is None or column_order is None:
            return zeros(len(first), len(second))
        total = self._by_lag(first[:, self.feature], second[:, self.feature], row_order + column_order)
        return -total if column_order % 2 else total

    def _by_lag(self, first: Array, second: Array, order: int) -> Array:
        """A derivative by Δ."""
        lags = placed(first[:, None] / self.length) - second / self.length
        signs = np.sign(lags) if order % 2 else None
        steps = np.negative(np.minimum(np.abs(lags, out=lags), _FADED, out=lags), out=lags)
        values = np.exp(steps)
        values *= np.subtract(1 - order, steps, out=steps)
        values *= self.variance * (-1 / self.length) ** order
        return values if signs is None else values * signs

    def _own(self, order: Order) -> int | None:
        """The order along its feature. None if another is differentiated, which leaves nothing."""
        own = order[self.feature] if order else 0
        return own if own == sum(order) else None


@dataclass(frozen=True)
class Pattern(Fading):
    """Its length is the drift."""

    frequencies: Array
    """(J,): ω"""
    shares: Array
    """(J,): v, over the variance."""

    def harmonics(self, sites: Sites) -> Array:
        """(N, 2J): the pattern without drift is a sum of these, with independent coefficients of variance 1."""
        terms = np.zeros((len(sites), 2 * len(self.frequencies)))
        for rows, order in sites.by_order():
            if (own := self._own(order)) is not None:
                terms[rows] = self._waves(sites.points[rows, self.feature], own)
        return terms * np.sqrt(self.variance)

    def _by_lag(self, first: Array, second: Array, order: int) -> Array:
        total, columns = None, placed(self._waves(second, 0)).T
        for own in range(order + 1):  # Leibniz's rule
            term = super()._by_lag(first, second, order - own)
            term *= matmul(placed(self._waves(first, own)), columns, comb(order, own))
            total = term if total is None else total + term
        assert total is not None
        return total

    def _waves(self, places: Array, order: int) -> Array:
        phases = np.outer(places, self.frequencies) + order * np.pi / 2
        sizes = np.sqrt(self.shares) * self.frequencies**order
        return np.hstack([sizes * cosine(phases), sizes * cosine(phases - np.pi / 2)])


@dataclass(frozen=True)
class Season:
    pattern: Pattern
    anomalies: Fading | None = None
    sweep: Fading | None = None


@dataclass(frozen=True)
class Seasonal(Covariance):
    """The sum of a trend and its seasons. Sites may ask for either part alone."""

    trend: Covariance
    seasons: Sequence[Season]

    @property
    def smoothness(self) -> float:
        return min(self.trend.smoothness, SEASON_SMOOTHNESS)

    @property
    def flat_degree(self) -> int:
        return self.trend.flat_degree

    def scaled(self, points: Array) -> Array:
        return self.trend.scaled(points)

    def flat(self, sites: Sites) -> Array:
        return self.trend.flat(sites) * (sites.part != "season")

    def block(self, first: Array, second: Array, first_order: Order = (), second_order: Order = ()) -> Array:
        return self.matrix(Sites.of_order(first, first_order), Sites.of_order(second, second_order))

    def matrix(self, first: Sites, second: Sites) -> Array:
        total, *others = (term.matrix(first, second) for term in self._terms(first.part or second.part))
        for other in others:
            total += other
        return total

    def diagonal(self, sites: Sites) -> Array:
        return np.sum([term.diagonal(sites) for term in self._terms(sites.part)], axis=0)

    def _terms(self, part: str | None) -> list[Covariance]:
        terms: list[Covariance] = []
        if part != "season":
            terms += [self.trend, *(season.sweep for season in self.seasons if season.sweep)]
        if part != "trend":
            terms += [term for season in self.seasons for term in (season.pattern, season.anomalies) if term]
        return terms


def with_seasons(trend: Covariance, seasons: Sequence[Season]) -> Covariance:
    return Seasonal(trend, seasons) if seasons else trend
