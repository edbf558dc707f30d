"""The fit to one category, with the data."""

import numpy as np
from matplotlib.axes import Axes

from sipreg import ProcessRegressor
from sipreg.plots import marks, slices, style
from sipreg.tables.features import levels_of

_MOST_LEVELS = 40


def plot_levels(model: ProcessRegressor, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """A model of one category: each level's data, mean, and function and observation bands."""
    style.require_features(model, "A picture of levels", categories=1)
    ax = style.prepare(ax)
    y, shown = model.y_train_, slices.commonest_levels(model, 0, _MOST_LEVELS)
    queries, places = slices.along(model, {0: shown}), style.level_axis(ax, model, 0, shown)
    function = model.posterior(queries)
    spreads = {"new observation": model.predictive(queries), "function": function}
    bands = {name: np.array(spread.interval(level)) for name, spread in spreads.items()}

    limits = marks.target_axis(ax, model, [y, *bands.values()])
    for (name, band), colour in zip(bands.items(), style.BANDS, strict=False):
        lower, upper = marks.within_reach(band, limits)
        ax.bar(places, upper - lower, 0.6, lower, color=colour, label=f"{name}, {style.percent(level)}")
    ax.hlines(function.mean, places - 0.3, places + 0.3, color=style.LINE, zorder=5, label="mean")
    place_of = np.full(len(levels_of(model, 0)), np.nan)
    place_of[shown] = places
    x = place_of[model.X_train_[:, 0].astype(int)] + np.random.default_rng(0).uniform(-0.2, 0.2, len(y))
    visible = ~np.isnan(x)
    marks.data(ax, model, x, y, visible, color=style.INK, label="data")
    marks.outliers(ax, x, y, model.outliers_ & visible)
    style.legend_above(ax, columns=5)
    return ax
