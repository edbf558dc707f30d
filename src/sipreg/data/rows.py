"""A user's rows, and how they merge into one observation for each distinct site."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sipreg.arrays import Array, Indices, Mask
from sipreg.data import ties
from sipreg.data.noise import variances_of
from sipreg.data.observations import Observations, Repeats
from sipreg.data.sites import Sites
from sipreg.errors import RowError
from sipreg.linalg import Device


@dataclass(frozen=True)
class Rows:
    """Rows as given: they may be tied, copied, or of infinite variance (weight 0)."""

    sites: Sites
    values: Array
    noise: Array
    tied: Indices
    """The rows that share their site with others, ascending. In a large table they are often very few."""
    leaders: Indices
    """For each of those, the first row at its site."""
    originals: Indices
    """For each of those, the row that stands for it: itself, unless it is a copy."""
    device: Device | None = None

    @classmethod
    def link(cls, sites: Sites, values: Array, noise: Array, device: Device | None = None) -> "Rows":
        """Find the ties and copies. Rows with correlated errors are all kept apart."""
        tied = leaders = originals = np.empty(0, np.intp)
        if noise.ndim == 1 and noise.max(initial=0) < np.inf:
            tied, leaders = ties.find(sites)
        elif noise.ndim == 1:
            used = np.flatnonzero(noise < np.inf)
            tied, leaders = (used[rows] for rows in ties.find(sites[used]))
        if len(tied):
            originals = tied[ties.originals(leaders, values[tied], noise[tied], values, noise)]
            _refuse_conflicts(sites.points, values, tied[noise[tied] == 0], leaders[noise[tied] == 0])
        return cls(sites, values, noise, tied, leaders, originals, device)

    def __len__(self) -> int:
        return len(self.values)

    def none(self) -> "Rows":
        """Rows of the same kind, but none of them."""
        return Rows.link(self.sites[:0], self.values[:0], self.noise[:0], self.device)

    @property
    def variances(self) -> Array:
        return variances_of(self.noise)

    @cached_property
    def site(self) -> Indices:
        """Each row's site among the observations, or −1 if its weight is 0."""
        site = np.where(self._leads, self._leads.cumsum() - 1, -1)
        site[self.tied] = site[self.leaders]
        return site

    @cached_property
    def original(self) -> Indices:
        """The row that stands for each."""
        original = np.arange(len(self))
        original[self.tied] = self.originals
        return original

    @cached_property
    def counted(self) -> Mask:
        """Rows that are neither copies nor of weight 0."""
        counted = self.variances < np.inf
        counted[self.tied] = self.originals == self.tied
        return counted

    @cached_property
    def precisions(self) -> Array:
        """For the tied rows: 1/S if they are counted and noisy, and otherwise 0."""
        variances, counted = self.variances[self.tied], self.originals == self.tied
        return np.divide(1.0, variances, out=np.zeros(len(variances)), where=counted & (variances > 0))

    @cached_property
    def shares(self) -> Array:
        """For the tied rows: the weight in their site's mean. Exact rows take all of it."""
        exact = (self.originals == self.tied) & (self.variances[self.tied] == 0)
        weights = np.where(self._sum(exact)[self._group] > 0, exact, self.precisions)
        return weights / self._sum(weights)[self._group]

    @cached_property
    def merged(self) -> Observations:
        if self._leads.all():
            return Observations.unrepeated(self.sites, self.values, self.noise, self.device)
        values, variances = self.values[self._leads], self.noise[self._leads]
        counts, squares = np.zeros((2, len(values)))
        firsts, tied, noisy = np.unique(self.leaders), self.tied, self.precisions > 0
        at = firsts - np.flatnonzero(~self._leads).searchsorted(firsts)
        values[at] = means = self._sum(self.shares * self.values[tied])
        variances[at] = merged = self._sum(self.shares**2 * self.noise[tied])
        counts[at] = self._sum(noisy) - (merged > 0)
        deviations = (self.values[tied] - means[self._group]) * (self.shares < 1)
        squares[at] = self._sum(self.precisions * deviations**2)
        log_det = np.log(self.noise[tied][noisy]).sum() - np.log(merged[merged > 0]).sum()
        repeats = Repeats(counts, squares, float(log_det))
        return Observations(self.sites.without(~self._leads), values, variances, repeats, self.device)

    @cached_property
    def _leads(self) -> Mask:
        leads = self.variances < np.inf
        leads[self.tied] = self.leaders == self.tied
        return leads

    @cached_property
    def _group(self) -> Indices:
        return np.unique(self.leaders, return_inverse=True)[1]

    def _sum(self, terms: Array | Mask) -> Array:
        """Over the tied rows of each site."""
        return np.bincount(self._group, terms).astype(float)


def _refuse_conflicts(points: Array, values: Array, exact: Indices, site: Indices) -> None:
    """Exact rows at one site must agree, up to what a rough function does between their points."""
    if not len(exact):
        return
    _, first, inverse = np.unique(site, return_index=True, return_inverse=True)
    leader = exact[first][inverse]
    gaps = np.abs(points[exact] - points[leader]).max(axis=1)
    allowed = np.ptp(values) * (ties.RESOLUTION + 3 * np.sqrt(gaps))
    if (conflicts := np.abs(values[exact] - values[leader]) > allowed).any():
        raise RowError(
            "Exact values conflict: rows {rows} have the same features but different targets. "
            "Allow for noise, or keep one of them.",
            exact[leader == leader[conflicts][0]],
        )
