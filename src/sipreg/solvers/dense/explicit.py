"""Predictions by plain matrix products, for when there are very many. Symbols are those of `rotated`, with S = I.

v  (N + N₀,)    (k; p), in which a, k₁ and c are all linear
G  (n, N + N₀)  from v to c in the pencil's eigenbasis. It costs about 4N³, and its product runs at full speed
U               upper triangular, with |Uv|² the average of cᵀM⁻¹c over the ratios. It halves that product
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array, Indices, Mask
from sipreg.data import Query
from sipreg.linalg import Reduction, column_products, matmul, triangular_product, upper_root
from sipreg.solvers.dense.rotated import RotatedSolver

_WIDEST_PLAIN_RANGE = 1e4  # Of the sizes of U's rows. Beyond it a precise fit's small variances would drown.


class _Triangle(NamedTuple):
    key: bytes
    """The weights that it averages with."""
    upper: Array
    order: Indices | slice
    """Of v."""
    ratios: Array
    """(R, 1): their average."""


class Explicit:
    def __init__(self, solver: RotatedSolver, coefficients: Array, ratios: Array) -> None:
        """`coefficients` (R, N + N₀) give the means from v."""
        assert isinstance(solver.pencil, Reduction)
        self._solver, self._pencil, self._ratios = solver, solver.pencil, ratios
        self._precisions = 1 / solver.pencil.eigenvalues(ratios)
        self._thin = np.vstack([coefficients, *self._head_maps()])
        self._triangle: _Triangle | None = None

    def moments(self, query: Query) -> tuple[Array, Array]:
        columns, unbounded = self._columns(query)
        contrasts = matmul(self._contrasts, columns)
        explained = matmul(self._precisions, np.square(contrasts, out=contrasts))
        return self._complete(query, matmul(self._thin, columns), self._ratios[:, None], explained, unbounded)

    def averaged_moments(self, query: Query, weights: Array) -> tuple[Array, Array]:
        if (triangle := self._triangle) is None or triangle.key != weights.tobytes():
            self._triangle = triangle = self._find_triangle(weights)
        columns, unbounded = self._columns(query)
        thin, columns = matmul(self._thin, columns), columns[triangle.order]
        triangular_product(triangle.upper, columns)
        return self._complete(query, thin, triangle.ratios, column_products(columns, columns), unbounded)

    def _find_triangle(self, weights: Array) -> _Triangle:
        shares = weights / weights.sum()
        scales = np.sqrt(np.einsum("r,rn->n", shares, self._precisions))
        descending = np.argsort(-scales)
        rows = self._find_contrasts()[descending]
        rows *= scales[descending, None]
        upper, order = upper_root(rows, graded=scales.max() > _WIDEST_PLAIN_RANGE * scales.min())
        return _Triangle(weights.tobytes(), upper, order, np.full((len(shares), 1), shares @ self._ratios))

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
        """G"""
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
