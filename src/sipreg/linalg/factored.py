"""The pencil K + λI on a device, by a Cholesky factorisation for each λ. Symbols are those of `pencils`; U = I.

A factor is dear to hold and cheap to make again. Those that predictions use are kept while the device has room.
"""

from typing import Any
from weakref import WeakSet

import numpy as np

from sipreg.arrays import Array
from sipreg.linalg.basics import diagonal_strips, largest_eigenvalue
from sipreg.linalg.devices import Device, device_of
from sipreg.linalg.pencils import RotatedPencil, nugget_for
from sipreg.linalg.strips import StripCholesky

_MOST_RETRIES = 8

_holders: "WeakSet[FactoredPencil]" = WeakSet()


class FactoredPencil(RotatedPencil):
    def __init__(self, upper: Array, rounding: float) -> None:
        device = device_of(upper)
        assert device is not None
        self._device, self.largest = device, largest_eigenvalue(upper)
        self.nugget = nugget_for(0.0, self.largest, rounding)
        self._strips = [strip.copy() for _, strip in diagonal_strips(upper)]
        self._elements = sum(strip.shape[0] * strip.shape[1] for strip in self._strips)
        self._kept: dict[float, StripCholesky] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def rotate(self, columns: Array) -> Array:
        return columns

    def rotate_back(self, columns: Array) -> Array:
        return columns

    def terms(self, ratio: float, vector: Array) -> tuple[float, float]:
        """log det M(λ), and vectorᵀ M(λ)⁻¹ vector."""
        factor = self._kept.get(ratio) or self._factorise(ratio)
        return factor.log_det, float(np.square(factor.whiten(vector[None])).sum())

    def solve(self, ratio: float, columns: Array) -> Array:
        factor = self._factor(ratio)
        return factor.backward(factor.forward(columns))

    def solve_each(self, ratios: Array, vector: Array) -> Array:
        return np.array([np.asarray(self.solve(ratio, vector[:, None]))[:, 0] for ratio in ratios])

    def quadratic(self, ratios: Array, columns: Array) -> Array:
        whitened = (self._factor(ratio).forward(columns) for ratio in ratios)
        return np.array([np.square(each, out=each).sum(axis=0) for each in whitened])

    def _factor(self, ratio: float) -> StripCholesky:
        if (factor := self._kept.get(ratio)) is None:
            factor = self._kept[ratio] = self._factorise(ratio)
            _holders.add(self)
        return factor

    def _factorise(self, ratio: float) -> StripCholesky:
        """The least eigenvalue is not known, so the nugget grows if that proves too far below 0."""
        make_room(self._device, self._elements, self)
        for _ in range(_MOST_RETRIES):
            if factor := self._attempt(ratio + self.nugget):
                return factor
            self.nugget *= 4
        raise np.linalg.LinAlgError("The covariance of the rows is not positive definite.")

    def _attempt(self, shift: float) -> StripCholesky | None:
        strips = [strip.copy() for strip in self._strips]
        for strip in strips:
            diagonal = np.einsum("ii->i", strip[:, : len(strip)])
            diagonal += shift
        factor = StripCholesky(strips)
        return factor if factor.definite else None


def spare_elements(device: Device) -> int:
    """What the device has room for, if no factor is kept."""
    kept = sum(len(pencil._kept) * pencil._elements for pencil in _holders if pencil._device == device)
    return device.free_elements() + kept


def make_room(device: Device, elements: float, user: FactoredPencil | None = None) -> None:
    """Drop factors, the `user`'s last. The newest go first, since predictions take the ratios in a cycle."""
    for pencil in sorted(_holders, key=lambda pencil: pencil is user):
        while pencil._device == device and pencil._kept and device.free_elements() < elements:
            pencil._kept.popitem()
