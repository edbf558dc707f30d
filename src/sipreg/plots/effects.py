"""What one feature does while the others stay at typical values."""

import numpy as np
from matplotlib.axes import Axes

from sipreg import Distribution, ProcessRegressor
from sipreg.arrays import Array
from sipreg.plots import marks, slices, style
from sipreg.tables.features import feature_index, levels_of, training_points

_EFFECT_POINTS = 60
_MOST_LEVELS = 15


def plot_effect(
    model: ProcessRegressor, feature: int | str, ax: Axes | None = None, *, level: float = 0.95
) -> Axes:
    """How the function changes along one feature, from where all are at their means or commonest levels.

    For a bounded target it is the function itself.
    """
    style.require_one_target(model)
    index, ax = feature_index(model, feature), style.prepare(ax)
    if is_category := bool(levels_of(model, index)):
        shown = slices.commonest_levels(model, index, _MOST_LEVELS)
        x, places = shown.astype(float), style.level_axis(ax, model, index, shown)
    else:
        values = training_points(model)[:, index]
        x, shift = _effect_points(model, index, values), style.feature_axis(ax, "x", model, index)
        places, seen = x + shift, np.unique(values[style.drawn_rows(model)])
        marks.rug(ax, seen[(seen >= x[0]) & (seen <= x[-1])] + shift)
    effect = _effect(model, index, x)
    band = np.array(effect.interval(level))

    ax.set_ylabel(("" if model.bounds_ else "change in ") + style.target_label(model))
    if not model.bounds_:
        ax.axhline(0, color=style.GREY, linewidth=0.6)
    if not np.isfinite(band).all():
        ax.text(
            0.5, 0.6, "cannot be told\nfrom these data", ha="center", color=style.GREY, transform=ax.transAxes
        )
    elif is_category or len(x) <= 2:
        ax.vlines(places, band[0], band[1], color=style.BANDS[1], linewidth=8)
        ax.plot(places, effect.mean, "o" if is_category else "o:", color=style.LINE)
    else:
        ax.fill_between(places, band[0], band[1], color=style.BANDS[1], linewidth=0)
        ax.plot(places, effect.mean, color=style.LINE)
    return ax


def _effect(model: ProcessRegressor, feature: int, x: Array) -> Distribution:
    if model.bounds_:
        return model.posterior(slices.along(model, {feature: x}))
    queries = slices.along(model, {feature: np.append(x, slices.typical_point(model)[feature])})
    return model.posterior(queries, weights=np.column_stack([np.eye(len(x)), -np.ones(len(x))]))


def _effect_points(model: ProcessRegressor, feature: int, values: Array) -> Array:
    """The central 90% of a feature's values, since its extremes seldom occur with the others' means."""
    if len(levels := np.unique(values)) <= 2:
        return levels  # Between the two values of a switch there is nothing to show.
    low, high = np.quantile(values, 0.05, method="lower"), np.quantile(values, 0.95, method="higher")
    if low == high:
        low, high = levels[0], levels[-1]
    return slices.spaced(model, feature, float(low), float(high), _EFFECT_POINTS)
