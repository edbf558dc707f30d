"""How the estimators take in rows: all at once, a few at a time, or from a file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from sipreg.arrays import Array
from sipreg.data import Observations
from sipreg.encoding import Columns, Declarations
from sipreg.estimators import inputs, storage
from sipreg.estimators.fitted import Encoding, Fitted, PriorMean
from sipreg.estimators.learner import Learner, extend, solve
from sipreg.estimators.robust import are_ordinary, learn_robustly
from sipreg.estimators.spreading import for_target
from sipreg.estimators.training import Slopes, Training, Units
from sipreg.inference import Fit
from sipreg.linalg import open_device
from sipreg.selection.priors import Prior
from sipreg.solvers import SOLVERS

NOISE_MODELS = ("auto", "constant", "varying", "robust")


class FittingEstimator(BaseEstimator, ABC):
    noise: str | float
    solver: str
    period: Any
    bounds: Any
    coordinates: Any
    categorical: Any
    device: str
    n_features_in_: int
    target_name_: str | None

    _columns: Columns
    _state: Fitted | None = None
    _targets: Sequence[Self] = ()
    """With several targets, the model of each. There is then no state of its own."""
    _sent: Any = None
    """Its copy on the workers of a Dask cluster."""

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _measure_units(self, training: Training, columns: Columns) -> Units: ...

    @abstractmethod
    def _prior(
        self, observations: Observations, training: Training, units: Units, columns: Columns
    ) -> Prior: ...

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
        """Fit to the rows of X, an array or a data frame of numbers in any units, dates and categories.
        It may be a Dask collection.

        y has one target, or a column for each of several. At most one of `sample_weight`, `noise_std` and
        `noise_cov` describes the noise of each row, and the first two may have a column for each target.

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
        inputs.check_parameter("noise", self.noise, NOISE_MODELS, "a standard deviation", zero=True)
        inputs.check_parameter("solver", self.solver, ["auto", *SOLVERS])
        self._check_parameters()
        open_device(self.device)
        with self._all_or_nothing():
            if inputs.is_partitioned(X):
                from sipreg.estimators.partitions.fit import fit_partitions

                if any(given is not None for given in (noise_cov, gradients, gradient_points, gradient_std)):
                    raise ValueError("noise_cov and gradients cannot be combined with a Dask collection.")
                if self.device != "cpu":
                    raise ValueError(f"device={self.device!r} cannot be combined with partitions.")
                fit_partitions(self, X, y, sample_weight, noise_std)
                return self
            declared = Declarations(self.categorical, self.coordinates, self.period)
            self._columns, X = Columns.find(inputs.table(self, X, reset=True), self._names, declared)
            X, targets = inputs.finite_features(self, X).copy(), inputs.targets(self, y, len(X))
            slopes = self._slopes(X, gradients, gradient_points, gradient_std)
            if slopes is not None and (len(targets) > 1 or self.bounds is not None):
                raise ValueError("gradients can be combined with neither several targets nor bounds.")
            options = {"sample_weight": sample_weight, "noise_std": noise_std, "noise_cov": noise_cov}
            trainings = [
                Training(
                    X,
                    values,
                    *inputs.row_noise(self.noise, len(X), **for_target(options, index, len(targets))),
                    slopes,
                )
                for index, (_, values) in enumerate(targets)
            ]
            states: list[Fitted] = []
            for training in trainings:
                states.append(
                    self._learn(training, [fit for state in states for fit in state.posterior.fits])
                )
            self._adopt([name for name, _ in targets], states)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        noise_std: ArrayLike | None = None,
    ) -> Self:
        """Add rows, at about N² each under the dense solver. Before any fit, this is `fit`.

        The noise level and the amplitude follow every row. All else that was learned stays as it is until the
        rows have grown by a quarter, or bring a new level or a possible outlier.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight, noise_std=noise_std)
        if inputs.is_partitioned(X) or self._singles[0]._fitted.pooled_rows is not None:
            raise ValueError("partial_fit needs all rows in memory, old and new. With partitions, fit again.")
        with self._all_or_nothing():
            table, models = inputs.table(self, X, reset=False), self._singles
            self._columns = self._columns.including(table)
            X = inputs.finite_features(self, self._columns.read(table))
            targets = inputs.targets(self, y, len(X), [model.target_name_ for model in models])
            options, states = {"sample_weight": sample_weight, "noise_std": noise_std}, []
            for index, (model, (_, values)) in enumerate(zip(models, targets, strict=True)):
                noise = inputs.row_noise(
                    self.noise, len(X), **for_target(options, index, len(models)), adding=True
                )
                states.append(self._add(model._fitted, Training(X, values, *noise)))
            self._adopt([model.target_name_ for model in models], states)
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to a file that `sipreg.load` reads. It holds the training rows."""
        check_is_fitted(self)
        names, parameters = getattr(self, "feature_names_in_", None), self.get_params()
        del parameters["device"]  # It is chosen anew where the model is loaded.
        models = self._singles
        if "prior_mean" in parameters:
            parameters["prior_mean"] = models[0]._fitted.encoding.prior_mean
        if callable(parameters.get("prior_mean")):
            raise ValueError(
                "A model whose prior_mean is a function cannot be saved: a model file holds no code."
            )
        targets = [storage.SavedTarget.of(model.target_name_, model._fitted) for model in models]
        features = None if names is None else list(names)
        storage.write(
            path, storage.SavedEstimator(type(self).__name__, parameters, features, self._columns, targets)
        )

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None or bool(self._targets)

    @property
    def _fitted(self) -> Fitted:
        if self._state is None:
            check_is_fitted(self)
        assert self._state is not None
        return self._state

    @property
    def _singles(self) -> list[Self]:
        """The model of each target."""
        return list(self._targets) or [self]

    @property
    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", inputs.default_names(self.n_features_in_)))

    @property
    def _prior_mean(self) -> PriorMean:
        return None

    def _read(self, X: ArrayLike) -> Array:
        columns = self._columns
        if columns.categories or columns.dates or (numbers := inputs.plain_numbers(self, X)) is None:
            numbers = columns.read(inputs.table(self, X, reset=False))
        return inputs.finite_features(self, numbers)

    def _restore(self, saved: storage.SavedEstimator) -> Self:
        self.n_features_in_, self._columns = saved.columns.count, saved.columns
        if saved.features is not None:
            self.feature_names_in_ = np.array(saved.features, object)
        states = [
            replace(
                solve(
                    Encoding(saved.columns, own.bounds, self._prior_mean),
                    own.training,
                    own.units,
                    own.models,
                    open_device(self.device),
                ),
                pooled_rows=own.pooled_rows,
            )
            for own in saved.targets
        ]
        self._adopt([target.name for target in saved.targets], states)
        return self

    def _learner(self, encoding: Encoding) -> Learner:
        return Learner(encoding, self._measure_units, self._prior, self.solver, open_device(self.device))

    def _learn(self, training: Training, peers: Sequence[Fit] = ()) -> Fitted:
        learner = self._learner(Encoding(self._columns, None, self._prior_mean))
        if (limits := inputs.bounds(self.bounds, training.y)) is not None:
            if self._prior_mean is not None:
                raise ValueError("bounds cannot be combined with a prior_mean.")
            learner = learner.within(*limits, training)
        return learn_robustly(learner, training) if self.noise == "robust" else learner.learn(training, peers)

    def _add(self, fitted: Fitted, new: Training) -> Fitted:
        inputs.bounds(self.bounds, new.y)
        training = fitted.training.joined(new)
        usual = fitted.encoding.columns is self._columns and (
            training.trust is None or are_ordinary(fitted, new)
        )
        extended = extend(self._learner(fitted.encoding), fitted, training) if usual else None
        return extended or self._learn(replace(training, trust=None))

    def _adopt(self, names: Sequence[str | None], states: Sequence[Fitted]) -> None:
        self._targets, self._state, self._sent, self.target_name_ = (), None, None, None
        if len(states) == 1:
            self._state, self.target_name_ = states[0], names[0]
            return
        models = [copy(self) for _ in states]
        for model, name, state in zip(models, names, states, strict=True):
            model._adopt([name], [state])
        self._targets = models

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails or is interrupted leaves the earlier one whole."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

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
        points = X if points is None else self._read(points)
        slopes = inputs.slopes(points, gradients, None if isinstance(stds, str) and stds == "auto" else stds)
        self._require_slopes_along([] if slopes is None else np.unique(slopes.features).tolist())
        return slopes

    def _require_slopes_along(self, features: Sequence[int]) -> None:
        for feature in set(features) & set(self._columns.without_slopes):
            raise ValueError(
                f"There is no slope along {self._names[feature]!r}: it is a category or a coordinate."
            )

    def _noise_may_vary(self, training: Training, *, by_default: bool) -> str | None:
        """If a noise field is to be learned, whether on evidence ("auto") or in any case ("varying")."""
        plain = not training.noise_known and training.slopes is None
        if self.noise == "varying" and not plain:
            raise ValueError("noise='varying' cannot be combined with known noise or with gradients.")
        if self.noise == "varying":
            return "varying"
        return "auto" if self.noise in ("auto", "robust") and plain and by_default else None

    @staticmethod
    def _require_slopes_exist(training: Training, name: str, smoothness: float) -> None:
        if training.slopes is not None and smoothness <= 1:
            raise ValueError(
                f"A process with {name}={smoothness:g} has no slopes. To fit gradients, set it above 1."
            )
