"""Dense linear algebra.

NumPy and SciPy each bring a BLAS with its own threads, and alternating between the two is several times
slower than using either. So every large product goes through SciPy's, by way of this package.
"""

from sipreg.linalg.basics import add_product, matmul, require_memory, semidefinite_root, squared_distances
from sipreg.linalg.pencils import Pencil, reduce_pencil
from sipreg.linalg.reflectors import Reflectors

__all__ = [
    "Pencil",
    "Reflectors",
    "add_product",
    "matmul",
    "reduce_pencil",
    "require_memory",
    "semidefinite_root",
    "squared_distances",
]
