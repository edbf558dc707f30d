"""Dense linear algebra, on the host or on a device.

NumPy and SciPy each bring a BLAS with its own threads, and alternating between the two is several times
slower than using either. So every large product goes through SciPy's, by way of this package.
"""

from sipreg.linalg.basics import (
    add_gram,
    add_product,
    column_products,
    diagonalise,
    has_memory,
    matmul,
    orthonormal_basis,
    pivoted_cholesky,
    require_memory,
    semidefinite_root,
    solve_lower,
    squared_distances,
    triangular_product,
    upper_root,
)
from sipreg.linalg.bordered import BorderedPencil
from sipreg.linalg.cholesky import Cholesky
from sipreg.linalg.device_array import beside
from sipreg.linalg.devices import Device, building_on, device_of, open_device, placed, zeros
from sipreg.linalg.factored import FactoredPencil, make_room, spare_elements
from sipreg.linalg.pencils import Pencil, Reduction, RotatedPencil, reduce_pencil
from sipreg.linalg.reflectors import Reflectors
from sipreg.linalg.strips import factorise

__all__ = [
    "BorderedPencil",
    "Cholesky",
    "Device",
    "FactoredPencil",
    "Pencil",
    "Reduction",
    "Reflectors",
    "RotatedPencil",
    "add_gram",
    "add_product",
    "beside",
    "building_on",
    "column_products",
    "device_of",
    "diagonalise",
    "factorise",
    "has_memory",
    "make_room",
    "matmul",
    "open_device",
    "orthonormal_basis",
    "pivoted_cholesky",
    "placed",
    "reduce_pencil",
    "require_memory",
    "semidefinite_root",
    "solve_lower",
    "spare_elements",
    "squared_distances",
    "triangular_product",
    "upper_root",
    "zeros",
]
