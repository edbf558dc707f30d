"""Maps from a fitted model: rasters that GIS programs open, and averages over areas."""

from sipreg.maps.areas import area_averages
from sipreg.maps.rasters import write_geotiff

__all__ = ["area_averages", "write_geotiff"]
