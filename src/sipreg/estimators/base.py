"""All that the estimators share: everything but the choice of covariance."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from sipreg.arrays import Array, Indices, Mask
from sipreg.covariances.learned import Learned, Multiquadric
from sipreg.data import Observations, Order, Query, Rows, Sites
from sipreg.distributions import Distribution, KnownMarginals, Mixture
from sipreg.estimators import inputs, storage, summary
from sipreg.estimators.prediction import Prediction
from sipreg.estimators.training import Slopes, Training, Units
from sipreg.inference import Fit, NewNoise, Posterior, held_out, hold_out
from sipreg.inference.noise_level import noise_distribution, pole_weights
from sipreg.selection.choice import choose_fits
from sipreg.selection.priors import Prior
from sipreg.solvers import SOLVERS


class ProcessRegressor(RegressorMixin, BaseEstimator, ABC):
    """The methods of both `SIPRegressor` and `MaternRegressor`."""

    noise: str | float
    solver: str
    n_features_in_: int

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _measure_units(self, training: Training) -> Units: ...

    @abstractmethod
    def _prior(self, observations: Observations, training: Training, units: Units) -> Prior: ...

    @abstractmethod
    def _describe(self) -> list[tuple[str, str]]:
        """The summary's lines about the model."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        noise_std: ArrayLike | None = None,
        noise_cov: ArrayLike | None = None,
        gradients: ArrayLike | None = None,
        gradient_points: ArrayLike | None = None,
        gradient_std: ArrayLike | None = None,
    ) -> Self:
        """Fit to the rows of X, an array or a data frame in any units.

        At most one of `sample_weight`, `noise_std` and `noise_cov` describes the noise of each row.

        Parameters
        ----------
        sample_weight : (N,) relative precisions; the overall noise level is learned. 0 leaves a row out.
        noise_std : (N,) known standard deviations. 0 marks an exact value.
        noise_cov : (N, N) known covariance of the errors.
        gradients : (P, D) observed partial derivatives, NaN where there is none. (P,) will do for one feature.
        gradient_points : (P, D) where they were observed. By default, at the rows of X.
        gradient_std : their known standard deviations, 0 if exact; or "auto" to learn one for each feature.
            By default they are exact if `noise` is 0, and otherwise "auto".
        """
        inputs.check_parameter(
            "noise", self.noise, ["auto", "constant", "varying"], "a standard deviation", zero=True
        )
        inputs.check_parameter("solver", self.solver, ["auto", *SOLVERS])
        self._check_parameters()
        before = dict(vars(self))
        try:
            X = inputs.features(self, X, reset=True).copy()
            name = getattr(y, "name", None)
            y = inputs.target(self, y, len(X)).copy()
            noise = inputs.row_noise(self.noise, len(X), sample_weight, noise_std, noise_cov)
            slopes = self._slopes(X, gradients, gradient_points, gradient_std)
            training = Training(X, y, *noise, slopes)
            residuals = self._less_baseline(training)
            units = self._measure_units(residuals)
            rows = residuals.rows(units)
            self._adopt(
                training,
                units,
                rows,
                choose_fits(self._prior(rows.merged, training, units), self.solver, rows.merged),
            )
        except BaseException:  # A fit that fails or is interrupted leaves the earlier one whole.
            self.__dict__ = before
            raise
        self.target_name_ = name if isinstance(name, str) and name else None
        self.date_features_: list[str] = []
        return self

    def predict(
        self,
        X: ArrayLike,
        return_std: bool = False,
        return_cov: bool = False,
        *,
        include_noise: bool = True,
        derivative: int | Sequence[int] | None = None,
    ) -> Any:
        """The posterior mean, and on request the std or the covariance.

        Those describe a new observation, or the function itself if `include_noise` is false. `derivative` is as
        for `posterior`, and has no noise; for the mean alone it may be of any order.
        """
        if return_std and return_cov:
            raise ValueError("Ask for return_std or return_cov, not both.")
        if return_std or return_cov:
            noisy = include_noise and not np.any(derivative)
            prediction = self.predictive(X) if noisy else self.posterior(X, derivative=derivative)
            return prediction.mean, prediction.std if return_std else prediction.cov
        model = self._ready(X)
        order = inputs.derivative_order(derivative, model.n_features_in_)
        sites, shift = model._locate(X, order)
        return model._units.factor(order) * model._posterior.mean(Query(sites)) + shift

    def posterior(
        self, X: ArrayLike, *, derivative: int | Sequence[int] | None = None, weights: ArrayLike | None = None
    ) -> Prediction:
        """The distribution of the function at X.

        Parameters
        ----------
        derivative : one order for each feature, for that partial derivative.
        weights : (combinations, M) for the distribution of `weights @ f(X)`: averages and differences.
        """
        model = self._ready(X)
        order = inputs.derivative_order(derivative, model.n_features_in_)
        posterior = model._posterior.differentiable(sum(order))
        sites, shift = model._locate(X, order)
        if weights is not None:
            weights = inputs.combination_weights(weights, len(sites))
            shift = weights @ shift
        return Prediction(posterior, Query(sites, weights), None, model._units.factor(order), shift)

    def predictive(
        self, X: ArrayLike, *, noise_std: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Prediction:
        """The distribution of new observations at X.

        They have the noise of the median training row, unless their known `noise_std` is given, or their
        `sample_weight` on the scale of the training rows'.
        """
        model = self._ready(X)
        sites, shift = model._locate(X, ())
        training, units = model._training, model._units
        if noise_std is not None and sample_weight is not None:
            raise ValueError("Give noise_std or sample_weight, not both.")
        if noise_std is not None:
            noise = NewNoise(
                (inputs.per_row("noise_std", noise_std, len(sites)) / units.spread) ** 2, known=True
            )
        elif sample_weight is None:
            noise = NewNoise(np.full(len(sites), model._typical_noise), known=False)
        elif training.noise_known:
            raise ValueError("This model's noise is known: give the new rows' noise_std, not sample_weight.")
        else:
            variances = inputs.relative_variances(sample_weight, len(sites))
            noise = NewNoise(variances / training.noise_unit(units), known=False)
        return Prediction(model._posterior, Query(sites), noise, units.spread, shift)

    def sample_y(
        self, X: ArrayLike, n_samples: int = 1, random_state: Any = 0, *, include_noise: bool = False
    ) -> Array:
        """(M, n_samples) joint draws of the function at X, or of new observations if `include_noise`."""
        return (self.predictive(X) if include_noise else self.posterior(X)).sample(n_samples, random_state)

    def leave_one_out(self, groups: ArrayLike | None = None) -> Distribution:
        """The distribution of each training row's target given all other rows, without refitting.

        With `groups`, one label for each row, the rows that share its label are left out too.
        """
        check_is_fitted(self)
        rows = np.arange(len(self.y_train_))
        return self._in_units(held_out(self._posterior, self._rows, self._labels(groups))[: len(rows)], rows)

    def validation(self, groups: ArrayLike | None = None) -> tuple[Indices, Distribution]:
        """Some training rows, and their targets' distribution given other rows. It works at any size.

        Under the dense solver this is `leave_one_out`, for the rows that count. Under the others, about 2,000
        rows are left out together, in whole groups.
        """
        check_is_fitted(self)
        labels = self._labels(groups)
        if self.solver_ == "dense":
            rows = np.flatnonzero(self._rows.counted[: len(self.y_train_)])
            return rows, self._in_units(held_out(self._posterior, self._rows, labels)[rows], rows)
        rows, mixture = hold_out(self._posterior.leader, self._rows, labels)
        return rows, self._in_units(mixture, rows)

    def outside(self, X: ArrayLike) -> Mask:
        """Which rows lie beyond a feature's range, or have more leverage than any training row."""
        check_is_fitted(self)
        points = self._locate(X, ())[0].points
        return self._rows.merged.extent.outside(points)

    def noise_posterior(self) -> Any:
        """The posterior of the noise's standard deviation, as a frozen SciPy distribution."""
        check_is_fitted(self)
        if self._training.noise_known:
            raise ValueError("The noise level was given, so it has no posterior.")
        if self._posterior.leader.scales.noise is not None:
            raise ValueError(
                "Beside slopes of known noise, the values' noise level is only a point estimate."
            )
        if len(self._posterior.leader.grid.weights) == 1:
            raise ValueError("The rows leave no residual, so the noise level has no posterior.")
        return noise_distribution(self._posterior, self._typical_site, self._units.spread)

    @property
    def regularity_(self) -> float:
        """η or ν. For the automatic model, the η that matches its roughness at the finest scale it resolves."""
        covariance = self._posterior.leader.model.covariance
        if not isinstance(covariance, Learned):
            return 2.0 if isinstance(covariance, Multiquadric) else covariance.smoothness
        return covariance.regularity(self._rows.merged.sample(int(np.clip(self.edf_, 4, 1000))).sites.points)

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the effect on the prediction. They sum to 1, unless it is constant."""
        return self._posterior.importances

    @property
    def pole_weights_(self) -> dict[str, float]:
        """The posterior weight at each of the paper's poles, "interpolation" and "polynomial"."""
        return pole_weights(self._posterior)._asdict()

    def summary(self, groups: ArrayLike | None = None) -> str:
        """The fit in plain words. `groups` is as for `leave_one_out`."""
        check_is_fitted(self)
        return summary.compose(self, self._describe(), self._training, self._rows, self._posterior, groups)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to a file that `sipreg.load` reads. It holds the training rows."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        labels = storage.Labels(
            None if names is None else list(names), self.target_name_, self.date_features_
        )
        saved = storage.SavedModel(
            type(self).__name__,
            self._saved_parameters(),
            labels,
            self._training,
            self._units,
            [fit.model for fit in self._posterior.fits],
        )
        storage.write(path, saved)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    @property
    def _posterior(self) -> Posterior:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._fitted

    def _labels(self, groups: ArrayLike | None) -> Indices | None:
        """Observed slopes stay in: each is a group of its own."""
        size = len(self.y_train_)
        if groups is None:
            return None
        return np.append(inputs.group_labels(groups, size), np.arange(size, len(self._rows)))

    def _in_units(self, mixture: Mixture, rows: Indices) -> Distribution:
        level = self._units.level + self._baseline(self.X_train_[rows], ())
        return KnownMarginals(mixture.transformed(self._units.spread, level))

    def _saved_parameters(self) -> dict[str, Any]:
        return self.get_params()

    def _restore(self, saved: storage.SavedModel) -> Self:
        self.n_features_in_ = saved.training.X.shape[1]
        if saved.labels.features is not None:
            self.feature_names_in_ = np.array(saved.labels.features, object)
        self.target_name_, self.date_features_ = saved.labels.target, saved.labels.dates
        rows = self._less_baseline(saved.training).rows(saved.units)
        self._adopt(saved.training, saved.units, rows, [Fit(model, rows.merged) for model in saved.models])
        return self

    def _slopes(
        self, X: Array, gradients: ArrayLike | None, points: ArrayLike | None, stds: ArrayLike | None
    ) -> Slopes | None:
        if gradients is None:
            if points is not None or stds is not None:
                raise ValueError("gradient_points and gradient_std describe gradients, but none are given.")
            return None
        if stds is None:
            stds = 0.0 if self.noise == 0 else "auto"
        names = list(getattr(self, "feature_names_in_", ()))
        columns = list(getattr(gradients, "columns", ()))
        if columns != names and set(columns) & set(names):
            raise ValueError(f"The columns of gradients must be those of X, in order: {', '.join(names)}.")
        points = X if points is None else inputs.features(self, points, reset=False)
        return inputs.slopes(points, gradients, None if isinstance(stds, str) and stds == "auto" else stds)

    def _noise_may_vary(self, training: Training, *, by_default: bool) -> str | None:
        """If a noise field is to be learned, whether on evidence ("auto") or in any case ("varying")."""
        if self.noise == "varying" and (training.noise_known or training.slopes is not None):
            raise ValueError("noise='varying' cannot be combined with known noise or with gradients.")
        plain = not training.noise_known and training.slopes is None
        if self.noise == "varying":
            return "varying"
        return "auto" if self.noise == "auto" and plain and by_default else None

    @staticmethod
    def _require_slopes_exist(training: Training, name: str, smoothness: float) -> None:
        if training.slopes is not None and smoothness <= 1:
            raise ValueError(
                f"A process with {name}={smoothness:g} has no slopes. To fit gradients, set it above 1."
            )

    def _baseline(self, X: Array, order: Order) -> Array | float:
        """The prior mean, or a derivative of it."""
        return 0.0

    def _less_baseline(self, training: Training) -> Training:
        if training.slopes is not None:
            self._baseline(training.slopes.points, (1,))  # Refuses a baseline of unknown slope.
        baseline = self._baseline(training.X, ())
        return replace(training, y=training.y - baseline) if np.any(baseline) else training

    @property
    def _names(self) -> list[str]:
        return list(
            getattr(self, "feature_names_in_", [f"x{index + 1}" for index in range(self.n_features_in_)])
        )

    def _ready(self, X: ArrayLike) -> Self:
        """The model to predict with."""
        _ = self._posterior
        return self

    def _adopt(self, training: Training, units: Units, rows: Rows, fits: list[Fit]) -> None:
        self._training, self._units, self._rows = training, units, rows
        self._fitted = posterior = Posterior(fits)
        self._typical_noise = training.typical_variance / training.noise_unit(units)
        self.X_train_, self.y_train_ = training.X, training.y
        sites = (
            rows.sites[: len(training.y) : 1 + len(rows) // 5000]
            if len(rows)
            else Sites(np.zeros((1, len(units.width))))
        )
        variances = posterior.noise_variance(sites)
        median = int(variances.argsort()[len(variances) // 2])
        self._typical_site = sites[median : median + 1]
        self.noise_std_ = units.spread * float(np.sqrt(variances[median] * self._typical_noise))
        self.edf_, self.solver_ = posterior.edf, posterior.leader.solver.name

    def _locate(self, X: ArrayLike, order: Order) -> tuple[Sites, Array]:
        """The sites of a query, and what to add to its predictions."""
        X = inputs.features(self, X, reset=False)
        level = self._baseline(X, order) + (0.0 if any(order) else self._units.level)
        return Sites.of_order(self._units.points(X), order), np.full(len(X), level)
