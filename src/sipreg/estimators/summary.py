"""A fit in plain words."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sipreg.data import Rows
from sipreg.encoding.times import describe_span
from sipreg.estimators.suggestions import suggestions
from sipreg.estimators.training import Training
from sipreg.inference import Posterior
from sipreg.inference.noise_level import pole_weights
from sipreg.solvers.tiled import Tiles

if TYPE_CHECKING:
    from sipreg.estimators.base import ProcessRegressor

_FAINT_NOISE = 1e-3
_MOST_NAMED = 8
_SHAPES = {-1: "the prior mean", 0: "a constant", 1: "a linear trend", 2: "a quadratic trend"}


def compose(model: "ProcessRegressor", description: list[tuple[str, str]], groups: ArrayLike | None) -> str:
    training, rows, posterior = model._fitted.training, model._fitted.rows, model._fitted.posterior
    pooled = posterior.leader.model.pooled
    tiles = f", in {len(pooled.tables):,} tiles" if isinstance(pooled, Tiles) else ""
    lines = [
        *([("Target", model.target_name_)] if model.target_name_ else []),
        *description,
        *_declarations(model),
        *_importances(model),
        (
            "Rows",
            _rows_used(rows, training)
            if (total := model._fitted.pooled_rows) is None
            else f"{total:,}, in partitions",
        ),
        *_outliers(model),
        *([("Observed slopes", f"{len(training.slopes.values):,}")] if training.slopes else []),
        ("Noise level", _noise_level(model, training, posterior)),
        ("Effective degrees of freedom", f"{model.edf_:.1f}"),
        *_validation(model, groups),
        ("Solver", f"{model.solver_} ({'exact' if posterior.leader.solver.exact else 'approximate'}){tiles}"),
    ]
    width = max(len(label) for label, _ in lines) + 2
    table = [f"{label:<{width}}{_printable(text)}" for label, text in lines]
    findings = [*map(_printable, [*_findings(model, posterior), *suggestions(model._fitted, model._names)])]
    return "\n".join([*table, *([""] if findings else []), *findings])


def _importances(model: "ProcessRegressor") -> list[tuple[str, str]]:
    if model.n_features_in_ == 1 or not (shares := model.feature_importances_).any():
        return []
    ranked = [index for index in np.argsort(-shares, kind="stable") if shares[index] >= 0.005][:_MOST_NAMED]
    parts = [f"{model._names[index]} {shares[index]:.0%}" for index in ranked]
    if rest := len(shares) - len(ranked):
        parts.append(f"{rest} more {1 - shares[ranked].sum():.0%}")
    return [("Share of the effect", ", ".join(parts))]


def _declarations(model: "ProcessRegressor") -> list[tuple[str, str]]:
    columns, names = model._columns, model._names

    def span(feature: int, period: float) -> str:
        if feature not in columns.dates:
            return f"{period:g}"
        return f"one {word}" if (word := describe_span(period)) else f"{period:g} days"

    lines = {
        "Categories": [f"{name} ({len(levels):,} levels)" for name, levels in model.categories_.items()],
        "Dates": [f"{name} (slopes are per day)" for name in model.date_features_],
        "Longitude, latitude": [names[feature] for feature in model.coordinates_ or ()],
        "Period": [f"{span(d, each)} along {names[d]}" for d, own in columns.periods.items() for each in own],
        "Bounds": ["{:g} to {:g}".format(*model.bounds_)] if model.bounds_ else [],
    }
    return [(label, ", ".join(parts)) for label, parts in lines.items() if parts]


def _outliers(model: "ProcessRegressor") -> list[tuple[str, str]]:
    if model._fitted.training.trust is None:
        return []
    dof, count = model._fitted.posterior.leader.model.noise_dof, np.count_nonzero(model.outliers_)
    tails = "normal" if dof == np.inf else f"a Student t of {dof:g} degrees of freedom"
    return [("Outliers", f"{count:,} discounted; the bands are for the other rows' noise, which is {tails}")]


def _rows_used(rows: Rows, training: Training) -> str:
    total, weightless = len(training.y), int(np.isinf(training.variances).sum())
    used, absent = int(rows.counted[:total].sum()), int(np.isinf(rows.variances).sum())
    counts = {
        "copied from other rows": total - used - absent,
        "of weight 0": weightless,
        "far out": absent - weightless,
    }
    reasons = [f"{count:,} {reason}" for reason, count in counts.items() if count]
    return f"{used:,} used" + (f" of {total:,} (left out: {', '.join(reasons)})" if reasons else "")


def _noise_level(model: "ProcessRegressor", training: Training, posterior: Posterior) -> str:
    fit = posterior.leader
    if training.noise_known:
        return f"{model.noise_std_:.3g} (given)"
    if len(fit.grid.weights) == 1 or fit.scales.noise is not None:
        return f"{model.noise_std_:.3g}" if fit.dof else "unknown"
    if fit.model.noise_field is not None and training.slopes is None:
        stds = np.sqrt(posterior.noise_variance(fit.solver.observations.sample(5000).sites))
        lower, upper = model.noise_std_ * np.quantile(stds, [0.05, 0.95]) / np.median(stds)
        return (
            f"{model.noise_std_:.3g} typically, and varies: {lower:.3g} to {upper:.3g} over 90% of the rows"
        )
    lower, upper = model.noise_posterior().interval(0.95)
    return f"{model.noise_std_:.3g} (95% interval {lower:.3g} to {upper:.3g})"


def _validation(model: "ProcessRegressor", groups: ArrayLike | None) -> list[tuple[str, str]]:
    name = "Leave-one-out" if groups is None else "Leave-one-group-out"
    name = name if model.solver_ == "dense" else "Held-out"
    rows, held_out = model.validation(groups)
    y, scored = model.y_train_[rows], np.isfinite(held_out.nodes.scales).all(axis=0)
    if not scored.any():
        return [(f"{name} error", "too few rows to tell")]
    errors = (y - held_out.mean)[scored]
    (lower, upper), slack = held_out.interval(), 1e-12 * np.abs(y).max()
    covered = ((y >= lower - slack) & (y <= upper + slack))[scored]
    size = np.abs(errors).max() or 1.0
    error = size * np.sqrt(np.mean((errors / size) ** 2))
    # What was learned stays as fitted to all rows, which flatters the error.
    fresh = error * np.sqrt(model._fitted.posterior.leader.optimism)
    note = f"; expect about {fresh:.3g} on new rows" if fresh > 1.01 * error else ""
    return [
        (f"{name} error", f"{error:.3g} (root mean square{note})"),
        (f"{name} coverage", f"{covered.mean():.0%} of {scored.sum():,} rows lie in their 95% band"),
    ]


def _findings(model: "ProcessRegressor", posterior: Posterior) -> list[str]:
    fit = posterior.leader
    degree = fit.solver.covariance.flat_degree
    shape = _SHAPES.get(degree, f"a polynomial of degree {degree}")
    if not fit.solver.dof or fit.too_few_to_trust:
        return ["Result: too few distinct rows to show how the target varies, so the band has no bound."]
    if fit.scales.free and fit.fits_exactly:
        return [f"Result: no noise found. The rows follow {shape} exactly."]
    findings = []
    interpolation, polynomial = pole_weights(posterior)
    if min(interpolation, polynomial) > 0.5:
        findings.append("Result: these rows cannot tell signal from noise. The band allows for either.")
    elif polynomial > 0.5:
        findings.append(f"Result: no structure found beyond {shape} ({polynomial:.0%} of the posterior).")
    elif interpolation > 0.5 and fit.scales.noise is None:
        faint = model.noise_std_ < 0.05 * model.y_train_.std()
        effect = "The fit interpolates." if faint else "The band still allows for some."
        findings.append(f"Result: no noise found ({interpolation:.0%} of the posterior). {effect}")
    elif (
        fit.scales.noise is None
        and (share := model.noise_std_ / (model.y_train_.std() or np.inf)) < _FAINT_NOISE
    ):
        findings.append(f"Result: no noise found beyond {share:.0e} of the target's standard deviation.")
    if fit.dof <= 2:
        findings.append("With so few rows the standard deviation is infinite. Intervals are finite.")
    if fit.solver.flat.dependent and not model.categories_:
        findings.append("Some features depend on others. Rows that break that pattern get an unbounded band.")
    return findings


def _printable(text: str) -> str:
    """Users' names reach the terminal as text, never as control codes."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
