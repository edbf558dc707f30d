"""The flat terms that the data determine.

Collinear, constant or two-valued features make the terms dependent. Only an independent set of
combinations is kept, and a query that involves any other has no bound under the flat prior.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from sipreg.arrays import EPSILON, Array, Mask
from sipreg.covariances import Covariance
from sipreg.data import Query, Sites
from sipreg.linalg import matmul

_RANK_TOLERANCE = 3e-7  # Features that are dependent up to float32 rounding are dependent.
_SPAN_TOLERANCE = 1e-7


class FlatTerms:
    at_data: Array
    """(N, N₀): P, with independent columns."""

    def __init__(self, covariance: Covariance, sites: Sites) -> None:
        self._covariance = covariance
        self.at_data = terms = covariance.flat(sites)
        self._kept: Array | None = None
        if terms.shape[1]:
            norms = np.sqrt(np.einsum("ij,ij->j", terms, terms))
            norms[norms == 0] = 1.0
            few = len(terms) < terms.shape[1]
            _, strengths, directions, _ = lapack.dgesdd(terms / norms, full_matrices=few)
            rank = np.count_nonzero(strengths > _RANK_TOLERANCE * strengths[0])
            if rank < terms.shape[1]:
                directions /= norms
                self._kept, self._lost = directions[:rank].T, directions[rank:].T
                self._lost /= np.linalg.norm(self._lost, axis=0)
                self._tolerance = _SPAN_TOLERANCE + 10 * np.abs(matmul(terms, self._lost)).max(axis=0)
                self.at_data = matmul(terms, self._kept)

    @property
    def rank(self) -> int:
        return self.at_data.shape[1]

    @property
    def dependent(self) -> bool:
        return self._kept is not None

    def at(self, query: Query) -> tuple[Array, Mask | None]:
        """(M, N₀) the kept terms, and which quantities have no bound, if any can lack one."""
        terms = self._covariance.flat(query.sites)
        if query.weights is not None:
            terms = matmul(query.weights, terms)
        if self._kept is None:
            return terms, None
        sizes = np.abs(terms).max(axis=1)
        if query.weights is not None:
            sizes = np.maximum(sizes, np.abs(query.weights).sum(axis=1))
        unbounded = np.abs(matmul(terms, self._lost)) > sizes[:, None] * self._tolerance
        return matmul(terms, self._kept), unbounded.any(axis=1)


def is_rounding(residual_squares: Any, squares: Any) -> bool:
    """Whether a fit is exact, from the sums of squares of its residuals and of the values."""
    return bool(residual_squares <= (100 * EPSILON) ** 2 * squares)
