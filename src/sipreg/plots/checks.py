"""How well the model predicts rows that it has not seen."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.special import betaincinv

from sipreg import Distribution, ProcessRegressor
from sipreg.arrays import Indices
from sipreg.plots import marks, style
from sipreg.tables.features import as_queries

Validation = tuple[Indices, Distribution]


def plot_leave_one_out(
    model: ProcessRegressor,
    ax: Axes | None = None,
    *,
    validation: Validation | None = None,
    level: float = 0.95,
) -> Axes:
    """Each row's target against its prediction from the other rows.

    `validation` is a result of `model.validation`, if one is at hand or rows are left out in groups.
    """
    style.require_one_target(model)
    ax = style.prepare(ax)
    rows, held_out = validation or model.validation()
    observed, predicted = model.y_train_[rows], held_out.mean
    lower, upper = held_out.interval(level)
    slack = 1e-12 * np.abs(observed).max()
    missed = (observed < lower - slack) | (observed > upper + slack)
    dots = style.dots(len(observed))
    ax.scatter(predicted[~missed], observed[~missed], color=style.LINE, alpha=0.6, **dots)
    label = f"outside its {style.percent(level)} band"
    ax.scatter(predicted[missed], observed[missed], color=style.ACCENT, label=label, **dots)
    if len(unchecked := np.setdiff1d(np.flatnonzero(model.outliers_), rows)):  # These have no say in the fit.
        fitted = model.predict(as_queries(model, model.X_train_[unchecked]))
        ax.scatter(fitted, model.y_train_[unchecked], color=style.ACCENT, **dots)
        predicted, rows = np.append(predicted, fitted), np.append(rows, unchecked)
        observed = model.y_train_[rows]
    marks.outliers(ax, predicted, observed, model.outliers_[rows])
    limits = style.span(np.concatenate([observed, predicted]), 0.04)
    ax.plot(limits, limits, color=style.GREY, linewidth=0.8)
    target = style.target_label(model)
    ax.set(xlim=limits, ylim=limits, xlabel=f"predicted {target}", ylabel=f"observed {target}")
    ax.set_title("Rows left out", loc="left")
    ax.legend(loc="lower right", frameon=False, fontsize="small", handletextpad=0, borderaxespad=0)
    return ax


def plot_calibration(
    model: ProcessRegressor, ax: Axes | None = None, *, validation: Validation | None = None
) -> Axes:
    """The share of left-out rows inside their band, at each level. See `plot_leave_one_out` on `validation`."""
    style.require_one_target(model)
    ax = style.prepare(ax)
    rows, held_out = validation or model.validation()
    bounded = np.isfinite(held_out.interval(0.5)[1])
    # The level of the narrowest band that holds each row. It is uniform if the bands are right.
    needed = np.sort(np.abs(2 * held_out.cdf(model.y_train_[rows]) - 1)[bounded])
    ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8)
    if count := len(needed):
        ranks = np.unique(np.linspace(1, count, 200).round().astype(int))
        chance = [np.r_[0, betaincinv(ranks, count + 1 - ranks, tail), 1] for tail in (0.025, 0.975)]
        shares = np.r_[0, ranks / count, 1]
        ax.fill_betweenx(shares, *chance, color=style.BANDS[0], linewidth=0, label="within chance")
        ax.plot(np.r_[0, needed[ranks - 1], 1], shares, color=style.LINE, label="observed")
        ax.legend(loc="center right", bbox_to_anchor=(1, 0.25), frameon=False, fontsize="small")
    notes = {"color": style.GREY, "fontsize": "small", "fontstyle": "italic"}
    ax.text(0.03, 0.97, "bands too wide", notes, va="top")
    ax.text(0.97, 0.03, "bands too narrow", notes, ha="right")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="band's level", ylabel="left-out rows inside the band")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.set_title("Calibration", loc="left")
    return ax
