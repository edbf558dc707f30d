"""A Cholesky factorisation Σ = L Lᵀ, applied to vectors that are held as rows."""

import numpy as np
from scipy.linalg import blas, lapack

from sipreg.arrays import Array


class Cholesky:
    """Overwrites `matrix`, and reads only its upper triangle."""

    def __init__(self, matrix: Array) -> None:
        self._lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        self.definite = not failed

    @property
    def log_det(self) -> float:
        return 2 * float(np.log(self._lower.diagonal()).sum())

    def whiten(self, rows: Array) -> Array:
        """L⁻¹ times each row."""
        return blas.dtrsm(1.0, self._lower, rows.T, lower=True).T if rows.size else rows

    def unwhiten(self, rows: Array) -> Array:
        """L⁻ᵀ times each row."""
        return blas.dtrsm(1.0, self._lower, rows.T, lower=True, trans_a=True).T

    def solve(self, rows: Array) -> Array:
        """Σ⁻¹ times each row."""
        return lapack.dpotrs(self._lower, rows.T, lower=True)[0].T if rows.size else rows

    def inverse(self, factor: float = 1.0) -> Array:
        """factor · Σ⁻¹."""
        upper = lapack.dpotri(self._lower, lower=True)[0].T
        upper *= factor
        np.einsum("ii->i", upper)[:] /= 2
        return np.add(upper, upper.T, order="C")
