"""The family of the automatic model's covariances, with the priors that pull toward the plain model.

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
from sipreg.covariances.cored import CoredPowerLaw
from sipreg.covariances.learned import Learned
from sipreg.covariances.warps import Warp
from sipreg.data import Sites
from sipreg.selection.family import Derivatives, Expansion, Family
from sipreg.selection.layout import Layout
from sipreg.selection.learned_matrix import LearnedMatrix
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
        # The warps are differentiated by a difference, and both sides come from one call.
        warps = self._layout.warp(values["bends"] + np.array([0, _STEP])[:, None, None])
        (z, nudged), fixed = warps(sites.points)[0], self._fixed_at(sites)
        covariance = self._covariance(values, warps)
        learned = LearnedMatrix(covariance, z, fixed.squashed, fixed.waves)

        def differentiate(sensitivity: Array, alpha: Array) -> Derivatives:
            parts = learned.derivatives(sensitivity, alpha, (nudged - z).T / _STEP)
            eta, core = covariance.radial.exponent, float(np.exp(values["core"][0]))
            contrasts = np.array(
                [_contrast_variance(eta + _STEP, core), _contrast_variance(eta, core * np.exp(_STEP))]
            )
            by_eta, by_core = np.log(covariance.radial.variance * contrasts) / _STEP
            by_weights = parts.stretches + 2 * (parts.trends + parts.waves)
            return {
                "exponent": (eta - 2) * (parts.exponent - by_eta * parts.radial),
                "core": -parts.stretches.sum(axis=0) - by_core * parts.radial,
                "trend": parts.trends.sum(axis=0, keepdims=True),
                "scales": by_weights - _shares(values["scales"])[:, None] * by_weights.sum(axis=0),
                "bends": parts.moves,
                "waves": parts.waves.sum(axis=0, keepdims=True),
                "swell": self._layout.direction[None] @ parts.swells,
                "swells": parts.swells,
            }

        return Expansion(learned.matrix, differentiate)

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


def _shares(logs: Array) -> Array:
    squares = np.exp(2 * logs)
    return squares / squares.sum()
