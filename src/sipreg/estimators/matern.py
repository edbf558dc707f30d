"""Gaussian process regression with a Matérn covariance."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from sipreg.arrays import Array
from sipreg.covariances import Matern
from sipreg.data import Observations, Query, Sites
from sipreg.distributions import student_variances, total_moments, variance_factor
from sipreg.encoding import Columns, Declarations
from sipreg.estimators import inputs
from sipreg.estimators.base import ProcessRegressor
from sipreg.estimators.fitted import Encoding, Fitted, PriorMean
from sipreg.estimators.spreading import listed, stacked
from sipreg.estimators.training import Training, Units
from sipreg.inference import Posterior, Scales
from sipreg.inference.scales import evaluate
from sipreg.selection.choice import choose_fits
from sipreg.selection.matern import MaternPrior

_WIDE_LEVEL = 3e3  # Times the range of the target.
_FAR_AWAY = 1e9  # Length scales.
_PRIOR_PARAMETERS = ("nu", "length_scale", "amplitude", "mean_std")


class MaternParameters(NamedTuple):
    nu: float
    length_scale: float
    amplitude: float


class MaternRegressor(ProcessRegressor):
    """A Gaussian process with covariance amplitude² · Matérn_ν(√(2ν) r / length_scale) + mean_std².

    A number fixes a parameter, and "auto" learns it. With the first four fixed, a model that has not been
    fitted predicts and draws from its prior.

    Parameters
    ----------
    nu : "auto", or ν > 0
        Infinity gives the squared exponential. "auto" weighs 1/2, 3/2, 5/2 and infinity by their evidence.
    length_scale : "auto", "shared", a number, or one number for each feature
        "auto" learns one for each feature, and "shared" one for all.
    amplitude : "auto", or the standard deviation of the process
    mean_std : "auto", or the standard deviation of an unknown constant level
        "auto" gives the level a flat prior, and 0 leaves it out.
    noise : "auto", "constant", "varying", "robust", or a standard deviation
        With learned length scales, "auto" lets it vary where the data show that. 0 interpolates.
    prior_mean : None, a number, or a function from an (M, D) array to M values
    solver : "auto", "dense", "vecchia" or "lowrank"
    period, bounds, coordinates, categorical : as for `SIPRegressor`
        Lengths on the globe are in kilometres. Under bounds, the amplitude and the level are latent.
    device : "cpu", "cuda" or "cuda:N"
        Where the dense and low-rank solvers, the tuning and the prediction run. A GPU needs the "gpu" extra.

    Attributes
    ----------
    nu_, length_scale_, amplitude_ : the parameters of the most probable model.
    level_, level_std_ : the constant level's posterior mean and standard deviation, beyond `prior_mean`.
    log_marginal_likelihood_ : at the most probable parameters; with a flat level, the restricted likelihood.
    regularity_, noise_std_, edf_, solver_ : as for `SIPRegressor`.
    """

    def __init__(
        self,
        nu: str | float = "auto",
        length_scale: str | ArrayLike = "auto",
        amplitude: str | float = "auto",
        mean_std: str | float = "auto",
        noise: str | float = "auto",
        prior_mean: PriorMean = None,
        solver: str = "auto",
        *,
        period: Any = None,
        bounds: Any = None,
        coordinates: Any = None,
        categorical: Any = None,
        device: str = "cpu",
    ) -> None:
        self.nu = nu
        self.length_scale = length_scale
        self.amplitude = amplitude
        self.mean_std = mean_std
        self.noise = noise
        self.prior_mean = prior_mean
        self.solver = solver
        self.period = period
        self.bounds = bounds
        self.coordinates = coordinates
        self.categorical = categorical
        self.device = device

    @property
    @stacked
    def nu_(self) -> float:
        return float(self._covariance.nu)

    @property
    @stacked
    def length_scale_(self) -> Array:
        """Along each feature's own axis."""
        lengths = self._fitted.units.lengths
        rates = np.linalg.norm(self._covariance.scaled(np.eye(len(lengths))), axis=1)
        return (lengths / rates)[: self.n_features_in_]

    @property
    @stacked
    def amplitude_(self) -> float:
        fit = self._fitted.posterior.leader
        return self._fitted.units.spread * float(
            np.sqrt(self._covariance.variance * fit.weights @ fit.nodes.amplitudes)
        )

    @property
    @stacked
    def level_(self) -> float:
        return self._level()[0]

    @property
    @stacked
    def level_std_(self) -> float:
        return self._level()[1]

    @property
    @stacked
    def log_marginal_likelihood_(self) -> float:
        fit, rows, units = self._fitted.posterior.leader, self._fitted.rows, self._fitted.units
        if fit.model.pooled is not None:
            raise ValueError("A fit to many partitioned rows keeps no marginal likelihood.")
        ratios = fit.grid.nodes.ratios
        if len(ratios) > 1:
            ratios = np.geomspace(ratios[0], ratios[-1], 20 * len(ratios))
        jacobian = (rows.counted.sum() - fit.solver.flat.rank) * np.log(units.spread)
        if rows.sites.orders is not None:
            jacobian -= rows.sites.orders[rows.counted].sum(axis=0) @ np.log(units.lengths)
        if fit.solver.flat.rank and not isinstance(self.mean_std, str):
            jacobian += np.log(np.sqrt(2 * np.pi) * self.mean_std) + (self.level_ / self.mean_std) ** 2 / 2
        return float(evaluate(fit.solver, fit.scales, ratios).log_likelihood.max() - jacobian)

    @listed
    def parameters_along(self, feature: int = 0) -> MaternParameters:
        """Those of the process along one feature: as fitted, or else as fixed."""
        if self.__sklearn_is_fitted__():
            return MaternParameters(self.nu_, float(self.length_scale_[feature]), self.amplitude_)
        self._require_fixed(_PRIOR_PARAMETERS[:3])
        lengths = np.asarray(self.length_scale, float)
        length = float(lengths[feature] if lengths.ndim else lengths)
        return MaternParameters(float(self.nu), length, float(self.amplitude))

    @stacked
    def autocovariance(self, distance: ArrayLike, feature: int = 0) -> Array:
        """The prior covariance of values this far apart along one feature. It includes a fixed mean_std²."""
        nu, length, amplitude = self.parameters_along(feature)
        squares = np.square(np.asarray(distance, float) / length)
        values = Matern(nu, np.ones(1), amplitude**2).profile(np.atleast_1d(squares)).reshape(squares.shape)
        return values + (0.0 if isinstance(self.mean_std, str) else self.mean_std**2)

    @stacked
    def spectral_density(self, frequency: ArrayLike, feature: int = 0) -> Array:
        """∫ k(r) exp(−iωr) dr along one feature at angular frequencies ω, without the constant level."""
        nu, length, amplitude = self.parameters_along(feature)
        squares = np.square(np.asarray(frequency, float) * length)
        if nu == np.inf:
            shape = -squares / 2
        else:
            shape = (
                gammaln(nu + 0.5) - gammaln(nu) - np.log(nu) / 2 - (nu + 0.5) * np.log1p(squares / (2 * nu))
            )
        return amplitude**2 * length * np.sqrt(2 * np.pi) * np.exp(shape)

    @property
    def _covariance(self) -> Matern:
        covariance = self._fitted.posterior.leader.model.covariance
        assert isinstance(covariance, Matern)
        return covariance

    def _level(self) -> tuple[float, float]:
        """Far from the data, f is the level plus a part of the process that is independent of everything."""
        parts = []
        for fit, share in self._fitted.posterior:
            covariance = fit.model.covariance
            assert isinstance(covariance, Matern)
            far = Query(Sites(1 + _FAR_AWAY * covariance.length_scales[None], part="trend"))
            means, variances = fit.conditional.moments(far)
            squares = np.maximum(variances[:, 0] - covariance.variance, 0) * fit.amplitudes
            parts.append(
                [share * fit.weights, means[:, 0], student_variances(squares, variance_factor(fit.dof))]
            )
        (mean, variance), units = total_moments(*np.hstack(parts)), self._fitted.units
        return float(units.level + units.spread * mean), float(units.spread * np.sqrt(variance))

    def _require_fixed(self, names: tuple[str, ...]) -> None:
        self._check_parameters()
        if free := [name for name in names if isinstance(getattr(self, name), str)]:
            raise NotFittedError(
                f"This MaternRegressor is not fitted yet. Call 'fit', or fix {', '.join(free)} to use its prior."
            )

    def _ready(self, X: ArrayLike) -> Self:
        """Before any fit, a copy that has been fitted to no rows. Noise that is not fixed is left out."""
        if self.__sklearn_is_fitted__():
            return self
        self._require_fixed(_PRIOR_PARAMETERS)
        if self.period is not None or self.bounds is not None:
            raise NotFittedError("A period and bounds are learned from data, so call 'fit' first.")
        prior, declared = clone(self), Declarations(self.categorical, self.coordinates)
        columns, X = Columns.find(inputs.table(prior, X, reset=True), prior._names, declared)
        noise, features = 0.0 if isinstance(self.noise, str) else float(self.noise), columns.expand(X)
        training = Training(features[:1], np.zeros(1), np.full(1, noise**2), noise_known=True)
        units = Units(features.mean(axis=0), np.ones(features.shape[1]), 0.0, 1.0)
        rows = training.rows(units).none()
        fits = choose_fits(prior._prior(rows.merged, training, units, columns), "dense", rows.merged)
        prior._columns = columns
        prior._state = Fitted(
            Encoding(columns, None, self.prior_mean), training, units, rows, Posterior(fits), 0
        )
        return prior

    def _check_parameters(self) -> None:
        inputs.check_parameter("nu", self.nu, ["auto"], "a positive number", infinity=True)
        inputs.check_parameter("amplitude", self.amplitude, ["auto"], "a positive number")
        inputs.check_parameter("mean_std", self.mean_std, ["auto"], "a standard deviation", zero=True)
        listed = np.ndim(self.length_scale) == 1
        for length in np.asarray(self.length_scale).tolist() if listed else [self.length_scale]:
            inputs.check_parameter(
                "length_scale", length, [] if listed else ["auto", "shared"], "positive numbers"
            )
        constant: Any = self.prior_mean
        if not (constant is None or callable(constant) or inputs.is_finite(constant)):
            raise ValueError(f"prior_mean must be None, a number or a function, not {constant!r}.")

    @property
    def _prior_mean(self) -> PriorMean:
        return self.prior_mean

    def _level_is_flat(self, training: Training) -> bool:
        """A very wide prior acts as a flat one. As part of the covariance it would drown the rest in rounding."""
        if isinstance(self.mean_std, str):
            return True
        spread = max(float(np.ptp(training.y)), 0.0 if isinstance(self.amplitude, str) else self.amplitude)
        return len(training.y) > 1 and 0 < _WIDE_LEVEL * spread < self.mean_std

    def _measure_units(self, training: Training, columns: Columns) -> Units:
        shared = not isinstance(self.length_scale, str) or self.length_scale == "shared"
        units = training.units(
            columns, isotropic=shared, robust=True, level=None if self._level_is_flat(training) else 0.0
        )
        if isinstance(self.length_scale, str):
            return units
        # Given lengths give a constant column a scale.
        return replace(units, width=np.ones(len(units.width)))

    def _prior(
        self, observations: Observations, training: Training, units: Units, columns: Columns
    ) -> MaternPrior:
        scales, noise = training.noise_model()
        learned = {"nu"} if isinstance(self.nu, str) else set()
        nu = 2.5 if learned else float(self.nu)
        self._require_slopes_exist(training, "nu", nu)

        lengths = np.ones(len(units.width))
        if isinstance(self.length_scale, str):
            learned |= {"length", "lengths"} if self.length_scale == "auto" else {"length"}
        elif np.shape(self.length_scale) in ((), (columns.count,)):
            lengths *= np.broadcast_to(np.asarray(self.length_scale, float), columns.count)[columns.owners]
        else:
            raise ValueError(f"length_scale needs one number, or one for each of {columns.count} features.")

        # A level of known spread sets the covariance's unit, as a known amplitude does.
        variance = 1.0 if isinstance(self.amplitude, str) else (self.amplitude / units.spread) ** 2
        level = None if self._level_is_flat(training) else (float(self.mean_std) / units.spread) ** 2
        if level or not isinstance(self.amplitude, str):
            scales = Scales(1.0, scales.noise)
            learned |= {"variance"} if isinstance(self.amplitude, str) else set()
        varying = self._noise_may_vary(training, by_default="length" in learned)
        return MaternPrior(scales, noise, varying, Matern(nu, lengths, variance, level), learned)

    def _describe(self) -> list[tuple[str, str]]:
        nus = [
            f"{fit.model.covariance.smoothness:g}" + f" ({share:.0%})" * bool(share < 1)
            for fit, share in self._fitted.posterior
        ]
        lengths = [
            f"{name} {length:.3g}" for name, length in zip(self._names, self.length_scale_, strict=True)
        ]
        return [
            ("Model", f"Matérn Gaussian process, ν = {', '.join(nus)}"),
            ("Length scales", ", ".join(lengths)),
            ("Amplitude", f"{self.amplitude_:.3g}"),
            ("Constant level", "{:.4g} ± {:.2g}".format(*self._level())),
            *(
                []
                if self._fitted.pooled_rows
                else [("Log marginal likelihood", f"{self.log_marginal_likelihood_:.2f}")]
            ),
        ]
