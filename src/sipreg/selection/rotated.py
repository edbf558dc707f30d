"""Families of radial covariances whose length scales lie along learned axes.

Distances are measured after x → x diag(e^(−stretch)) (I + shear), with the shear strictly upper triangular.
That reaches every ellipsoid, and unlike angles it stays smooth at the sphere.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit

from sipreg.arrays import Array
from sipreg.covariances import Matern, PowerLaw
from sipreg.covariances.comparable import Comparable
from sipreg.covariances.cored import Multiquadric
from sipreg.covariances.power import BentPowerLaw
from sipreg.covariances.radial import Radial
from sipreg.data import Sites
from sipreg.selection.family import Derivatives, Expansion, Family, along
from sipreg.selection.likelihood import RATIO
from sipreg.selection.parameters import Normal, Values
from sipreg.selection.stretched import FEATURE_SCALE_STD, MaternFamily

Shape = TypeVar("Shape", PowerLaw, BentPowerLaw, Multiquadric, Matern)

_SHEAR_STD = 1.0
_SWITCH_REACH = 4.0  # Levels may differ by less than neighbouring rows do, or share nothing.
_STEP = 1e-5
_LEAST_REGULARITY, _MOST_REGULARITY = 0.1, 1.9
_MARGIN = 1e-3  # Keeps a bent law's regularities off 0 and 1.


class Rotated(Family):
    optional = (("stretch", "shear"),)

    def __init__(self, features: int, *, anisotropic: bool, switches: Sequence[int] = ()) -> None:
        """The `switches` have only two values, as a category's columns do. No axis leans toward those."""
        self._reaches = np.where(np.isin(np.arange(features), switches), _SWITCH_REACH, 1.0)
        pairs = np.array(np.triu_indices(features, 1))
        self._features, self._upper = features, tuple(pairs[:, ~np.isin(pairs, switches).any(axis=0)])
        free = anisotropic and features > 1
        self.priors = {
            "stretch": Normal(np.zeros(features), FEATURE_SCALE_STD * free),
            "shear": Normal(np.zeros(len(self._upper[0])), _SHEAR_STD * (free and len(self._upper[0]) > 0)),
        }

    @abstractmethod
    def covariance(self, values: Values) -> Radial: ...

    def rotate(self, shape: Shape, values: Values) -> Shape:
        """The volume of the length scales' ellipsoid stays as it is."""
        if not values["stretch"].any() and not values["shear"].any():
            return shape
        transform = np.eye(self._features)
        transform[self._upper] = values["shear"]
        stretches = self._reaches * values["stretch"]
        transform /= np.exp(stretches - np.average(stretches, weights=self._reaches**-8))[:, None]
        axes, inverse_lengths, _ = np.linalg.svd(shape.scaled(np.eye(self._features)) @ transform)
        return replace(shape, length_scales=1 / inverse_lengths, rotation=axes)

    def expand(self, values: Values, sites: Sites) -> Expansion:
        """Forward differences of one triangle, for a quarter of the default's work."""
        if sites.orders is not None:
            return super().expand(values, sites)

        def matrix(values: Values) -> Array:
            covariance = self.covariance(values)
            squares = np.append(pdist(covariance.scaled(sites.points), "sqeuclidean"), 0.0)
            entries = covariance.profile(squares) + covariance.constant
            square = squareform(entries[:-1], checks=False)
            np.fill_diagonal(square, entries[-1])
            return square

        def differentiate(sensitivity: Array, alpha: Array) -> Derivatives:
            def rows(name: str) -> Array:
                moved = (values | {name: values[name] + step} for step in _STEP * np.eye(len(values[name])))
                return np.vstack([along(matrix(each) - centre, sensitivity, alpha) for each in moved]) / _STEP

            return {name: rows(name) for name, prior in self.priors.items() if prior.std}

        centre = matrix(values)
        return Expansion(centre, differentiate)


class RotatedMatern(Rotated):
    def __init__(self, template: Matern, learned: set[str], rows: int, switches: Sequence[int] = ()) -> None:
        """As for `MaternFamily`, where "lengths" now frees their axes too. `rows` are all, not a block's."""
        super().__init__(len(template.length_scales), anisotropic="lengths" in learned, switches=switches)
        self._upright, self._rows = MaternFamily(template, learned - {"lengths"}), rows
        self.priors |= self._upright.priors

    def covariance(self, values: Values) -> Matern:
        return self.rotate(self._upright.covariance(values), values)

    def starts(self, rows: int) -> Sequence[Values]:
        """Round; and fine along one feature alone, as in a few long series side by side."""
        starts = list(self._upright.starts(self._rows))
        if self.priors["stretch"].std and "length" in self.priors:
            finest, typical = np.log(8.0 / self._rows), self.priors["length"].mean
            for stretch in np.vstack([share * finest * np.eye(self._features) for share in (0.6, 0.9)]):
                starts.append(
                    {"length": typical + stretch.mean(), "stretch": stretch, RATIO: np.array([-3.0])}
                )
        return starts


class PowerLaws(Rotated):
    """Normalised at a typical distance, so that λ need not move when the shape does."""

    def __init__(
        self,
        features: int,
        distance: float,
        regularity: float | None,
        *,
        anisotropic: bool,
        switches: Sequence[int] = (),
    ) -> None:
        super().__init__(features, anisotropic=anisotropic, switches=switches)
        self._distance, self._regularity = distance, regularity
        if regularity is None:
            self.priors |= self._shape_priors()

    def covariance(self, values: Values) -> Comparable:
        law = self._law(values)
        return Comparable(law, 1 / abs(3 * law.contrast_variance(self._distance)))

    def _shape_priors(self) -> dict[str, Normal]:
        return {"regularity": Normal.scalar(0.7, 1.5)}  # Centred on η = 1.3.

    def _law(self, values: Values) -> PowerLaw | BentPowerLaw | Multiquadric:
        regularity = self._regularity or _between(_LEAST_REGULARITY, _MOST_REGULARITY, values["regularity"])
        return self.rotate(PowerLaw(regularity), values)


class BentPowerLaws(PowerLaws):
    def _shape_priors(self) -> dict[str, Normal]:
        return {"near": Normal.scalar(1, 2), "far": Normal.scalar(-1, 1.5), "bend": Normal.scalar(0, 2)}

    def _law(self, values: Values) -> BentPowerLaw:
        near, far = (_between(_MARGIN, 1 - _MARGIN, values[name]) for name in ("near", "far"))
        return self.rotate(BentPowerLaw(near, far, self._distance * float(np.exp(values["bend"][0]))), values)


class CoredLaws(PowerLaws):
    """Smooth within a core, which may be far finer than a typical block."""

    def starts(self, rows: int) -> Sequence[Values]:
        return [{"core": np.array([core]), RATIO: np.array([-2.0])} for core in (1.0, -0.5, -2.0, -3.5)]

    def _shape_priors(self) -> dict[str, Normal]:
        return {"exponent": Normal.scalar(0, 0.7), "core": Normal.scalar(0, 2.5)}

    def _law(self, values: Values) -> Multiquadric:
        lengths = np.full(self._features, self._distance * np.exp(values["core"][0]))
        return self.rotate(Multiquadric(1 - float(np.exp(values["exponent"][0])), lengths), values)


def _between(low: float, high: float, logit: Array) -> float:
    return low + (high - low) * float(expit(logit[0]))
