"""Families of noise fields."""

from abc import ABC, abstractmethod

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.noise import NoiseByOrder, NoiseField, NoiseTrend
from sipreg.covariances.seasons import Pattern, Periods
from sipreg.data import Sites
from sipreg.selection.layout import Layout
from sipreg.selection.parameters import Normal, Values

_WAVES = 6
_HARMONICS = np.arange(1.0, 4.0)
_LEVEL_STD = 4.0


class NoiseFamily(ABC):
    """The log of a factor on each site's noise variance is linear in the parameters."""

    priors: dict[str, Normal]
    optional: tuple[tuple[str, ...], ...] = ()

    @abstractmethod
    def terms(self, sites: Sites) -> dict[str, Array]:
        """For each parameter, (size, N)."""

    @abstractmethod
    def field(self, values: Values) -> NoiseField | None: ...


class NoiseLevels(NoiseFamily):
    """A level of its own for some kinds of observation: values (kind 0), or slopes along feature d (d + 1)."""

    def __init__(self, kinds: list[int], features: int, centre: float = 0.0) -> None:
        self._kinds, self._features = kinds, features
        self.priors = {"noise_levels": Normal(np.full(len(kinds), centre), _LEVEL_STD)} if kinds else {}

    def terms(self, sites: Sites) -> dict[str, Array]:
        return {name: 1.0 * np.equal.outer(self._kinds, NoiseByOrder.kinds(sites)) for name in self.priors}

    def field(self, values: Values) -> NoiseField | None:
        if not self._kinds:
            return None
        logs = np.zeros(self._features + 1)
        logs[self._kinds] = values["noise_levels"]
        return NoiseByOrder(logs)


class VaryingNoise(NoiseFamily):
    """The log standard deviation slopes along the target's main direction, and a little along each feature.

    With one or two features it may also rise and fall. Beside seasons it may instead follow those.
    """

    def __init__(self, layout: Layout, periods: Periods, *, optional: bool) -> None:
        self._layout, features = layout, layout.features
        self._spectrum = 1 / np.arange(1.0, 1 + _WAVES) if features <= 2 and not periods else np.empty(0)
        self._patterns = [
            Pattern(feature, 1.0, np.inf, 2 * np.pi / period * _HARMONICS, _HARMONICS**-2)
            for feature, own in periods.items()
            for period in own
        ]
        self.priors = {
            "noise_slope": Normal.scalar(0, 0.5),
            "noise_slopes": Normal(np.zeros(features), 0.3 / np.sqrt(features)),
            "noise_waves": Normal(np.zeros(features * len(self._spectrum)), 0.7 / features),
            "noise_seasons": Normal(np.zeros(2 * len(_HARMONICS) * len(self._patterns)), 0.4),
        }
        cycles, slopes = ("noise_waves", "noise_seasons"), ("noise_slope", "noise_slopes")
        self.optional = (cycles, slopes) if optional else (cycles,)

    def terms(self, sites: Sites) -> dict[str, Array]:
        squashed = self._layout.squashed(sites)
        waves = self._layout.fixed_warp.waves(squashed.T[None], len(self._spectrum))[0] * self._spectrum
        harmonics = [pattern.harmonics(sites).T for pattern in self._patterns]
        return {
            "noise_slope": 2 * self._layout.direction[None] @ squashed,
            "noise_slopes": 2 * squashed,
            "noise_waves": 2 * waves.reshape(len(sites), -1).T,
            "noise_seasons": 2 * np.vstack([np.empty((0, len(sites))), *harmonics]),
        }

    def field(self, values: Values) -> NoiseField | None:
        slopes = values["noise_slopes"] + values["noise_slope"] * self._layout.direction
        waves = values["noise_waves"].reshape(len(slopes), -1) * self._spectrum
        cycles = values["noise_seasons"].reshape(len(self._patterns), 2 * len(_HARMONICS))
        seasons = list(zip(self._patterns, cycles, strict=True)) if cycles.any() else []
        varies = slopes.any() or waves.any() or seasons
        return NoiseTrend(self._layout.fixed_warp, slopes, waves, seasons) if varies else None
