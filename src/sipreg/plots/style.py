"""The look that the plots share."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure

from sipreg import ProcessRegressor
from sipreg.arrays import Array
from sipreg.tables.features import feature_names

INK = "#1f2933"
GREY = "#8895a3"
LINE = "#14508c"
BANDS = ("#dfeaf5", "#aecbe8", "#76a7d6")  # From the widest to the narrowest.
ACCENT = "#d9730d"

_LONGEST_LABEL = 40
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


def literal(name: str) -> str:
    """A user's name for a column, in a form that Matplotlib prints as it stands."""
    name = "".join(character if character.isprintable() else " " for character in name)
    short = name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…"
    return short.replace("$", r"\$")


def target_label(model: ProcessRegressor) -> str:
    return literal(model.target_name_ or "y")


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def feature_axis(ax: Axes, direction: Literal["x", "y"], model: ProcessRegressor, feature: int) -> float:
    """Label an axis for a feature, dates included. Returns what to add to its values to plot them."""
    axis = ax.xaxis if direction == "x" else ax.yaxis
    name = feature_names(model)[feature]
    axis.set_label_text(literal(name))
    if name not in model.date_features_:
        ax.ticklabel_format(axis=direction, useOffset=False)
        ax.locator_params(axis=direction, nbins=6)
        return 0.0
    locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return float(date2num(np.datetime64("1970-01-01")))  # type: ignore[no-untyped-call]


def drawn_rows(model: ProcessRegressor) -> Any:
    """An index of the training rows to show: all, or a random sample where all would only be slow."""
    rows = len(model.y_train_)
    if rows <= _MOST_POINTS_DRAWN:
        return slice(None)
    return np.random.default_rng(0).choice(rows, _MOST_POINTS_DRAWN, replace=False)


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


def require_features(model: ProcessRegressor, number: int, picture: str) -> None:
    if model.n_features_in_ != number:
        raise ValueError(
            f"{picture} needs a model of {number} feature(s), not {model.n_features_in_}; use plot_fit."
        )
