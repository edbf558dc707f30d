"""Pictures of a fitted model. Each draws on the axes it is given, or else on a new figure outside pyplot."""

from sipreg.plots.checks import plot_calibration, plot_leave_one_out
from sipreg.plots.curves import plot_curve, plot_curves_by_level
from sipreg.plots.effects import plot_effect
from sipreg.plots.levels import plot_levels
from sipreg.plots.maps import plot_mean_map, plot_uncertainty_map
from sipreg.plots.overview import plot_fit
from sipreg.plots.priors import plot_autocovariance, plot_spectral_density
from sipreg.plots.search import plot_landscape, plot_progress, plot_search
from sipreg.plots.seasons import plot_season, plot_trend

__all__ = [
    "plot_autocovariance",
    "plot_calibration",
    "plot_curve",
    "plot_curves_by_level",
    "plot_effect",
    "plot_fit",
    "plot_landscape",
    "plot_leave_one_out",
    "plot_levels",
    "plot_mean_map",
    "plot_progress",
    "plot_search",
    "plot_season",
    "plot_spectral_density",
    "plot_trend",
    "plot_uncertainty_map",
]
