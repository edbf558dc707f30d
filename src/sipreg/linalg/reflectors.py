"""An orthogonal matrix H held as Householder reflectors, and applied by matrix products.

Each panel is I − V T Vᵀ and acts on the rows from its `start` on.
V  (rows, width)   unit lower trapezoidal
T  (width, width)  upper triangular
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from sipreg.arrays import Array, blocks
from sipreg.linalg.basics import add_product, matmul, subtract_symmetrised, symmetric_product

_WIDEST_PANEL = 192


class _Panel(NamedTuple):
    start: int
    vectors: Array
    mixing: Array


class Reflectors:
    """H from LAPACK's packed form, in which reflector j starts at row j + `offset`."""

    def __init__(self, packed: Array, factors: Array, offset: int = 0) -> None:
        self._panels = [
            _panel(columns.start + offset, packed[columns.start + offset :, columns], factors[columns])
            for columns in blocks(len(factors), min(max(len(factors) // 12, 48), _WIDEST_PANEL))
            if len(factors)
        ]

    @classmethod
    def qr(cls, matrix: Array) -> tuple["Reflectors", Array]:
        """H and the triangle R in matrix = H [R; 0]."""
        width = matrix.shape[1]
        if not width:
            return cls(matrix, np.empty(0)), np.empty((0, 0))
        packed, factors, _, _ = lapack.dgeqrf(matrix, lwork=64 * width)
        return cls(packed, factors), np.triu(packed[:width])

    def rotate(self, matrix: Array) -> None:
        """matrix ← Hᵀ matrix."""
        for start, vectors, mixing in self._panels:
            rows = matrix[start:]
            add_product(rows, vectors, matmul(mixing.T, matmul(vectors.T, rows)), -1.0)

    def rotate_back(self, matrix: Array) -> None:
        """matrix ← H matrix."""
        for start, vectors, mixing in reversed(self._panels):
            rows = matrix[start:]
            add_product(rows, vectors, matmul(mixing, matmul(vectors.T, rows)), -1.0)

    def rotate_symmetric(self, upper: Array) -> None:
        """upper ← Hᵀ upper H, in the upper triangle only."""
        for start, vectors, mixing in self._panels:
            padded = np.zeros((len(upper), len(mixing)))
            padded[start:] = vectors
            update = matmul(symmetric_product(upper, padded), mixing)
            add_product(update, padded, matmul(mixing.T, matmul(padded.T, update)), -0.5)
            subtract_symmetrised(upper, padded, update)


def _panel(start: int, packed: Array, factors: Array) -> _Panel:
    """Uses T⁻¹ = diag(1 / factors) + the strict upper triangle of VᵀV, arranged for factors of 0."""
    vectors = np.tril(packed, -1)
    np.fill_diagonal(vectors, 1.0)
    inverse, _ = lapack.dtrtri(factors[:, None] * matmul(vectors.T, vectors), unitdiag=True)
    np.fill_diagonal(inverse, 1.0)
    return _Panel(start, vectors, np.triu(inverse) * factors)
