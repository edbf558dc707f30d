"""The look that the plots share."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from sipreg import ProcessRegressor
from sipreg.arrays import Array, Indices, Mask
from sipreg.tables.features import feature_names, levels_of

INK = "#1f2933"
GREY = "#8895a3"
LINE = "#14508c"
BANDS = ("#dfeaf5", "#aecbe8", "#76a7d6")  # From the widest to the narrowest.
ACCENT = "#d9730d"
ALERT = "#d1242f"
LEVELS = (LINE, ACCENT, "#2a9d6f", "#8e5bb5", "#8c564b", "#d66bb0", "#17a5c4", "#a5a51f", "#6b7280", INK)

_LONGEST_LABEL = 40
_LONGEST_TICK = 16
_LETTERS_ACROSS = 28  # Of the narrowest axes.
_MOST_POINTS_DRAWN = 20_000


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=150, layout="constrained")


def prepare(ax: Axes | None) -> Axes:
    """The axes, or new ones, with a light frame."""
    ax = ax or new_figure(6.4, 4.8).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(GREY)
    ax.tick_params(color=GREY, labelsize="small")
    return ax


def literal(name: str, longest: int = _LONGEST_LABEL) -> str:
    """A user's name for a column, in a form that Matplotlib prints as it stands."""
    name = "".join(character if character.isprintable() else " " for character in name)
    short = name if len(name) <= longest else f"{name[: longest - 1]}…"
    return short.replace("$", r"\$")


def target_label(model: ProcessRegressor) -> str:
    return literal(model.target_name_ or "y")


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def feature_axis(ax: Axes, direction: Literal["x", "y"], model: ProcessRegressor, feature: int) -> float:
    """Label an axis for a number, a date or a coordinate. Returns what to add to its values to plot them."""
    axis = ax.xaxis if direction == "x" else ax.yaxis
    name = feature_names(model)[feature]
    axis.set_label_text(literal(name))
    if model.coordinates_ and feature in model.coordinates_:
        sides = "EW" if feature == model.coordinates_[0] else "NS"
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 3, 5, 6, 10]))
        axis.set_major_formatter(FuncFormatter(lambda angle, _: _degrees(angle, sides)))
        return 0.0
    if name not in model.date_features_:
        ax.ticklabel_format(axis=direction, useOffset=False)
        ax.locator_params(axis=direction, nbins=6)
        return 0.0
    locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return float(date2num(np.datetime64("1970-01-01")))  # type: ignore[no-untyped-call]


def _degrees(angle: float, sides: str) -> str:
    angle = round((angle + 180) % 360 - 180, 7)
    return f"{abs(angle):.10g}°{sides[int(angle < 0)] if angle % 180 else ''}"


def level_axis(ax: Axes, model: ProcessRegressor, feature: int, shown: Indices) -> Array:
    """Label the horizontal axis with some of a category's levels. Returns their places."""
    levels, name = levels_of(model, feature), literal(feature_names(model)[feature])
    labels, places = [literal(levels[code], _LONGEST_TICK) for code in shown], np.arange(float(len(shown)))
    ax.set_xticks(places, labels)
    if len(labels) * (max(map(len, labels)) + 1) > _LETTERS_ACROSS:
        ax.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor")
    some = f" ({len(shown)} commonest of {len(levels)})" if len(shown) < len(levels) else ""
    ax.set(xlim=(-0.6, len(shown) - 0.4), xlabel=name + some)
    return places


def legend_above(ax: Axes, *entries: Any, columns: int, title: str | None = None) -> None:
    look = {"frameon": False, "fontsize": "small", "title_fontsize": "small", "handlelength": 1.5}
    ax.legend(*entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, title=title, **look)


def drawn_rows(model: ProcessRegressor) -> Mask:
    """The training rows to show: all, or the outliers and a random sample where all would only be slow."""
    rows = len(model.y_train_)
    return (np.random.default_rng(0).random(rows) < _MOST_POINTS_DRAWN / rows) | model.outliers_


def dots(rows: int) -> dict[str, Any]:
    """Settings for `scatter` that keep many points from merging into a blot."""
    size = float(np.clip(200 / np.sqrt(rows), 2, 22))
    return {"s": size, "linewidths": 0, "rasterized": rows > 2000, "zorder": 4}


def span(values: Array, margin: float) -> tuple[float, float]:
    """The range of the finite values, widened at each end by a share of its length."""
    finite = values[np.isfinite(values)]
    low, high = float(finite.min()), float(finite.max())
    pad = margin * (high - low) if high - low > 1e-12 * abs(high) else 0.05 * abs(high) or 1.0
    return low - pad, high + pad


def require_one_target(model: ProcessRegressor) -> None:
    if len(model.estimators_) > 1:
        raise ValueError("The model has several targets; draw one of its estimators_, or use plot_fit.")


def require_features(model: ProcessRegressor, picture: str, *, numbers: int = 0, categories: int = 0) -> None:
    """Dates count as numbers."""
    require_one_target(model)
    found = model.n_features_in_ - len(model.categories_), len(model.categories_)
    if found != (numbers, categories):
        raise ValueError(
            f"{picture} needs a model of {numbers} numeric and {categories} categorical feature(s), "
            f"not {found[0]} and {found[1]}; use plot_fit."
        )
