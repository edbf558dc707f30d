"""Fit to partitioned rows: learn on a sample, and then solve with all of them."""

import warnings
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import TYPE_CHECKING, Any

import numpy as np

from sipreg import progress
from sipreg.covariances.seasons import with_seasons
from sipreg.data import Observations
from sipreg.data.extent import MAP_FEATURES
from sipreg.encoding import cells
from sipreg.encoding.columns import named_features
from sipreg.estimators import inputs
from sipreg.estimators.fitted import Encoding, Fitted
from sipreg.estimators.partitions.origins import naming_origins, naming_partition
from sipreg.estimators.partitions.sampling import draw_sample
from sipreg.estimators.partitions.tasks import partitions, reduce, shared, task
from sipreg.estimators.partitions.tiles import fit_tiles
from sipreg.estimators.partitions.window import gather_window, window_fit
from sipreg.estimators.spreading import for_target
from sipreg.estimators.training import Training, Units
from sipreg.inference import Fit, Model, Posterior
from sipreg.selection.choice import choose_fits
from sipreg.selection.priors import Prior
from sipreg.solvers.knots import choose_knots
from sipreg.solvers.sums import Summation, Sums
from sipreg.solvers.tiled import from_table

if TYPE_CHECKING:
    from sipreg.estimators.fitting import FittingEstimator

SAMPLE_ROWS = 100_000
_TILE_SOLVERS = ("filter", "vecchia")
_FEWEST_REPLICATES = 5000
_MOST_KNOTS = 2000
_MOST_EDF_FOR_KNOTS = 400


@dataclass(frozen=True)
class _Reader:
    """Turns a partition into one target's observations."""

    estimator: "FittingEstimator"
    """Without its fit."""
    target: int
    encoding: Encoding
    units: Units

    def __call__(self, index: int, X: Any, y: Any, sample_weight: Any, noise_std: Any) -> Observations:
        estimator = self.estimator
        if not len(X):
            return from_table(np.empty((0, len(self.units.width) + 2)))
        with naming_partition(index):
            X = inputs.finite_features(estimator, self.encoding.columns.read(cells.split(X) or X))
            targets = inputs.targets(estimator, y, len(X))
            options = for_target(
                {"sample_weight": sample_weight, "noise_std": noise_std}, self.target, len(targets)
            )
            noise = inputs.row_noise(estimator.noise, len(X), **options, adding=True)
            return self.encoding.encode(Training(X, targets[self.target][1], *noise)).rows(self.units).merged


def fit_partitions(estimator: "FittingEstimator", X: Any, y: Any, sample_weight: Any, noise_std: Any) -> None:
    if estimator.noise == "robust":
        raise ValueError("noise='robust' needs all rows in memory, so it cannot take a Dask collection.")
    if X.ndim != 2:
        raise ValueError("X must have rows and columns. For one feature, give X[:, None] or X.to_frame().")
    if y is None:
        raise ValueError("y must have a value for each row of X.")
    parts = partitions(X, y, sample_weight, noise_std)
    names = [str(name) for name in getattr(X, "columns", inputs.default_names(X.shape[1]))]
    progress.report("sampling")
    sample = draw_sample(parts, SAMPLE_ROWS, named_features("categorical", estimator.categorical, names))
    whole = len(sample.keys) == sample.total
    if not whole and estimator.solver == "dense":
        raise ValueError(
            f"The dense solver cannot take {sample.total:,} partitioned rows. Leave the solver at 'auto'."
        )
    with naming_origins(sample.origins.__getitem__):
        estimator.fit(*sample.inputs[:3], noise_std=sample.inputs[3])
    if whole:
        return

    models, blank, states = estimator._singles, copy(estimator), []
    blank._targets, blank._state = (), None
    for target, pilot in enumerate(model._fitted for model in models):
        read = shared(_Reader(blank, target, pilot.encoding, pilot.units))
        observations = [task(call, read, index, *part) for index, part in enumerate(parts)]
        prior = estimator._learner(pilot.encoding).prior_for(
            pilot.rows.merged, pilot.encoding.encode(pilot.training), pilot.units
        )
        with warnings.catch_warnings():  # A basis or a few tiles have to travel with the tasks.
            warnings.filterwarnings("ignore", "Sending large graph")
            fit = _fit_all(observations, pilot, prior, estimator.solver, sample.total)
        states.append(replace(pilot, posterior=Posterior([fit]), pooled_rows=sample.total))
    estimator._adopt([model.target_name_ for model in models], states)


def _fit_all(parts: list[Any], pilot: Fitted, prior: Prior, solver: str, total: int) -> Fit:
    """By tiles if the function has more detail than knots can hold, and otherwise by sums."""
    fit, sample = pilot.posterior.leader, pilot.rows.merged
    if not sample.noise.all() and fit.model.solver not in _TILE_SOLVERS:
        [fit] = choose_fits(prior, "vecchia", sample)
    edf = _expected_edf(fit, growth := total / len(pilot.rows))
    tiled = fit.model.solver in _TILE_SOLVERS and (
        solver != "auto" or edf > _MOST_EDF_FOR_KNOTS or not sample.noise.all()
    )
    if solver == "auto" and sample.sites.points.shape[1] <= MAP_FEATURES and not prior.periods:
        window = gather_window(parts, sample, growth)
        if (fine := window_fit(fit, prior, window, tiled=tiled)) is not None:
            rows_per_dof = min(
                len(window) / max(fine.edf, 1), total / edf
            )  # The window may lie in a cluster.
            return fit_tiles(parts, _for_tiles(fine, fit), rows_per_dof, sample, total)
    if tiled:
        return fit_tiles(parts, _for_tiles(fit, fit), total / edf, sample, total)
    return _sum_partitions(parts, fit, sample, growth)


def _for_tiles(fit: Fit, pilot: Fit) -> Model:
    """Tiles keep only the means of replicates, so the noise level that those show has to come from the sample."""
    model = fit.with_guess()
    if model.scales.noise is not None or pilot.solver.observations.repeats.dof < _FEWEST_REPLICATES:
        return model
    repeats = pilot.solver.observations.repeats
    return replace(
        model, scales=replace(model.scales, noise=float(np.sqrt(repeats.sum_of_squares / repeats.dof)))
    )


def _sum_partitions(parts: list[Any], pilot: Fit, sample: Observations, growth: float) -> Fit:
    covariance = with_seasons(pilot.model.covariance, pilot.model.seasons)
    knots = choose_knots(covariance, sample, _MOST_KNOTS, pilot.modal_ratio / growth, pilot.model.knots)[0]
    model = replace(pilot.model, solver="lowrank", knots=knots, share=1.0)
    job = shared(partial(_sum_one, model, Summation(covariance, model.adjusted(sample), knots, pivot=False)))
    progress.report("summing over partitions")
    return Fit(replace(model, pooled=reduce(Sums.total, [task(call, job, part) for part in parts])), sample)


def _sum_one(model: Model, summation: Summation, part: Observations) -> Sums:
    part = model.adjusted(part)
    return summation.over(part, part.repeats)


def _expected_edf(fit: Fit, growth: float) -> float:
    """With `growth` times the rows, as for a spline."""
    features = fit.solver.observations.sites.points.shape[1]
    return max(fit.edf, 1) * growth ** (features / (2 * min(fit.model.covariance.smoothness, 3) + features))
