"""All that the estimators answer alike: predictions, checks, and what was fitted."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from sipreg.arrays import Array, Indices, Mask
from sipreg.covariances.cored import Multiquadric
from sipreg.covariances.learned import Learned
from sipreg.data import Order
from sipreg.distributions import Distribution
from sipreg.encoding import Columns
from sipreg.encoding.categories import UNSEEN
from sipreg.encoding.times import DAYS
from sipreg.estimators import inputs, summary
from sipreg.estimators.bounded import BoundedPrediction, bounded_function
from sipreg.estimators.fitting import FittingEstimator
from sipreg.estimators.prediction import Prediction
from sipreg.estimators.robust import OUTLIER_TRUST
from sipreg.estimators.spreading import lazy_for_partitions, listed, stacked
from sipreg.inference import held_out, hold_out
from sipreg.inference.noise_level import noise_distribution, pole_weights


class ProcessRegressor(RegressorMixin, FittingEstimator):
    """The methods of both `SIPRegressor` and `MaternRegressor`.

    With several targets, results have a last axis for the target, or are a list if they are not numbers.
    """

    @abstractmethod
    def _describe(self) -> list[tuple[str, str]]:
        """The summary's lines about the model."""

    @lazy_for_partitions
    @stacked
    def predict(
        self,
        X: ArrayLike,
        return_std: bool = False,
        return_cov: bool = False,
        *,
        include_noise: bool = True,
        derivative: int | Sequence[int] | None = None,
        part: str | None = None,
        per: str | None = None,
    ) -> Any:
        """The posterior mean, and on request the std or the covariance.

        Those describe a new observation, or the function itself if `include_noise` is false. `derivative`, `part`
        and `per` are as for `posterior`, and leave out the noise. The mean alone has derivatives of any order.
        """
        if return_std and return_cov:
            raise ValueError("Ask for return_std or return_cov, not both.")
        model = self._ready(X)
        if not (return_std or return_cov) and model._fitted.encoding.bounds is None:
            order, factor, _ = model._check_query(derivative, part, per)
            return factor * model._fitted.latent_mean(model._read(X), order, part)
        noisy = (
            include_noise and part is None and per is None and (derivative is None or not np.any(derivative))
        )
        prediction = (
            model.predictive(X) if noisy else model.posterior(X, derivative=derivative, part=part, per=per)
        )
        if return_std:
            return prediction.mean_and_std()
        return (prediction.mean, prediction.cov) if return_cov else prediction.mean

    @lazy_for_partitions
    @stacked
    def posterior(
        self,
        X: ArrayLike,
        *,
        derivative: int | Sequence[int] | None = None,
        weights: ArrayLike | None = None,
        part: str | None = None,
        per: str | None = None,
    ) -> Prediction:
        """The distribution of the function at X.

        Parameters
        ----------
        derivative : one order for each feature, for that partial derivative.
        weights : (combinations, M) for the distribution of `weights @ f(X)`: averages and differences.
        part : "trend" or "season", for that part of a model with a period. The two add up to the function.
        per : the unit of time for a derivative along a date, from "second" to "year". By default, "day".
        """
        model = self._ready(X)
        fitted, (order, factor, unit) = model._fitted, model._check_query(derivative, part, per)
        X = model._read(X)
        weights = None if weights is None else inputs.combination_weights(weights, len(X))
        if (bounds := fitted.encoding.bounds) is None:
            prediction = fitted.latent_function(X, order, part, weights)
        else:
            prediction = bounded_function(fitted, bounds, X, order, part, weights)
        return prediction.in_unit(unit, factor) if unit else prediction

    @lazy_for_partitions
    @stacked
    def predictive(
        self, X: ArrayLike, *, noise_std: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Prediction:
        """The distribution of new observations at X.

        They have the noise of the median training row, unless their known `noise_std` is given, or their
        `sample_weight` on the scale of the training rows'.
        """
        model = self._ready(X)
        fitted, X = model._fitted, model._read(X)
        if noise_std is not None and sample_weight is not None:
            raise ValueError("Give noise_std or sample_weight, not both.")
        if noise_std is not None:
            noise = fitted.new_noise(X, inputs.per_row("noise_std", noise_std, len(X)) ** 2, known=True)
        elif sample_weight is None:
            noise = fitted.new_noise(X)
        elif fitted.training.noise_known:
            raise ValueError("This model's noise is known: give the new rows' noise_std, not sample_weight.")
        else:
            noise = fitted.new_noise(X, inputs.relative_variances(sample_weight, len(X)))
        latent, bounds = fitted.latent_observations(X, noise), fitted.encoding.bounds
        return latent if bounds is None else BoundedPrediction(latent, bounds)

    def sample_y(
        self, X: ArrayLike, n_samples: int = 1, random_state: Any = 0, *, include_noise: bool = False
    ) -> Array:
        """(M, n_samples) joint draws of the function at X, or of new observations if `include_noise`.

        With several targets they are (M, targets, n_samples), as in scikit-learn.
        """
        return (self.predictive(X) if include_noise else self.posterior(X)).sample(n_samples, random_state)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The coefficient of determination R², averaged over the targets."""
        if not inputs.is_partitioned(X):
            return super().score(X, y, sample_weight)
        from sipreg.estimators.partitions.score import score_partitions

        return score_partitions(self, X, y, sample_weight)

    @stacked
    def leave_one_out(self, groups: ArrayLike | None = None) -> Distribution:
        """The distribution of each training row's target given all other rows, without refitting.

        With `groups`, one label for each row, the rows that share its label are left out too.
        """
        fitted, rows = self._fitted, np.arange(len(self.y_train_))
        return fitted.held_out(
            held_out(fitted.posterior, fitted.rows, self._labels(groups))[: len(rows)], rows
        )

    @listed
    def validation(self, groups: ArrayLike | None = None) -> tuple[Indices, Distribution]:
        """Some training rows, and their targets' distribution given other rows. It works at any size.

        Under the dense solver this is `leave_one_out`, for the rows that count. Under the others, about 2,000
        rows are left out together, in whole groups.
        """
        fitted, labels = self._fitted, self._labels(groups)
        if self.solver_ == "dense":
            rows = np.flatnonzero(fitted.rows.counted[: len(self.y_train_)])
            return rows, fitted.held_out(held_out(fitted.posterior, fitted.rows, labels)[rows], rows)
        rows, mixture = hold_out(fitted.posterior.leader, fitted.rows, labels)
        return rows, fitted.held_out(mixture, rows)

    @lazy_for_partitions
    def outside(self, X: ArrayLike) -> Mask:
        """Which rows lie beyond a feature's range, have a new level, or have more leverage than any training row."""
        fitted, X = self.estimators_[0]._fitted, self._read(X)
        unseen = (X[:, self._columns.discrete] == UNSEEN).any(axis=1)
        return fitted.rows.merged.extent.outside(fitted.locate(X)[0].points) | unseen

    @listed
    def noise_posterior(self) -> Any:
        """The posterior of the noise's standard deviation, as a frozen SciPy distribution."""
        fitted = self._fitted
        if fitted.training.noise_known:
            raise ValueError("The noise level was given, so it has no posterior.")
        if fitted.posterior.leader.scales.noise is not None:
            raise ValueError(
                "Beside slopes of known noise, or in tiles, the noise level is only a point estimate."
            )
        if len(fitted.posterior.leader.grid.weights) == 1:
            raise ValueError("The rows leave no residual, so the noise level has no posterior.")
        return noise_distribution(fitted.posterior, fitted.typical_site, fitted.noise_unit)

    def summary(self, groups: ArrayLike | None = None) -> str:
        """The fit in plain words. `groups` is as for `leave_one_out`."""
        return "\n\n".join(summary.compose(model, model._describe(), groups) for model in self.estimators_)

    @property
    def estimators_(self) -> list[Self]:
        """The model of each target."""
        check_is_fitted(self)
        return self._singles

    @property
    def n_rows_(self) -> int:
        """How many it was fitted to. After a fit to many partitioned rows, `X_train_` is only a sample of them."""
        fitted = self.estimators_[0]._fitted
        return fitted.pooled_rows or len(fitted.training.y)

    @property
    def X_train_(self) -> Array:
        """With days since 1970 for a date, and for a category the level's index in `categories_`."""
        return self._singles[0]._fitted.training.X

    @property
    @stacked
    def y_train_(self) -> Array:
        return self._fitted.training.y

    @property
    def categories_(self) -> dict[str, list[str]]:
        return {
            self._names[category.feature]: category.levels for category in self._fitted_columns.categories
        }

    @property
    def date_features_(self) -> list[str]:
        return [self._names[feature] for feature in self._fitted_columns.dates]

    @property
    def coordinates_(self) -> tuple[int, int] | None:
        """The indices of the longitude and the latitude."""
        globe = self._fitted_columns.globe
        return None if globe is None else (globe.longitude, globe.latitude)

    @property
    def periods_(self) -> dict[int, list[float]]:
        """By the feature's index, and in its unit."""
        return self._fitted_columns.periods

    @property
    def bounds_(self) -> tuple[float, float] | None:
        bounds = self.estimators_[0]._fitted.encoding.bounds
        return None if bounds is None else (bounds.low, bounds.high)

    @property
    @stacked
    def outliers_(self) -> Mask:
        """Which training rows the robust fit gives under a quarter of their weight."""
        trust = self._fitted.training.trust
        return np.zeros(len(self.y_train_), bool) if trust is None else trust < OUTLIER_TRUST

    @property
    @stacked
    def noise_std_(self) -> float:
        return self._fitted.noise_std

    @property
    @stacked
    def edf_(self) -> float:
        return self._fitted.posterior.edf

    @property
    @listed
    def solver_(self) -> str:
        return self._fitted.posterior.leader.solver.name

    @property
    @stacked
    def regularity_(self) -> float:
        """η or ν. For the automatic model, the η that matches its roughness at the finest scale it resolves."""
        covariance, observations = self._fitted.posterior.leader.model.covariance, self._fitted.rows.merged
        if not isinstance(covariance, Learned):
            return 2.0 if isinstance(covariance, Multiquadric) else float(covariance.smoothness)
        return covariance.regularity(observations.sample(int(np.clip(self.edf_, 4, 1000))).sites.points)

    @property
    @stacked
    def feature_importances_(self) -> Array:
        """Each feature's share of the effect on the prediction. They sum to 1, unless it is constant."""
        return self._fitted.importances

    @property
    @listed
    def pole_weights_(self) -> dict[str, float]:
        """The posterior weight at each of the paper's poles, "interpolation" and "polynomial"."""
        return pole_weights(self._fitted.posterior)._asdict()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @property
    def _fitted_columns(self) -> Columns:
        return self.estimators_[0]._columns

    def _ready(self, X: ArrayLike) -> Self:
        """The model to predict with."""
        _ = self._fitted
        return self

    def _check_query(
        self, derivative: int | Sequence[int] | None, part: str | None, per: str | None
    ) -> tuple[Order, float, str]:
        """The order by encoded feature, and the factor and the name of a derivative's unit of time."""
        columns = self._columns
        if part is not None:
            inputs.check_parameter("part", part, ["trend", "season"])
            if not columns.periods:
                raise ValueError("Only a model that was fitted with a period has a trend and a season.")
        if derivative is None and per is None:
            return (), 1.0, ""
        order = inputs.derivative_order(derivative, columns.count) or (0,) * columns.count
        self._require_slopes_along(np.flatnonzero(order).tolist())
        in_time = sum(order[feature] for feature in columns.dates)
        if per is not None:
            inputs.check_parameter("per", per, list(DAYS))
            if not in_time:
                raise ValueError("per is the unit of a derivative along a date, and none is asked for.")
        unit = " ".join([f"per {per or 'day'}"] * in_time)
        return (*order, *(0,) * (len(columns.owners) - columns.count)), DAYS[per or "day"] ** in_time, unit

    def _labels(self, groups: ArrayLike | None) -> Indices | None:
        """Observed slopes stay in: each is a group of its own."""
        size = len(self.y_train_)
        if groups is None:
            return None
        return np.append(inputs.group_labels(groups, size), np.arange(size, len(self._fitted.rows)))
