"""Choose the scale-invariant model for some observations."""

from dataclasses import dataclass, replace

import numpy as np

from sipreg.arrays import TINY
from sipreg.covariances import Covariance, Matern, PowerLaw
from sipreg.covariances.learned import Learned
from sipreg.data import Observations
from sipreg.inference import Model
from sipreg.inference.fit import FEWEST_DOF_FOR_EXACTNESS
from sipreg.linalg import orthonormal_basis
from sipreg.selection.automatic import INGREDIENTS, AutomaticFamily
from sipreg.selection.family import Family, Fixed
from sipreg.selection.layout import Layout
from sipreg.selection.likelihood import Problem
from sipreg.selection.parameters import Normal
from sipreg.selection.priors import ROUGH_NU, Prior
from sipreg.selection.search import learn
from sipreg.selection.spatial import learn_map, learn_matern_map
from sipreg.selection.stretched import StretchedPowerLaw
from sipreg.solvers.flat import FlatTerms

_MOST_ROWS_WITHOUT_GUESS = 3000  # Of λ, which only the large solvers need.
_ROWS_FOR_ONE_PARAMETER = 500
_ROUGH_ERROR, _REACH_PER_DIGIT, _FARTHEST_REACH = 0.15, 0.25, 0.5
_ROUNDING = 1e-10
_SWEEP = Normal.scalar(7.0, 1.2)  # About as large as the radial part is across the whole range.
_GEOMETRY = frozenset({"scales", "bends", "waves", "swell"})


@dataclass(frozen=True)
class SIPPrior(Prior):
    regularity: float | None
    """None to learn it."""
    scaling: str

    @property
    def filter_regularities(self) -> tuple[float, ...]:
        return tuple(eta for eta in (1.5, 2.5, 0.5) if self.regularity in (None, eta))

    @property
    def may_be_local(self) -> bool:
        return self.regularity is None and self.scaling == "auto" and not self.plain

    def learn(self, observations: Observations, most_rows: int) -> list[Model]:
        features, layout = observations.sites.points.shape[1], None
        family: Family
        if self.regularity is None:
            if _is_linear(observations) and not self.periods:
                return [Model(PowerLaw(1.5 if np.ptp(observations.values) else 0.5), self.scales)]
            layout = Layout(observations, isotropic=self.scaling == "none")
            family = AutomaticFamily(layout, self._ingredients(observations))
        elif self.scaling == "auto" and features > 1:
            family = StretchedPowerLaw(self.regularity, features)
        elif (
            self.varying or self.periods or self.levels.priors or len(observations) > _MOST_ROWS_WITHOUT_GUESS
        ):
            family = Fixed(PowerLaw(self.regularity))
        else:
            return [Model(PowerLaw(self.regularity), self.scales)]
        family = self.with_seasons(family, observations, _SWEEP if self.regularity is None else None)
        problem = Problem(family, self.noise(observations, layout), self.scales, observations, fine=self.fine)
        rows = most_rows if len(problem.parameters) > 1 else _ROWS_FOR_ONE_PARAMETER
        model = (optimum := learn(problem, observations, rows)).model()
        if isinstance(model.covariance, Learned):
            # A forecast is better without an amplitude that runs on.
            reach = 0.0 if self.periods else _reach(optimum.error / np.sqrt(observations.spread))
            model = replace(model, covariance=model.covariance.reaching(reach))
        return [model]

    def learn_radial(self, observations: Observations, metric: Covariance | None) -> Model:
        noise, anisotropic = self.noise(observations), self.scaling == "auto"
        if self.rough and self.regularity is None:
            template = Matern(ROUGH_NU, np.ones(observations.sites.points.shape[1]))
            learned = {"length", "lengths"} if anisotropic else {"length"}
            return learn_matern_map(template, learned, noise, self.scales, observations, metric)
        return learn_map(
            self.regularity, noise, self.scales, observations, anisotropic=anisotropic, metric=metric
        )

    def _ingredients(self, observations: Observations) -> frozenset[str]:
        if self.scaling != "auto":
            return INGREDIENTS - _GEOMETRY
        ingredients = INGREDIENTS - {"swell"} if observations.coarse else INGREDIENTS
        if self.periods and observations.sites.points.shape[1] == 1:
            return ingredients - {"bends"}  # A warp of time would run on into every forecast.
        return ingredients


def _reach(relative_error: float) -> float:
    """How far beyond the data the warps and the amplitude are trusted. Only a precise fit has earned that."""
    digits = np.log10(_ROUGH_ERROR) - np.log10(relative_error + TINY)
    return float(np.clip(_REACH_PER_DIGIT * digits, 0, _FARTHEST_REACH))


def _is_linear(observations: Observations) -> bool:
    """Whether the values lie on a plane, with rows to spare. A shrinking trend would never quite reach it."""
    sample = observations.sample(10 * observations.sites.points.shape[1] + 10)
    if observations.repeats.sum_of_squares or sample.sites.orders is not None or not _on_plane(sample):
        return False
    return _on_plane(observations)


def _on_plane(observations: Observations) -> bool:
    basis = orthonormal_basis(FlatTerms(PowerLaw(1.5), observations.sites).at_data)
    values = observations.values
    return (
        len(values) >= basis.shape[1] + FEWEST_DOF_FOR_EXACTNESS
        and np.abs(values - basis @ (values @ basis)).max() < _ROUNDING
    )
