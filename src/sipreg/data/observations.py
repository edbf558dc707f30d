"""From a user's rows to one observation for each distinct site.

Rows at one site merge into their weighted mean. What they say beyond it is pure noise, kept as `Repeats`.
S is the noise's shape: the noise covariance is σ²S.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sipreg.arrays import Array, Indices, Mask
from sipreg.data import ties
from sipreg.data.extent import Extent
from sipreg.data.sites import Sites
from sipreg.errors import RowError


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

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def extent(self) -> Extent:
        return Extent(self.sites.points)

    @cached_property
    def spread(self) -> float:
        """The variance of the values, with little weight on those that are far noisier than most."""
        variances = self.noise if self.noise.ndim == 1 else self.noise.diagonal()
        typical = np.median(variances)
        weights = (typical / (variances + typical) if typical else variances == 0) * self.sites.is_value
        deviations = self.values - weights @ self.values / (weights.sum() or 1.0)
        return float(weights @ deviations**2 / (weights.sum() or 1.0)) or 1.0

    def rescaled(self, factors: Array) -> "Observations":
        """With each site's noise variance multiplied by its factor."""
        repeats = self.repeats
        if repeats.dof:
            log_det = repeats.log_det + float(repeats.counts @ np.log(factors))
            repeats = Repeats(repeats.counts, repeats.squares / factors, log_det)
        noise = self.noise * (factors if self.noise.ndim == 1 else np.sqrt(np.outer(factors, factors)))
        return Observations(self.sites, self.values, noise, repeats)

    def sample(self, count: int) -> "Observations":
        """At most `count` sites, spread evenly over the ranks of the values whatever the order of the rows."""
        if count >= len(self):
            return self
        return self.subset(self._by_rank[((np.arange(count) + 0.5) * len(self) / count).astype(np.intp)])

    @cached_property
    def _by_rank(self) -> Indices:
        return np.lexsort((np.square(self.sites.points).sum(axis=1), self.values))

    def subset(self, index: Indices) -> "Observations":
        """Its likelihood is right up to a constant."""
        noise = self.noise[index] if self.noise.ndim == 1 else self.noise[np.ix_(index, index)]
        repeats = Repeats(self.repeats.counts[index], self.repeats.squares[index])
        return Observations(self.sites[index], self.values[index], noise, repeats)


@dataclass(frozen=True)
class Rows:
    """Rows as given: they may be tied, copied, or of infinite variance (weight 0)."""

    sites: Sites
    values: Array
    noise: Array
    site: Indices
    """Each row's site among the observations, or −1 if its weight is 0."""
    original: Indices
    """The row that stands for each: itself, unless it is a copy."""

    @classmethod
    def link(cls, sites: Sites, values: Array, noise: Array) -> "Rows":
        """Find the ties and copies. Rows with correlated errors are all kept apart."""
        site, original = np.arange(len(values)), np.arange(len(values))
        if noise.ndim == 1:
            used = np.flatnonzero(noise < np.inf)
            site[:] = -1
            site[used] = ties.site_labels(sites[used])
            if site.max(initial=-1) + 1 < len(used):
                original[used] = used[ties.originals(site[used], values[used], noise[used])]
                _refuse_conflicts(site, sites.points, values, np.flatnonzero(noise == 0))
        return cls(sites, values, noise, site, original)

    def __len__(self) -> int:
        return len(self.values)

    def none(self) -> "Rows":
        """Rows of the same kind, but none of them."""
        return Rows.link(self.sites[:0], self.values[:0], self.noise[:0])

    @property
    def variances(self) -> Array:
        return self.noise if self.noise.ndim == 1 else self.noise.diagonal()

    @cached_property
    def counted(self) -> Mask:
        """Rows that are neither copies nor of weight 0."""
        return (self.site >= 0) & (self.original == np.arange(len(self)))

    @cached_property
    def precisions(self) -> Array:
        """1/S for the counted rows that are noisy, and 0 for the others."""
        return np.divide(
            1.0, self.variances, out=np.zeros(len(self)), where=self.counted & (self.variances > 0)
        )

    @cached_property
    def shares(self) -> Array:
        """Each row's weight in its site's mean. Exact rows take all of it."""
        exact = self.counted & (self.variances == 0)
        weights = np.where(self.sum_by_site(exact)[self.site] > 0, exact, self.precisions)
        return weights / self.sum_by_site(weights)[self.site]

    def sum_by_site(self, terms: Array | Mask) -> Array:
        return np.bincount(self.site[self.counted], terms[self.counted]).astype(float)

    @cached_property
    def merged(self) -> Observations:
        if self.site.max(initial=-1) + 1 == len(self):
            return Observations(self.sites, self.values, self.noise, Repeats.none(len(self)))
        noisy = self.precisions > 0
        values = self.sum_by_site(self.shares * self.values)
        variances = self.sum_by_site(self.shares**2 * np.where(noisy, self.noise, 0))
        first_rows = np.unique(self.site, return_index=True)[1][-len(values) :]
        counts = self.sum_by_site(noisy) - (variances > 0)
        deviations = (self.values - values[self.site]) * (self.shares < 1)
        log_det = np.log(self.noise[noisy]).sum() - np.log(variances[variances > 0]).sum()
        repeats = Repeats(counts, self.sum_by_site(self.precisions * deviations**2), float(log_det))
        return Observations(self.sites[first_rows], values, variances, repeats)


def _refuse_conflicts(site: Indices, points: Array, values: Array, exact: Indices) -> None:
    """Exact rows at one site must agree, up to what a rough function does between their points."""
    _, first, inverse = np.unique(site[exact], return_index=True, return_inverse=True)
    leader = exact[first][inverse]
    gaps = np.abs(points[exact] - points[leader]).max(axis=1, initial=0)
    conflicts = np.abs(values[exact] - values[leader]) > np.ptp(values) * (
        ties.RESOLUTION + 3 * np.sqrt(gaps)
    )
    if conflicts.any():
        raise RowError(
            "Exact values conflict: rows {rows} have the same features but different targets. "
            "Allow for noise, or keep one of them.",
            exact[leader == leader[conflicts][0]],
        )
