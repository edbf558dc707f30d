"""Monotone maps of single features, and fields and waves built on them.

u     a feature's place in its range, from 0 to 1
bend  b in log(1 + (eᵇ − 1) u) / b, which is u at b = 0, a logarithm for b ≫ 0, and its mirror image for b ≪ 0
Maps give Taylor series (degree + 1, N, D) in the features.
"""

from dataclasses import dataclass
from math import factorial

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances import series

_LEAST_BEND = 1e-7
_FAR = 10.0  # Ranges from the centre.
_MARGIN = 0.1  # How far beyond its range a squashed feature can get.


def bend(places: Array, bends: Array, degree: int = 0) -> Array:
    """The bent places. `bends` may have leading axes.

    Beyond its shallow end the curve runs on straight. At its steep end it is reflected, since a straight line
    would carry a far-out row much further still.
    """
    sides, bends = np.where(bends < 0, -1.0, 1.0), np.maximum(np.abs(bends), _LEAST_BEND)
    places = sides * (places - 0.5) + 0.5
    inside, growth = np.minimum(places, 1.0), np.expm1(bends)
    stretched = growth * np.abs(inside)
    rates = growth / (1 + stretched)
    value = (np.copysign(np.log1p(stretched), inside) + rates * (places - inside)) / bends
    terms = [sides * (value - 0.5) + 0.5]
    for n in range(1, degree + 1):
        terms.append(rates / bends / n * (-sides * np.sign(inside) * rates * (places == inside)) ** (n - 1))
    return np.array(terms)


def _bent(points: Array, bends: Array, degree: int) -> Array:
    """Very far out, features first grow only as a logarithm, so that one wild row cannot swamp the others."""
    far = np.maximum(np.abs(points) - _FAR, 0.0)
    if not far.any():
        return bend(points + 0.5, bends, degree)
    signs = np.sign(points)
    near = [points - signs * (far - np.log1p(far))]
    near += [(-signs * (far > 0)) ** (n - 1) / (1 + far) ** n / n for n in range(1, degree + 1)]
    bent = bend(near[0] + 0.5, bends, degree)
    return series.compose([factorial(n) * term for n, term in enumerate(bent)], np.array(near))


@dataclass(frozen=True)
class Warp:
    """Features that span [−½, ½] become (bent − centre) / width."""

    bends: Array
    centre: Array
    width: Array

    def __call__(self, points: Array, degree: int = 0) -> Array:
        bent = _bent(points, self.bends, degree)
        bent[0] -= self.centre
        return bent / self.width

    def squashed(self, points: Array, degree: int = 0) -> Array:
        """The same within the range, but levelling off smoothly just beyond it."""
        bent = _bent(points, self.bends, degree)
        inside = np.minimum(np.maximum(bent[0], 0.0), 1.0)
        sides = np.sign(bent[0] - inside)
        decay = np.exp(np.abs(bent[0] - inside) / -_MARGIN)
        derivatives = [inside + sides * _MARGIN * (1 - decay) - self.centre]
        derivatives += [decay * (-sides / _MARGIN) ** n for n in range(degree)]
        return series.compose(derivatives, bent) / self.width

    def waves(self, squashed: Array, count: int) -> Array:
        """(degree + 1, N, D, count): the slowest cosines across all that the squashed features can reach."""
        phases = squashed * (self.width * np.pi / (1 + 2 * _MARGIN))
        phases[0] += (self.centre + _MARGIN) * np.pi / (1 + 2 * _MARGIN)
        slowest = series.compose([np.cos(phases[0] + n * np.pi / 2) for n in range(len(phases))], phases)
        waves = np.zeros((count + 2, *slowest.shape))
        waves[0, 0], waves[1] = 1.0, slowest
        for k in range(2, count + 1):  # Chebyshev's recurrence is far quicker than more cosines.
            waves[k] = 2 * series.multiply(slowest, waves[k - 1]) - waves[k - 2]
        return np.moveaxis(waves[1 : count + 1], 0, -1)
