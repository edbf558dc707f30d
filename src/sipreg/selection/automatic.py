"""The family of the automatic model's covariances, with the priors that pull toward the plain model.

Symbols are those of `covariances.learned`. The radial part's pins are taken as 2D further rows of z, and
T = [I, −pC] maps those M rows to the N that are observed, so that the radial part is TφTᵀ.

exponent     η = 2 − exp(·)
core         log of the core's radius, in standard deviations of z
scales       each feature's log weight; the squared weights sum to 1
bends        each feature's warp
trend        log variance of the linear trend, shared among the features by their weights
waves        log variance of the additive part, shared likewise
swell        slope of log A along the target's main direction;  swells  along each feature
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.learned import CoredPowerLaw, Learned, pins
from sipreg.covariances.warps import Warp
from sipreg.data import Sites
from sipreg.linalg import add_product, matmul, squared_distances
from sipreg.selection.family import Derivatives, Expansion, Family, along, along_features
from sipreg.selection.layout import Layout
from sipreg.selection.likelihood import RATIO
from sipreg.selection.parameters import Normal, Values
from sipreg.selection.stretched import FEATURE_SCALE_STD

INGREDIENTS = frozenset({"scales", "bends", "exponent", "core", "trend", "waves", "swell"})

_AWAY_FROM_POLE = 0.01  # The profile's formula has removable poles at η = 0 and 1.
_STEP = 1e-6
_WAVE_SPECTRUM = np.arange(1.0, 11.0) ** -3


class _Fixed(NamedTuple):
    """What no parameter changes at some sites."""

    sites: Sites
    squashed: Array
    """(D, N)"""
    waves: Array
    """(N, D · waves)"""


class AutomaticFamily(Family):
    optional = (("bends",), ("swell", "swells"))

    def __init__(self, layout: Layout, ingredients: Collection[str]) -> None:
        self._layout, features = layout, layout.features
        self._spectrum = _WAVE_SPECTRUM if "waves" in ingredients and features > 1 else np.empty(0)
        self._fixed: dict[int, _Fixed] = {}
        zeros, several = np.zeros(features), features > 1
        self.priors = {
            "exponent": Normal.scalar(-0.3, 0.9 * ("exponent" in ingredients)),
            "core": Normal.scalar(-1.0, 2.0) if "core" in ingredients else Normal.scalar(-6.0, 0),
            "trend": Normal.scalar(0.5, 2.0) if "trend" in ingredients else Normal.scalar(8.0, 0),
            "scales": Normal(zeros, FEATURE_SCALE_STD * ("scales" in ingredients and several)),
            "bends": Normal(zeros, 1.5 * ("bends" in ingredients)),
            "waves": Normal.scalar(-1.0, 2.0 * bool(len(self._spectrum))),
            "swell": Normal.scalar(0, 0.5 * ("swell" in ingredients)),
            "swells": Normal(zeros, 0.3 / np.sqrt(features) * ("swell" in ingredients)),
        }

    def starts(self, rows: int) -> Sequence[Values]:
        """Noisy and gentle; and, where few features leave room for it, fine detail with little noise."""
        finest = np.log(10.0) - np.log(rows) / self._layout.features
        if finest > -1:
            return [{}]
        return [{}, {RATIO: np.array([-3.0]), "core": np.array([finest]), "exponent": np.array([0.5])}]

    def start_with(self, lengths: Array) -> Values:
        scales = -np.log(1.5 * lengths / self._layout.warp(np.zeros(len(lengths))).width)
        core = -np.log(np.exp(2 * scales).sum(keepdims=True)) / 2
        return {"scales": scales - scales.mean(), "core": core, "exponent": np.array([1.0])}

    def covariance(self, values: Values) -> Learned:
        return self._covariance(values, self._layout.warp(values["bends"]))

    def _covariance(self, values: Values, warp: Warp) -> Learned:
        weights = _shares(values["scales"])
        exponent, core = _exponent(values), float(np.exp(values["core"][0]))
        radial = CoredPowerLaw(exponent, core / np.sqrt(weights), 1 / _contrast_variance(exponent, core))
        return Learned(
            warp,
            radial,
            np.append(1.0, np.exp(values["trend"]) * weights),
            self._layout.fixed_warp,
            np.exp(values["waves"]) * weights[:, None] * self._spectrum,
            values["swells"] + values["swell"] * self._layout.direction,
        )

    def expand(self, values: Values, sites: Sites) -> Expansion:
        if sites.orders is not None:
            return super().expand(values, sites)
        size, features = sites.points.shape
        fixed, (pin_points, pin_fit) = self._fixed_at(sites), pins(features)
        warps = self._layout.warp(values["bends"] + np.array([0, _STEP])[:, None, None])
        z, nudged = warps(sites.points)[0]
        covariance = self._covariance(values, warps)
        radial = covariance.radial

        points = radial.scaled(np.vstack([z, pin_points]))
        squares = squared_distances(points, points, exact=False)
        profile = radial.profile(squares.copy())
        linear = np.column_stack([np.ones(size), z])
        left, right = covariance.low_rank(linear, profile[:size, size:], fixed.waves)
        matrix = profile[:size, :size].copy()
        add_product(matrix, left, right.T)
        swelling = covariance.amplitude_slopes.any()
        amplitudes = np.exp(covariance.amplitude_slopes @ fixed.squashed)
        if swelling:
            matrix *= amplitudes
            matrix *= amplitudes[:, None]

        def differentiate(sensitivity: Array, alpha: Array) -> Derivatives:
            # A: ∂K = fK + Kf for a squashed feature f.
            pulled = matmul(np.vstack([alpha, fixed.squashed * alpha]), matrix)
            swells = np.column_stack(
                [
                    fixed.squashed * pulled[0] + pulled[1:],
                    2 * fixed.squashed @ np.einsum("ij,ij->i", sensitivity, matrix),
                ]
            )
            if swelling:
                sensitivity *= amplitudes
                sensitivity *= amplitudes[:, None]
            alpha = alpha * amplitudes

            # Terms of rank one: each feature's trend and waves, and z where it stands in p.
            moves = (nudged - z).T / _STEP
            basis = np.vstack([linear.T, fixed.waves.T])
            partners = np.ascontiguousarray(right[:, 1 : features + 1].T)
            sensed = matmul(np.vstack([basis, partners]), sensitivity)
            terms = np.column_stack(
                [basis * (basis @ alpha)[:, None], np.einsum("ij,ij->i", basis, sensed[: len(basis)])]
            )
            trends = terms[1 : features + 1] * covariance.trend_variances[1:, None]
            waves = np.einsum(
                "dk,dkn->dn",
                covariance.wave_variances,
                terms[features + 1 :].reshape(features, len(self._spectrum), size + 1),
            )
            bends = np.column_stack(
                [
                    moves * (partners @ alpha)[:, None] + partners * (moves @ alpha)[:, None],
                    2 * np.einsum("ij,ij->i", moves, sensed[len(basis) :]),
                ]
            )

            # The radial part, over all M rows.
            wide = np.empty_like(profile)
            wide[:size, :size] = sensitivity
            wide[size:, :size] = matmul(pin_fit.T, sensed[: features + 1], -1.0)
            wide[:size, size:] = wide[size:, :size].T
            wide[size:, size:] = matmul(matmul(wide[size:, :size], linear), pin_fit, -1.0)
            wide_alpha = np.append(alpha, -(alpha @ linear) @ pin_fit)
            whole = along(profile, wide, wide_alpha)
            by_exponent, slopes = _by_exponent_and_square(radial, squares, profile)
            by_exponent = along(by_exponent, wide, wide_alpha)
            wide_moves = np.vstack([radial.scaled(moves.T), 0 * pin_points])
            rows = np.vstack(
                [whole, by_exponent, *along_features(slopes, wide, wide_alpha, points, [points, wide_moves])]
            )
            narrow = np.column_stack(
                [rows[:, :size] - matmul(matmul(rows[:, size:-1], pin_fit.T), linear.T), rows[:, -1]]
            )
            whole, by_exponent, stretches = narrow[:1], narrow[1:2], narrow[2 : 2 + features]

            eta, core = radial.exponent, float(np.exp(values["core"][0]))
            nudged_variances = (
                _contrast_variance(eta + _STEP, core),
                _contrast_variance(eta, core * np.exp(_STEP)),
            )
            log_by_eta, log_by_core = np.log(radial.variance * np.array(nudged_variances)) / _STEP
            derivatives = {
                "exponent": (eta - 2)
                * (by_exponent - (log_by_eta + (2 * eta - 1) / (eta * (eta - 1))) * whole),
                "core": -stretches.sum(axis=0) - log_by_core * whole,
                "trend": trends.sum(axis=0, keepdims=True),
                "scales": _through_shares(stretches + 2 * (trends + waves), _shares(values["scales"])),
                "bends": bends + narrow[2 + features :],
                "waves": waves.sum(axis=0, keepdims=True),
            }
            if swelling:
                for rows in derivatives.values():
                    rows[:, :-1] *= amplitudes
            return derivatives | {"swells": swells, "swell": self._layout.direction[None] @ swells}

        return Expansion(matrix, differentiate)

    def _fixed_at(self, sites: Sites) -> _Fixed:
        if id(sites) not in self._fixed:
            squashed = self._layout.squashed(sites)
            waves = self._layout.fixed_warp.waves(squashed.T[None], len(self._spectrum))
            self._fixed[id(sites)] = _Fixed(sites, squashed, waves.reshape(len(sites), -1))
        return self._fixed[id(sites)]


def _exponent(values: Values) -> float:
    exponent = 2 - float(np.exp(values["exponent"][0]))
    nearest = round(exponent)
    if nearest in (0, 1) and abs(exponent - nearest) < _AWAY_FROM_POLE:
        return nearest + float(np.copysign(_AWAY_FROM_POLE, exponent - nearest))
    return exponent


def _contrast_variance(exponent: float, core: float) -> float:
    """Of a second difference over one standard deviation, which the radial part is scaled to make 1."""
    return CoredPowerLaw(exponent, np.ones(1), 1.0).contrast_variance(1 / core)


def _by_exponent_and_square(radial: CoredPowerLaw, squares: Array, profile: Array) -> tuple[Array, Array]:
    """The part of ∂φ/∂η that is neither linear in s nor a multiple of φ; and ∂φ/∂s. Overwrites both arrays."""
    eta = radial.exponent
    factor = radial.variance / (eta * (eta - 1))
    logs = np.log1p(squares)
    squares += 1.0
    powers = profile
    powers += factor * eta * squares
    powers += factor * (1 - eta)  # factor · (1 + s)^η
    logs *= powers
    slopes = np.divide(powers, squares, out=squares)
    slopes -= factor
    slopes *= eta
    return logs, slopes


def _shares(logs: Array) -> Array:
    squares = np.exp(2 * logs)
    return squares / squares.sum()


def _through_shares(rows: Array, shares: Array) -> Array:
    """From derivatives by the log weights themselves to those by weights that are then normalised."""
    return rows - shares[:, None] * rows.sum(axis=0)
