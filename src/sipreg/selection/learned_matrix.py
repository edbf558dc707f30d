"""The automatic model's covariance among some sites, with its derivatives by each of its parts.

Symbols are those of `covariances.learned` and `selection.family`. The radial part's pins are taken as 2D
further rows of z, and T = [I, −pC] maps those M rows to the N that are observed, so that it is TφTᵀ.
"""

from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.learned import Learned, pins
from sipreg.linalg import add_product, matmul, squared_distances
from sipreg.selection.family import along, along_features


class Parts(NamedTuple):
    """Rows of derivatives, (1, N + 1) or (D, N + 1)."""

    radial: Array
    """By the log of the radial part's variance."""
    exponent: Array
    """By η, at a fixed variance."""
    stretches: Array
    """By the log of each inverse length scale."""
    trends: Array
    waves: Array
    """By the log of each feature's variance in the trend, and in the additive part."""
    moves: Array
    """Along each feature's move of z."""
    swells: Array
    """By each slope of log A."""


class LearnedMatrix:
    def __init__(self, covariance: Learned, z: Array, squashed: Array, waves: Array) -> None:
        """z is (N, D), the squashed features (D, N), and their cosines (N, D · waves)."""
        self._covariance, self._squashed, self._waves = covariance, squashed, waves
        size, features = z.shape
        pin_points, self._pin_fit = pins(features)
        self._linear = np.column_stack([np.ones(size), z])
        self._points = covariance.radial.scaled(np.vstack([z, pin_points]))
        self._squares = squared_distances(self._points, self._points, exact=False)
        self._profile = covariance.radial.profile(self._squares.copy())

        left = np.concatenate([self._linear, np.asarray(self._profile[:size, size:]), waves], axis=1)
        right = covariance.low_rank(left)
        # What each column of z multiplies.
        self._partners = np.ascontiguousarray(right[:, 1 : features + 1].T)
        self._amplitudes = np.exp(covariance.amplitude_slopes @ squashed)
        self.matrix = self._profile[:size, :size].copy()
        add_product(self.matrix, left, right.T)
        self._swell(self.matrix)

    def derivatives(self, sensitivity: Array, alpha: Array, moves: Array) -> Parts:
        """`moves` is (D, N). This overwrites `sensitivity`, and can be asked only once."""
        swells = self._by_amplitude(sensitivity, alpha)
        self._swell(sensitivity)  # The other parts lie between the two factors A.
        alpha = alpha * self._amplitudes
        trends, waves, in_linear = self._by_low_rank(sensitivity, alpha, moves)
        radial, exponent, stretches, in_radial = self._by_radial(sensitivity, alpha, moves)
        inner = radial, exponent, stretches, trends, waves, in_linear + in_radial
        for rows in inner:
            rows[:, :-1] *= self._amplitudes
        return Parts(*inner, swells)

    def _swell(self, matrix: Array) -> None:
        if self._covariance.amplitude_slopes.any():
            matrix *= self._amplitudes
            matrix *= self._amplitudes[:, None]

    def _by_amplitude(self, sensitivity: Array, alpha: Array) -> Array:
        """∂K = fK + Kf, for each squashed feature f."""
        squashed = self._squashed
        pulled = matmul(np.vstack([alpha, squashed * alpha]), self.matrix)
        gradients = 2 * squashed @ np.einsum("ij,ij->i", sensitivity, self.matrix)
        return np.column_stack([squashed * pulled[0] + pulled[1:], gradients])

    def _by_low_rank(self, sensitivity: Array, alpha: Array, moves: Array) -> tuple[Array, Array, Array]:
        """∂K = bbᵀ for each basis function b, and ∂K = mgᵀ + gmᵀ where z moves within p."""
        covariance, partners, features = self._covariance, self._partners, len(moves)
        basis = np.vstack([self._linear[:, 1:].T, self._waves.T])
        sensed = matmul(np.vstack([basis, partners]), sensitivity)
        gradients = np.einsum("ij,ij->i", basis, sensed[:-features])
        rows = np.column_stack([basis * (basis @ alpha)[:, None], gradients])
        trends = rows[:features] * covariance.trend_variances[1:, None]
        by_wave = rows[features:].reshape(*covariance.wave_variances.shape, len(alpha) + 1)
        waves = np.einsum("dk,dkn->dn", covariance.wave_variances, by_wave)

        effects = moves * (partners @ alpha)[:, None] + partners * (moves @ alpha)[:, None]
        return trends, waves, np.column_stack([effects, 2 * np.einsum("ij,ij->i", moves, sensed[-features:])])

    def _by_radial(self, sensitivity: Array, alpha: Array, moves: Array) -> tuple[Array, Array, Array, Array]:
        """Differentiate φ over all M rows against TᵀBT and Tᵀα, and take the effects back through T."""
        radial, linear, fit, size = self._covariance.radial, self._linear, self._pin_fit, len(alpha)
        wide = np.empty_like(self._profile)
        wide[:size, :size] = sensitivity
        wide[size:, :size] = matmul(fit.T, matmul(linear.T, sensitivity), -1.0)
        wide[:size, size:] = wide[size:, :size].T
        wide[size:, size:] = matmul(matmul(wide[size:, :size], linear), fit, -1.0)
        wide_alpha = np.append(alpha, -(alpha @ linear) @ fit)
        wide_moves = np.vstack([radial.scaled(moves.T), np.zeros((2 * len(moves), len(moves)))])

        whole = along(self._profile, wide, wide_alpha)
        by_power, slopes = self._by_power_and_square()
        eta = radial.exponent
        exponent = along(by_power, wide, wide_alpha) - (2 * eta - 1) / (eta * (eta - 1)) * whole
        by_features = along_features(slopes, wide, wide_alpha, self._points, [self._points, wide_moves])
        rows = np.vstack([whole, exponent, *by_features])
        effects = rows[:, :size] - matmul(matmul(rows[:, size:-1], fit.T), linear.T)
        rows = np.column_stack([effects, rows[:, -1]])
        return rows[:1], rows[1:2], rows[2 : 2 + len(moves)], rows[2 + len(moves) :]

    def _by_power_and_square(self) -> tuple[Array, Array]:
        """∂φ/∂η through the power alone, and ∂φ/∂s. Both come from φ itself, which they overwrite."""
        radial, squares, powers = self._covariance.radial, self._squares, self._profile
        eta = radial.exponent
        factor = radial.variance / (eta * (eta - 1))
        logs = np.log1p(squares)
        squares += 1.0
        powers += factor * eta * squares
        powers += factor * (1 - eta)  # Now factor · (1 + s)^η.
        logs *= powers
        slopes = np.divide(powers, squares, out=squares)
        slopes -= factor
        slopes *= eta
        return logs, slopes
