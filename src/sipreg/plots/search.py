"""How a search is going, and what it has learned."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sipreg import Optimizer, Real
from sipreg.arrays import Array
from sipreg.plots import style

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
        ax.plot(
            numbers[broken],
            values[broken],
            "o",
            color=style.GREY,
            fillstyle="none",
            label="breaks a constraint",
        )
    if (failed := np.isnan(values)).any():
        ax.plot(
            numbers[failed],
            np.full(failed.sum(), 0.97),
            "x",
            color=style.ACCENT,
            transform=ax.get_xaxis_transform(),
            label="failed",
        )
    best = (np.fmax if optimizer.maximize else np.fmin).accumulate(np.where(feasible, values, np.nan))
    ax.step(numbers, best, where="post", color=style.LINE, label="best so far")
    if np.nanmin(values, initial=np.inf) > 0 and np.nanmax(values, initial=0) > 1000 * np.nanmin(
        values, initial=np.inf
    ):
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
        ax.text(
            0.5, 0.5, "no landscape yet" if numeric else "no numeric parameter", ha="center", color=style.GREY
        )
        ax.set_axis_off()
        return ax
    model, centre = optimizer.model(), optimizer.encode([best.point])
    if names is None:
        strongest = sorted(numeric, key=lambda name: -model.feature_importances_[space.columns[name]].sum())[
            :2
        ]
        names = [name for name in numeric if name in strongest]
    columns = [space.columns[name].start for name in names]
    places = np.linspace(0, 1, _GRID)
    codes = np.tile(centre, (_GRID ** len(names), 1))
    codes[:, columns] = np.reshape(np.meshgrid(*[places] * len(names)), (len(names), -1)).T

    def shown(codes: Array) -> list[Array]:
        return [
            numeric[name].numbers(codes[:, [column]]) for name, column in zip(names, columns, strict=True)
        ]

    tried, pending = (
        optimizer.encode(points)
        for points in ([result.point for result in optimizer.results], optimizer.pending)
    )
    if len(names) == 1:
        function = model.posterior(codes)
        ax.fill_between(shown(codes)[0], *function.interval(0.95), color=style.BANDS[1], linewidth=0)
        ax.plot(*shown(codes), function.mean, color=style.LINE)
        ax.plot(
            *shown(tried), [result.value for result in optimizer.results], ".", color=style.INK, label="tried"
        )
        ax.plot(
            *shown(pending),
            np.full(len(pending), 0.03),
            "^",
            color=style.ACCENT,
            transform=ax.get_xaxis_transform(),
            label="pending",
        )
        ax.set_ylabel("value")
    else:
        surface = [part.reshape(_GRID, _GRID) for part in (*shown(codes), model.predict(codes))]
        filled = ax.contourf(*surface, levels=20, cmap="Blues" if optimizer.maximize else "Blues_r")
        ax.figure.colorbar(filled, ax=ax, label="predicted value")
        for marks, marker, colour, label in (
            (tried, ".", style.INK, "tried"),
            (pending, "^", style.ACCENT, "pending"),
            (centre, "*", "gold", "best"),
        ):
            if len(marks):
                ax.plot(
                    *shown(marks),
                    marker,
                    color=colour,
                    markeredgecolor="white",
                    markeredgewidth=0.5,
                    markersize=9,
                    clip_on=False,
                    label=label,
                )
    for axis, name in zip("xy", names, strict=False):
        ax.set(
            **{f"{axis}label": style.literal(name), f"{axis}scale": "log" if numeric[name].log else "linear"}
        )
    style.legend_above(ax, columns=3)
    return ax
