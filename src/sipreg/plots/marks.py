"""What several pictures draw: the data, its outliers, bands, and the target's bounds."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sipreg import ProcessRegressor
from sipreg.arrays import Array, Indices, Mask
from sipreg.plots import style

_FEW_MARKS = 30


def data(ax: Axes, model: ProcessRegressor, x: Array, y: Array, chosen: Mask = True, **settings: Any) -> None:
    """Dots for the chosen training rows. `x` and `y` cover all rows."""
    rows = style.drawn_rows(model) & chosen
    ax.scatter(x[rows], y[rows], **style.dots(len(y)) | settings)


def outliers(ax: Axes, x: Array, y: Array, flagged: Mask) -> None:
    """Rings around the flagged points."""
    if flagged.any():
        size = 4 * style.dots(len(y))["s"] + 10
        ax.scatter(
            x[flagged], y[flagged], size, facecolors="none", edgecolors=style.ALERT, zorder=6, label="outlier"
        )


def band(ax: Axes, x: Array, ends: Array, limits: tuple[float, float], **settings: Any) -> None:
    ax.fill_between(x, *within_reach(ends, limits), linewidth=0, **settings)


def within_reach(ends: Array, limits: tuple[float, float]) -> Array:
    """An unbounded band runs off the picture."""
    low, high = limits
    return np.clip(ends, 2 * low - high, 2 * high - low)


def target_axis(ax: Axes, model: ProcessRegressor, values: list[Array]) -> tuple[float, float]:
    """Fit the vertical axis to the values, and draw the target's bounds where they are in view. Gives its limits."""
    limits = style.span(np.concatenate([np.ravel(part) for part in values]), 0.06)
    for bound in model.bounds_ or ():
        if limits[0] < bound < limits[1]:
            ax.axhline(bound, color=style.GREY, linewidth=0.8, linestyle="--")
    ax.set(ylim=limits, ylabel=style.target_label(model))
    return limits


def rug(ax: Axes, places: Array) -> None:
    """Ticks along the foot of the axes, where the data lie."""
    alpha = 0.8 if len(places) <= _FEW_MARKS else 0.3
    at_height(ax, places, 0.02, "|", color=style.INK, alpha=alpha, markersize=5, markeredgewidth=0.6)


def at_height(ax: Axes, x: Array | Indices, height: float, marker: str, **settings: Any) -> None:
    """Points that have no value, at a share of the axes' height."""
    if len(x):
        ax.plot(x, np.full(len(x), height), marker, transform=ax.get_xaxis_transform(), **settings)
