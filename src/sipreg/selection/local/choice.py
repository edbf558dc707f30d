"""From the stationary fit to one with a local scale, if the rows ask for it.

The chart is learned on a few hundred cells. All rows then place its fronts, and decide between the two fits.
"""

from dataclasses import replace

import numpy as np

from sipreg.covariances.charted import Charted
from sipreg.covariances.radial import Radial
from sipreg.covariances.seasons import with_seasons
from sipreg.data import Observations, Query, Sites
from sipreg.errors import BreakdownError
from sipreg.inference import Fit, Model
from sipreg.selection.local.cells import row_noise, summarise, without_outliers
from sipreg.selection.local.screen import screen
from sipreg.selection.local.search import Search
from sipreg.selection.local.settling import settle
from sipreg.selection.priors import Prior
from sipreg.selection.series import fit_series, series_log_likelihood
from sipreg.solvers.knots import choose_knots

_FEWEST_ROWS, _FEWEST_LEVELS = 20, 8
_ROWS_TO_COUNT_LEVELS = 997
# A map that is rough all over has more detail than the cells could hold. A step alone has less.
_MOST_EDF = 5000
_CELLS = (300, 500)  # By the number of features.
# In log likelihood: that of any chart, and of each detail by the number of features. A learned parameter adds 1.
_CHART_COST, _DETAIL_COSTS = 5.5, (5.5, 8.5)
_MOST_KNOTS = 1000
_SAMPLED_ROWS = 1000
# Beyond this the cells' means are so sure that any misfit looks like noise.
_MOST_ROWS_FOR_NOISE_FROM_CELLS = 3000


def with_local_scale(prior: Prior, solver: str, stationary: Fit, observations: Observations) -> Fit:
    """`solver` is the one that was asked for."""
    if not _is_eligible(stationary, observations) or (spots := screen(stationary)) is None:
        return stationary
    features = observations.sites.points.shape[1]
    trend, noise = _without_seasons(stationary, observations), row_noise(stationary, observations)
    cells = without_outliers(summarise(trend, noise, _CELLS[features - 1], spots))
    if len(cells) < _FEWEST_ROWS or not np.ptp(cells.values):
        return stationary
    search = Search(cells, prior.noise(observations), prior.scales)
    folding = features == 1 and stationary.model.solver in ("filter", "vecchia")
    found = search.grow(folding=folding, rippling=not folding and not prior.periods)
    if not found.details:
        return stationary
    in_bulk = len(observations) > _MOST_ROWS_FOR_NOISE_FROM_CELLS
    settled, trial = settle(search._replace(noise=prior.levels) if in_bulk else search, found, trend)
    model, sampled = trial.model(), search._replace(cells=observations.sample(_SAMPLED_ROWS))
    if prior.periods:
        model = sampled.on_rows(trial, prior).model()
    elif in_bulk and prior.may_vary(observations) and stationary.model.solver != "filter":
        model = replace(model, noise_field=sampled.on_rows(trial, prior).model().noise_field)
    try:
        local = _solve(prior, solver, stationary, model, settled.cells, observations)
    except BreakdownError:
        return stationary
    cost = _CHART_COST + _DETAIL_COSTS[features - 1] * len(trial.details)
    cost += max(found.optimum.learned_dof - stationary.model.learned_dof, 0)
    return local if _log_likelihood(local) > _log_likelihood(stationary) + cost else stationary


def _is_eligible(fit: Fit, observations: Observations) -> bool:
    points, noise = observations.sites.points, observations.noise
    sample = points[:: 1 + len(points) // _ROWS_TO_COUNT_LEVELS]
    return (
        points.shape[1] <= len(_CELLS)
        and len(points) >= _FEWEST_ROWS
        and observations.sites.orders is None
        and noise.ndim == 1
        and bool(noise.all())
        and not fit.fits_exactly
        and not (points.shape[1] > 1 and fit.edf > max(_MOST_EDF, len(points) / 10))
        # The noise of counts varies, unmodelled, and would pass for detail.
        and not (observations.coarse and fit.edf < len(points) / 2)
        and fit.model.fixed_seasons is None  # Else the trend had its turn.
        and all(len(np.unique(column)) >= _FEWEST_LEVELS for column in sample.T)
    )


def _without_seasons(fit: Fit, observations: Observations) -> Observations:
    if not fit.model.seasons:
        return observations
    seasons = fit.conditional.mean(Query(replace(observations.sites, part="season")), fit.weights)
    return replace(observations, values=observations.values - seasons)


def _solve(
    prior: Prior, solver: str, stationary: Fit, model: Model, cells: Observations, observations: Observations
) -> Fit:
    charted = model.covariance
    assert isinstance(charted, Charted)
    if stationary.model.solver == "dense":
        return Fit(model, observations)
    if stationary.model.solver == "filter":
        return fit_series(prior, observations, _folded(charted, observations))
    if solver != "vecchia":
        covariance, ratio = with_seasons(charted, model.seasons), model.scales.likely_ratio(model.log_ratio)
        knots, enough = choose_knots(covariance, observations, _MOST_KNOTS, ratio, cells.sites)
        if enough or solver == "lowrank" or model.seasons or observations.sites.points.shape[1] == 1:
            return Fit(replace(model, solver="lowrank", knots=knots), observations)
    return _neighbour_fit(prior, model, charted, observations)


def _neighbour_fit(prior: Prior, model: Model, covariance: Charted, observations: Observations) -> Fit:
    """The radial part is learned again, as for any map, but in the chart's coordinates."""
    points = observations.sites.points
    if points.shape[1] == 1:
        covariance = _folded(covariance, observations)
    rows = model.with_noise_field(observations).rescaled(covariance.noise_factors(points, observations.noise))
    law = replace(prior, varying=None).learn_radial(
        replace(rows, sites=Sites(covariance.chart(points))), None
    )
    assert isinstance(law.covariance, Radial)
    covariance = replace(covariance, radial=law.covariance)
    fit = Fit(replace(model, covariance=covariance, log_ratio=law.log_ratio, solver="vecchia"), observations)
    _ = fit.conditional  # A breakdown should show now, and not at the first prediction.
    return fit


def _folded(covariance: Charted, observations: Observations) -> Charted:
    """With one coordinate, in which the data span one unit."""
    chart = replace(covariance.chart, folded=1.0)
    span = float(np.ptp(chart(observations.ascending[0][[0, -1], None])))
    return replace(covariance, chart=replace(chart, folded=1 / span))


def _log_likelihood(fit: Fit) -> float:
    return series_log_likelihood(fit) if fit.model.solver == "filter" else fit.log_likelihood
