"""The one figure that suits a model."""

import math

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from sipreg import ProcessRegressor
from sipreg.plots import style
from sipreg.plots.checks import plot_calibration, plot_leave_one_out
from sipreg.plots.curves import plot_curve, plot_effect
from sipreg.plots.maps import plot_mean_map, plot_uncertainty_map

_MOST_EFFECTS = 16


def plot_fit(
    model: ProcessRegressor,
    figure: Figure | None = None,
    *,
    level: float = 0.95,
    groups: ArrayLike | None = None,
) -> Figure:
    """A curve for one feature, maps for two, and for more each feature's effect and leave-one-out checks.

    `groups` is as for `model.validation`.
    """
    if model.n_features_in_ == 1:
        figure = figure or style.new_figure(9, 5.2)
        plot_curve(model, figure.add_subplot(), level=level)
    elif model.n_features_in_ == 2:
        figure = figure or style.new_figure(11.5, 5)
        halves = figure.add_gridspec(1, 2, wspace=0.06)
        plot_mean_map(model, figure.add_subplot(halves[0]))
        plot_uncertainty_map(model, figure.add_subplot(halves[1]), level=level)
    else:
        figure = _plot_many_features(model, figure, level, groups)
    figure.supxlabel(
        f"regularity {model.regularity_:.2g}, noise {model.noise_std_:.3g}",
        x=0.995,
        ha="right",
        fontsize="small",
        color=style.GREY,
    )
    return figure


def _plot_many_features(
    model: ProcessRegressor, figure: Figure | None, level: float, groups: ArrayLike | None
) -> Figure:
    features = _strongest_features(model)
    columns = math.ceil(math.sqrt(len(features)))
    rows = math.ceil(len(features) / columns)
    figure = figure or style.new_figure(2.7 * columns + 4.2, max(2.3 * rows + 0.4, 7))
    halves = figure.add_gridspec(1, 2, width_ratios=[2.7 * columns, 4.2], wspace=0.03)
    effects, checks = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])

    first = None
    for position, feature in enumerate(features):
        ax = effects.add_subplot(rows, columns, position + 1, sharey=first)
        first = first or ax
        plot_effect(model, feature, ax, level=level)
        ax.set_title(
            f"{model.feature_importances_[feature]:.0%} of the effect", fontsize="small", color=style.GREY
        )
        if position % columns:
            ax.set_ylabel("")
            ax.tick_params(labelleft=False)
    shown = (
        "each feature" if len(features) == model.n_features_in_ else f"the {len(features)} strongest features"
    )
    title = f"Effect of {shown}, the others at their means, with its {style.percent(level)} band"
    effects.suptitle(title, fontsize="large")

    validation = model.validation(groups)
    plot_leave_one_out(model, checks.add_subplot(2, 1, 1), validation=validation, level=level)
    plot_calibration(model, checks.add_subplot(2, 1, 2), validation=validation)
    return figure


def _strongest_features(model: ProcessRegressor) -> list[int]:
    """In the table's order, as many features as can be shown: those of the greatest effect."""
    return sorted(np.argsort(model.feature_importances_)[-_MOST_EFFECTS:].tolist())
