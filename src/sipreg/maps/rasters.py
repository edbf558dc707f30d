"""Predictions on a regular grid over two features."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sipreg import ProcessRegressor
from sipreg.arrays import Array
from sipreg.maps.geotiff import reference_system, write_bands
from sipreg.tables.features import columns_as_queries, feature_index, feature_names, levels_of
from sipreg.tables.results import SPREAD_NAMES, for_each_target, spread_columns

_LONGITUDE_AND_LATITUDE = 4326
_UNEVENNESS = 1e-3  # Of a cell's side.


def write_geotiff(
    model: ProcessRegressor,
    path: str | PathLike[str],
    grid: Mapping[Any, Any],
    *,
    crs: int | str | None = None,
    level: float = 0.95,
    include_noise: bool = True,
) -> None:
    """Write the bands mean, std, lower and upper of each target, in bounded memory. A file holds up to 4 GB.

    Parameters
    ----------
    grid : for each feature, by name or index, the evenly spaced centres of the cells, or one value to hold.
        Two features have cells. The first runs east and the second north, unless they are declared coordinates.
    crs : an EPSG code. For declared coordinates the default is 4326, and otherwise there is none.
    include_noise : whether the spread is that of a new observation, or of the function.
    """

    def bands(X: Any) -> list[Array]:
        spreads = (one.predictive(X) if include_noise else one.posterior(X) for one in model.estimators_)
        return [band for spread in spreads for band in spread_columns(spread, level)]

    Raster(model, grid, crs).write(Path(path), for_each_target(model, SPREAD_NAMES), bands)


class Raster:
    """A model's features laid out as a map. The arguments are as for `write_geotiff`."""

    def __init__(self, model: ProcessRegressor, grid: Mapping[Any, Any], crs: int | str | None) -> None:
        self._model, names = model, feature_names(model)
        self._values = {feature_index(model, feature): values for feature, values in grid.items()}
        if missing := [name for feature, name in enumerate(names) if feature not in self._values]:
            raise ValueError(f"The grid needs cells or one value for {', '.join(map(repr, missing))}.")
        axes = [feature for feature, values in self._values.items() if np.ndim(values)]
        if len(axes) != 2:
            raise ValueError(
                f"A raster has cells along two features and holds any others at one value, but this grid has "
                f"cells along {', '.join(names[feature] for feature in axes) or 'none'}."
            )
        declared = list(model.coordinates_ or ())
        if on_the_globe := sorted(axes) == sorted(declared):
            axes, crs = declared, _LONGITUDE_AND_LATITUDE if crs is None else crs
        self.east_name, self.north_name = (names[feature] for feature in axes)
        self._axes, self.crs = axes, None if crs is None else reference_system(crs)
        self._east, self._north = map(self._centres, axes)
        if self.crs and on_the_globe and not self.crs.is_geographic:
            raise ValueError(f"The model's coordinates are degrees, but {self.crs.name} is a projection.")
        if self.crs and self.crs.is_geographic and np.abs(self._north).max() > 90:
            raise ValueError(
                f"{self.crs.name} is in degrees, but {self.north_name!r}, which runs north, goes beyond ±90."
            )

    def write(self, path: Path, names: Sequence[str], bands: Callable[[Any], Sequence[Array]]) -> None:
        """`bands` takes queries for the model, and gives the values of each of `names`."""
        write_bands(
            path, self._east, self._north, self.crs, names, lambda *cells: bands(self._queries(cells))
        )

    def _queries(self, cells: tuple[Array, ...]) -> Any:
        varied = dict(zip(self._axes, cells, strict=True))
        columns = [
            pl.Series(varied[feature]) if feature in varied else pl.repeat(value, len(cells[0]), eager=True)
            for feature, value in sorted(self._values.items())
        ]
        return columns_as_queries(self._model, columns)

    def _centres(self, feature: int) -> Array:
        name, values = feature_names(self._model)[feature], np.asarray(self._values[feature])
        if levels_of(self._model, feature) or values.dtype.kind not in "iuf":
            raise ValueError(f"A raster's cells lie along numbers, so hold {name!r} at one value.")
        if values.ndim == 1 and len(values) > 1 and np.isfinite(values).all():
            even, step = np.linspace(float(values.min()), float(values.max()), len(values), retstep=True)
            if np.abs(np.sort(values) - even).max() < _UNEVENNESS * step:
                return even
        raise ValueError(f"The cells' centres along {name!r} must be two or more evenly spaced numbers.")
