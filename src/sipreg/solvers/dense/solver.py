"""One O(N³) reduction of all rows, after which each λ costs O(N) a query. Symbols are those of `rotated`."""

from abc import abstractmethod
from copy import copy
from typing import Self

import numpy as np
from scipy.linalg import lapack

from sipreg import progress
from sipreg.arrays import EPSILON, Array
from sipreg.covariances import Covariance
from sipreg.data import Observations
from sipreg.data.noise import variances_of
from sipreg.linalg import (
    Device,
    Reduction,
    Reflectors,
    RotatedPencil,
    make_room,
    reduce_pencil,
    require_memory,
)
from sipreg.solvers.contract import Evidence
from sipreg.solvers.dense.conditional import QUERIES_PER_ROW, DenseConditional
from sipreg.solvers.dense.rotated import RotatedSolver
from sipreg.solvers.flat import is_rounding
from sipreg.solvers.prior import upper_covariance

_WIDEST_WHITENED_RANGE = 1e8  # Of variances. Beyond it the noisiest rows would drown in the nugget.
_MOST_DIAGONALISED_ROWS = 5000  # On a device.


class SplitSolver(RotatedSolver):
    """Splits all the rows at once, and leaves it to a subclass to reduce the tail."""

    pencil: RotatedPencil

    def __init__(self, covariance: Covariance, observations: Observations, ratio: float = 0.0) -> None:
        """`ratio` is the likely λ, if that is known."""
        size, self.device, self._likely_ratio = len(observations), dense_device(observations), ratio
        require_dense_memory(observations)
        self._row_scales, noise, self.noise_unit = _scale_rows(observations)
        super().__init__(covariance, observations)
        self.block_size = max(self.block_size, 2 * QUERIES_PER_ROW * size)  # Repays explicit matrices.
        rank = self.flat.rank

        progress.report("solving")
        signal = upper_covariance(covariance, observations.sites, self.device)
        self.rounding = EPSILON * max(signal.max(initial=0), -signal.min(initial=0))
        rounding = self.rounding * np.sqrt(size)
        if self._row_scales is not None:
            signal *= self._row_scales
            signal *= self._row_scales.T
            rounding *= np.square(self._row_scales).mean()
        self._reflectors, triangle = Reflectors.qr(self._scale(self.flat.at_data.copy()))
        self.flat_inverse = lapack.dtrtri(triangle)[0] if rank else triangle

        self.head_signal, beside_signal, signal = self._split(signal)
        self.head_noise = np.eye(rank)
        beside_noise = None
        if noise is not None:
            self.head_noise, beside_noise, noise = self._split(noise)
        self.pencil = self._reduce(signal, noise, rounding)
        self.beside_signal = self.pencil.rotate(beside_signal)
        self.beside_noise = None if beside_noise is None else self.pencil.rotate(beside_noise)

        self._take_values()
        self.log_det_offset = (
            self.pencil.log_det_offset - 2 * np.log(np.abs(self.flat_inverse.diagonal())).sum()
        )
        if self._row_scales is not None:
            self.log_det_offset -= 2 * np.log(self._row_scales).sum()

    @abstractmethod
    def _reduce(self, signal: Array, noise: Array | None, rounding: float) -> RotatedPencil: ...

    def condition(self, ratios: Array) -> DenseConditional:
        return DenseConditional(self, ratios)

    def for_values(self, observations: Observations) -> Self:
        """The solver of other values at the same sites and of the same noise, which shares the reduction."""
        other = copy(self)
        other.observations = observations
        other._take_values()
        return other

    def rotate(self, columns: Array) -> tuple[Array, Array]:
        self._reflectors.rotate(self._scale(columns))
        return columns[: self.flat.rank], self.pencil.rotate(columns[self.flat.rank :])

    def rotate_back(self, head: Array, tail: Array) -> Array:
        columns = np.ascontiguousarray(np.vstack([head, self.pencil.rotate_back(tail)]))
        self._reflectors.rotate_back(columns)
        return self._scale(columns)

    def _scale(self, columns: Array) -> Array:
        if self._row_scales is not None:
            columns *= self._row_scales
        return columns

    def _take_values(self) -> None:
        columns = self._scale(self.observations.values[:, None].copy())
        self._reflectors.rotate(columns)
        head, tail = columns[: self.flat.rank], columns[self.flat.rank :]
        self.flat_fits = is_rounding(np.square(tail).sum(), np.square(head).sum())
        if self.flat_fits:
            tail[:] = 0.0
        self.head_values, self.tail_values = head[:, 0], self.pencil.rotate(tail)[:, 0]

    def _split(self, upper: Array) -> tuple[Array, Array, Array]:
        """Rotate a symmetric matrix by H, and give its blocks ₁₁, ₂₁ and ₂₂."""
        rank = self.flat.rank
        self._reflectors.rotate_symmetric(upper)
        head = np.triu(upper[:rank, :rank], 1)
        head += head.T + np.diag(upper.diagonal()[:rank])
        beside, tail = np.asarray(upper[:rank, rank:]).T.copy(), upper[rank:, rank:]
        return head, beside, tail if self.device else np.ascontiguousarray(tail)


