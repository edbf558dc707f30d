"""Seasons in more rows than the dense solver takes: the pattern is learned on a sample, and then held fixed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sipreg.covariances.seasons import Season
from sipreg.data import Observations, Query
from sipreg.inference import Fit, Model

_FAINTEST_HARMONIC = 0.05  # Its variance, over that of the error with which all rows could measure it.
_SAMPLED_ROWS = 1000


def fit_with_fixed_seasons(
    learned: Model, observations: Observations, fit_trend: Callable[[Observations], Fit]
) -> Fit:
    """`fit_trend` fits the rows without their seasons. Its second call has the pattern from all rows."""
    pilot = Fit(learned, observations.sample(_SAMPLED_ROWS))
    amplitude, noise = (float(pilot.weights @ each) for each in (pilot.amplitudes, pilot.noise_variances))
    pattern = Query(replace(observations.sites, part="season"))
    fit = Fit(replace(learned, seasons=_fixed(learned, 1.0, 0.0)), observations.sample(_SAMPLED_ROWS))
    for _ in range(2):
        trend = fit_trend(
            replace(observations, values=observations.values - fit.conditional.mean(pattern, fit.weights))
        )
        node = trend.weights.argmax()
        unit, ratio = trend.amplitudes[node] or amplitude or 1.0, trend.nodes.ratios[node]
        seasons = _fixed(learned, amplitude / unit, _FAINTEST_HARMONIC * noise / unit / len(observations))
        model = replace(trend.model, seasons=seasons, log_ratio=float(np.log(ratio)) if ratio else None)
        fit = Fit(model, observations)
    return fit


def _fixed(model: Model, factor: float, least: float) -> list[Season]:
    """The seasons without drift or anomalies, scaled by `factor`, and without harmonics fainter than `least`."""
    seasons = []
    for season in model.seasons:
        variances = factor * season.harmonic_variances
        kept = variances >= min(least, variances.max())
        seasons.append(Season(season.feature, season.frequencies[kept], variances[kept]))
    return seasons
