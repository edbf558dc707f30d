"""Choose the filter's model for a long series of one feature."""

from dataclasses import replace
from math import lgamma

import numpy as np

from sipreg.arrays import TINY
from sipreg.covariances import Covariance, PowerLaw
from sipreg.covariances.charted import Charted
from sipreg.covariances.noise import NoiseField
from sipreg.covariances.seasons import Periods
from sipreg.data import Observations, Query, Sites
from sipreg.inference import Fit, Model, Scales
from sipreg.inference.scales import evaluate
from sipreg.selection.layout import Layout
from sipreg.selection.noise import VaryingNoise
from sipreg.selection.parameters import Parameters
from sipreg.selection.priors import Prior
from sipreg.solvers import DenseSolver

_FEWEST_ROWS, _SAMPLED_ROWS = 20, 500
_GOLDEN = (np.sqrt(5) - 1) / 2
_SCORING_STEPS = 12
_NOISE_FIELD_COST = 14.0  # In log likelihood. Constant noise passes it about once in a thousand series.


def fit_series(prior: Prior, observations: Observations, charted: Charted | None = None) -> Fit:
    """The power law is of the feature itself, or else takes the place of the radial part of `charted`."""
    fit = _best_regularity(prior, observations, charted)
    if (
        prior.may_vary(observations)
        and (field := _noise_field(fit, prior.noise_periods, optional=prior.varying == "auto")) is not None
    ):
        return Fit(replace(fit.model, noise_field=field, log_ratio=fit.mean_log_ratio), observations)
    return fit


def _best_regularity(prior: Prior, observations: Observations, charted: Charted | None) -> Fit:
    """Walk from η = 3/2 to 5/2, or failing that to 1/2."""

    def law(regularity: float) -> Covariance:
        return PowerLaw(regularity) if charted is None else replace(charted, radial=PowerLaw(regularity))

    regularities = [eta for eta in prior.filter_regularities if eta + 1.5 <= len(observations)] or [0.5]
    first = Fit(Model(law(regularities[0]), prior.scales, solver="filter"), observations)
    for regularity in () if first.fits_exactly else regularities[1:]:
        other = Fit(
            replace(first.model, covariance=law(regularity), log_ratio=_same_width(first, regularity)),
            observations,
        )
        if other.fits_exactly or series_log_likelihood(other) > series_log_likelihood(first):
            return other
    return first


def _same_width(fit: Fit, regularity: float) -> float | None:
    """The log λ at which another η smooths as widely: 2 (2η)! N / λ = (π edf)^(2η + 1)."""
    if not fit.nodes.ratios.all() or fit.edf > len(fit.solver.observations) / 4:
        return None
    own, other = (
        lgamma(2 * eta + 1) - (2 * eta + 1) * np.log(np.pi * fit.edf)
        for eta in (fit.model.covariance.smoothness, regularity)
    )
    return float(fit.mean_log_ratio + other - own)


def series_log_likelihood(fit: Fit) -> float:
    """Of the other rows given three of them, since likelihoods with different flat terms do not compare."""
    nodes, (x, y, variances) = fit.grid.nodes, fit.solver.observations.ascending
    peak, few = nodes.log_likelihood.argmax(), [0, len(x) // 2, -1]
    given = Observations.unrepeated(Sites(x[few, None]), y[few], variances[few])
    scales = Scales(amplitude=float(np.sqrt(nodes.amplitudes[peak])))
    of_given = evaluate(DenseSolver(fit.model.covariance, given), scales, nodes.ratios[[peak]])
    return fit.log_likelihood - float(of_given.log_likelihood[0])


def _noise_field(fit: Fit, periods: Periods, *, optional: bool) -> NoiseField | None:
    """From a sample of the residuals, each over its own variance."""
    x, y, variances = fit.solver.observations.ascending
    if fit.fits_exactly or fit.edf > len(x) / 2 or len(x) < _FEWEST_ROWS:
        return None
    places = np.arange(_SAMPLED_ROWS) * _GOLDEN % 1  # Out of step with any period.
    rows = np.unique((places * len(x)).astype(np.intp))
    sites, y, variances, node = Sites(x[rows, None]), y[rows], variances[rows], fit.weights.argmax()
    means, explained = (part[node] for part in fit.conditional.moments(Query(sites)))
    noise = fit.nodes.ratios[node] * variances
    squares = (y - means) ** 2 / np.maximum(noise - explained, 1e-3 * noise)

    layout = Layout(Observations.unrepeated(sites, y, variances), isotropic=False)
    family = VaryingNoise(layout, periods, optional=False)
    parameters, by_name = Parameters(family.priors), family.terms(sites)
    terms = np.vstack([by_name[name] for name in parameters.free]) * parameters.stds[:, None]
    terms -= terms.mean(axis=1, keepdims=True)

    # Fisher scoring for the log variance, whose overall level is profiled out.
    curvature, vector = terms @ terms.T / 2 + np.eye(len(terms)), np.zeros(len(terms))
    for _ in range(_SCORING_STEPS):
        scaled = (squares + TINY) * np.exp(-vector @ terms)
        gradient = terms @ (scaled / scaled.mean()) / 2 - vector
        step = np.linalg.solve(curvature, gradient)
        if optional and not vector.any() and gradient @ step / 2 < _NOISE_FIELD_COST:
            return None
        vector += step / max(1.0, np.abs(step @ terms).max())
    return family.field(parameters.unpack(vector))
