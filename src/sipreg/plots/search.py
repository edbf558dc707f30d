"""How a search is going, and what it has learned."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sipreg import Optimizer, Real, SIPRegressor
from sipreg.arrays import Array
from sipreg.plots import marks, style

_GRID = 80


def plot_search(optimizer: Optimizer, figure: Figure | None = None) -> Figure:
    """The progress beside the landscape."""
    figure = figure or style.new_figure(11.5, 4.8)
    left, right = (figure.add_subplot(1, 2, place) for place in (1, 2))
    plot_progress(optimizer, left)
    plot_landscape(optimizer, right)
    return figure


def plot_progress(optimizer: Optimizer, ax: Axes | None = None) -> Axes:
    """Each result in order, and the best feasible one so far."""
    ax, results = style.prepare(ax), optimizer.results
    values = np.array([result.value for result in results])
    numbers, feasible = np.arange(1, len(values) + 1), np.array([result.feasible for result in results], bool)
    ax.scatter(
        numbers[feasible], values[feasible], color=style.INK, label="result", **style.dots(len(values) or 1)
    )
    if (broken := ~feasible & np.isfinite(values)).any():
        label = "breaks a constraint"
        ax.plot(numbers[broken], values[broken], "o", color=style.GREY, fillstyle="none", label=label)
    marks.at_height(ax, numbers[np.isnan(values)], 0.97, "x", color=style.ACCENT, label="failed")
    best = (np.fmax if optimizer.maximize else np.fmin).accumulate(np.where(feasible, values, np.nan))
    ax.step(numbers, best, where="post", color=style.LINE, label="best so far")
    if 0 < 1000 * np.nanmin(values, initial=np.inf) < np.nanmax(values, initial=0):
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="evaluation", ylabel="value")
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_landscape(
    optimizer: Optimizer, ax: Axes | None = None, *, names: Sequence[str] | None = None
) -> Axes:
    """The predicted value over one or two numeric parameters, the others as at the best point.

    By default they are the two that matter most.
    """
    ax, space, best = style.prepare(ax), optimizer.space, optimizer.best
    numeric = {name: d for name, d in space.dimensions.items() if isinstance(d, Real) and d.count > 1}
    if names is not None and (len(names) not in (1, 2) or set(names) - set(numeric)):
        raise ValueError(f"names must be one or two of {', '.join(numeric)}.")
    if best is None or not numeric:
        reason = "no landscape yet" if numeric else "no numeric parameter"
        ax.text(0.5, 0.5, reason, ha="center", color=style.GREY)
        ax.set_axis_off()
        return ax
    model = optimizer.model()
    if names is None:
        effects = {name: model.feature_importances_[space.columns[name]].sum() for name in numeric}
        strongest = sorted(numeric, key=lambda name: -effects[name])[:2]
        names = [name for name in numeric if name in strongest]
    cut = _Cut({space.columns[name].start: numeric[name] for name in names}, optimizer.encode([best.point]))
    (_draw_curve if len(names) == 1 else _draw_surface)(ax, optimizer, model, cut)
    for axis, name in zip("xy", names, strict=False):
        scale = "log" if numeric[name].log else "linear"
        ax.set(**{f"{axis}label": style.literal(name), f"{axis}scale": scale})
    style.legend_above(ax, columns=3)
    return ax


class _Cut(NamedTuple):
    """A line or a plane of codes, through `centre`."""

    dimensions: dict[int, Real]
    """By their columns."""
    centre: Array

    def grid(self) -> Array:
        size = len(self.dimensions)
        codes = np.tile(self.centre, (_GRID**size, 1))
        mesh = np.meshgrid(*[np.linspace(0, 1, _GRID)] * size)
        codes[:, list(self.dimensions)] = np.reshape(mesh, (size, -1)).T
        return codes

    def places(self, codes: Array) -> list[Array]:
        return [dimension.numbers(codes[:, [column]]) for column, dimension in self.dimensions.items()]


def _draw_curve(ax: Axes, optimizer: Optimizer, model: SIPRegressor, cut: _Cut) -> None:
    grid, results = cut.grid(), optimizer.results
    [x], function = cut.places(grid), model.posterior(grid)
    ax.fill_between(x, *function.interval(0.95), color=style.BANDS[1], linewidth=0)
    ax.plot(x, function.mean, color=style.LINE)
    [tried] = cut.places(optimizer.encode([result.point for result in results]))
    ax.plot(tried, [result.value for result in results], ".", color=style.INK, label="tried")
    [pending] = cut.places(optimizer.encode(optimizer.pending))
    marks.at_height(ax, pending, 0.03, "^", color=style.ACCENT, label="pending")
    ax.set_ylabel("value")


def _draw_surface(ax: Axes, optimizer: Optimizer, model: SIPRegressor, cut: _Cut) -> None:
    grid = cut.grid()
    surface = [part.reshape(_GRID, _GRID) for part in (*cut.places(grid), model.predict(grid))]
    filled = ax.contourf(*surface, levels=20, cmap="Blues" if optimizer.maximize else "Blues_r")
    ax.figure.colorbar(filled, ax=ax, label="predicted value")
    look: dict[str, Any] = {
        "markeredgecolor": "white",
        "markeredgewidth": 0.5,
        "markersize": 9,
        "clip_on": False,
    }
    for codes, marker, colour, label in (
        (optimizer.encode([result.point for result in optimizer.results]), ".", style.INK, "tried"),
        (optimizer.encode(optimizer.pending), "^", style.ACCENT, "pending"),
        (cut.centre, "*", "gold", "best"),
    ):
        if len(codes):
            ax.plot(*cut.places(codes), marker, color=colour, label=label, **look)
