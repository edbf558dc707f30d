"""The dense solver for many rows on a device: a Cholesky factorisation for each of a few λ.

PyTorch cannot tridiagonalise, and an eigenbasis costs as much as dozens of factorisations.
"""

from math import isqrt

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances import Covariance
from sipreg.data import Observations
from sipreg.linalg import Device, FactoredPencil, spare_elements
from sipreg.solvers.dense.solver import DenseSolver, SplitSolver, dense_device, is_factored
from sipreg.solvers.sampled import SampledSolver

_MOST_ROWS_BY_DEFAULT = 50_000
_MATRICES = 3  # The triangle of K, those of a few factors, and room to fit again.


class FactoredSolver(SampledSolver, SplitSolver):
    ratio_step = 0.4  # Many rows make the peak so sharp that three points may have to place it.

    device: Device
    pencil: FactoredPencil

    def __init__(self, covariance: Covariance, observations: Observations) -> None:
        super().__init__(covariance, observations)
        self.device.release_cache()  # The square of K is gone, and the pencil has its triangle.

    @property
    def log_ratio_range(self) -> tuple[float, float]:
        least, largest = self.pencil.nugget, self.pencil.nugget + self.pencil.largest
        return float(np.log(least * self.noise_unit)), float(np.log(largest * self.noise_unit))

    @property
    def least_log_ratio(self) -> float:
        """Below this, λ changes the likelihood by less than its rounding, and the search would find no end."""
        return self.log_ratio_range[0] - float(np.log(self.dof))

    def terms(self, ratios: Array) -> tuple[Array, Array]:
        terms = np.array([self.pencil.terms(ratio, self.tail_values) for ratio in ratios / self.noise_unit])
        return terms[:, 0] + self.log_det_offset, terms[:, 1]

    def _reduce(self, signal: Array, noise: Array | None, rounding: float) -> FactoredPencil:
        return FactoredPencil(signal, rounding)

    def _take_values(self) -> None:
        super()._take_values()
        self._spline = None


def dense_solver(covariance: Covariance, observations: Observations, ratio: float) -> SplitSolver:
    if is_factored(observations):
        return FactoredSolver(covariance, observations)
    return DenseSolver(covariance, observations, ratio)


def rows_a_gpu_holds(observations: Observations) -> int:
    """How many such rows are solved exactly by default, or 0 without a GPU."""
    device = dense_device(observations)
    if device is None or not device.is_gpu:
        return 0
    return min(isqrt(spare_elements(device) // _MATRICES), _MOST_ROWS_BY_DEFAULT)
