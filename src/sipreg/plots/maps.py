"""The fit over two features."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.image import AxesImage
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from sipreg import ProcessRegressor
from sipreg.arrays import Array
from sipreg.plots import style
from sipreg.tables.features import as_queries

# Pixels along each side. A band costs about N times as much as a mean.
_MEAN_PIXELS = 150
_UNCERTAINTY_PIXELS = 90
_VEIL_PIXELS = 40


def plot_mean_map(model: ProcessRegressor, ax: Axes | None = None) -> Axes:
    """A model of two features: its mean, and the data as dots on the same colour scale.

    The map fades as the 95% band grows from as wide as the data's whole range to twice that.
    """
    plane = _Plane(model, ax)
    low, high = style.span(model.y_train_, 0)  # The data's scale, since far corners can be extreme.
    mean = model.predict(plane.pixels(_MEAN_PIXELS))
    image = plane.paint(mean, cmap="viridis", norm=Normalize(low, high))
    plane.add_scale(image, style.target_label(model), below=mean.min() < low, above=mean.max() > high)
    veil = np.ones((_VEIL_PIXELS**2, 4))
    veil[:, 3] = 0.8 * np.clip(2 * plane.reach(_VEIL_PIXELS, 0.95) / (high - low) - 1, 0, 1)
    plane.paint(veil)

    values = model.y_train_[style.drawn_rows(model)]
    dots = style.dots(len(values)) | {"edgecolors": "white", "linewidths": 0.5 if len(values) < 2000 else 0}
    plane.mark_data(c=values, cmap=image.cmap, norm=image.norm, **dots)
    plane.ax.set_title("Mean, faded where unknown" if veil[:, 3].max() > 0.1 else "Mean", loc="left")
    return plane.ax


def plot_uncertainty_map(model: ProcessRegressor, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """A model of two features: half the width of the function's band, with the data's places as dots."""
    plane = _Plane(model, ax)
    reach = plane.reach(_UNCERTAINTY_PIXELS, level)
    usable = reach[np.isfinite(reach) & (reach > 0)]
    if len(usable):
        low, high = np.quantile(usable, [0.005, 1])
        high = max(high, 3 * low)
        image = plane.paint(np.clip(reach, low, high), cmap="YlOrBr", norm=LogNorm(low, high))
        label = f"± {style.target_label(model)}, {style.percent(level)} band of the function"
        ticks = plane.add_scale(image, label, below=False, above=bool(np.isinf(reach).any())).yaxis
        ticks.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        ticks.set_major_formatter(StrMethodFormatter("{x:g}"))
        ticks.set_minor_formatter(NullFormatter())
    dots = style.dots(len(model.y_train_))
    plane.mark_data(color=style.INK, **dots | {"s": dots["s"] / 3})
    extreme = "none" if reach.max() == 0 else "unbounded"
    plane.ax.set_title("Uncertainty" if len(usable) else f"Uncertainty: {extreme}", loc="left")
    return plane.ax


class _Plane:
    """Axes that cover a model's two features."""

    def __init__(self, model: ProcessRegressor, ax: Axes | None) -> None:
        style.require_features(model, 2, "A map")
        self.ax = style.prepare(ax)
        self._model = model
        self._edges = np.array([style.span(values, 0.04) for values in model.X_train_.T])
        self._shifts = np.array(
            [[style.feature_axis(self.ax, "x", model, 0)], [style.feature_axis(self.ax, "y", model, 1)]]
        )

    def pixels(self, side: int) -> Any:
        """Queries at the centres of a square image's pixels, row by row."""
        x, y = (low + (high - low) * (np.arange(side) + 0.5) / side for low, high in self._edges)
        return as_queries(self._model, np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2))

    def reach(self, side: int, level: float) -> Array:
        """Half the width of the function's band at each pixel."""
        lower, upper = self._model.posterior(self.pixels(side)).interval(level)
        return (upper - lower) / 2

    def paint(self, values: Array, **colouring: Any) -> AxesImage:
        side = round(len(values) ** 0.5)
        return self.ax.imshow(
            values.reshape(side, side, *values.shape[1:]),
            origin="lower",
            extent=tuple((self._edges + self._shifts).ravel()),
            aspect="equal" if self._model.get_params().get("scaling") == "none" else "auto",
            interpolation="bicubic",
            **colouring,
        )

    def add_scale(self, image: AxesImage, label: str, *, below: bool, above: bool) -> Axes:
        """A colour bar, pointed at the ends that values go beyond."""
        extend = ("neither", "min", "max", "both")[int(below) + 2 * int(above)]
        bar = self.ax.figure.colorbar(image, ax=self.ax, label=label, extend=extend, aspect=30, pad=0.02)
        style.prepare(bar.ax).spines[:].set_visible(False)
        return bar.ax

    def mark_data(self, **settings: Any) -> None:
        x, y = self._model.X_train_[style.drawn_rows(self._model)].T + self._shifts
        self.ax.scatter(x, y, **settings)
