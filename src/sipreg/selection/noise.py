"""Families of noise fields."""

from abc import ABC, abstractmethod

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.noise import NoiseByOrder, NoiseField, NoiseTrend
from sipreg.data import Sites
from sipreg.selection.layout import Layout
from sipreg.selection.parameters import Normal, Values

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
    """The log standard deviation slopes along the target's main direction, and a little along each feature."""

    def __init__(self, layout: Layout, *, optional: bool) -> None:
        self._layout = layout
        self.priors = {
            "noise_slope": Normal.scalar(0, 0.5),
            "noise_slopes": Normal(np.zeros(layout.features), 0.3 / np.sqrt(layout.features)),
        }
        self.optional = (tuple(self.priors),) if optional else ()

    def terms(self, sites: Sites) -> dict[str, Array]:
        terms = 2 * self._layout.squashed(sites)
        return {"noise_slope": self._layout.direction[None] @ terms, "noise_slopes": terms}

    def field(self, values: Values) -> NoiseField | None:
        slopes = values["noise_slopes"] + values["noise_slope"] * self._layout.direction
        return NoiseTrend(self._layout.fixed_warp, slopes) if slopes.any() else None
