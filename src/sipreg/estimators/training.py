"""The training data in the user's units, and the map to the units that the solvers work in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sipreg.arrays import EPSILON, Array, Indices
from sipreg.data import Order, Rows, Sites
from sipreg.data.noise import noise_among, variances_of, with_independent
from sipreg.encoding import Columns
from sipreg.inference import Scales
from sipreg.linalg import Device
from sipreg.selection.noise import NoiseLevels

_HOPELESS = 1e8  # Times the median variance.
_FAR_OUT = 5.0  # Times the span of the central 90% of a feature's values, beyond them.


@dataclass(frozen=True)
class Units:
    """Features become (x − centre) / width, and the target (y − level) / spread."""

    centre: Array
    width: Array
    """0 for a constant column. It has no scale, so any other value counts as one whole range away."""
    level: float
    spread: float
    noise: float = 1.0
    """The variance that is 1 in the rows' noise shape S. Known noise thereby has σ = 1."""

    @cached_property
    def lengths(self) -> Array:
        return np.where(self.width > 0, self.width, 1.0)

    def points(self, X: Array) -> Array:
        offsets = X - self.centre
        if np.count_nonzero(self.width) == len(self.width):
            return np.divide(offsets, self.width, out=offsets)
        with np.errstate(over="ignore"):
            rounded = (self.centre.astype(np.float32) == X) | (X.astype(np.float32) == self.centre)
        departs = ~rounded & (np.abs(offsets) > 4 * EPSILON * np.abs(self.centre))
        return np.where(self.width > 0, offsets / self.lengths, np.sign(offsets) * departs)

    def factor(self, order: Order = ()) -> float:
        """The user's unit of a derivative."""
        return self.spread / float(np.prod(self.lengths**order)) if order else self.spread


@dataclass(frozen=True)
class Slopes:
    """Observed first derivatives, one partial derivative a row."""

    points: Array
    features: Indices
    values: Array
    variances: Array | None
    """None if unknown."""


@dataclass(frozen=True)
class Training:
    X: Array
    y: Array
    noise: Array
    """(N,) variances, infinite for rows of weight 0; or an (N, N) covariance."""
    noise_known: bool
    """Otherwise the variances are only relative."""
    slopes: Slopes | None = None
    trust: Array | None = None
    """(N,): a robust fit's factor on each row's precision."""

    @property
    def variances(self) -> Array:
        return variances_of(self.noise)

    @cached_property
    def typical_variance(self) -> float:
        """The median row's. A new observation is taken to be as precise as that."""
        variances = self.variances
        if (variances == variances[:1]).all():
            return float(variances[0])
        return float(np.median(variances[variances < np.inf]))

    def joined(self, new: "Training") -> "Training":
        if new.noise_known != self.noise_known:
            advice = "known, so give" if self.noise_known else "unknown, so leave out"
            raise ValueError(f"The fitted rows' noise is {advice} the new rows' noise_std.")
        noise = with_independent(self.noise, new.noise)
        trust = None if self.trust is None else np.append(self.trust, np.ones(len(new.y)))
        return replace(
            self, X=np.vstack([self.X, new.X]), y=np.append(self.y, new.y), noise=noise, trust=trust
        )

    def sample(self, count: int) -> "Training":
        """About `count` of the rows that have weight, spread evenly over the target's values."""
        rows = np.lexsort((self.X[:, 0], self.y))
        rows = rows[self.variances[rows] < np.inf]
        return self.subset(rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(np.intp)])

    def subset(self, rows: Indices) -> "Training":
        """Of the values alone, at full trust."""
        return Training(self.X[rows], self.y[rows], noise_among(self.noise, rows), self.noise_known)

    def units(self, columns: Columns, *, isotropic: bool, robust: bool, level: float | None = None) -> Units:
        """Features span one unit: each of them, or if `isotropic` the widest. The target spans about two.

        Rows too noisy to matter are ignored, and if `robust` so are far-out values of a feature.
        """
        worst = _HOPELESS * (self.typical_variance or self.variances[self.variances < np.inf].max())
        used = slice(None) if self.variances.max() <= worst else self.variances <= worst
        features = np.ascontiguousarray(self.X[used].T)
        if self.slopes is not None:
            features = np.hstack([features, self.slopes.points.T])
        low, high = _usual_range(features) if robust else (features.min(axis=1), features.max(axis=1))
        centre, width = low / 2 + high / 2, high - low
        width[width <= 4 * EPSILON * np.abs(centre)] = 0.0
        if self.slopes is not None:  # A slope along a constant column is in that column's own unit.
            width[(width == 0) & np.isin(np.arange(len(width)), self.slopes.features)] = 1.0
        width = columns.widths(width, isotropic=isotropic)

        least, most = float(self.y[used].min()), float(self.y[used].max())
        level = least / 2 + most / 2 if level is None else level
        spread = max(most - level, level - least)
        if self.slopes is not None and not spread:
            spread = float(np.abs(self.slopes.values * width[self.slopes.features]).max())
        spread = spread or abs(level) or 1.0
        return Units(centre, width, level, spread, spread**2 if self.noise_known else self.typical_variance)

    def noise_model(self) -> tuple[Scales, NoiseLevels]:
        """What is known of σ, and the kinds of observation whose noise level has to be learned beside it."""
        slopes, features = self.slopes, self.X.shape[1]
        unknown = [] if self.noise_known else [0]
        anchored = self.noise_known and self.variances[self.variances < np.inf].any()
        if slopes is not None:
            if slopes.variances is None:
                unknown += (np.unique(slopes.features) + 1).tolist()
            else:
                anchored = anchored or slopes.variances.any()
        if anchored:
            return Scales(noise=1.0), NoiseLevels(unknown, features, centre=-2.0)
        return Scales(noise=None if unknown else 0.0), NoiseLevels(unknown[1:], features, centre=2.0)

    def rows(self, units: Units, device: Device | None = None) -> Rows:
        """The value rows, then the slopes."""
        points, values = units.points(self.X), (self.y - units.level) / units.spread
        noise = self.noise / units.noise
        if (slopes := self.slopes) is None:
            return Rows.link(Sites(points), values, noise, device)
        factors = units.lengths[slopes.features] / units.spread
        variances = np.ones(len(factors)) if slopes.variances is None else slopes.variances * factors**2
        orders = np.vstack(
            [np.zeros(points.shape, np.intp), np.eye(points.shape[1], dtype=np.intp)[slopes.features]]
        )
        return Rows.link(
            Sites(np.vstack([points, units.points(slopes.points)]), orders),
            np.append(values, slopes.values * factors),
            with_independent(noise, variances),
            device,
        )


def _usual_range(columns: Array) -> tuple[Array, Array]:
    """The least and greatest value in each of (D, N) columns, without those that lie far out."""
    low, high, size = columns.min(axis=1), columns.max(axis=1), columns.shape[1]
    if size >= 8:
        ascending = np.sort(columns, axis=1)
        inner_low, inner_high = ascending[:, 1 + size // 20], ascending[:, -2 - size // 20]
        reach = _FAR_OUT * (inner_high - inner_low)
        for d in np.flatnonzero((reach > 0) & ((low < inner_low - reach) | (high > inner_high + reach))):
            first, end = ascending[d].searchsorted([inner_low[d] - reach[d], inner_high[d] + reach[d]])
            low[d], high[d] = ascending[d, first], ascending[d, end - 1]
    return low, high
