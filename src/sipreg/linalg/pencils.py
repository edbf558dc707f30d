"""The symmetric family K + λS, reduced once so that each λ then costs O(n).

K, S   (n, n)  signal and noise covariance; only their upper triangles are read
U      (n, n)  the reducing basis
M(λ)   (n, n)  Uᵀ(K + λS)U, diagonal or tridiagonal, with eigenvalues g + λh
ratios (R,)    values of λ

Eigenvalues of K below rounding are noise of either sign. K therefore carries a nugget of about 10 ε max g,
which keeps every variance positive, λ = 0 included.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import eigh_tridiagonal, lapack

from sipreg.arrays import EPSILON, TINY, Array, Indices
from sipreg.linalg.basics import add_product, diagonalise, largest_eigenvalue, matmul, semidefinite_root
from sipreg.linalg.device_array import DeviceArray
from sipreg.linalg.reflectors import Reflectors

LARGEST_DIAGONALISED = 250
_THIN_SHARE = 0.7  # K is thin if the rank among a third of its rows is below this share of them.
_AIMED_SHARE, _ALLOWED_SHARE = 1e-9, 1e-6  # Of the likely λ: what a thin root may leave out.
_MOST_LEFT_OUT = 3.0  # Or else, times the usual nugget.
_FEWEST_COLUMNS_TO_UNROLL = 24
_RUN = 12  # Rows of the bidiagonal substitution that one product takes.


class Pencil(ABC):
    @abstractmethod
    def solve(self, ratio: float, columns: Array) -> Array:
        """M(λ)⁻¹ columns."""

    @abstractmethod
    def solve_each(self, ratios: Array, vector: Array) -> Array:
        """(R, n): M(λ)⁻¹ vector for each λ."""

    @abstractmethod
    def quadratic(self, ratios: Array, columns: Array) -> Array:
        """(R, columns): cᵀ M(λ)⁻¹ c for each λ and column c. May overwrite `columns`."""


class RotatedPencil(Pencil):
    """A pencil together with its basis."""

    nugget: float = 0.0
    log_det_offset: float = 0.0
    """log det(K + λS) − log det M(λ)"""

    @abstractmethod
    def rotate(self, columns: Array) -> Array:
        """Uᵀ columns. May overwrite its argument."""

    @abstractmethod
    def rotate_back(self, columns: Array) -> Array:
        """U columns. May overwrite its argument."""


class Reduction(RotatedPencil):
    """A pencil whose eigenvalues are known."""

    signal: Array
    """g"""
    noise: Array | float = 1.0
    """h"""
    is_thin = False
    """Whether a rotation costs far less than n²."""

    def eigenvalues(self, ratios: Array) -> Array:
        """(R, n): g + λh."""
        return self.signal + ratios[:, None] * self.noise

    def inverse_root(self, ratio: float, columns: Array) -> Array:
        """G columns, for some G with GGᵀ = M(λ)⁻¹."""
        return columns / np.sqrt(self.signal + ratio * self.noise)[:, None]

    def in_eigenbasis(self, columns: Array) -> Array:
        """Rotated columns, in the basis in which M(λ) is diagonal."""
        return columns


class DiagonalPencil(Reduction):
    """An explicit eigenbasis: dearest to find, cheapest to use."""

    def __init__(self, basis: Array, signal: Array, noise: Array | float = 1.0, offset: float = 0.0) -> None:
        self._basis, self.signal, self.noise, self.log_det_offset = basis, signal, noise, offset

    def rotate(self, columns: Array) -> Array:
        return matmul(self._basis.T, columns)

    def rotate_back(self, columns: Array) -> Array:
        return matmul(self._basis, columns)

    def solve(self, ratio: float, columns: Array) -> Array:
        return columns / (self.signal + ratio * self.noise)[:, None]

    def solve_each(self, ratios: Array, vector: Array) -> Array:
        return vector / self.eigenvalues(ratios)

    def quadratic(self, ratios: Array, columns: Array) -> Array:
        return matmul(1 / self.eigenvalues(ratios), np.square(columns, out=columns))


class ThinPencil(DiagonalPencil):
    """For S = I and a K that is of low rank k but for rounding, as a smooth function's is. It costs O(nk²)."""

    is_thin = True

    def __init__(self, upper: Array, rounding: float, tolerance: float, probed: Indices) -> None:
        """What the root leaves out of K is measured among the `probed` rows, and the nugget covers it."""
        probe, root = upper[np.ix_(probed, probed)], semidefinite_root(upper, tolerance)
        error = _left_out(probe, root[probed]) * len(upper) / len(probed)
        self._reflectors, triangle = Reflectors.qr(root)
        eigenvalues, basis = diagonalise(matmul(triangle, triangle.T))
        self.nugget = nugget_for(-error, eigenvalues[-1], rounding)
        super().__init__(basis, np.pad(eigenvalues, (0, len(upper) - len(basis))) + self.nugget)

    def rotate(self, columns: Array) -> Array:
        self._reflectors.rotate(columns)
        columns[: len(self._basis)] = super().rotate(columns[: len(self._basis)])
        return columns

    def rotate_back(self, columns: Array) -> Array:
        columns[: len(self._basis)] = super().rotate_back(columns[: len(self._basis)])
        self._reflectors.rotate_back(columns)
        return columns


