"""The scale-invariant covariance (Wieler 2022), with flat polynomials of degree m = ⌊η⌋.

s = r²,  δ = η − m,  φ(s) = (−1)^(m+1) s^η

As δ → 0 all of that but rounding falls among the flat terms. There sᵐ, which they cancel, is subtracted:
φ(s) = (−1)^(m+1) sᵐ (s^δ − 1) / 2δ, which is ±r²ᵐ log r at an integer η.
"""

from dataclasses import dataclass
from math import floor
from typing import ClassVar

import numpy as np
from numpy.polynomial import Polynomial

from sipreg.arrays import TINY, Array
from sipreg.covariances.radial import Radial
from sipreg.data import Order

_NEAR_INTEGER = 0.05


@dataclass(frozen=True)
class PowerLaw(Radial):
    regularity: float
    length_scales: Array | None = None
    rotation: Array | None = None
    definite: ClassVar[bool] = False

    @property
    def smoothness(self) -> float:
        return self.regularity

    @property
    def flat_degree(self) -> int:
        return floor(self.regularity)

    def variances(self, points: Array, order: Order = ()) -> Array:
        return super().variances(points, order) if order else np.zeros(len(points))

    @property
    def paper_factor(self) -> float:
        """φ over the paper's r^2η (r^2η log r at an integer), apart from flat terms."""
        sign, excess = (-1.0) ** (self.flat_degree + 1), self.regularity - self.flat_degree
        return sign / (2 * excess) if excess and self._near_integer else sign

    @property
    def _near_integer(self) -> bool:
        return self.flat_degree > 0 and self.regularity - self.flat_degree < _NEAR_INTEGER

    def profile(self, squares: Array, derivative: int = 0) -> Array:
        degree, excess = self.flat_degree, self.regularity - self.flat_degree
        # Differentiating gives s^η the factor `falling`, and sᵐ the factor `falling` − δ · `slope`.
        falling, slope = (-1.0) ** (degree + 1), 0.0
        for step in range(derivative):
            falling, slope = falling * (self.regularity - step), slope * (degree - step) + falling

        if self._near_integer:
            logs = np.log(squares if derivative >= degree else np.maximum(squares, TINY))
            growth = np.expm1(excess * logs) / excess if excess else logs
            return squares ** (degree - derivative) * (falling / 2 * growth + slope / 2)
        if self.regularity - derivative == 1.5:
            squares *= np.sqrt(squares)
        else:
            squares **= self.regularity - derivative
        if falling != 1:
            squares *= falling
        return squares


@dataclass(frozen=True)
class BentPowerLaw(Radial):
    """A power law of one regularity a at short distances and another, b, at long ones; both are below 1.

    u = (s / bend²)^a,  φ(s) = −((1 + u)^(b/a) − 1) / b
    """

    regularity: float
    far_regularity: float
    bend: float
    """The distance at which one gives way to the other."""
    length_scales: Array | None = None
    rotation: Array | None = None
    definite: ClassVar[bool] = False

    @property
    def smoothness(self) -> float:
        return self.regularity

    @property
    def flat_degree(self) -> int:
        return 0

    def profile(self, squares: Array, derivative: int = 0) -> Array:
        near, far = self.regularity, self.far_regularity
        if not derivative:
            squares **= near
            squares *= self.bend ** (-2 * near)
            values = np.log1p(squares, out=squares)
            values *= far / near
            return np.multiply(np.expm1(values, out=values), -1 / far, out=values)
        # The n-th derivative is (1 + u)^(b/a) / sⁿ times a polynomial in w = u / (1 + u).
        w = Polynomial([0, 1])
        factor = -w
        for step in range(1, derivative):
            factor = (far * w - step) * factor + near * w * (1 - w) * factor.deriv()
        u = (squares / self.bend**2) ** near
        return (1 + u) ** (far / near) * factor(u / (1 + u)) / squares**derivative
