"""The fit along one feature."""

import numpy as np
from matplotlib.axes import Axes

from sipreg import ProcessRegressor
from sipreg.arrays import Array
from sipreg.plots import style
from sipreg.tables.features import as_queries, feature_names

_CURVE_POINTS = 400
_MOST_CURVE_POINTS = 1000
_EFFECT_POINTS = 60
_FEW_MARKS = 30


def plot_curve(
    model: ProcessRegressor, ax: Axes | None = None, *, level: float = 0.95, paths: int = 3
) -> Axes:
    """A model of one feature: its mean, data, sample paths, and spline, function and observation bands."""
    style.require_features(model, 1, "A curve")
    ax = style.prepare(ax)
    data_x, data_y = model.X_train_[:, 0], model.y_train_
    points = int(np.clip(4 * model.edf_, _CURVE_POINTS, _MOST_CURVE_POINTS))
    margin = 1 / max(model.edf_, 20)  # The more a curve wiggles, the sooner its band flares outside the data.
    x = np.linspace(*style.span(data_x, margin), points)
    if len(distinct := np.unique(data_x)) < points:
        x = np.union1d(x, distinct)  # An interpolant's band closes exactly here.
    queries = as_queries(model, x[:, None])
    function = model.posterior(queries)
    lower, upper = function.interval(level)
    bands = {
        "new observation": np.array(model.predictive(queries).interval(level)),
        "function": np.array([lower, upper]),
    }
    if np.isfinite(function.std).all():
        # The spline's part has the function's shape of distribution, at its own width.
        share = np.divide(function.spline_std, function.std, out=np.zeros(len(x)), where=function.std > 0)
        bands["spline"] = function.mean + share * (bands["function"] - function.mean)

    shift = style.feature_axis(ax, "x", model, 0)
    rows = style.drawn_rows(model)
    ax.scatter(data_x[rows] + shift, data_y[rows], color=style.INK, label="data", **style.dots(len(data_y)))
    ax.plot(x + shift, function.mean, color=style.LINE, linewidth=_line_width(model), zorder=5, label="mean")
    if paths and np.isfinite(upper).all():
        draws = model.sample_y(queries, paths, random_state=0)
        ax.plot(x + shift, draws, color=style.ACCENT, linewidth=0.6, alpha=0.8)[0].set_label("sample paths")
    widest = bands["new observation"][:, (x >= distinct[0]) & (x <= distinct[-1])]
    limits = style.span(np.concatenate([data_y, function.mean, widest.ravel()]), 0.06)
    for (name, band), colour in zip(bands.items(), style.BANDS, strict=False):
        _fill(ax, x + shift, band, limits, colour, f"{name}, {style.percent(level)}")
    ax.set(xlim=(x[0] + shift, x[-1] + shift), ylim=limits, ylabel=style.target_label(model))
    ax.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=3,
        frameon=False,
        fontsize="small",
        handlelength=1.5,
    )
    return ax


def plot_effect(
    model: ProcessRegressor, feature: int | str, ax: Axes | None = None, *, level: float = 0.95
) -> Axes:
    """How the function changes along one feature while the others stay at their means."""
    names = feature_names(model)
    if feature not in (*names, *range(len(names))):
        raise ValueError(f"The model has no feature {feature!r}; it has {', '.join(names)}.")
    index = names.index(feature) if isinstance(feature, str) else feature
    ax = style.prepare(ax)
    x = _effect_points(model.X_train_[:, index])
    centre = model.X_train_.mean(axis=0)
    points = np.tile(centre, (len(x) + 1, 1))
    points[:-1, index] = x
    from_centre = np.column_stack([np.eye(len(x)), -np.ones(len(x))])
    change = model.posterior(as_queries(model, points), weights=from_centre)
    band = np.array(change.interval(level))

    shift = style.feature_axis(ax, "x", model, index)
    ax.set_ylabel(f"change in {style.target_label(model)}")
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    marks = np.unique(model.X_train_[style.drawn_rows(model), index])
    _rug(ax, marks[(marks >= x[0]) & (marks <= x[-1])] + shift)
    if not np.isfinite(band).all():
        ax.text(
            0.5, 0.6, "cannot be told\nfrom these data", ha="center", color=style.GREY, transform=ax.transAxes
        )
    elif len(x) <= 2:
        ax.vlines(x + shift, band[0], band[1], color=style.BANDS[1], linewidth=8)
        ax.plot(x + shift, change.mean, "o:", color=style.LINE)
    else:
        ax.fill_between(x + shift, band[0], band[1], color=style.BANDS[1], linewidth=0)
        ax.plot(x + shift, change.mean, color=style.LINE)
    return ax


def _effect_points(values: Array) -> Array:
    """The central 90% of a feature's values, since its extremes seldom occur with the others' means."""
    if len(levels := np.unique(values)) <= 2:
        return levels  # Between the two values of a switch there is nothing to show.
    low, high = np.quantile(values, 0.05, method="lower"), np.quantile(values, 0.95, method="higher")
    if low == high:
        low, high = levels[0], levels[-1]
    return np.linspace(low, high, _EFFECT_POINTS)


def _line_width(model: ProcessRegressor) -> float:
    return 1.8 if model.edf_ < 100 else 0.7


def _fill(ax: Axes, x: Array, band: Array, limits: tuple[float, float], colour: str, label: str) -> None:
    """An unbounded band runs off the picture."""
    low, high = limits
    ax.fill_between(x, *np.clip(band, 2 * low - high, 2 * high - low), color=colour, linewidth=0, label=label)


def _rug(ax: Axes, marks: Array) -> None:
    """Ticks along the foot of the axes, where the data lie."""
    ax.plot(
        marks,
        np.full(len(marks), 0.02),
        "|",
        color=style.INK,
        alpha=0.8 if len(marks) <= _FEW_MARKS else 0.3,
        markersize=5,
        markeredgewidth=0.6,
        transform=ax.get_xaxis_transform(),
    )