class DenseSolver(SplitSolver):
    pencil: Reduction

    @property
    def log_ratio_range(self) -> tuple[float, float]:
        logs = np.log(self.pencil.signal / self.pencil.noise * self.noise_unit) if self.dof else np.zeros(1)
        return float(logs.min()), float(logs.max())

    def evidence(self, ratios: Array) -> Evidence:
        ratios = ratios / self.noise_unit
        eigenvalues = self.pencil.eigenvalues(ratios)
        shares = self.pencil.signal / eigenvalues
        signal_dof = shares.sum(axis=1)
        shares -= signal_dof[:, None] / max(self.dof, 1)
        return Evidence(
            np.log(eigenvalues, out=eigenvalues).sum(axis=1) + self.log_det_offset,
            np.einsum("ij,j->i", self.pencil.solve_each(ratios, self.tail_values), self.tail_values),
            signal_dof,
            np.einsum("ij,ij->i", shares, shares),
        )

    def _reduce(self, signal: Array, noise: Array | None, rounding: float) -> Reduction:
        return reduce_pencil(signal, noise, rounding, self._likely_ratio / self.noise_unit)


def dense_device(observations: Observations) -> Device | None:
    """Noise that cannot be whitened needs LAPACK's joint reduction, on the host."""
    return observations.device if observations.device and can_whiten(observations.noise) else None


def is_factored(observations: Observations) -> bool:
    return len(observations) > _MOST_DIAGONALISED_ROWS and dense_device(observations) is not None


def require_dense_memory(observations: Observations) -> None:
    size, device = len(observations), dense_device(observations)
    advice = (
        "Leave the solver at 'auto' instead. With noise_cov or exact gradients, fit a sample of the rows."
    )
    matrices = 2.2 if can_whiten(observations.noise) else 6
    if device:
        matrices = 1.6 if is_factored(observations) else 6
        make_room(device, matrices * size**2)
    require_memory(matrices * size**2, f"The dense solver on {size:,} rows", advice, device)


def can_whiten(noise: Array) -> bool:
    return noise.ndim == 1 and noise.min(initial=np.inf) * _WIDEST_WHITENED_RANGE >= noise.max(initial=0)


def _scale_rows(observations: Observations) -> tuple[Array | None, Array | None, float]:
    """The rows' (N, 1) scales; S after scaling, unless it is I; and the unit of λ."""
    noise = observations.noise
    variances = variances_of(noise)
    most = variances.max(initial=0)
    if noise.ndim == 1 and (noise == most).all():
        return None, None, 1 / most if most else 1.0
    if can_whiten(noise):
        return 1 / np.sqrt(noise)[:, None], None, 1.0
    # Take a λ that is plausible if K is about 1, and shrink the rows whose noise then exceeds K.
    deviations = np.abs(observations.values - np.median(observations.values))
    typical_noise = np.median(variances[variances > 0]) if most else 1.0
    unit = 1 / float(max(np.median(deviations) ** 2, typical_noise))
    scales = 1 / np.sqrt(1 + unit * variances)[:, None]
    return scales, unit * scales * (np.diag(noise) if noise.ndim == 1 else noise) * scales.T, unit
