"""The GeoTIFF format: bands of values on a north-up grid, written tile by tile."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import pyproj
import tifffile

from sipreg import progress
from sipreg.arrays import Array
from sipreg.files import replacing

MOST_BYTES = 4 * 10**9  # A TIFF's offsets have 32 bits.

_TILE_SIDE = 128
_PIXEL_SCALE, _TIE_POINT, _GEO_KEYS, _GDAL_METADATA = 33550, 33922, 34735, 42112  # Tags.
_MODEL_TYPE, _RASTER_TYPE, _GEOGRAPHIC_CRS, _PROJECTED_CRS = 1024, 1025, 2048, 3072  # GeoKeys.
_PROJECTED, _GEOGRAPHIC, _PIXEL_IS_AREA, _USER_DEFINED = 1, 2, 1, 32767  # Their values.


def reference_system(code: int | str) -> pyproj.CRS:
    """From an EPSG code, as 28992 or "EPSG:28992"."""
    number = str(code).strip().upper().removeprefix("EPSG:")
    try:
        crs = pyproj.CRS.from_epsg(number)
    except pyproj.exceptions.CRSError:
        raise ValueError(f"{code!r} is not a known EPSG code, such as 4326 or 28992.") from None
    if len(crs.axis_info) != 2 or int(number) >= _USER_DEFINED:
        raise ValueError(f"EPSG:{number}, {crs.name}, is not a reference system for a two-dimensional map.")
    return crs


def write_bands(
    path: Path,
    east: Array,
    north: Array,
    crs: pyproj.CRS | None,
    names: Sequence[str],
    evaluate: Callable[[Array, Array], Sequence[Array]],
) -> None:
    """`east` and `north` are the cells' centres, evenly spaced and rising.

    `evaluate` takes both coordinates of some cells, and gives each band's values there.
    """
    tile = [min(_TILE_SIDE, -(-len(axis) // 16) * 16) for axis in (north, east)]  # In sixteens, as TIFF asks.
    tops, lefts = range(0, len(north), tile[0]), range(0, len(east), tile[1])
    size = len(tops) * len(lefts) * tile[0] * tile[1] * len(names) * 8
    if size > MOST_BYTES:
        raise ValueError(
            f"A raster of {len(east):,} × {len(north):,} cells and {len(names)} bands would take "
            f"{size / 1e9:.1f} GB, and the limit is {MOST_BYTES / 1e9:g} GB. Use fewer cells, or several files."
        )

    def tiles() -> Iterator[Array]:
        for done, (top, left) in enumerate(product(tops, lefts)):
            progress.report("predicting", done, len(tops) * len(lefts))
            x, y = np.meshgrid(east[left : left + tile[1]], north[::-1][top : top + tile[0]])
            with progress.muted():  # The model would count within the tile.
                bands = evaluate(x.ravel(), y.ravel())
            yield np.column_stack(bands).reshape(*x.shape, len(names))

    with replacing(path) as stream:
        tifffile.imwrite(
            stream,
            tiles(),
            shape=(len(north), len(east), len(names)),
            dtype=np.float64,
            tile=tile,
            photometric="minisblack",
            planarconfig="contig",
            metadata=None,
            software="sipreg",
            extratags=[*_placement(east, north), *_geo_keys(crs), _band_names(names)],
        )


def _placement(east: Array, north: Array) -> list[Any]:
    width, height = (np.ptp(axis) / (len(axis) - 1) for axis in (east, north))
    return [
        (_PIXEL_SCALE, "d", 3, (width, height, 0)),
        (_TIE_POINT, "d", 6, (0, 0, 0, east[0] - width / 2, north[-1] + height / 2, 0)),
    ]


def _geo_keys(crs: pyproj.CRS | None) -> list[Any]:
    if crs is None:
        return []
    kind, key = (_GEOGRAPHIC, _GEOGRAPHIC_CRS) if crs.is_geographic else (_PROJECTED, _PROJECTED_CRS)
    keys = {_MODEL_TYPE: kind, _RASTER_TYPE: _PIXEL_IS_AREA, key: crs.to_epsg()}
    directory = [1, 1, 0, len(keys), *(part for key, value in keys.items() for part in (key, 0, 1, value))]
    return [(_GEO_KEYS, "H", len(directory), directory)]


def _band_names(names: Sequence[str]) -> Any:
    """As GDAL writes them, which is to say escaped twice."""
    plain = ("".join(letter if letter.isprintable() else " " for letter in name) for name in names)
    items = "".join(
        f'<Item name="DESCRIPTION" sample="{band}" role="description">{escape(escape(name))}</Item>'
        for band, name in enumerate(plain)
    )
    return _GDAL_METADATA, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>".encode()
