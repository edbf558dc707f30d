"""Scale-invariant process regression."""

from typing import Any

import numpy as np
from scipy.interpolate import PPoly

from sipreg.arrays import Array
from sipreg.covariances import PowerLaw
from sipreg.covariances.chart import Chart
from sipreg.covariances.charted import Charted
from sipreg.covariances.polynomials import monomial_count
from sipreg.data import Observations
from sipreg.encoding import Columns
from sipreg.estimators import inputs
from sipreg.estimators.base import ProcessRegressor
from sipreg.estimators.fitted import Fitted
from sipreg.estimators.spline import Spline, SplineSpace, piecewise_polynomial
from sipreg.estimators.spreading import listed
from sipreg.estimators.training import Training, Units
from sipreg.selection.sip import SIPPrior
from sipreg.solvers.flat import FlatTerms

_MOST_TERMS_PER_ROW = 50  # Dependent features can make do with fewer rows than terms, but not so few.


class SIPRegressor(ProcessRegressor):
    """Regression with a scale-invariant process (Wieler 2022): no kernel, length scale or amplitude to set.

    Parameters
    ----------
    regularity : "auto", or η > 0
        How smooth the function is. "auto" learns it, with a smooth core and a trend that shrinks.
        A number is the paper's pure power law: 0.5 joins points by straight lines, and 1.5 by a cubic spline.
    scaling : "auto", "range" or "none"
        How features compare: learned, scaled to equal range, or as given.
    noise : "auto", "constant", "varying", "robust", or a standard deviation
        "auto" lets it vary with the features where the data show that, except in the paper's model. 0 interpolates.
        "robust" gives it heavy tails, and flags the rows that it discounts.
    solver : "auto", "dense", "filter", "vecchia" or "lowrank"
        "auto" is exact up to a few thousand rows, and beyond that chooses by cost and evidence.
    period : a number, a list of them, or a dict of either by feature
        Adds a season. For dates a number counts days, and a timedelta or a word such as "year" will do too.
    bounds : "positive", or (low, high) with None for an open end
        What the target cannot go beyond.
    coordinates : (longitude, latitude)
        The names or indices of two features that are places on the globe, in degrees.
    categorical : names or indices
        Numeric features that are categories. Text and categorical columns need no mention.
    device : "cpu", "cuda" or "cuda:N"
        Where the dense and low-rank solvers, the tuning and the prediction run. A GPU needs the "gpu" extra.

    Attributes
    ----------
    regularity_ : the η in use.
    noise_std_ : the noise's standard deviation, for a row of median precision.
    feature_importances_ : each feature's share of the effect on the prediction.
    edf_ : the effective degrees of freedom.
    solver_ : the solver's name.
    outliers_ : the rows that a robust fit discounts.
    estimators_ : the model of each target.
    """

    def __init__(
        self,
        regularity: str | float = "auto",
        scaling: str = "auto",
        noise: str | float = "auto",
        solver: str = "auto",
        *,
        period: Any = None,
        bounds: Any = None,
        coordinates: Any = None,
        categorical: Any = None,
        device: str = "cpu",
    ) -> None:
        self.regularity = regularity
        self.scaling = scaling
        self.noise = noise
        self.solver = solver
        self.period = period
        self.bounds = bounds
        self.coordinates = coordinates
        self.categorical = categorical
        self.device = device

    @listed
    def spline(self) -> Spline:
        """The posterior mean as a polyharmonic spline, with its coefficients and its η-norm."""
        return self._spline_space().mean()

    @listed
    def maximum_posterior(self) -> Spline:
        """The paper's maximum-posterior estimate. It smooths too much, and often is the polynomial pole."""
        return self._spline_space().maximum_posterior()

    @listed
    def orthonormal_basis(self) -> Array:
        """H: each column holds the coefficients of a spline of η-norm 1, smoothest first, all orthogonal."""
        return self._spline_space().orthonormal_basis()

    @listed
    def to_scipy(self) -> PPoly:
        """The mean as a piecewise polynomial of degree 2η. It needs one feature and a half-integer η."""
        fitted = self._plain()
        covariance = fitted.posterior.leader.model.covariance
        if not isinstance(covariance, PowerLaw) or self.regularity_ % 1 != 0.5 or self.n_features_in_ != 1:
            raise ValueError(
                "The mean is a piecewise polynomial only for one feature and a regularity such as 1.5."
            )
        knots = np.unique(fitted.rows.merged.sites.points[:, 0]) * fitted.units.lengths + fitted.units.centre
        return piecewise_polynomial(
            lambda x, order: fitted.latent_mean(x[:, None], (order,)), knots, int(2 * self.regularity_)
        )

    def _spline_space(self) -> SplineSpace:
        fitted = self._plain()
        return SplineSpace(fitted.posterior.leader, fitted.units, as_given=self.scaling == "none")

    def _plain(self) -> Fitted:
        encoding = self._fitted.encoding
        if encoding.bounds or encoding.columns.periods or encoding.columns.without_slopes:
            raise ValueError("With a period, bounds, categories or coordinates, the mean is no plain spline.")
        return self._fitted

    def _check_parameters(self) -> None:
        inputs.check_parameter("regularity", self.regularity, ["auto"], "a positive number")
        inputs.check_parameter("scaling", self.scaling, ["auto", "range", "none"])

    def _measure_units(self, training: Training, columns: Columns) -> Units:
        plain = training.X.shape[1] == 1 and self.regularity != "auto"  # Its unit then changes nothing.
        return training.units(
            columns, isotropic=self.scaling == "none", robust=self.scaling != "range" and not plain
        )

    def _prior(
        self, observations: Observations, training: Training, units: Units, columns: Columns
    ) -> SIPPrior:
        scales, noise = training.noise_model()
        regularity = None if isinstance(self.regularity, str) else float(self.regularity)
        if regularity is not None:
            self._require_slopes_exist(training, "regularity", regularity)
            _require_rows(PowerLaw(regularity), observations)
        varying = self._noise_may_vary(training, by_default=regularity is None or self.scaling == "auto")
        return SIPPrior(scales, noise, varying, regularity, self.scaling)

    def _details(self, chart: Chart) -> str:
        steps, units = [front for front in chart.fronts if front.deviations is not None], self._fitted.units
        where = ""
        if steps and len(units.width) == 1 and not self.date_features_:
            places = sorted(units.centre[0] - units.lengths[0] * front.surface[0] for front in steps)
            where = f" (at {', '.join(f'{place:.4g}' for place in places)})"
        others = len(chart.lenses) + len(chart.fronts) - len(steps)
        counts = {f"step(s){where}": len(steps), "region(s) of finer detail": others}
        return ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)

    def _describe(self) -> list[tuple[str, str]]:
        eta = self.regularity_
        if len(self.categories_) == self.n_features_in_:
            return [("Model", "a mean for each level, shrunk toward the others")]
        if isinstance(covariance := self._fitted.posterior.leader.model.covariance, Charted):
            lines = [
                ("Model", "scale-invariant process with a local scale"),
                ("Local detail", self._details(covariance.chart)),
            ]
        elif self.regularity == "auto" and (
            self._fitted.posterior.leader.model.learned_dof or self.solver_ == "filter"
        ):
            feel = "rough" if eta < 1 else "smooth" if eta < 1.75 else "very smooth"
            lines = [("Model", f"scale-invariant process, learned regularity {eta:.2g} ({feel})")]
        else:
            lines = [("Model", f"scale-invariant process of regularity {eta:g}")]
        if self.n_features_in_ > 1:
            scaling = {"auto": "scales learned", "range": "scaled to equal range", "none": "as given"}[
                self.scaling
            ]
            lines.append(("Features", f"{self.n_features_in_}, {scaling}"))
        return lines


def _require_rows(covariance: PowerLaw, observations: Observations) -> None:
    """Refuse a regularity whose flat terms leave no row over."""
    rows, features = observations.sites.points.shape
    terms = monomial_count(features, covariance.flat_degree)
    if rows <= terms and (
        terms > _MOST_TERMS_PER_ROW * rows or rows <= FlatTerms(covariance, observations.sites).rank
    ):
        raise ValueError(
            f"regularity={covariance.regularity:g} needs at least {terms + 1:,} distinct rows with {features} "
            f"feature(s), and there are only {rows} sample(s). Lower it, or use 'auto'."
        )
