"""Power laws of any regularity, on one footing."""

from dataclasses import dataclass

from sipreg.arrays import Array
from sipreg.covariances.cored import Multiquadric
from sipreg.covariances.power import BentPowerLaw, PowerLaw
from sipreg.covariances.radial import Radial


@dataclass(frozen=True)
class Comparable(Radial):
    """A multiple of a power law, with at least the linear terms flat. Its likelihood is smooth through η = 1."""

    law: PowerLaw | BentPowerLaw | Multiquadric
    factor: float
    definite = False

    @property
    def smoothness(self) -> float:
        return self.law.smoothness

    @property
    def flat_degree(self) -> int:
        return max(1, self.law.flat_degree)

    def scaled(self, points: Array) -> Array:
        return self.law.scaled(points)

    def profile(self, squares: Array, derivative: int = 0) -> Array:
        return self.factor * self.law.profile(squares, derivative)
