"""The automatic model's covariance:  k(x, x′) = A(x) A(x′) [radial + trend + additive].

z  (N, D)      warped features, of mean 0 and variance 1
p  (N, D + 1)  (1, z)
radial         a power law with a smooth core, less its linear fit through 2D pins at ±h on each axis of z.
               That makes it a proper covariance, so the constant is the only flat term
trend          p diag(variances) pᵀ: a linear trend that shrinks
additive       a few cosines of each feature, with a power-law spectrum
A              exp of a linear function of the squashed features: a product of one-feature factors

With C the map from the pins to the linear fit's coefficients, and g(x) = C φ(pins, x), the radial part is
φ(x, x′) − p(x)ᵀg(x′) − g(x)ᵀp(x′) + p(x)ᵀ C φ(pins, pins) Cᵀ p(x′).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances import series
from sipreg.covariances.base import Covariance
from sipreg.covariances.cored import CoredPowerLaw
from sipreg.covariances.polynomials import monomials
from sipreg.covariances.warps import Warp, departures
from sipreg.data import Order, Query, Sites
from sipreg.linalg import add_product, matmul, squared_distances, zeros

_PIN_DISTANCE = 1.5
_DOUBT_PER_BEND, _DOUBT_PER_SWELL, _MOST_DOUBT = 0.5, 2.0, 2.0


@cache
def pins(features: int) -> tuple[Array, Array]:
    """The (2D, D) pins, and C."""
    points = _PIN_DISTANCE * np.vstack([np.eye(features), -np.eye(features)])
    return points, np.vstack([np.full(2 * features, 0.5 / features), points.T / (2 * _PIN_DISTANCE**2)])


class _Side(NamedTuple):
    """A derivative of A(x) g(z(x)) is Σ factors[β] · ∂ᵝg. Its low-rank terms are `left` @ `right`ᵀ."""

    warped: Array
    scaled: Array
    factors: dict[Order, Array]
    left: Array
    right: Array


@dataclass(frozen=True)
class Learned(Covariance):
    warp: Warp
    radial: CoredPowerLaw
    trend_variances: Array
    """(D + 1,)"""
    fixed_warp: Warp
    """Evens out each feature for the waves and the amplitude."""
    wave_variances: Array
    """(D, waves)"""
    amplitude_slopes: Array
    """(D,)"""
    most_doubt: float = 0.0
    """The steepest slope that `doubts` allows for, in standard deviations of the target for each range."""

    @property
    def smoothness(self) -> float:
        return 2.0  # The core has higher derivatives too, but the data say too little about their size.

    @property
    def flat_degree(self) -> int:
        return 0

    def scaled(self, points: Array) -> Array:
        return self.radial.scaled(self.warp(points)[0])

    def reaching(self, reach: float) -> "Learned":
        """With warps and an amplitude that hold so far beyond the range, and with doubt about what follows."""
        warp, fixed_warp = (replace(each, reach=reach) for each in (self.warp, self.fixed_warp))
        return replace(self, warp=warp, fixed_warp=fixed_warp, most_doubt=_MOST_DOUBT)

    def doubts(self, query: Query, low: Array, high: Array) -> Array | None:
        """(M, terms), in standard deviations of the target: loadings on what the function does where warps and
        amplitude are cut short. That is beyond both their limits and the rows' box. None if no site can be there.
        """
        if not np.count_nonzero(self._doubtful_slopes) or self._both_warps.holds_at(query.sites.points):
            return None
        parts = [
            slopes
            * departures(query.sites, np.minimum(low, warp.limits[0]), np.maximum(high, warp.limits[1]))
            for warp, slopes in zip((self.warp, self.fixed_warp), self._doubtful_slopes, strict=True)
        ]
        return np.hstack(parts) if query.weights is None else matmul(query.weights, np.hstack(parts))

    @cached_property
    def _doubtful_slopes(self) -> Array:
        """(2, D): for the warps, and for the amplitude."""
        slopes = [
            _DOUBT_PER_BEND * self.warp.bends,
            _DOUBT_PER_SWELL * self.amplitude_slopes / self.fixed_warp.width,
        ]
        return np.minimum(np.abs(slopes), self.most_doubt)

    def regularity(self, points: Array) -> float:
        """The η of the pure power law that is as rough as this, within the gaps between `points`."""
        scaled = self.scaled(points)
        squares = squared_distances(scaled, scaled, exact=True) + np.diag(np.full(len(points), np.inf))
        gap = np.sqrt(np.median(squares.min(axis=1))) if len(points) > 1 else 1.0
        coarse, fine = (
            self.radial.contrast_variance(step)
            for step in np.clip(gap, 1e-2, 1e6) * np.array([4.0, 2.0]) / points.shape[1]
        )
        return float(np.clip(np.log2(coarse / fine) / 2, 0.05, 2.0))

    def block(self, first: Array, second: Array, first_order: Order = (), second_order: Order = ()) -> Array:
        rows = self._side(first, first_order)
        same = first is second and first_order == second_order
        return self._between(rows, rows if same else self._side(second, second_order))

    def matrix(self, first: Sites, second: Sites) -> Array:
        if first.order is None or second.order is None:
            return super().matrix(first, second)
        return self._between(self._kept_side(first), self._kept_side(second))

    def combination(self, coefficients: Array, first: Sites) -> Callable[[Sites], Array]:
        """For values, the amplitudes and the low-rank terms never meet the whole matrix."""
        general = super().combination(coefficients, first)
        if first.orders is not None:
            return general
        rows = self._kept_side(first)
        radial, low_rank = coefficients * rows.factors[()], matmul(coefficients, rows.left)

        def at(second: Sites) -> Array:
            if second.orders is not None:
                return general(second)
            columns = self._side(second.points, ())
            total = matmul(radial, self.radial.between(rows.scaled, columns.scaled))
            total *= columns.factors[()]
            add_product(total, low_rank, columns.right.T)
            return total

        return at

    def diagonal(self, sites: Sites) -> Array:
        return super().diagonal(sites) if sites.order is None else self._variances(self._kept_side(sites))

    def _kept_side(self, sites: Sites) -> _Side:
        """The data's side is most of the work of a small query, so the sites keep it. They have one order."""
        return sites.kept(self, lambda: self._side(sites.points, sites.order or ()))

    def _between(self, rows: _Side, columns: _Side) -> Array:
        if len(rows.factors) == len(columns.factors) == 1:
            total = self.radial.between(rows.scaled, columns.scaled)
            if self._swells:
                total *= rows.factors[()][:, None]
                total *= columns.factors[()]
        else:
            total = zeros(len(rows.warped), len(columns.warped))
            for (row_order, row_factors), (order, factors) in product(
                rows.factors.items(), columns.factors.items()
            ):
                term = self.radial.block(rows.warped, columns.warped, row_order, order)
                term *= row_factors[:, None]
                term *= factors
                total += term
        add_product(total, rows.left, columns.right.T)
        return total

    def variances(self, points: Array, order: Order = ()) -> Array:
        return self._variances(self._side(points, order))

    def _variances(self, side: _Side) -> Array:
        total = np.vecdot(side.left, side.right)
        for (first, first_factors), (second, second_factors) in product(side.factors.items(), repeat=2):
            if first or second:  # φ(0) = 0
                origin = np.zeros_like(side.warped[:1])
                total += (
                    first_factors * second_factors * self.radial.block(origin, origin, first, second)[0, 0]
                )
        return total

    def low_rank(self, terms: Array) -> Array:
        """Given p, φ(x, pins) and the cosines side by side, the other factor of all of k but φ."""
        coupled, right = len(self._coupling), terms * self._wave_variances
        right[:, :coupled] = matmul(terms[:, :coupled], self._coupling)
        return right

    @cached_property
    def _scaled_pins(self) -> Array:
        return self.radial.scaled(pins(len(self.amplitude_slopes))[0])

    @cached_property
    def _swells(self) -> bool:
        return bool(self.amplitude_slopes.any())

    @cached_property
    def _coupling(self) -> Array:
        """Among p and φ(x, pins)."""
        fit = pins(len(self.amplitude_slopes))[1]
        size, coupling = len(fit), np.zeros((sum(fit.shape),) * 2)
        among_pins = self.radial.between(self._scaled_pins, self._scaled_pins)
        coupling[:size, :size] = matmul(fit, matmul(np.asarray(among_pins), fit.T)) + np.diag(
            self.trend_variances
        )
        coupling[:size, size:], coupling[size:, :size] = -fit, -fit.T
        return coupling

    @cached_property
    def _wave_variances(self) -> Array:
        """With zeros for the terms before the cosines."""
        return np.concatenate([np.zeros(len(self._coupling)), self.wave_variances.ravel()])

    @cached_property
    def _both_warps(self) -> Warp:
        return Warp.stacked(self.warp, self.fixed_warp)

    def _value_side(self, points: Array) -> _Side:
        if self._both_warps.holds_at(points):
            both = self._both_warps.within(points)
            z, squashed = both[0], both[1:]
        else:
            z, squashed = self.warp(points)[0], self.fixed_warp.squashed(points)
        waves = self.fixed_warp.waves(squashed, self.wave_variances.shape[1]).reshape(len(points), -1)
        scaled, amplitudes = self.radial.scaled(z), np.exp(np.vecdot(squashed[0], self.amplitude_slopes))
        to_pins = np.asarray(self.radial.between(scaled, self._scaled_pins))
        left = np.concatenate([amplitudes[:, None], z, to_pins, waves], axis=1)
        if self._swells:
            left[:, 1:] *= amplitudes[:, None]
        return _Side(z, scaled, {(): amplitudes}, left, self.low_rank(left))

    def _side(self, points: Array, order: Order) -> _Side:
        if not order:
            return self._value_side(points)
        degree, count = max(order, default=0), self.wave_variances.shape[1]
        warped, squashed = self.warp(points, degree), self.fixed_warp.squashed(points, degree)
        all_waves = self.fixed_warp.waves(squashed, count)
        logs = squashed * self.amplitude_slopes
        amplitudes = np.exp(logs[0].sum(axis=1))

        # Each differentiated feature multiplies in its own derivative of A's factor times a power of z's change.
        factors: dict[Order, Array] = {(0,) * len(order): amplitudes}
        waves = np.multiply(all_waves[0], amplitudes[:, None, None], order="C")
        for d in np.flatnonzero(order):
            known = slice(order[d] + 1)
            growth = series.compose([np.ones(len(points))] * (order[d] + 1), logs[known, :, d])
            own = [
                series.highest_derivative(series.multiply(growth, p))
                for p in series.powers(warped[known, :, d])
            ]
            others = factors[(0,) * len(order)]
            waves *= own[0][:, None, None]
            waves[:, d] = others[:, None] * series.highest_derivative(
                series.multiply(growth[..., None], all_waves[known, :, d])
            )
            factors = {
                (*key[:d], j, *key[d + 1 :]): factor * own[j]
                for key, factor in factors.items()
                for j in range(len(own))
            }
        factors = {key if any(key) else (): factor for key, factor in factors.items()}

        z, pin_points = warped[0], pins(points.shape[1])[0]
        linear = sum(
            factor[:, None] * monomials(Sites.of_order(z, key), 1) for key, factor in factors.items()
        )
        to_pins = sum(
            factor[:, None] * self.radial.block(z, pin_points, key) for key, factor in factors.items()
        )
        left = np.hstack([np.asarray(linear), np.asarray(to_pins), waves.reshape(len(points), -1)])
        return _Side(z, self.radial.scaled(z), factors, left, self.low_rank(left))
