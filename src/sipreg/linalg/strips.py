"""Cholesky factorisations on a device, which hold only a triangle, in strips of rows.

Σ = L Lᵀ  (n, n)
strip     (b, n − start): b rows from their diagonal tile on. In a factor, L's tile and then those rows of Lᵀ

A matrix thus takes half of its square's memory, and no call to the device's libraries copies or indexes more
than a strip. Nearly all the work is in matrix products.
"""

from collections.abc import Sequence

import numpy as np

from sipreg.arrays import Array
from sipreg.linalg.basics import add_product, diagonal_strips, matmul, mirrored, solve_lower
from sipreg.linalg.cholesky import Cholesky
from sipreg.linalg.device_array import DeviceArray, beside, namespace, wrap
from sipreg.linalg.devices import building_on, device_of, zeros


def factorise(matrix: Array) -> "Cholesky | StripCholesky":
    """Wherever `matrix` is. Overwrites it, and reads only its upper triangle."""
    if isinstance(matrix, DeviceArray):
        return StripCholesky([strip for _, strip in diagonal_strips(matrix)])
    return Cholesky(matrix)


class StripCholesky:
    """As `Cholesky`. Overwrites `strips`."""

    def __init__(self, strips: Sequence[Array]) -> None:
        self._parts: list[tuple[slice, Array, Array]] = []
        self.definite, start = True, 0
        for strip in strips:
            height, width = strip.shape
            for _, _, earlier in self._parts:
                add_product(strip, earlier[:, -width:][:, :height].T, earlier[:, -width:], -1.0)
            tile, rest = strip[:, :height], strip[:, height:]
            lower, failed = namespace().linalg.cholesky_ex(mirrored(tile))
            tile[...] = wrap(lower)
            if failed or not np.isfinite(tile.diagonal()).all():  # cuSOLVER may let a NaN pass.
                self.definite = False
                return
            solve_lower(tile, rest)
            self._parts.append((slice(start, start + height), tile, rest))
            start += height

    @property
    def log_det(self) -> float:
        return 2 * float(sum(np.log(tile.diagonal()).sum() for _, tile, _ in self._parts))

    def whiten(self, rows: Array) -> Array:
        """L⁻¹ times each row, on the host."""
        return np.asarray(self.forward(rows.T).T)

    def unwhiten(self, rows: Array) -> Array:
        """L⁻ᵀ times each row, on the host."""
        return np.asarray(self.backward(rows.T).T)

    def inverse(self, factor: float = 1.0) -> Array:
        """factor · Σ⁻¹."""
        last, tile, _ = self._parts[-1]
        with building_on(device_of(tile)):
            identity = zeros(last.stop, last.stop)
        np.fill_diagonal(identity, 1.0)
        root = self.forward(identity)
        return matmul(root.T, root, factor)

    def forward(self, columns: Array) -> Array:
        """L⁻¹ columns, on the device."""
        columns = self._own(columns)
        for rows, tile, rest in self._parts:
            solve_lower(tile, columns[rows])
            add_product(columns[rows.stop :], rest.T, columns[rows], -1.0)
        return columns

    def backward(self, columns: Array) -> Array:
        """L⁻ᵀ columns, on the device."""
        columns = self._own(columns)
        for rows, tile, rest in reversed(self._parts):
            add_product(columns[rows], rest, columns[rows.stop :], -1.0)
            solve_lower(tile, columns[rows], transposed=True)
        return columns

    def _own(self, columns: Array) -> Array:
        return beside(self._parts[0][1], columns).copy()
