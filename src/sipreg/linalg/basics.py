"""Products, roots and distances of row-major matrices."""

import numpy as np
import psutil
from scipy.linalg import blas, lapack
from scipy.spatial.distance import cdist

from sipreg.arrays import Array, Indices

_ALWAYS_AVAILABLE_BYTES = 2**27


def _column_major(matrix: Array) -> tuple[Array, bool]:
    """The transpose of `matrix` as BLAS wants it, without a copy: an array and whether to flip it."""
    return (matrix, True) if matrix.flags.f_contiguous else (matrix.T, False)


def matmul(left: Array, right: Array, factor: float = 1.0) -> Array:
    """factor · left @ right, for two matrices."""
    (first, flip_first), (second, flip_second) = _column_major(right), _column_major(left)
    return blas.dgemm(factor, first, second, trans_a=flip_first, trans_b=flip_second).T


def add_product(target: Array, left: Array, right: Array, factor: float = 1.0) -> None:
    """target += factor · left @ right, in place. `target` is C-contiguous."""
    assert target.flags.c_contiguous
    if target.size and len(right):
        (first, flip_first), (second, flip_second) = _column_major(right), _column_major(left)
        blas.dgemm(factor, first, second, 1.0, target.T, flip_first, flip_second, overwrite_c=True)


def add_gram(upper: Array, rows: Array) -> None:
    """upper += rows @ rowsᵀ, in place and in the upper triangle only."""
    if rows.size:
        blas.dsyrk(1.0, rows.T, 1.0, upper.T, trans=True, lower=True, overwrite_c=True)


def solve_lower(lower: Array, columns: Array) -> None:
    """columns ← lower⁻¹ columns, in place."""
    if columns.size:
        blas.dtrsm(1.0, lower, columns.T, side=True, lower=True, trans_a=True, overwrite_b=True)


def pivoted_cholesky(matrix: Array, most: int, tolerance: float) -> tuple[Indices, Array]:
    """At most `most` pivots, while they exceed `tolerance`, and the factor among them. Overwrites `matrix`."""
    factor, pivots, rank, _ = lapack.dpstrf(matrix.T, tolerance, lower=True, overwrite_a=True)
    rank = min(rank, most) if factor[0, 0] ** 2 > tolerance else 0
    return pivots[:rank].astype(np.intp) - 1, np.asfortranarray(factor[:rank, :rank])


def orthonormal_basis(columns: Array) -> Array:
    """Of the span of independent columns."""
    if columns.shape[1] <= 1:
        return columns / np.sqrt(np.square(columns).sum())
    return lapack.dorgqr(*lapack.dgeqrf(columns)[:2])[0]


def semidefinite_root(covariance: Array) -> Array:
    """R with R Rᵀ = covariance up to rounding, with as many columns as its numerical rank."""
    factor, pivots, rank, _ = lapack.dpstrf(covariance.T, lower=True)
    return np.tril(factor[:, :rank])[np.argsort(pivots)]


def squared_distances(first: Array, second: Array, *, exact: bool) -> Array:
    """Squared distances between rows. Unless `exact`, each is only good to ε times the points' norms."""
    if exact:
        return cdist(first, second, "sqeuclidean")
    left, right = (np.ones((len(points), points.shape[1] + 2)) for points in (first, second))
    left[:, 2:], right[:, 2:] = first, -2 * second
    left[:, 0], right[:, 1] = np.einsum("ij,ij->i", first, first), np.einsum("ij,ij->i", second, second)
    distances = matmul(left, right.T)
    return np.abs(distances, out=distances)


def require_memory(elements: float, task: str, advice: str) -> None:
    """Refuse `task` at once if its float64 `elements` do not fit in the memory that is free."""
    needed = 8 * elements
    if needed > _ALWAYS_AVAILABLE_BYTES and needed > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"{task} needs {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {advice}"
        )
