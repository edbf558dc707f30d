"""Seasons in more rows than the dense solver takes: the pattern is learned on a sample, and then held fixed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sipreg.arrays import TINY, Array
from sipreg.covariances.seasons import Fading, Pattern
from sipreg.data import Observations
from sipreg.inference import Fit, Model
from sipreg.solvers import Solver, make_solver
from sipreg.solvers.sampled import Smoother
from sipreg.solvers.season_terms import FixedSeasons

_FAINTEST_HARMONIC = 0.05  # Its variance, over that of the error with which all rows could measure it.
_SAMPLED_ROWS = 1000
_NOTABLE_DRIFT = 0.1
_LEAST_NOISE_SHARE = 1e-4  # Of the greatest variance, for exact rows.


def drifts(model: Model) -> bool:
    """Whether a pattern changes across the data by a notable share of the noise and the anomalies."""
    middle, end = np.zeros((1, 1)), np.full((1, 1), 0.5)
    noise = model.scales.likely_ratio(model.log_ratio)
    for season in model.seasons:
        pattern, anomalies = season.pattern, season.anomalies.variance if season.anomalies else 0.0
        change = 1 - Fading(0, 1.0, pattern.length).block(middle, end).item()
        if change * pattern.variance * pattern.shares.sum() > _NOTABLE_DRIFT * (noise + anomalies):
            return True
    return False


def fit_with_fixed_seasons(
    learned: Model, observations: Observations, fit_trend: Callable[[Observations], Fit]
) -> Fit:
    """`fit_trend` fits the rows without their seasons. Its second call has the pattern from all rows."""
    steady = [
        replace(own, pattern=replace(own.pattern, length=np.inf), anomalies=None) for own in learned.seasons
    ]
    pilot = Fit(replace(learned, seasons=steady), observations.sample(_SAMPLED_ROWS))
    first = _first_estimate(pilot, observations)
    trend = fit_trend(replace(observations, values=observations.values - first))
    solver = _without_exact_rows(trend.solver)
    ratio = max(trend.modal_ratio, np.exp(solver.log_ratio_range[0]))
    amplitude = trend.amplitudes[trend.weights.argmax()] + TINY**0.25
    factor = float(pilot.weights @ pilot.amplitudes) / amplitude
    faintest = _FAINTEST_HARMONIC * ratio / len(observations)
    patterns = [_scaled(own.pattern, factor, faintest) for own in steady]
    seasons = FixedSeasons.estimate(patterns, solver, observations.values, ratio, amplitude)
    trend = fit_trend(seasons.removed_from(observations))
    return Fit(replace(trend.model, fixed_seasons=seasons), observations, trend.solver)


def _without_exact_rows(solver: Solver) -> Smoother:
    """They get a little noise."""
    if not (noise := solver.observations.noise).all():
        noisy = replace(solver.observations, noise=np.maximum(noise, _LEAST_NOISE_SHARE * noise.max() or 1.0))
        solver = make_solver(solver.name, solver.covariance, noisy, None)
    assert isinstance(solver, Smoother)
    return solver


def _first_estimate(pilot: Fit, observations: Observations) -> Array:
    """The pilot's patterns at all rows, through their harmonics."""
    sample = pilot.solver.observations.sites
    total, alpha = np.zeros(len(observations)), pilot.weights @ pilot.invertible.coefficients
    for pattern in (season.pattern for season in pilot.model.seasons):
        coefficients = alpha @ pattern.harmonics(sample)
        total += np.einsum("nj,j->n", pattern.harmonics(observations.sites), coefficients)
    return total


def _scaled(pattern: Pattern, factor: float, least: float) -> Pattern:
    """Without the harmonics whose variance is then below `least`."""
    variances = factor * pattern.variance * pattern.shares
    kept = variances >= min(least, variances.max())
    return Pattern(pattern.feature, 1.0, np.inf, pattern.frequencies[kept], variances[kept])
