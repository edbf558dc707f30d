"""Dense linear algebra.

NumPy and SciPy each bring a BLAS with its own threads, and alternating between the two is several times
slower than using either. So every large product goes through SciPy's, by way of this package.
"""

from sipreg.linalg.basics import (
    add_gram,
    add_product,
    matmul,
    orthonormal_basis,
    pivoted_cholesky,
    require_memory,
    semidefinite_root,
    solve_lower,
    squared_distances,
)
from sipreg.linalg.bordered import BorderedPencil
from sipreg.linalg.cholesky import Cholesky
from sipreg.linalg.pencils import Pencil, Reduction, reduce_pencil
from sipreg.linalg.reflectors import Reflectors

__all__ = [
    "BorderedPencil",
    "Cholesky",
    "Pencil",
    "Reduction",
    "Reflectors",
    "add_gram",
    "add_product",
    "matmul",
    "orthonormal_basis",
    "pivoted_cholesky",
    "reduce_pencil",
    "require_memory",
    "semidefinite_root",
    "solve_lower",
    "squared_distances",
]
