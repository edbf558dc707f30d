"""The fit along one number or date, with the data."""

import numpy as np
from matplotlib.axes import Axes

from sipreg import ProcessRegressor
from sipreg.plots import marks, slices, style
from sipreg.tables.features import feature_names, levels_of

MOST_CURVES = len(style.LEVELS)


def plot_curve(
    model: ProcessRegressor, ax: Axes | None = None, *, level: float = 0.95, paths: int = 3
) -> Axes:
    """A model of one feature: its mean, data, sample paths, and spline, function and observation bands."""
    style.require_features(model, "A curve", numbers=1)
    ax = style.prepare(ax)
    data_x, data_y = model.X_train_[:, 0], model.y_train_
    x = slices.curve_places(model, 0)
    queries = slices.along(model, {0: x})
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

    widest = bands["new observation"][:, (x >= data_x.min()) & (x <= data_x.max())]
    limits = marks.target_axis(ax, model, [data_y, function.mean, widest])
    shift = style.feature_axis(ax, "x", model, 0)
    marks.data(ax, model, data_x + shift, data_y, color=style.INK, label="data")
    marks.outliers(ax, data_x + shift, data_y, model.outliers_)
    ax.plot(x + shift, function.mean, color=style.LINE, linewidth=_line_width(model), zorder=5, label="mean")
    if paths and np.isfinite(upper).all():
        draws = model.sample_y(queries, paths, random_state=0)
        ax.plot(x + shift, draws, color=style.ACCENT, linewidth=0.6, alpha=0.8)[0].set_label("sample paths")
    for (name, band), colour in zip(bands.items(), style.BANDS, strict=False):
        marks.band(ax, x + shift, band, limits, color=colour, label=f"{name}, {style.percent(level)}")
    ax.set_xlim(x[0] + shift, x[-1] + shift)
    style.legend_above(ax, columns=4 if model.outliers_.any() else 3)
    return ax


def plot_curves_by_level(model: ProcessRegressor, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """A model of one number and one category: the data, mean and function's band of the ten commonest levels."""
    style.require_features(model, "A curve for each level", numbers=1, categories=1)
    ax = style.prepare(ax)
    number, category = (1, 0) if levels_of(model, 0) else (0, 1)
    data_x, codes, data_y = model.X_train_[:, number], model.X_train_[:, category], model.y_train_
    x, shown = slices.curve_places(model, number), slices.commonest_levels(model, category, MOST_CURVES)
    functions = [model.posterior(slices.along(model, {number: x, category: code})) for code in shown]

    limits = marks.target_axis(ax, model, [data_y, *(function.mean for function in functions)])
    shift, lines = style.feature_axis(ax, "x", model, number), []
    for code, function, colour in zip(shown, functions, style.LEVELS, strict=False):
        marks.band(ax, x + shift, np.array(function.interval(level)), limits, color=colour, alpha=0.2)
        marks.data(ax, model, data_x + shift, data_y, codes == code, color=colour)
        lines += ax.plot(x + shift, function.mean, color=colour, linewidth=_line_width(model), zorder=5)
    marks.outliers(ax, data_x + shift, data_y, model.outliers_ & np.isin(codes, shown))
    ax.set_xlim(x[0] + shift, x[-1] + shift)
    rings, ring_labels = ax.get_legend_handles_labels()
    # Labels go by hand, since Matplotlib would hide a level that starts with an underscore.
    labels = [style.literal(levels_of(model, category)[code]) for code in shown]
    title = (
        f"{style.literal(feature_names(model)[category])}, with the function's {style.percent(level)} band"
    )
    style.legend_above(ax, [*lines, *rings], [*labels, *ring_labels], columns=6, title=title)
    return ax


def _line_width(model: ProcessRegressor) -> float:
    return 1.8 if model.edf_ < 100 and not model.periods_ else 0.9
