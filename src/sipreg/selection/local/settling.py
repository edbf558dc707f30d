"""Refine a chart that was found on cells: all rows place its fronts, and new cells follow its lenses."""

from dataclasses import replace
from functools import partial

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.chart import Chart, Front
from sipreg.covariances.charted import Charted
from sipreg.data import Observations, Query, Sites
from sipreg.inference import Fit
from sipreg.selection.local.cells import row_noise, summarise
from sipreg.selection.local.details import MovingFront, SettledFront, own_values
from sipreg.selection.local.fronts import FrontRows, settle_curve, settle_step
from sipreg.selection.local.search import Search, Trial

_CELLS = 600
_CROOKED, _MOST_CROOKED = 0.25, 0.1  # A share of the jump, and of the cells.


def settle(search: Search, found: Trial, observations: Observations) -> tuple[Search, Trial]:
    """Twice, since the fronts and the function on their sides depend on each other."""
    trial, fit, found_on = found, _in_chart(found, search.cells), search.cells.sites.points
    fronts = [index for index, detail in enumerate(found.details) if isinstance(detail, MovingFront)]
    steps = [
        (place, index)
        for place, index in enumerate(fronts)
        if _is_step(fit, found.covariance.chart, place, search.cells)
    ]
    for _ in range(2):
        if not steps and len(search.cells) == len(observations):
            break
        noise, chart = row_noise(fit, trial.model().with_noise_field(observations)), trial.covariance.chart
        details = list(trial.details)
        for place, index in steps:
            rows = FrontRows(observations, noise, partial(_sides, fit, chart, place))
            details[index] = SettledFront(_settle_front(found, index, rows, found_on))
        settled = [detail.front for detail in details if isinstance(detail, SettledFront)]
        variance = float(np.median(noise / observations.noise))
        covariance = Charted(replace(chart, fronts=settled), trial.covariance.radial, variance)
        search = search._replace(cells=_cells(covariance, observations, noise))
        trial = search.refine(trial._replace(details=details))._replace(noise_variance=variance)
        fit = _in_chart(trial, search.cells)
    return search, search.prune(trial) if steps else trial


def _is_step(fit: Fit, chart: Chart, place: int, cells: Observations) -> bool:
    """Whether the function just rises with the front. A broad one may instead magnify the waves along a curve."""
    points = cells.sites.points
    below, above = _sides(fit, chart, place, points)
    rises = fit.conditional.mean(Query(Sites(chart(points))), fit.weights) - below
    errors = np.abs(rises - (above - below) * chart.fronts[place].rise(points[None])[0])
    return bool(np.mean(errors > _CROOKED * np.abs(above - below)) < _MOST_CROOKED)


def _in_chart(trial: Trial, cells: Observations) -> Fit:
    """A fit whose queries are in the chart's coordinates."""
    cells = replace(
        trial.model().with_noise_field(cells), sites=Sites(trial.covariance.chart(cells.sites.points))
    )
    return Fit(replace(trial.model(), covariance=trial.covariance.radial, noise_field=None), cells)


def _sides(fit: Fit, chart: Chart, place: int, points: Array) -> Array:
    """(2, N): the function if the points were below one front, and above it."""
    z = np.tile(chart(points), (2, 1))
    z[:, points.shape[1] + place] = np.repeat([0, chart.fronts[place].height], len(points))
    return fit.conditional.mean(Query(Sites(z)), fit.weights).reshape(2, -1)


def _settle_front(found: Trial, index: int, rows: FrontRows, cells: Array) -> Front:
    detail = found.details[index]
    assert isinstance(detail, MovingFront)
    values = own_values(detail, index, found.optimum.values)
    if (front := detail.at(values)).surface.ndim == 1:
        return settle_step(front, rows)
    used = [name for name in detail.bases if name == "place" or values[name].any()]
    basis = np.vstack([detail.bases[name] for name in used])
    known = np.hstack([values[name] for name in used])
    return settle_curve(front, basis, known, rows, cells)


def _cells(covariance: Charted, observations: Observations, noise: Array) -> Observations:
    """The steps are taken out before the rows are averaged, and put back at the cells' centres."""

    def steps(sites: Sites) -> Array | int:
        return sum(front.jump * front.rise(sites.points[None])[0] for front in covariance.chart.fronts)

    points = observations.sites.points
    factors = covariance.noise_factors(points, observations.noise)
    level = replace(observations.rescaled(factors), values=observations.values - steps(observations.sites))
    cells = summarise(level, noise * factors, _CELLS, covariance.chart.lenses)
    return replace(cells, values=cells.values + steps(cells.sites))
