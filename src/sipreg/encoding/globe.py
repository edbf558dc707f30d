"""Longitude and latitude as kilometres, with no seam at the date line or the poles.

Sites within 60° of their centre are laid flat by the azimuthal equidistant projection about it, so that they
are a map like any other. Sites spread more widely keep their three coordinates in space.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import cosdg, sindg

from sipreg.arrays import Array
from sipreg.errors import RowError

_RADIUS = 6371.0088
_WIDEST_CAP = 60.0


@dataclass(frozen=True)
class Globe:
    longitude: int
    latitude: int
    """The two features."""
    meridian: float
    parallel: float | None
    """The projection's centre, in degrees. Without a parallel there is no projection."""

    @classmethod
    def around(cls, X: Array, longitude: int, latitude: int) -> "Globe":
        directions = cls(longitude, latitude, 0.0, None).expand(X) / _RADIUS
        east, north, out = centre = directions.mean(axis=0)
        meridian = float(np.degrees(np.arctan2(east, out)))
        parallel = float(np.degrees(np.arctan2(north, np.hypot(east, out))))
        compact = np.einsum("nd,d->n", directions, centre).min() > cosdg(_WIDEST_CAP) * np.linalg.norm(centre)
        return cls(longitude, latitude, meridian, parallel if compact else None)

    @property
    def width(self) -> int:
        return 3 if self.parallel is None else 2

    def expand(self, X: Array) -> Array:
        """(N, width): east and north, and without a projection also outward through the central meridian."""
        for name, feature, limit in (("longitude", self.longitude, 360), ("latitude", self.latitude, 90)):
            if (beyond := np.abs(X[:, feature]) > limit).any():
                raise RowError(
                    f"The {name} in row {{rows}} is {X[beyond.argmax(), feature]:g}, beyond ±{limit}°. "
                    "The coordinates are longitude and then latitude, in degrees.",
                    [int(beyond.argmax())],
                )
        turn, tilt = X[:, self.longitude] % 360 - self.meridian, X[:, self.latitude]
        east, north, out = cosdg(tilt) * sindg(turn), sindg(tilt), cosdg(tilt) * cosdg(turn)
        if self.parallel is None:
            return _RADIUS * np.column_stack([east, north, out])
        cos, sin = cosdg(self.parallel), sindg(self.parallel)
        north, out = cos * north - sin * out, sin * north + cos * out
        distances, bearings = _RADIUS * np.arctan2(np.hypot(east, north), out), np.arctan2(east, north)
        return np.column_stack([distances * np.sin(bearings), distances * np.cos(bearings)])
