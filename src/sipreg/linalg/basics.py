"""Products, roots and distances of row-major matrices, on the host or on a device."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import psutil
from scipy.linalg import blas, lapack
from scipy.spatial.distance import cdist

from sipreg.arrays import Array, Indices, blocks
from sipreg.linalg.device_array import DeviceArray, beside, namespace, wrap
from sipreg.linalg.devices import Device, placed, zeros

_ALWAYS_AVAILABLE_BYTES = 2**27
_FEWEST_FOR_VECTOR = 500  # A matrix product first copies its factors, which one column does not repay.
_POWER_STEPS = 10
_QR_PANEL = 64
_STRIP_ROWS = 2048  # Enough for a GPU's products to reach full speed.
_MOST_SOLVED_COLUMNS = 2**18  # Some versions of cuBLAS fail beyond 524,280.


def _column_major(matrix: Array) -> tuple[Array, bool]:
    """The transpose of `matrix` as BLAS wants it, without a copy: an array and whether to flip it."""
    return (matrix, True) if matrix.flags.f_contiguous else (matrix.T, False)


def matmul(left: Array, right: Array, factor: float = 1.0) -> Array:
    """factor · left @ right, for two matrices. It is on a device if both are."""
    if isinstance(left, DeviceArray) or isinstance(right, DeviceArray):
        product = left @ right
        return product if factor == 1 else np.multiply(product, factor, out=product)
    (first, flip_first), (second, flip_second) = _column_major(right), _column_major(left)
    if right.shape[1] == 1 and left.size > _FEWEST_FOR_VECTOR:
        return blas.dgemv(factor, second, right[:, 0], trans=not flip_second)[:, None]
    return blas.dgemm(factor, first, second, trans_a=flip_first, trans_b=flip_second).T


def add_product(target: Array, left: Array, right: Array, factor: float = 1.0) -> None:
    """target += factor · left @ right, in place. On the host, `target` is C-contiguous."""
    if isinstance(target, DeviceArray):
        if len(target) and len(right):
            target.tensor.addmm_(target.operand(left), target.operand(right), alpha=float(factor))
    elif isinstance(left, DeviceArray) or isinstance(right, DeviceArray):
        target += np.asarray(matmul(left, right, factor))
    elif target.size and len(right):
        assert target.flags.c_contiguous
        (first, flip_first), (second, flip_second) = _column_major(right), _column_major(left)
        if right.shape[1] == 1 and left.size > _FEWEST_FOR_VECTOR:
            blas.dgemv(
                factor, second, right[:, 0], 1.0, target[:, 0], trans=not flip_second, overwrite_y=True
            )
        else:
            blas.dgemm(factor, first, second, 1.0, target.T, flip_first, flip_second, overwrite_c=True)


def column_products(first: Array, second: Array) -> Array:
    """The dot product of each pair of columns, on the host."""
    if first.shape[1] == 1 and isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.vecdot(first.T, second.T)  # It has a third of einsum's overhead.
    return np.einsum("im,im->m", first, second)


def add_gram(upper: Array, rows: Array) -> None:
    """upper += rows @ rowsᵀ, in place. Only the upper triangle is sure to be updated."""
    if isinstance(rows, DeviceArray):
        add_product(upper, rows, rows.T)
    elif rows.size:
        blas.dsyrk(1.0, rows.T, 1.0, upper.T, trans=True, lower=True, overwrite_c=True)


def diagonal_strips(upper: Array) -> Iterator[tuple[slice, Array]]:
    """Runs of rows, each with a view of them from the diagonal on."""
    for rows in blocks(len(upper), _STRIP_ROWS):
        yield rows, upper[rows, rows.start :]


def mirrored(upper: Any) -> Any:
    """The symmetric tensor of a triangle on a device."""
    return namespace().triu(upper.tensor) + namespace().triu(upper.tensor, k=1).mT


def symmetric_product(upper: Array, columns: Array) -> Array:
    """A symmetric matrix times a few columns, on the host. Only the upper triangle is read."""
    if not isinstance(upper, DeviceArray):
        return blas.dsymm(1.0, upper.T, columns, lower=True)
    factors = wrap(upper.operand(columns))
    total = np.zeros_like(factors)
    for rows, strip in diagonal_strips(upper):
        tile, rest = strip[:, : len(strip)], strip[:, len(strip) :]
        add_product(total[rows], wrap(mirrored(tile)), factors[rows])
        add_product(total[rows], rest, factors[rows.stop :])
        add_product(total[rows.stop :], rest.T, factors[rows])
    return np.asarray(total)


def largest_eigenvalue(upper: Array) -> float:
    """In size, and roughly, by the power method. Only the upper triangle is read."""
    vector: Array = np.random.default_rng(0).standard_normal((len(upper), 1))
    length = 1.0
    for _ in range(_POWER_STEPS):
        vector = symmetric_product(upper, vector / (length or 1.0))
        length = float(np.sqrt(np.square(vector).sum()))
    return length


def subtract_symmetrised(upper: Array, left: Array, right: Array) -> None:
    """upper −= left @ rightᵀ + right @ leftᵀ, in place. Only the upper triangle is sure to be updated."""
    if not isinstance(upper, DeviceArray):
        blas.dsyr2k(-1.0, left, right, 1.0, upper.T, lower=True, overwrite_c=True)
        return
    first, second = (wrap(upper.operand(np.hstack(pair))) for pair in ((left, right), (right, left)))
    for rows, strip in diagonal_strips(upper):
        add_product(strip, first[rows], second[rows.start :].T, -1.0)


def solve_lower(lower: Array, columns: Array, *, transposed: bool = False) -> None:
    """columns ← lower⁻¹ columns, or lower⁻ᵀ columns, in place. Only the lower triangle is read."""
    if 0 in columns.shape:
        return
    if isinstance(columns, DeviceArray):
        triangle = columns.operand(lower.T if transposed else lower)
        for part in blocks(columns.shape[1], _MOST_SOLVED_COLUMNS):
            solved = namespace().linalg.solve_triangular(triangle, columns.tensor[:, part], upper=transposed)
            columns[:, part] = wrap(solved)
    else:
        blas.dtrsm(1.0, lower, columns.T, side=True, lower=True, trans_a=not transposed, overwrite_b=True)


def upper_root(rows: Array, *, graded: bool) -> tuple[Array, Indices | slice]:
    """A square U, of which only the upper triangle counts, and an order with |U x[order]| = |rows x|.

    There are no more rows than columns. If they are `graded` in size, largest first, each keeps its own precision.
    """
    upper = np.zeros((rows.shape[1],) * 2, order="F")
    upper[: len(rows)] = rows
    if not graded:
        return lapack.dgeqrt(min(len(upper), _QR_PANEL), upper, overwrite_a=True)[0], slice(None)
    upper, pivots, *_ = lapack.dgeqp3(upper, lwork=(2 + _QR_PANEL) * (len(upper) + 1), overwrite_a=True)
    return upper, pivots.astype(np.intp) - 1


def triangular_product(upper: Array, columns: Array) -> None:
    """columns ← upper @ columns, in place on the host. Only the upper triangle is read."""
    if columns.shape[1] == 1:
        blas.dtrmv(upper, columns[:, 0], overwrite_x=True)
    else:
        blas.dtrmm(1.0, upper, columns.T, side=True, trans_a=True, overwrite_b=True)


def diagonalise(upper: Array) -> tuple[Array, Array]:
    """The ascending eigenvalues, and the eigenvectors wherever `upper` is. Reads and may overwrite its triangle."""
    if not len(upper):
        return np.empty(0), upper
    if not isinstance(upper, DeviceArray):
        return lapack.dsyevd(upper.T, lower=True, overwrite_a=True)[:2]
    try:
        eigenvalues, basis = map(wrap, namespace().linalg.eigh(mirrored(upper)))
    except namespace().linalg.LinAlgError:  # cuSOLVER may not converge where many eigenvalues are near 0.
        eigenvalues, basis = diagonalise(np.asarray(upper))
    return np.asarray(eigenvalues), beside(upper, basis)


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


def semidefinite_root(covariance: Array, rounding: float = 0.0) -> Array:
    """R with R Rᵀ = covariance, with as many columns as its numerical rank. Reads and overwrites its triangle.

    A pivot below `rounding` is no more than that. The default is LAPACK's, from the largest variance.
    """
    factor, pivots, rank, _ = lapack.dpstrf(covariance.T, rounding or -1.0, lower=True, overwrite_a=True)
    return np.tril(factor[:, :rank])[np.argsort(pivots)]


def squared_distances(first: Array, second: Array, *, exact: bool) -> Array:
    """Between rows, on the device that is being built on. Unless `exact`, good to ε times the points' norms."""
    if exact or len(first) == 1 or len(second) == 1:
        rows, columns = placed(first), placed(second)
        if not isinstance(rows, DeviceArray):
            return cdist(first, second, "sqeuclidean")
        total = zeros(len(first), len(second))  # PyTorch's exact cdist is slow, and fails on large matrices.
        for feature in range(first.shape[1]):
            offsets = rows[:, feature, None] - columns[:, feature]
            total += np.square(offsets, out=offsets)
        return total
    left, right = (np.ones((len(points), points.shape[1] + 2)) for points in (first, second))
    left[:, 2:], right[:, 2:] = first, -2 * second
    left[:, 0], right[:, 1] = np.einsum("ij,ij->i", first, first), np.einsum("ij,ij->i", second, second)
    distances = matmul(placed(left), placed(right).T)
    return np.abs(distances, out=distances)


def has_memory(elements: float) -> bool:
    """Whether these float64 `elements` fit in the host's free memory."""
    return 8 * elements <= _ALWAYS_AVAILABLE_BYTES or 8 * elements <= psutil.virtual_memory().available


def require_memory(elements: float, task: str, advice: str, device: Device | None = None) -> None:
    """Refuse `task` at once if its float64 `elements` do not fit in the memory that is free."""
    if (needed := 8 * elements) <= _ALWAYS_AVAILABLE_BYTES:
        return
    free = psutil.virtual_memory().available if device is None else 8 * device.free_elements()
    if needed > free:
        memory = "GPU memory" if device and device.is_gpu else "memory"
        raise MemoryError(
            f"{task} needs {needed / 1e9:,.1f} GB of {memory}, and {free / 1e9:,.1f} GB is free. {advice}"
        )
