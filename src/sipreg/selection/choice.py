"""Choose the solver: the exact ones where they are cheap, and otherwise by the evidence."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from sipreg.covariances.seasons import with_seasons
from sipreg.data import Observations
from sipreg.data.extent import MAP_FEATURES
from sipreg.errors import BreakdownError
from sipreg.inference import Fit, Model, Posterior
from sipreg.selection.local import with_local_scale
from sipreg.selection.priors import Prior
from sipreg.selection.residuals import leaves_structure, missed_detail, noise_field_helps
from sipreg.selection.season_choice import drifts, fit_with_fixed_seasons
from sipreg.selection.series import fit_series
from sipreg.solvers.dense import SplitSolver, require_dense_memory, rows_a_gpu_holds
from sipreg.solvers.knots import choose_knots

_LARGE_SOLVERS = ("filter", "vecchia", "lowrank")
_MOST_DENSE_FOR_MAPS, _MOST_DENSE_FOR_TABLES, _MOST_TUNED_FOR_DENSE = 3000, 5000, 3000  # Rows.
_MOST_SKEW = 0.3  # How far a series' median may lie from its middle, in ranges.
_MOST_NEIGHBOUR_FEATURES = 12  # With more, neighbours are hardly nearer than other rows, and slow to find.
_MOST_ELONGATION = 4.0  # Of the length scales.
_log_likelihood = attrgetter("log_likelihood")


class _Limits(NamedTuple):
    """Of a low-rank model."""

    tuned_rows: int
    knots: int


_FOR_MAPS, _FOR_TABLES, _FOR_SEASONS = _Limits(1000, 1000), _Limits(2000, 2000), _Limits(1000, 2000)


def choose_fits(
    prior: Prior, solver: str, observations: Observations, peers: Sequence[Fit] = ()
) -> list[Fit]:
    """`peers` are fits of other targets, whose reduction is shared if the covariance and the rows are the same."""
    fits = _stationary_fits(prior, solver, observations, peers)
    return [with_local_scale(prior, solver, fits[0], observations)] if prior.may_be_local else fits


def _stationary_fits(
    prior: Prior, solver: str, observations: Observations, peers: Sequence[Fit]
) -> list[Fit]:
    refusals = _refusals(prior, observations)
    if solver in refusals:
        raise ValueError(f"The {solver} solver {refusals[solver]}. Leave the solver at 'auto'.")
    is_dense = solver == "dense" or (solver == "auto" and _suits_dense(observations, refusals))
    is_plain = not prior.periods and not refusals.keys() & {"vecchia", "lowrank"}

    def search(prior: Prior) -> list[Fit]:
        if not is_dense:
            return [(_seasonal_fit if prior.periods else _large_fit)(prior, solver, observations, refusals)]
        require_dense_memory(observations)
        # A map learns as much from a sample, unless that hides detail.
        sampled = is_plain and not prior.fine and observations.sites.points.shape[1] <= MAP_FEATURES
        models = prior.learn(observations, _FOR_MAPS.tuned_rows if sampled else _MOST_TUNED_FOR_DENSE)
        return [Fit(model, observations, _shared(model, observations, peers)) for model in models]

    leader = Posterior(fits := search(prior)).leader
    if is_plain and leader.model.solver in ("dense", "lowrank") and (features := missed_detail(leader)):
        return max(fits, search(replace(prior, fine=features)), key=_evidence)
    return fits


def _evidence(fits: list[Fit]) -> float:
    return max(fit.log_likelihood - fit.model.learned_dof for fit in fits)


def _suits_dense(observations: Observations, refusals: dict[str, str]) -> bool:
    rows, features = observations.sites.points.shape
    most = _MOST_DENSE_FOR_MAPS if features <= MAP_FEATURES else _MOST_DENSE_FOR_TABLES
    return rows <= most or rows <= rows_a_gpu_holds(observations) or refusals.keys() >= set(_LARGE_SOLVERS)


def _large_fit(prior: Prior, solver: str, observations: Observations, refusals: dict[str, str]) -> Fit:
    features = observations.sites.points.shape[1]
    is_map = features <= MAP_FEATURES
    series = None
    if solver == "filter" or (solver == "auto" and "filter" not in refusals):
        series = fit_series(prior, observations)
        fixed = solver == "filter" or len(prior.filter_regularities) == 1 or series.fits_exactly
        if fixed or "lowrank" in refusals or not _is_skewed(observations):
            return series

    if solver == "vecchia" or "lowrank" in refusals:
        return _neighbour_fit(prior, observations)

    model, enough = _low_rank_model(prior, observations, _FOR_MAPS if is_map else _FOR_TABLES)
    low_rank = cache(lambda: Fit(model, observations))
    if series is not None:  # The filter has no warp.
        return max(series, low_rank(), key=_log_likelihood)
    if solver == "lowrank" or "vecchia" in refusals or features > _MOST_NEIGHBOUR_FEATURES:
        return low_rank()
    if enough and not leaves_structure(low_rank(), low_rank().solver.observations):
        return low_rank()
    try:
        neighbour = _neighbour_fit(prior, observations)
    except BreakdownError:
        return low_rank()
    if is_map and not enough:
        return neighbour
    # Their flat terms may differ, but in the solvers' units that moves only a few nats among thousands of rows.
    return max(neighbour, low_rank(), key=_log_likelihood)


def _shared(model: Model, observations: Observations, peers: Sequence[Fit]) -> SplitSolver | None:
    if model.learned_dof or model.noise_field or model.seasons:
        return None
    ours = (model.covariance, observations.sites, observations.noise)
    for solver in (fit.solver for fit in peers):
        theirs = (solver.covariance, solver.observations.sites, solver.observations.noise)
        if isinstance(solver, SplitSolver) and all(map(_equal, ours, theirs)):
            return solver.for_values(observations)
    return None


def _equal(first: Any, second: Any) -> bool:
    """Of arrays, numbers, and dataclasses of those."""
    if not is_dataclass(first):
        return np.array_equal(first, second)
    return type(first) is type(second) and all(
        _equal(getattr(first, field.name), getattr(second, field.name)) for field in fields(first)
    )


def _best_model(prior: Prior, observations: Observations, limits: _Limits) -> Model:
    return max(prior.learn(observations, limits.tuned_rows), key=lambda model: model.share)


def _low_rank_model(prior: Prior, observations: Observations, limits: _Limits) -> tuple[Model, bool]:
    """Also whether its knots are enough."""
    model = _best_model(prior, observations, limits)
    ratio = model.scales.likely_ratio(model.log_ratio)
    covariance = with_seasons(model.covariance, model.seasons)
    knots, enough = choose_knots(covariance, observations, limits.knots, ratio)
    return replace(model, solver="lowrank", knots=knots, share=1.0), enough


def _seasonal_fit(prior: Prior, solver: str, observations: Observations, refusals: dict[str, str]) -> Fit:
    """Only the low-rank solver keeps the pattern's drift and anomalies, so it comes first.

    Anomalies would make the filter's one law far too steep at long range, while the Vecchia solver's can bend.
    """
    order = ("filter", "vecchia") if len(prior.filter_regularities) == 1 else ("vecchia", "filter")
    others = [name for name in order if name not in refusals and solver in ("auto", name)]
    if solver in others or "lowrank" in refusals:
        model = _best_model(prior, observations, _FOR_SEASONS)
    else:
        model, enough = _low_rank_model(prior, observations, _FOR_SEASONS)
        if not others or drifts(model) or observations.sites.points.shape[1] > _MOST_NEIGHBOUR_FEATURES:
            return Fit(model, observations)
        if enough and not leaves_structure(fit := Fit(model, observations), fit.solver.observations):
            return fit
    return fit_with_fixed_seasons(
        replace(model, solver="dense", knots=None),
        observations,
        lambda trend: choose_fits(replace(prior, periods={}), others[0], trend)[0],
    )


def _neighbour_fit(prior: Prior, observations: Observations) -> Fit:
    try:
        return _radial_fit(prior, observations)
    except BreakdownError:
        return _radial_fit(replace(prior, rough=True), observations)


def _radial_fit(prior: Prior, observations: Observations) -> Fit:
    model, features = prior.learn_radial(observations, None), observations.sites.points.shape[1]
    models = [model]
    if np.linalg.cond(model.covariance.scaled(np.eye(features))) > _MOST_ELONGATION:
        # Round blocks then miss the rows that are most alike. On a table, though, they may still do better.
        elongated = prior.learn_radial(observations, model.covariance)
        models = [elongated] if features <= MAP_FEATURES else [elongated, model]
    models = [replace(model, solver="vecchia") for model in models]
    doubtful = prior.varying == "auto" and features <= MAP_FEATURES and models[0].noise_field is not None
    if doubtful and not noise_field_helps(models[0], observations):
        models = [replace(models[0], noise_field=None)]
    fit = max((Fit(model, observations) for model in models), key=_log_likelihood)
    _ = fit.conditional  # A breakdown should show now, and not at the first prediction.
    return fit


def _refusals(prior: Prior, observations: Observations) -> dict[str, str]:
    """Why each large solver that cannot take this problem cannot."""
    if observations.noise.ndim > 1:
        return dict.fromkeys(_LARGE_SOLVERS, "cannot take noise_cov")
    refusals = {}
    if observations.sites.points.shape[1] > 1 or not prior.filter_regularities:
        refusals["filter"] = "needs SIPRegressor with one feature and a regularity of 0.5, 1.5, 2.5 or 'auto'"
    if observations.sites.orders is not None:
        refusals |= dict.fromkeys(("filter", "vecchia"), "cannot take gradients")
    if not observations.noise.all():
        refusals["lowrank"] = "cannot take exact rows"
    if len(observations) < 3:
        refusals = dict.fromkeys(_LARGE_SOLVERS, "needs at least 3 distinct rows")
    return refusals


def _is_skewed(observations: Observations) -> bool:
    x = observations.ascending[0]
    return bool(abs((x[len(x) // 2] - x[0]) / (x[-1] - x[0]) - 0.5) > _MOST_SKEW)
