"""Seasons: a pattern that repeats along one feature, added to a trend of any covariance.

Δ     the lag along that feature
m(u)  (1 + |u|) e^(−|u|), the Matérn correlation of ν = 3/2
k(Δ)  m(Δ / drift) Σ vⱼ cos ωⱼΔ + anomaly variance · m(Δ / anomaly length)

The first term is the pattern, which may change slowly. The second is each cycle's brief departures from it.
Without that term they would pass for bends in the trend, and spoil its slope and every forecast.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.base import Covariance
from sipreg.data import Order, Sites
from sipreg.linalg import matmul

SEASON_SMOOTHNESS = 1.5


@dataclass(frozen=True)
class Season(Covariance):
    feature: int
    frequencies: Array
    """(J,): ω"""
    harmonic_variances: Array
    """(J,): v"""
    drift: float = np.inf
    anomaly_variance: float = 0.0
    anomaly_length: float = 1.0

    @property
    def smoothness(self) -> float:
        return SEASON_SMOOTHNESS

    @property
    def flat_degree(self) -> int:
        return -1

    def harmonics(self, sites: Sites) -> Array:
        """(N, 2J): the pattern without drift is a sum of these, with independent coefficients of variance 1."""
        terms = np.zeros((len(sites), 2 * len(self.frequencies)))
        for rows, order in sites.by_order():
            if (own := self._own(order)) is not None:
                terms[rows] = self._waves(sites.points[rows, self.feature], own)
        return terms

    def block(self, first: Array, second: Array, first_order: Order = (), second_order: Order = ()) -> Array:
        row_order, column_order = self._own(first_order), self._own(second_order)
        if row_order is None or column_order is None:
            return np.zeros((len(first), len(second)))
        order, first, second = row_order + column_order, first[:, self.feature], second[:, self.feature]
        lags, columns = np.subtract.outer(first, second), self._waves(second, 0).T
        total = _fading(lags, self.anomaly_length, order, self.anomaly_variance)
        for own in range(order + 1):  # Leibniz's rule
            term = matmul(self._waves(first, own), columns)
            term *= _fading(lags, self.drift, order - own, comb(order, own))
            total += term
        return -total if column_order % 2 else total

    def _own(self, order: Order) -> int | None:
        """The order along the season's feature. None if another is differentiated, which leaves nothing."""
        return 0 if not order else order[self.feature] if sum(order) == order[self.feature] else None

    def _waves(self, places: Array, order: int) -> Array:
        phases = np.outer(places, self.frequencies) + order * np.pi / 2
        sizes = np.sqrt(self.harmonic_variances) * self.frequencies**order
        return np.hstack([sizes * np.cos(phases), sizes * np.sin(phases)])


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
        return [*([] if part == "season" else [self.trend]), *([] if part == "trend" else self.seasons)]


def with_seasons(trend: Covariance, seasons: Sequence[Season]) -> Covariance:
    return Seasonal(trend, seasons) if seasons else trend


def _fading(lags: Array, length: float, order: int, factor: float) -> Array:
    """factor · m(Δ / length), or a derivative of that by Δ."""
    steps = np.abs(lags)
    steps *= -1 / length
    values = np.exp(steps)
    values *= np.subtract(1 - order, steps, out=steps)
    values *= factor * (-1 / length) ** order
    return np.multiply(values, np.sign(lags), out=values) if order % 2 else values
