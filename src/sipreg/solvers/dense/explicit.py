"""Predictions by plain matrix products, for when there are very many. Symbols are those of `rotated`, with S = I.

v  (N + N₀,)    (k; p), in which a, k₁ and c are all linear
G  (n, N + N₀)  from v to c in the pencil's eigenbasis. It costs about 4N³, and its product runs at full speed
U               upper triangular, with |Uv|² the average of cᵀM⁻¹c over the ratios. It halves that product
"""

from functools import cached_property

import numpy as np

from sipreg.arrays import Array, Mask
from sipreg.data import Query
from sipreg.linalg import Reduction, column_products, matmul, triangular_product, upper_root
from sipreg.solvers.dense.rotated import RotatedSolver


class Explicit:
    def __init__(self, solver: RotatedSolver, coefficients: Array, ratios: Array) -> None:
        """`coefficients` (R, N + N₀) give the means from v."""
        assert isinstance(solver.pencil, Reduction)
        self._solver, self._pencil, self._ratios = solver, solver.pencil, ratios
        self._precisions = 1 / solver.pencil.eigenvalues(ratios)
        self._thin = np.vstack([coefficients, *self._head_maps()])
        self._triangle: tuple[bytes, Array, Array] | None = None

    def moments(self, query: Query) -> tuple[Array, Array]:
        columns, unbounded = self._columns(query)
        contrasts = matmul(self._contrasts, columns)
        explained = matmul(self._precisions, np.square(contrasts, out=contrasts))
        return self._complete(query, matmul(self._thin, columns), self._ratios[:, None], explained, unbounded)

    def averaged_moments(self, query: Query, weights: Array) -> tuple[Array, Array]:
        if (known := self._triangle) is None or known[0] != weights.tobytes():
            shares = weights[None] / weights.sum()
            upper = upper_root(np.sqrt(matmul(shares, self._precisions)).T * self._find_contrasts())
            self._triangle = known = (
                weights.tobytes(),
                upper,
                np.full((len(weights), 1), shares @ self._ratios),
            )
        _, upper, ratios = known
        columns, unbounded = self._columns(query)
        thin = matmul(self._thin, columns)
        triangular_product(upper, columns)
        return self._complete(query, thin, ratios, column_products(columns, columns), unbounded)

    def _columns(self, query: Query) -> tuple[Array, Mask | None]:
        terms, unbounded = self._solver.flat.at(query)
        return np.concatenate([self._solver.covariance_with(query), terms.T]), unbounded

    def _complete(
        self, query: Query, thin: Array, ratios: Array, explained: Array, unbounded: Mask | None
    ) -> tuple[Array, Array]:
        head_weights, head = thin[len(ratios) :].reshape(2, self._solver.flat.rank, thin.shape[1])
        return thin[: len(ratios)], self._solver.variances(
            query, ratios, head_weights, head, explained, unbounded
        )

    @cached_property
    def _contrasts(self) -> Array:
        return self._find_contrasts()

    def _find_contrasts(self) -> Array:
        """G, with the rows of least eigenvalue first."""
        size = len(self._solver.observations)
        identity = np.eye(size + self._solver.flat.rank)
        return self._pencil.in_eigenbasis(self._solver.split(identity[size:], identity[:size])[2])

    def _head_maps(self) -> tuple[Array, Array]:
        """From v to a, and to k₁ − K₁₁a/2."""
        solver, rank = self._solver, self._solver.flat.rank
        from_rows = solver.rotate_back(np.eye(rank), np.zeros((solver.dof, rank))).T
        return (
            np.hstack([np.zeros_like(from_rows), solver.flat_inverse.T]),
            np.hstack([from_rows, -solver.head_signal @ solver.flat_inverse.T / 2]),
        )
