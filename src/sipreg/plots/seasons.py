"""The two parts of a model with a period. Other features stay at their means or commonest levels."""

import numpy as np
from matplotlib.axes import Axes

from sipreg import ProcessRegressor
from sipreg.arrays import Array
from sipreg.plots import slices, style
from sipreg.tables.features import feature_index, feature_names

_POINTS = 300
_CYCLES = 2


def plot_trend(
    model: ProcessRegressor, ax: Axes | None = None, *, feature: int | str | None = None, level: float = 0.95
) -> Axes:
    """The function without its season, with its band, along `feature` or else the first that has a period."""
    index = _periodic_feature(model, feature)
    x = np.linspace(*style.span(model.X_train_[:, index], 0), _POINTS)
    return _plot_part(model, "trend", index, x, ax, level)


def plot_season(
    model: ProcessRegressor, ax: Axes | None = None, *, feature: int | str | None = None, level: float = 0.95
) -> Axes:
    """The season, with its band, over the data's last two cycles. `feature` is as for `plot_trend`."""
    index = _periodic_feature(model, feature)
    start, end = style.span(model.X_train_[:, index], 0)
    longest = max(model.periods_[index])
    x = slices.spaced(model, index, end - min(_CYCLES * longest, max(end - start, longest)), end, _POINTS)
    ax = _plot_part(model, "season", index, x, ax, level)
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    return ax


def _periodic_feature(model: ProcessRegressor, feature: int | str | None) -> int:
    style.require_one_target(model)
    if not model.periods_:
        raise ValueError("The model has no season; fit it with a period.")
    index = min(model.periods_) if feature is None else feature_index(model, feature)
    if index not in model.periods_:
        raise ValueError(f"The feature {feature_names(model)[index]!r} has no period.")
    return index


def _plot_part(
    model: ProcessRegressor, part: str, feature: int, x: Array, ax: Axes | None, level: float
) -> Axes:
    ax = style.prepare(ax)
    function = model.posterior(slices.along(model, {feature: x}), part=part)
    places = x + style.feature_axis(ax, "x", model, feature)
    ax.fill_between(places, *function.interval(level), color=style.BANDS[1], linewidth=0)
    ax.plot(places, function.mean, color=style.LINE, linewidth=1.2, label=part)
    ax.set(xlim=(places[0], places[-1]), ylabel=style.target_label(model))
    ax.set_title(f"{part.capitalize()}, with its {style.percent(level)} band", loc="left")
    return ax
