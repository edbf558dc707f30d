"""The means, and a weighted sum of the variances, as two fixed matrices. Symbols are those of `rotated`.

All of a, k₁ and c are linear in v = (k; p). With weights w on the ratios, Σ w cᵀM⁻¹c is therefore |Uv|² for
one upper triangular U. It costs about 6N³ to find, and then halves the work and the memory traffic of a query.
"""

import numpy as np

from sipreg.arrays import Array
from sipreg.data import Query
from sipreg.linalg import Reduction, matmul, triangular_product, upper_root
from sipreg.solvers.dense.rotated import RotatedSolver


class Triangle:
    """For S = I. `coefficients` (R, N + N₀) give the means from v."""

    def __init__(self, solver: RotatedSolver, coefficients: Array, ratios: Array, weights: Array) -> None:
        assert isinstance(solver.pencil, Reduction)
        self._solver, total, size = solver, float(weights.sum()), len(solver.observations)
        identity = np.eye(size + solver.flat.rank)
        head_weights, head, tail = solver.split(identity[size:], identity[:size])
        partners = 2 * total * head - matmul(solver.head_noise, head_weights, float(weights @ ratios))
        self._thin, self._nodes = np.vstack([coefficients, head_weights, partners / total]), len(ratios)
        self._upper = upper_root(solver.pencil.whiten_sum(ratios, weights / total, tail))

    def moments(self, query: Query) -> tuple[Array, Array]:
        """(R, M) means, and for every ratio the variances that are averaged with the weights."""
        solver, nodes = self._solver, self._nodes
        terms, unbounded = solver.flat.at(query)
        columns = np.concatenate([solver.covariance_with(query), terms.T])
        thin, middle = matmul(self._thin, columns), nodes + terms.shape[1]
        triangular_product(self._upper, columns)
        variances = solver.covariance.diagonal(query.sites) - np.einsum("im,im->m", columns, columns)
        variances -= np.vecdot(thin[nodes:middle].T, thin[middle:].T)
        if unbounded is not None:
            variances[unbounded] = np.inf
        return thin[:nodes], np.maximum(variances, solver.rounding, out=np.empty((nodes, len(variances))))
