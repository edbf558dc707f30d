"""The one figure that suits a model: rows of pictures, for each target in turn."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from numpy.typing import ArrayLike

from sipreg import ProcessRegressor
from sipreg.plots import style
from sipreg.plots.checks import plot_calibration, plot_leave_one_out
from sipreg.plots.curves import MOST_CURVES, plot_curve, plot_curves_by_level
from sipreg.plots.effects import plot_effect
from sipreg.plots.levels import plot_levels
from sipreg.plots.maps import plot_mean_map, plot_uncertainty_map
from sipreg.plots.seasons import plot_season, plot_trend

_MOST_EFFECTS = 16
_MOST_TARGETS = 12
_CHECKS_WIDTH = 4.2


class _Row(NamedTuple):
    """Sizes are in inches."""

    width: float
    height: float
    draw: Callable[[SubFigure], None]


def plot_fit(
    model: ProcessRegressor,
    figure: Figure | None = None,
    *,
    level: float = 0.95,
    groups: ArrayLike | None = None,
) -> Figure:
    """Curves, levels or maps for one or two features, and for more each one's effect and leave-one-out checks.

    Declared coordinates add maps, and a period adds the trend and the season. Of several targets, the first
    twelve are drawn. `groups` is as for `model.validation`.
    """
    models = model.estimators_[:_MOST_TARGETS]
    layouts = [list(_rows(single, level, groups)) for single in models]
    width, height = max(row.width for row in layouts[0]), sum(row.height for row in layouts[0])
    figure = figure or style.new_figure(width, height * len(models))
    panels = figure.subfigures(len(models), 1, squeeze=False)[:, 0]
    for single, rows, panel in zip(models, layouts, panels, strict=True):
        places = panel.add_gridspec(len(rows), 1, height_ratios=[row.height for row in rows])
        for index, row in enumerate(rows):
            row.draw(panel.add_subfigure(places[index]))
        caption = f"regularity {single.regularity_:.2g}, noise {single.noise_std_:.3g}"
        panel.supxlabel(caption, x=0.995, ha="right", fontsize="small", color=style.GREY)
    return figure


def _rows(model: ProcessRegressor, level: float, groups: ArrayLike | None) -> Iterator[_Row]:
    features, levels = model.n_features_in_, [len(levels) for levels in model.categories_.values()]
    mapped = model.coordinates_ or ((0, 1) if features == 2 and not levels else ())
    if mapped:
        yield _side_by_side(
            11.5, 5, partial(plot_mean_map, model), partial(plot_uncertainty_map, model, level=level)
        )
    if features == 1:
        yield _side_by_side(9, 5.2, partial(plot_levels if levels else plot_curve, model, level=level))
    elif features == 2 and len(levels) == 1 and levels[0] <= MOST_CURVES:
        yield _side_by_side(9, 5.2, partial(plot_curves_by_level, model, level=level))
    elif others := [feature for feature in range(features) if feature not in mapped]:
        yield _effects_and_checks(model, others, level, groups)
    for feature in model.periods_:
        parts = (partial(plot, model, feature=feature, level=level) for plot in (plot_trend, plot_season))
        yield _side_by_side(9, 3.2, *parts)


def _side_by_side(width: float, height: float, *plots: Callable[[Axes], Axes]) -> _Row:
    def draw(figure: SubFigure) -> None:
        places = figure.add_gridspec(1, len(plots), wspace=0.06)
        for index, plot in enumerate(plots):
            plot(figure.add_subplot(places[index]))

    return _Row(width, height, draw)


def _effects_and_checks(
    model: ProcessRegressor, candidates: list[int], level: float, groups: ArrayLike | None
) -> _Row:
    """In the table's order, as many features as can be shown: those of the greatest effect."""
    weakest_first = sorted(candidates, key=lambda feature: model.feature_importances_[feature])
    features = sorted(weakest_first[-_MOST_EFFECTS:])
    columns = math.ceil(math.sqrt(len(features)))
    rows, width = math.ceil(len(features) / columns), 2.7 * max(columns, 2)

    def draw(figure: SubFigure) -> None:
        halves = figure.add_gridspec(1, 2, width_ratios=[width, _CHECKS_WIDTH], wspace=0.03)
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
        shown = "each feature" if features == candidates else f"the {len(features)} strongest features"
        others = "held" if model.categories_ else "at their means"
        effects.suptitle(f"Effect of {shown}, the others {others}, with its {style.percent(level)} band")

        validation = model.validation(groups)
        plot_leave_one_out(model, checks.add_subplot(2, 1, 1), validation=validation, level=level)
        plot_calibration(model, checks.add_subplot(2, 1, 2), validation=validation)

    return _Row(width + _CHECKS_WIDTH, max(2.3 * rows + 0.4, 7), draw)
