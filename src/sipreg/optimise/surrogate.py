"""The model of one outcome over codes, with the gradients that the search follows.

Its covariance is a cored power law below η = 1, so its bands grow only gently toward the boundary.
Locations and scales are (R, M) for R noise ratios of equal weight, and their gradients (R, M, C).
"""

from typing import NamedTuple

import numpy as np

from sipreg.arrays import TINY, Array
from sipreg.covariances.cored import Multiquadric
from sipreg.data import Observations, Query, Rows, Sites
from sipreg.inference import Fit, Model, Scales
from sipreg.selection.likelihood import Problem
from sipreg.selection.noise import NoiseLevels
from sipreg.selection.parameters import Normal, Values
from sipreg.selection.search import Optimum, climb
from sipreg.selection.stretched import Stretched
from sipreg.solvers.dense import DenseConditional, DenseSolver

_NODE_QUANTILES = np.array([1, 3, 5]) / 6
_RATIO_PRIOR = Normal.scalar(-8.0, 6.0)  # Many objectives have no noise.
_KNEES = {"mild": 0.5, "strong": 0.1}  # The quantile of the values above which each logarithm sets in.
_WORTH_SQUEEZING = 4.0  # The largest value, over the knee.
_SQUEEZE_COST = 2.0  # In log evidence.


class Components(NamedTuple):
    locations: Array
    scales: Array
    location_slopes: Array | None = None
    scale_slopes: Array | None = None


class _Family(Stretched):
    shape = ("exponent",)

    def __init__(self, features: int) -> None:
        self.priors = {
            "length": Normal.scalar(np.log(0.35 * np.sqrt(features)), 1.5),
            "lengths": Normal(np.zeros(features), 1.0 * (features > 1)),
            "exponent": Normal.scalar(0.7, 1.0),
        }

    def covariance(self, values: Values) -> Multiquadric:
        return Multiquadric(
            1 - float(np.exp(values["exponent"][0])), np.exp(values["length"] + values["lengths"])
        )


def fit_constraint(codes: Array, values: Array, warm: dict[str, Values], name: str) -> "Surrogate":
    """`warm` holds hyperparameters by name, and is updated. NaN values are left out."""
    known = np.isfinite(values)
    codes, values = codes[known], values[known] / (np.abs(values[known]).max() or 1.0)
    return Surrogate(_learn(codes, values, warm, name).model(), codes, values)


def fit_objective(
    codes: Array, values: Array, warm: dict[str, Values], name: str
) -> tuple["Surrogate", float]:
    """The model of the values, or of a logarithm that tames the large ones, whichever has more evidence.

    Also gives the model's unit near the least value.
    """
    excess = values - values.min()
    versions = {"plain": (excess, 0.0)}
    for squeeze, quantile in _KNEES.items() if excess.any() else ():
        knee = np.quantile(excess[excess > 0], quantile)
        if excess.max() > _WORTH_SQUEEZING * knee:
            logs = np.log1p(excess / knee)
            versions[squeeze] = knee * logs, -logs.sum() - _SQUEEZE_COST

    candidates = []
    for squeeze, (squeezed, log_jacobian) in versions.items():
        unit = float(squeezed.std()) or 1.0
        optimum = _learn(codes, squeezed / unit, warm, f"{name} {squeeze}")
        score = optimum.log_evidence / optimum.trust + log_jacobian - (len(values) - 1) * np.log(unit)
        candidates.append((score, optimum, squeezed / unit, unit))
    _, optimum, scaled, unit = max(candidates, key=lambda candidate: candidate[0])
    return Surrogate(optimum.model(), codes, scaled), unit


def _observe(codes: Array, values: Array) -> Observations:
    return Rows.link(Sites(codes), values, np.ones(len(values))).merged


def _learn(codes: Array, values: Array, warm: dict[str, Values], name: str) -> Optimum:
    observations = _observe(codes, values)
    problem = Problem(_Family(codes.shape[1]), NoiseLevels([], 0), Scales(), observations, _RATIO_PRIOR)
    optimum = climb(problem, observations, Optimum(problem, warm[name], 0.0, 0.0) if name in warm else None)
    warm[name] = optimum.values
    return optimum


class Surrogate:
    def __init__(self, model: Model, codes: Array, values: Array) -> None:
        self._model, self._codes, self._values = model, codes, values
        fit = Fit(model, _observe(codes, values))
        nodes, weights = fit.grid
        chosen = np.minimum(weights.cumsum().searchsorted(_NODE_QUANTILES), len(weights) - 1)
        widening = fit.amplitudes[0] / fit.nodes.amplitudes[0] if fit.nodes.amplitudes[0] else 1.0
        self._ratios, self._amplitudes = nodes.ratios[chosen], widening * nodes.amplitudes[chosen, None]
        if fit.fits_exactly or not fit.solver.dof:  # There is no band at all, yet the search must explore.
            self._ratios, self._amplitudes = np.full(len(chosen), 1e-8), np.ones((len(chosen), 1))
        self.dof = max(fit.dof, 3.0)
        self._conditional = fit.solver.condition(self._ratios)

    def believe(self, codes: Array, floor: float) -> None:
        """Take the function to be as predicted at these codes, or at least `floor`."""
        values = np.maximum(self.mean(codes), floor)
        observations = _observe(np.vstack([self._codes, codes]), np.append(self._values, values))
        self._conditional = DenseSolver(self._model.covariance, observations).condition(self._ratios)

    def mean(self, codes: Array) -> Array:
        return self._conditional.mean(Query(Sites(codes)), np.full(len(self._ratios), 1 / len(self._ratios)))

    def components(self, codes: Array, *, slopes: bool = False) -> Components:
        means, variances = self._conditional.moments(Query(Sites(codes)))
        scales = np.sqrt(variances * self._amplitudes + TINY)
        if not slopes:
            return Components(means, scales)
        assert isinstance(self._conditional, DenseConditional)
        mean_slopes, variance_slopes = self._conditional.gradients(codes)
        scale_slopes = variance_slopes * (self._amplitudes / (2 * scales))[..., None]
        return Components(means, scales, mean_slopes, scale_slopes)
