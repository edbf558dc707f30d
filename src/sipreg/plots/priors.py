"""A Matérn model's covariance, as fitted or as fixed."""

import numpy as np
from matplotlib.axes import Axes

from sipreg import MaternRegressor
from sipreg.plots import style

_POINTS = 300


def plot_autocovariance(model: MaternRegressor, ax: Axes | None = None, *, feature: int = 0) -> Axes:
    """The covariance against the distance along one feature, out to five length scales."""
    ax = style.prepare(ax)
    distances = np.linspace(0, 5 * model.parameters_along(feature).length_scale, _POINTS)
    ax.plot(distances, model.autocovariance(distances, feature), color=style.LINE)
    if not isinstance(model.mean_std, str) and model.mean_std:
        ax.axhline(model.mean_std**2, color=style.GREY, linewidth=0.8, label="the constant level's variance")
        ax.legend(frameon=False, fontsize="small")
    ax.set(xlim=(0, distances[-1]), ylim=(0, None), xlabel="distance", ylabel="autocovariance")
    return ax


def plot_spectral_density(model: MaternRegressor, ax: Axes | None = None, *, feature: int = 0) -> Axes:
    """The power spectral density along one feature, on logarithmic axes."""
    ax = style.prepare(ax)
    frequencies = np.geomspace(0.03, 100, _POINTS) / model.parameters_along(feature).length_scale
    densities = model.spectral_density(frequencies, feature)
    shown = densities > 1e-12 * densities[0]
    ax.loglog(frequencies[shown], densities[shown], color=style.LINE)
    ax.set(xlabel="angular frequency", ylabel="power spectral density")
    return ax
