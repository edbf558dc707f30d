"""Scale-invariant process regression."""

from typing import Any

import numpy as np
from scipy.interpolate import PPoly
from sklearn.utils.validation import check_is_fitted

from sipreg.arrays import Array
from sipreg.covariances import PowerLaw
from sipreg.covariances.polynomials import monomial_count
from sipreg.data import Observations, Query, Sites
from sipreg.estimators import inputs
from sipreg.estimators.base import ProcessRegressor
from sipreg.estimators.spline import Spline, SplineSpace, piecewise_polynomial
from sipreg.estimators.training import Training, Units
from sipreg.inference import Model
from sipreg.selection.family import Fixed
from sipreg.selection.likelihood import Problem
from sipreg.selection.search import learn
from sipreg.solvers.flat import FlatTerms

_FEWEST_DOF_FOR_STD = 3
_MOST_TERMS_PER_ROW = 50  # Dependent features can make do with fewer rows than terms, but not so few.


class SIPRegressor(ProcessRegressor):
    """Regression with a scale-invariant process (Wieler 2022): no kernel, length scale or amplitude to set.

    Parameters
    ----------
    regularity : "auto", or η > 0
        How smooth the function is. 0.5 joins points by straight lines, and 1.5 by a cubic spline.
    scaling : "auto", "range" or "none"
        How features compare: scaled to equal range, or as given.
    noise : "auto", "constant", or a standard deviation
        Learned, or known. 0 interpolates.
    solver : "auto" or "dense"

    Attributes
    ----------
    regularity_ : the η in use.
    noise_std_ : the noise's standard deviation, for a row of median precision.
    edf_ : the effective degrees of freedom.
    solver_ : the solver's name.
    """

    def __init__(
        self,
        regularity: str | float = "auto",
        scaling: str = "auto",
        noise: str | float = "auto",
        solver: str = "auto",
    ) -> None:
        self.regularity = regularity
        self.scaling = scaling
        self.noise = noise
        self.solver = solver

    def spline(self) -> Spline:
        """The posterior mean as a polyharmonic spline, with its coefficients and its η-norm."""
        return self._spline_space().mean()

    def maximum_posterior(self) -> Spline:
        """The paper's maximum-posterior estimate. It smooths too much, and often is the polynomial pole."""
        return self._spline_space().maximum_posterior()

    def orthonormal_basis(self) -> Array:
        """H: each column holds the coefficients of a spline of η-norm 1, smoothest first, all orthogonal."""
        return self._spline_space().orthonormal_basis()

    def to_scipy(self) -> PPoly:
        """The mean as a piecewise polynomial of degree 2η. It needs one feature and a half-integer η."""
        check_is_fitted(self)
        covariance = self._posterior.leader.model.covariance
        if not isinstance(covariance, PowerLaw) or self.regularity_ % 1 != 0.5 or self.n_features_in_ != 1:
            raise ValueError(
                "The mean is a piecewise polynomial only for one feature and a regularity such as 1.5."
            )
        knots = np.unique(self._rows.merged.sites.points[:, 0]) * self._units.lengths + self._units.centre

        def derivative(x: Array, order: int) -> Array:
            sites = Sites.of_order(self._units.points(x[:, None]), (order,))
            return self._units.factor((order,)) * self._posterior.mean(Query(sites)) + self._units.level * (
                not order
            )

        return piecewise_polynomial(derivative, knots, int(2 * self.regularity_))

    def _spline_space(self) -> SplineSpace:
        check_is_fitted(self)
        return SplineSpace(self._posterior.leader, self._units, as_given=self.scaling == "none")

    def _check_parameters(self) -> None:
        inputs.check_parameter("regularity", self.regularity, ["auto"], "a positive number")
        inputs.check_parameter("scaling", self.scaling, ["auto", "range", "none"])

    def _measure_units(self, training: Training) -> Units:
        return training.units(isotropic=self.scaling == "none")

    def _choose_models(self, observations: Observations, training: Training, units: Units) -> list[Model]:
        scales, noise = training.noise_model()
        if isinstance(self.regularity, str):
            covariance = PowerLaw(1.5)
            if _spare_rows(covariance, observations) < _FEWEST_DOF_FOR_STD and training.slopes is None:
                covariance = PowerLaw(0.5)
        else:
            covariance = PowerLaw(float(self.regularity))
        self._require_slopes_exist(training, "regularity", covariance.regularity)
        if self.regularity != "auto" and _spare_rows(covariance, observations) < 1:
            features = len(units.width)
            needed = monomial_count(features, covariance.flat_degree) + 1
            raise ValueError(
                f"regularity={self.regularity:g} needs at least {needed:,} distinct rows with {features} "
                f"feature(s), and there are only {len(observations)} sample(s). Lower it, or use 'auto'."
            )
        if noise.priors:
            return [learn(Problem(Fixed(covariance), noise, scales, observations), observations).model()]
        return [Model(covariance, scales)]

    def _describe(self) -> list[tuple[str, str]]:
        scaling = "as given" if self.scaling == "none" else "scaled to equal range"
        lines: list[tuple[str, Any]] = [
            ("Model", f"scale-invariant process of regularity {self.regularity_:.3g}")
        ]
        return [*lines, ("Features", f"{self.n_features_in_}" + f", {scaling}" * (self.n_features_in_ > 1))]


def _spare_rows(covariance: PowerLaw, observations: Observations) -> int:
    """At least how many rows are left once the flat terms are fitted; exactly so where they are few."""
    rows = len(observations)
    terms = monomial_count(observations.sites.points.shape[1], covariance.flat_degree)
    if rows - terms >= _FEWEST_DOF_FOR_STD or terms > _MOST_TERMS_PER_ROW * rows:
        return rows - terms
    return rows - FlatTerms(covariance, observations.sites).rank