class TridiagonalPencil(Reduction):
    """For S = I: a third of the cost of an eigenbasis, in half the memory. Overwrites `upper`."""

    def __init__(self, upper: Array, rounding: float) -> None:
        packed, diagonal, self._beside, factors, _ = lapack.dsytrd(
            upper.T, lower=True, lwork=64 * len(upper), overwrite_a=True
        )
        self._reflectors = Reflectors(packed, factors, offset=1)
        eigenvalues, _ = lapack.dsterf(diagonal, self._beside)
        self.nugget = nugget = nugget_for(eigenvalues[0], eigenvalues[-1], rounding)
        self._factored: dict[float, tuple[Array, Array]] = {}
        self._diagonal, self.signal = diagonal + nugget, eigenvalues + nugget

    def rotate(self, columns: Array) -> Array:
        self._reflectors.rotate(columns)
        return columns

    def rotate_back(self, columns: Array) -> Array:
        self._reflectors.rotate_back(columns)
        return columns

    def solve(self, ratio: float, columns: Array) -> Array:
        return lapack.dptsv(self._diagonal + ratio, self._beside, columns)[2]

    def solve_each(self, ratios: Array, vector: Array) -> Array:
        # One long system of uncoupled parts.
        beside = np.tile(np.append(self._beside, 0.0), len(ratios))[:-1]
        _, _, solution, _ = lapack.dptsv(
            (self._diagonal + ratios[:, None]).ravel(), beside, np.tile(vector, len(ratios))
        )
        return solution.reshape(len(ratios), -1)

    def quadratic(self, ratios: Array, columns: Array) -> Array:
        if columns.shape[1] < _FEWEST_COLUMNS_TO_UNROLL:
            solved = [lapack.dpttrs(*self._factors(ratio), columns)[0] for ratio in ratios]
            return np.einsum("rij,ij->rj", np.array(solved), columns)
        # With M = L D Lᵀ the sum is |D^(−1/2) L⁻¹c|². One product takes a run of rows through the substitution
        # for every λ at once; its input is those rows, and each λ's last result before them.
        steps = self._substitution_steps(ratios)
        total = np.zeros((len(ratios), columns.shape[1]))
        inputs = np.zeros((_RUN + len(ratios), columns.shape[1]))
        for step, start in zip(steps, range(0, len(columns), _RUN), strict=True):
            rows = columns[start : start + _RUN]
            inputs[: len(rows)] = rows
            results = matmul(step, inputs).reshape(len(ratios), _RUN, -1)
            inputs[_RUN:] = results[:, -1]
            total += np.einsum("rim,rim->rm", results, results)
        return total

    def inverse_root(self, ratio: float, columns: Array) -> Array:
        diagonal, below = self._factors(ratio)
        rooted = columns * np.sqrt(diagonal)[:, None]
        rooted[1:] += below[:, None] * rooted[:-1]
        return self.solve(ratio, rooted)

    def in_eigenbasis(self, columns: Array) -> Array:
        return matmul(eigh_tridiagonal(self._diagonal, self._beside)[1].T, columns)

    def _factors(self, ratio: float) -> tuple[Array, Array]:
        """D and L, for the few λ that predictions use."""
        if ratio not in self._factored:
            self._factored[ratio] = lapack.dpttrf(self._diagonal + ratio, self._beside)[:2]
        return self._factored[ratio]

    def _substitution_steps(self, ratios: Array) -> Array:
        """(runs, R · run, run + R): the recurrence xᵢ = gainᵢ cᵢ + carryᵢ xᵢ₋₁, unrolled over each run."""
        size, runs, lanes = len(self._diagonal), -(-len(self._diagonal) // _RUN), np.arange(len(ratios))
        gains, carries = np.zeros((2, len(ratios), runs * _RUN))
        for gain, carry, ratio in zip(gains, carries, ratios, strict=True):
            gain[:size] = self._factors(ratio)[0] ** -0.5
            carry[1:size] = -self._beside * gain[1:size] * gain[: size - 1]
        steps = np.empty((runs, len(ratios), _RUN, _RUN + len(ratios)))
        last = np.zeros_like(steps[:, :, 0])
        last[:, lanes, _RUN + lanes] = 1.0
        for row in range(_RUN):
            last *= carries[:, row::_RUN].T[:, :, None]
            last[:, :, row] = gains[:, row::_RUN].T
            steps[:, :, row] = last
        return steps.reshape(runs, len(ratios) * _RUN, -1)


def reduce_pencil(signal: Array, noise: Array | None, rounding: float, ratio: float = 0.0) -> Reduction:
    """Reduce K + λS, overwriting both. S is I if None; `rounding` is the norm of K's own errors.

    Any other S may be singular, and is scaled so that λ = 1 is a plausible ratio. If the likely `ratio`
    is known, errors far below it count as rounding too.
    """
    if not len(signal):
        return DiagonalPencil(signal, np.empty(0))
    if noise is not None:
        return _reduce_jointly(signal, noise, rounding)
    if len(signal) > LARGEST_DIAGONALISED and not isinstance(signal, DeviceArray):
        return _reduce_large(signal, rounding, ratio)
    eigenvalues, basis = diagonalise(signal)
    nugget = nugget_for(eigenvalues[0], eigenvalues[-1], rounding)
    pencil = DiagonalPencil(basis, eigenvalues + nugget)
    pencil.nugget = nugget
    return pencil


def _reduce_large(upper: Array, rounding: float, ratio: float) -> Reduction:
    size = len(upper)
    entry_error = max(10 * EPSILON * upper.diagonal().max(), 4 * rounding / np.sqrt(size))
    tolerance = max(entry_error, _AIMED_SHARE * ratio / size)
    rows = np.sort(np.random.default_rng(0).choice(size, 1 + size // 3, replace=False))
    probe = upper[np.ix_(rows, rows)]
    root = semidefinite_root(probe.copy(), tolerance)
    if 0 < root.shape[1] < _THIN_SHARE * len(rows):
        # Where K's own rounding is worse than it looks, the root magnifies it.
        usual = nugget_for(0.0, largest_eigenvalue(probe), rounding)
        if _left_out(probe, root) < max(_MOST_LEFT_OUT * usual, _ALLOWED_SHARE * ratio):
            return ThinPencil(upper, rounding, tolerance, rows)
    return TridiagonalPencil(upper, rounding)


def _left_out(upper: Array, root: Array) -> float:
    """The norm of the difference between a matrix, which it overwrites, and root rootᵀ."""
    add_product(upper, root, root.T, -1.0)
    return largest_eigenvalue(upper)


def _reduce_jointly(signal: Array, noise: Array, rounding: float) -> Reduction:
    """Diagonalise S against K + S, which is definite even where neither is."""
    signal[np.diag_indices_from(signal)] += 10 * max(EPSILON * (np.trace(signal) + np.trace(noise)), rounding)
    signal += noise
    shares, basis, failed = lapack.dsygvd(noise.T, signal.T, overwrite_a=True, overwrite_b=True)
    if failed:
        raise np.linalg.LinAlgError("The covariance of the rows is not positive definite.")
    log_det = 2 * float(np.log(signal.diagonal()).sum())  # LAPACK left the Cholesky factor there.
    smallest_share = max(EPSILON * shares[-1], EPSILON**4)
    return DiagonalPencil(basis, np.maximum(1 - shares, EPSILON), np.maximum(shares, smallest_share), log_det)


def nugget_for(least: float, largest: float, rounding: float) -> float:
    """From K's extreme eigenvalues."""
    return max(10 * EPSILON * largest, rounding, -2 * least, TINY**0.25)
