"""The training data in the user's units, and the map to the units that the solvers work in."""

from dataclasses import dataclass

import numpy as np

from sipreg.arrays import EPSILON, Array
from sipreg.data import Order, Rows, Sites
from sipreg.data.ties import RESOLUTION


@dataclass(frozen=True)
class Units:
    """Features become (x − centre) / width, and the target (y − level) / spread."""

    centre: Array
    width: Array
    """0 for a constant column. It has no scale, so any other value counts as one whole range away."""
    level: float
    spread: float

    @classmethod
    def measure(cls, X: Array, y: Array, *, isotropic: bool) -> "Units":
        columns = np.ascontiguousarray(X.T)
        low, high = columns.min(axis=1), columns.max(axis=1)
        centre, width = low / 2 + high / 2, high - low
        width[width <= 4 * EPSILON * np.abs(centre)] = 0.0
        if isotropic:
            width[:] = width.max()
        least, most = float(y.min()), float(y.max())
        return cls(centre, width, least / 2 + most / 2, most / 2 - least / 2 or abs(most) or 1.0)

    @property
    def lengths(self) -> Array:
        return np.where(self.width > 0, self.width, 1.0)

    def points(self, X: Array) -> Array:
        offsets = X - self.centre
        if self.width.all():
            return np.divide(offsets, self.width, out=offsets)
        departs = np.abs(offsets) > RESOLUTION * np.abs(self.centre)
        return np.where(self.width > 0, offsets / self.lengths, np.sign(offsets) * departs)

    def factor(self, order: Order = ()) -> float:
        """The user's unit of a derivative."""
        return self.spread / float(np.prod(self.lengths**order)) if order else self.spread


@dataclass(frozen=True)
class Training:
    X: Array
    y: Array
    noise: Array
    """(N,) variances, infinite for rows of weight 0; or an (N, N) covariance."""
    noise_known: bool
    """Otherwise the variances are only relative."""

    @property
    def variances(self) -> Array:
        return self.noise if self.noise.ndim == 1 else self.noise.diagonal()

    @property
    def typical_variance(self) -> float:
        """The median row's. A new observation is taken to be as precise as that."""
        variances = self.variances
        return float(
            variances[0] if (variances == variances[0]).all() else np.median(variances[variances < np.inf])
        )

    def units(self, *, isotropic: bool) -> Units:
        used = self.variances < np.inf
        return Units.measure(self.X[used], self.y[used], isotropic=isotropic)

    def noise_unit(self, units: Units) -> float:
        """The variance that is 1 in the rows' noise shape S. Known noise thereby has σ = 1."""
        return units.spread**2 if self.noise_known else self.typical_variance

    def rows(self, units: Units) -> Rows:
        values = (self.y - units.level) / units.spread
        return Rows.link(Sites(units.points(self.X)), values, self.noise / self.noise_unit(units))
