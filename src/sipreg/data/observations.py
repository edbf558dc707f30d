"""One observation for each distinct site.

Rows at one site merge into their weighted mean. What they say beyond it is pure noise, kept as `Repeats`.
S is the noise's shape: the noise covariance is σ²S.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sipreg.arrays import Array, Indices
from sipreg.data.extent import Extent
from sipreg.data.noise import noise_among, scaled_noise, variances_of
from sipreg.data.sites import Sites
from sipreg.data.ties import dominant_value
from sipreg.linalg import Device

_ROWS_TO_SEE_COARSENESS = 5000


@dataclass(frozen=True)
class Repeats:
    """The deviations of rows from their sites' means."""

    counts: Array
    """(N,) their degrees of freedom at each site."""
    squares: Array
    """(N,) their sum of squares at each site, over S."""
    log_det: float = 0.0

    @classmethod
    def none(cls, sites: int) -> "Repeats":
        return cls(np.zeros(sites), np.zeros(sites))

    @cached_property
    def dof(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def sum_of_squares(self) -> float:
        return float(self.squares.sum())


@dataclass(frozen=True)
class Observations:
    sites: Sites
    values: Array
    noise: Array
    """S, as (N,) variances or an (N, N) covariance. A variance of 0 marks an exact value."""
    repeats: Repeats
    device: Device | None = None
    """Where the large matrices of a fit to them live, if not on the host."""

    @classmethod
    def unrepeated(
        cls, sites: Sites, values: Array, noise: Array, device: Device | None = None
    ) -> "Observations":
        return cls(sites, values, noise, Repeats.none(len(values)), device)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def extent(self) -> Extent:
        return Extent(self.sites.points)

    @cached_property
    def spread(self) -> float:
        """The variance of the values, with little weight on those that are far noisier than most."""
        variances = variances_of(self.noise)
        typical = np.median(variances)
        weights = (typical / (variances + typical) if typical else variances == 0) * self.sites.is_value
        deviations = self.values - weights @ self.values / (weights.sum() or 1.0)
        return float(weights @ deviations**2 / (weights.sum() or 1.0)) or 1.0

    @cached_property
    def coarse(self) -> bool:
        """Whether many rows share one value. A variance that may vary would shrink to nothing around them."""
        return dominant_value(self.values[:: 1 + len(self) // _ROWS_TO_SEE_COARSENESS]) is not None

    def rescaled(self, factors: Array) -> "Observations":
        """With each site's noise variance multiplied by its factor."""
        repeats = self.repeats
        if repeats.dof:
            log_det = repeats.log_det + float(repeats.counts @ np.log(factors))
            repeats = Repeats(repeats.counts, repeats.squares / factors, log_det)
        return replace(self, noise=scaled_noise(self.noise, factors), repeats=repeats)

    def sample(self, count: int) -> "Observations":
        """At most `count` sites, spread evenly over the sizes of the values whatever the order of the rows."""
        return self if count >= len(self) else self.subset(self.sample_rows(count))

    def sample_rows(self, count: int) -> Indices:
        count = min(count, len(self))
        return self._by_rank[((np.arange(count) + 0.5) * len(self) / count).astype(np.intp)]

    @cached_property
    def _by_rank(self) -> Indices:
        """The key does not change with the target's sign, the columns' order or rounding, and seldom ties."""
        points = self.sites.points
        places = np.einsum("nd,d->n", (points + 1) ** 2, 1 + points.std(axis=0))
        return np.round(self.values**2 + 1e-3 * places, 10).argsort(kind="stable")

    @cached_property
    def ascending(self) -> tuple[Array, Array, Array]:
        """The first feature, the values and the variances, in that feature's order."""
        order, uniform = self.sites.ascending, self.noise.min() == self.noise.max()
        return (
            self.sites.points[:, 0][order],
            self.values[order],
            self.noise if uniform else self.noise[order],
        )

    def joined(self, others: "Observations") -> "Observations":
        """With further values, of independent errors. They are not merged with any that share their site."""
        orders = self.sites.orders
        sites = Sites(
            np.vstack([self.sites.points, others.sites.points]),
            None if orders is None else np.pad(orders, ((0, len(others)), (0, 0))),
        )
        counts, squares = (
            np.append(own, np.zeros(len(others))) for own in (self.repeats.counts, self.repeats.squares)
        )
        return Observations(
            sites,
            np.append(self.values, others.values),
            np.append(self.noise, others.noise),
            Repeats(counts, squares, self.repeats.log_det),
            self.device,
        )

    def subset(self, index: Indices) -> "Observations":
        """Its likelihood is right up to a constant."""
        noise = noise_among(self.noise, index)
        repeats = Repeats(self.repeats.counts[index], self.repeats.squares[index])
        return Observations(self.sites[index], self.values[index], noise, repeats, self.device)
