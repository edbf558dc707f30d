"""Monotone maps of single features, and fields and waves built on them.

u     a feature's place in its range, from 0 to 1
bend  b in log(1 + (eᵇ − 1) u) / b, which is u at b = 0, a logarithm for b ≫ 0, and its mirror image for b ≪ 0
Maps give Taylor series (degree + 1, N, D) in the features.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from math import factorial

import numpy as np

from sipreg.arrays import Array, cosine
from sipreg.covariances import series
from sipreg.data import Sites

_LEAST_BEND = 1e-7
_FEW_COSINES = 2000
_FAR = 10.0  # Ranges from the centre.
_MARGIN = 0.1  # How far beyond its limits a squashed feature can get.


def bend(places: Array, bends: Array, degree: int = 0, reach: float = 0.0) -> Array:
    """The bent places. `bends` may have leading axes.

    The curve holds for `reach` beyond the range. Past its shallow end it then runs on straight. At its steep end
    it is reflected, since a straight line would carry a far-out row much further still.
    """
    sides, bends = np.where(bends < 0, -1.0, 1.0), np.maximum(np.abs(bends), _LEAST_BEND)
    places, growth = sides * (places - 0.5) + 0.5, np.expm1(bends)
    inside, pivot = np.minimum(places, 1 + reach), -_steep_reach(growth, reach)
    signs, mirrored, at_pivot = (
        np.sign(inside - pivot),
        pivot + np.abs(inside - pivot),
        _curve(pivot, bends, growth),
    )
    rates = growth / (1 + growth * mirrored)
    value = (
        at_pivot + signs * (_curve(mirrored, bends, growth) - at_pivot) + rates / bends * (places - inside)
    )
    terms = [sides * (value - 0.5) + 0.5]
    for n in range(1, degree + 1):
        terms.append(rates / bends / n * (-sides * signs * rates * (places == inside)) ** (n - 1))
    return np.array(terms)


def _steep_reach(growths: Array, reach: float) -> Array:
    """At most halfway to the logarithm's pole."""
    return np.minimum(reach, 0.5 / growths)


def _curve(places: Array, bends: Array, growths: Array) -> Array:
    """Within the range, and for bends that are not 0. The growths are eᵇ − 1."""
    return np.log1p(growths * places) / bends


def _bent(points: Array, bends: Array, degree: int, reach: float) -> Array:
    """Very far out, features first grow only as a logarithm, so that one wild row cannot swamp the others."""
    far = np.maximum(np.abs(points) - _FAR, 0.0)
    if not far.any():
        return bend(points + 0.5, bends, degree, reach)
    signs = np.sign(points)
    near = [points - signs * (far - np.log1p(far))]
    near += [(-signs * (far > 0)) ** (n - 1) / (1 + far) ** n / n for n in range(1, degree + 1)]
    bent = bend(near[0] + 0.5, bends, degree, reach)
    return series.compose([factorial(n) * term for n, term in enumerate(bent)], np.array(near))


@dataclass(frozen=True)
class Warp:
    """Features that span [−½, ½] become (bent − centre) / width."""

    bends: Array
    centre: Array
    width: Array
    reach: float = 0.0
    """How far beyond the range its formula holds unchanged. A change at the last row would show in a precise fit."""

    @classmethod
    def stacked(cls, *warps: "Warp") -> "Warp":
        """One whose `within` gives all of theirs, along a first axis."""
        fields = np.array([[warp.bends, warp.centre, warp.width] for warp in warps]).swapaxes(0, 1)[
            :, :, None
        ]
        return cls(fields[0], fields[1], fields[2], min(warp.reach for warp in warps))

    def holds_at(self, points: Array) -> bool:
        """Whether `within` is sure to be right for them."""
        return bool(np.maximum.reduce(np.abs(points), None, initial=0) <= self._least_limit)

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """(D,): the features between which the formula holds."""
        steep = _steep_reach(np.expm1(np.abs(self._bends_and_growths[0])), self.reach)
        return -0.5 - np.where(self.bends > 0, steep, self.reach), 0.5 + np.where(
            self.bends < 0, steep, self.reach
        )

    def __call__(self, points: Array, degree: int = 0) -> Array:
        if not degree and self.holds_at(points):
            return self.within(points)[None]
        bent = _bent(points, self.bends, degree, self.reach)
        bent[0] -= self.centre
        return bent / self.width

    def within(self, points: Array) -> Array:
        """(N, D): the map itself, for points within its limits. It takes a fifth of the steps."""
        return (_curve(points + 0.5, *self._bends_and_growths) - self.centre) / self.width

    def squashed(self, points: Array, degree: int = 0) -> Array:
        """The same within its limits, but levelling off smoothly just beyond them."""
        if not degree and self.holds_at(points):
            return self.within(points)[None]
        bent = _bent(points, self.bends, degree, self.reach)
        inside = np.clip(bent[0], *(_curve(limit + 0.5, *self._bends_and_growths) for limit in self.limits))
        sides = np.sign(bent[0] - inside)
        decay = np.exp(np.abs(bent[0] - inside) / -_MARGIN)
        derivatives = [inside + sides * _MARGIN * (1 - decay) - self.centre]
        derivatives += [decay * (-sides / _MARGIN) ** n for n in range(degree)]
        return series.compose(derivatives, bent) / self.width

    def waves(self, squashed: Array, count: int) -> Array:
        """(degree + 1, N, D, count): the slowest cosines across the range and a margin."""
        phases = squashed * self._phase_map[0]
        phases[0] += self._phase_map[1]
        if len(phases) == 1 and phases.size * count < _FEW_COSINES:
            return np.cos(phases[..., None] * _multiples(count))
        slowest = series.compose([cosine(phases[0] + n * np.pi / 2) for n in range(len(phases))], phases)
        waves = np.zeros((count + 2, *slowest.shape))
        waves[0, 0], waves[1] = 1.0, slowest
        for k in range(2, count + 1):  # Chebyshev's recurrence is far quicker than more cosines.
            waves[k] = 2 * series.multiply(slowest, waves[k - 1]) - waves[k - 2]
        return np.moveaxis(waves[1 : count + 1], 0, -1)

    @cached_property
    def _bends_and_growths(self) -> tuple[Array, Array]:
        bends = np.where(np.abs(self.bends) < _LEAST_BEND, _LEAST_BEND, self.bends)
        return bends, np.expm1(bends)

    @cached_property
    def _least_limit(self) -> float:
        return (float(np.abs(self.limits).min()) if self.reach else 0.5) + 1e-12

    @cached_property
    def _phase_map(self) -> tuple[Array, Array]:
        """The slope and offset that take a squashed feature's range and its margins to [0, π]."""
        return self.width * np.pi / (1 + 2 * _MARGIN), (self.centre + _MARGIN) * np.pi / (1 + 2 * _MARGIN)


@cache
def _multiples(count: int) -> Array:
    return np.arange(1.0, count + 1)


def departures(sites: Sites, low: Array, high: Array) -> Array:
    """(N, D): how far each feature runs ahead of one that levels off beyond these limits, or a derivative of that."""
    offsets = sites.points - np.clip(sites.points, low, high)
    decay = np.exp(np.abs(offsets) / -_MARGIN)
    values = np.sign(offsets) * np.minimum(np.abs(offsets) - _MARGIN * (1 - decay), 1.0)
    if sites.orders is None:
        return values
    total = sites.orders.sum(axis=1, keepdims=True)
    return np.where(total == 0, values, (1 - decay) * sites.orders * (total == 1))
