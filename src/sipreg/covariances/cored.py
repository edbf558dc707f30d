"""Power laws with a smooth core, as functions of the squared distance s in the core's length scales."""

from dataclasses import dataclass
from math import prod

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.radial import Radial


@dataclass(frozen=True)
class CoredPowerLaw(Radial):
    """variance · ((1 + s)^η − 1 − ηs) / η(η − 1), for η < 2 but not 0 or 1. The length scales are the core's.

    Beyond the core it is the paper's power law, and within it smooth. A negative η forgets, as a stationary
    process does, and tends to the squared exponential.
    """

    exponent: float
    length_scales: Array
    variance: float
    definite = False

    @property
    def smoothness(self) -> float:
        return np.inf

    @property
    def flat_degree(self) -> int:
        return 1

    def profile(self, squares: Array, derivative: int = 0) -> Array:
        eta = self.exponent
        values = np.log1p(squares)
        values *= eta - derivative
        (np.expm1 if derivative < 2 else np.exp)(values, out=values)
        factor = self.variance / (eta * (eta - 1))
        if derivative:
            factor *= prod(eta - step for step in range(derivative))
        else:
            squares *= eta
            values -= squares
        values *= factor
        return values


@dataclass(frozen=True)
class Multiquadric(Radial):
    """−((1 + s)^η − 1) / η for η < 1: the cored power law where only a constant need be flat."""

    exponent: float
    length_scales: Array
    rotation: Array | None = None
    definite = False

    @property
    def smoothness(self) -> float:
        return np.inf

    @property
    def flat_degree(self) -> int:
        return 0

    def profile(self, squares: Array, derivative: int = 0) -> Array:
        eta, logs = self.exponent or 1e-100, np.log1p(squares, out=squares)
        if not derivative:
            return np.expm1(eta * logs) / -eta
        return -prod(eta - step for step in range(1, derivative)) * np.exp((eta - derivative) * logs)
