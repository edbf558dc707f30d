"""All that the low-rank solver needs to know of the rows. It adds up over any partition of them.

With every row divided by its noise's standard deviation:
Φ  (k, N)       the knots' features
B  (N, N₀ + 1)  the weights of the pins, which span the flat terms, and then the values less an offset
The offset is a flat fit, so that q is not a difference of large numbers.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import solve

from sipreg import progress
from sipreg.arrays import Array
from sipreg.covariances import Covariance
from sipreg.data import Observations, Query, Sites
from sipreg.data.observations import Repeats
from sipreg.linalg import add_gram, add_product, matmul
from sipreg.solvers.flat import FlatTerms
from sipreg.solvers.knots import Knots


@dataclass(frozen=True)
class Sums:
    gram: Array
    """ΦΦᵀ, in the upper triangle."""
    cross: Array
    """ΦB"""
    corner: Array
    """BᵀB"""
    rows: int
    log_det: float
    """Of S."""
    offset: Array
    """(N₀,): its values at the pins."""

    @classmethod
    def total(cls, *parts: "Sums") -> "Sums":
        names = ("gram", "cross", "corner", "rows", "log_det")
        totals: dict[str, Any] = {name: sum(getattr(part, name) for part in parts) for name in names}
        return replace(parts[0], **totals)


class Summation:
    """A basis and an offset, from observations that need only be a sample."""

    def __init__(
        self, covariance: Covariance, observations: Observations, knots: Sites, *, pivot: bool
    ) -> None:
        self.flat = FlatTerms(covariance, observations.sites)
        self.knots = Knots(covariance, self.flat, knots, len(knots) if pivot else None, observations.device)
        weighted, flat = self.flat.at_data.T / observations.noise, self.flat.at_data
        coefficients = (
            solve(matmul(weighted, flat), weighted @ observations.values) if self.flat.rank else np.empty(0)
        )
        self._offset = self.knots.pin_terms @ coefficients

    def over(self, observations: Observations, repeats: Repeats) -> Sums:
        """The `repeats` count as rows that are all noise."""
        size, count, rank = len(observations), self.knots.count, self.flat.rank
        gram, cross = np.zeros((count, count)), np.zeros((count, rank + 1))
        corner = np.zeros((rank + 1, rank + 1))
        for rows in self.knots.blocks(size) if size else ():
            query, scales = Query(observations.sites[rows]), observations.noise[rows] ** -0.5
            features, pin_weights, _ = self.knots.features(query, self.flat.at(query)[0])
            features *= scales
            residuals = observations.values[rows] - np.einsum("p,pn->n", self._offset, pin_weights)
            beside = np.vstack([pin_weights, residuals]) * scales
            add_gram(gram, features)
            add_product(cross, features, beside.T)
            add_product(corner, beside, beside.T)
            progress.report("solving", rows.stop, size)
        corner[-1, -1] += repeats.sum_of_squares
        log_det = float(np.log(observations.noise).sum()) + repeats.log_det
        return Sums(gram, cross, corner, size + repeats.dof, log_det, self._offset)
