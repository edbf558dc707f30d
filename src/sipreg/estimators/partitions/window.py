"""A small window of rows at their full density. It shows detail that is finer than the sample's spacing."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sipreg import progress
from sipreg.arrays import Array
from sipreg.data import Observations
from sipreg.estimators.partitions.tasks import reduce, task
from sipreg.estimators.partitions.tiles import linked
from sipreg.inference import Fit
from sipreg.selection.choice import choose_fits
from sipreg.selection.priors import Prior
from sipreg.selection.residuals import leaves_structure
from sipreg.solvers.tiled import as_table

_ROWS, _FEWEST_ROWS, _MOST_ROWS = 20_000, 1000, 100_000
_LEAST_GAIN = 0.03  # In log likelihood for each row. The sample knows more of the long range.


def gather_window(parts: list[Any], sample: Observations, growth: float) -> Observations:
    """A cube around the sample's middle. There are `growth` times as many rows as it has."""
    points = sample.sites.points
    centre = points[np.abs(points - np.median(points, axis=0)).max(axis=1).argmin()]
    reach = np.quantile(np.abs(points - centre).max(axis=1), min(_ROWS / growth / len(points), 1))
    progress.report("looking for fine detail")
    return linked(reduce(_joined, [task(partial(_within, centre, reach), part) for part in parts]))


def window_fit(pilot: Fit, prior: Prior, window: Observations, *, tiled: bool) -> Fit | None:
    """The model for tiles, fitted to the window. None if that has too few rows, or shows no reason for tiles.

    If the `pilot` is to be `tiled` in any case, its model stands unless the window's own is clearly better.
    """
    if len(window) < _FEWEST_ROWS or not (tiled or leaves_structure(pilot, pilot.model.adjusted(window))):
        return None
    is_series = window.sites.points.shape[1] == 1 and prior.filter_regularities
    rows = pilot.model.with_noise_field(window)
    [own] = choose_fits(replace(prior, plain=True), "filter" if is_series else "vecchia", rows)
    if tiled and (
        kept := Fit(pilot.with_guess(), window)
    ).log_likelihood > own.log_likelihood - _LEAST_GAIN * len(rows):
        return kept
    return Fit(replace(own.with_guess(), noise_field=pilot.model.noise_field), window, own.solver)


def _within(centre: Array, reach: float, part: Observations) -> Array:
    near = np.flatnonzero(np.abs(part.sites.points - centre).max(axis=1) <= reach)
    return as_table(part.subset(near[:_MOST_ROWS]))


def _joined(*tables: Array) -> Array:
    return np.vstack(tables)[:_MOST_ROWS]
