"""A wave that slowly loses its phase, on top of a multiquadric. It is valid for one coordinate only.

φ(s) = background · multiquadric(s) + cos(frequency · √s) e^(−s/2)
"""

from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.special import hyp0f1, poch

from sipreg.arrays import Array, cosine
from sipreg.covariances.cored import Multiquadric
from sipreg.covariances.radial import Radial


@dataclass(frozen=True)
class Rippled(Radial):
    exponent: float
    length_scales: Array
    frequency: float
    background: float
    definite = False

    @property
    def smoothness(self) -> float:
        return np.inf

    @property
    def flat_degree(self) -> int:
        return 0

    def profile(self, squares: Array, derivative: int = 0) -> Array:
        wave = sum(
            comb(derivative, n) * (-0.5) ** (derivative - n) * self._cosine(squares, n)
            for n in range(derivative + 1)
        ) * np.exp(np.minimum(squares, 200.0) / -2)
        background = Multiquadric(self.exponent, self.length_scales)
        return wave + self.background * background.profile(squares, derivative)

    def _cosine(self, squares: Array, derivative: int) -> Array:
        """A derivative of cos(frequency · √s) by s."""
        factor, phases = -(self.frequency**2) / 4, self.frequency * np.sqrt(np.abs(squares))
        if derivative < 2:
            return 2 * factor * np.sinc(phases / np.pi) if derivative else cosine(phases)
        return factor**derivative / poch(0.5, derivative) * hyp0f1(0.5 + derivative, factor * squares)
