"""The fit over two features, or over declared coordinates with any other features held at typical values."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.image import AxesImage
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from sipreg import ProcessRegressor
from sipreg.arrays import Array
from sipreg.plots import marks, slices, style
from sipreg.tables.features import training_points

# Pixels along each side. A band costs about N times as much as a mean.
_MEAN_PIXELS = 150
_UNCERTAINTY_PIXELS = 90
_VEIL_PIXELS = 40
_MOST_STRETCH = 3  # Of a degree of latitude over one of longitude.


def plot_mean_map(model: ProcessRegressor, ax: Axes | None = None) -> Axes:
    """A model of two features: its mean, and the data as dots on the same colour scale.

    The map fades as the 95% band grows from as wide as the data's whole range to twice that.
    """
    plane = _Plane(model, ax)
    usual = model.y_train_[~model.outliers_]
    low, high = style.span(usual, 0)  # The data's scale, since far corners can be extreme.
    mean, whole = model.predict(plane.pixels(_MEAN_PIXELS)), model.n_features_in_ == 2
    # Other features may explain most of the data.
    least, most = (low, high) if whole else style.span(mean, 0)
    image = plane.paint(mean, cmap="viridis", norm=Normalize(least, most))
    plane.add_scale(image, style.target_label(model), below=mean.min() < least, above=mean.max() > most)
    fading = 0.8 * np.clip(2 * plane.reach(_VEIL_PIXELS, 0.95) / (high - low) - 1, 0, 1)
    if fading.any():
        plane.paint(np.column_stack([np.ones((len(fading), 3)), fading]))  # White, of that opacity.

    if whole:
        rims = {"edgecolors": "white", "linewidths": 0.5 if len(usual) < 2000 else 0}
        plane.mark_data(c=model.y_train_[style.drawn_rows(model)], cmap=image.cmap, norm=image.norm, **rims)
    else:
        plane.mark_places()
    if model.outliers_.any():
        marks.outliers(plane.ax, plane.places[0], plane.places[1], model.outliers_)
        plane.ax.legend(loc="upper right", fontsize="small", handletextpad=0)
    held = "" if whole else ", other features held"
    faded = ", faded where unknown" if fading.max() > 0.1 else ""
    plane.ax.set_title(f"Mean{held}{faded}", loc="left")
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
    plane.mark_places()
    extreme = "none" if reach.max() == 0 else "unbounded"
    plane.ax.set_title("Uncertainty" if len(usable) else f"Uncertainty: {extreme}", loc="left")
    return plane.ax


class _Plane:
    """Axes that cover two features."""

    def __init__(self, model: ProcessRegressor, ax: Axes | None) -> None:
        style.require_one_target(model)
        if model.coordinates_ is None:
            style.require_features(model, "A map", numbers=2)
        self.ax = style.prepare(ax)
        self._model, self._features = model, list(model.coordinates_ or (0, 1))
        x, y = self._features
        values = training_points(model).T[self._features]
        self._edges = np.array([style.span(axis, 0.04) for axis in values])
        self._shifts = np.array(
            [[style.feature_axis(self.ax, "x", model, x)], [style.feature_axis(self.ax, "y", model, y)]]
        )
        self.places = values + self._shifts
        self._aspect: Any = "equal" if model.get_params().get("scaling") == "none" else "auto"
        if model.coordinates_:
            if np.ptp(self._edges[0]) > 360:
                self._edges[0] = self._edges[0].mean() + np.array([-180, 180])
            self._edges[1] = self._edges[1].clip(-90, 90)
            self._aspect = 1 / max(np.cos(np.radians(self._edges[1].mean())), 1 / _MOST_STRETCH)

    def pixels(self, side: int) -> Any:
        """Queries at the centres of a square image's pixels, row by row."""
        x, y = (low + (high - low) * (np.arange(side) + 0.5) / side for low, high in self._edges)
        coordinates = map(np.ravel, np.meshgrid(x, y))
        return slices.along(self._model, dict(zip(self._features, coordinates, strict=True)))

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
            aspect=self._aspect,
            interpolation="bicubic",
            interpolation_stage="rgba",  # Colouring before enlarging takes half the time.
            **colouring,
        )

    def add_scale(self, image: AxesImage, label: str, *, below: bool, above: bool) -> Axes:
        """A colour bar, pointed at the ends that values go beyond."""
        extend = ("neither", "min", "max", "both")[int(below) + 2 * int(above)]
        beside = self.ax.inset_axes((1.025, 0, 0.035, 1))  # As tall as the map, whatever its shape.
        bar = self.ax.figure.colorbar(image, cax=beside, label=label, extend=extend)
        style.prepare(bar.ax).spines[:].set_visible(False)
        return bar.ax

    def mark_data(self, **settings: Any) -> None:
        marks.data(self.ax, self._model, *self.places, **settings)

    def mark_places(self) -> None:
        self.mark_data(color=style.INK, s=style.dots(len(self._model.y_train_))["s"] / 3)
