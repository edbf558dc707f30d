"""The exact solver: one O(N³) reduction, after which each λ costs O(N) a query.

Rows are scaled so that S = I where that is safe. Then P = H [R; 0] splits the rotated rows into a head
of N₀, which fixes the flat terms, and a tail of n contrasts, which the pencil reduces to M(λ).

For a query with flat terms p and rotated covariances k = (k₁; k₂) with the rows:
a    (N₀,)  R⁻ᵀp, the weights on the head that reproduce the flat terms
c    (n,)   k₂ − (K₂₁ + λS₂₁) a, the covariance of f − aᵀy₁ with the tail
mean        aᵀy₁ + cᵀM⁻¹y₂
variance    k(x, x) − 2aᵀk₁ + aᵀ(K₁₁ + λS₁₁) a − cᵀM⁻¹c
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from sipreg import progress
from sipreg.arrays import BLOCK_ELEMENTS, EPSILON, Array, Indices, Mask, blocks
from sipreg.covariances import Covariance
from sipreg.covariances.radial import Radial
from sipreg.data import Observations, Query, Sites
from sipreg.data.noise import variances_of
from sipreg.linalg import (
    Device,
    Pencil,
    Reduction,
    Reflectors,
    RotatedPencil,
    add_product,
    building_on,
    make_room,
    matmul,
    reduce_pencil,
    require_memory,
    zeros,
)
from sipreg.solvers.contract import Evidence, Invertible, Solver
from sipreg.solvers.flat import is_rounding
from sipreg.solvers.prior import covariance_between, prior_covariance, prior_variances, upper_covariance

_WIDEST_WHITENED_RANGE = 1e8  # Of variances. Beyond it the noisiest rows would drown in the nugget.
_FEWEST_COLUMNS = 1024  # Narrower products do not reach the BLAS's full speed.
_MOST_DIAGONALISED_ROWS = 5000  # On a device.


class _Projection(NamedTuple):
    head_weights: Array
    """(N₀, M): a"""
    head_covariance: Array
    """(N₀, M): k₁ − K₁₁a/2"""
    tail_covariance: Array
    """(n, M): c at λ = 0"""
    unbounded: Mask | None


class RotatedSolver(Solver):
    """What predictions need of the rows, split into head and tail."""

    name = "dense"
    exact = True

    device: Device | None = None
    pencil: Pencil
    flat_inverse: Array
    """R⁻¹"""
    head_values: Array
    tail_values: Array
    head_signal: Array
    beside_signal: Array
    """K₁₁ and K₂₁"""
    head_noise: Array
    beside_noise: Array | None
    """S₁₁ and S₂₁, which is None if it is 0."""
    noise_unit: float
    """Of λ."""
    rounding: float
    """Of the covariance's entries."""

    @abstractmethod
    def rotate(self, columns: Array) -> tuple[Array, Array]:
        """The head and the tail of (N, M) columns, which it overwrites."""

    @abstractmethod
    def rotate_back(self, head: Array, tail: Array) -> Array:
        """The transpose of `rotate`. May overwrite `tail`."""

    def condition(self, ratios: Array) -> "DenseConditional":
        return DenseConditional(self, ratios)

    def query_blocks(self, size: int) -> Iterator[slice]:
        return blocks(size, self.block_columns)

    @property
    def block_columns(self) -> int:
        rows = max(1, len(self.observations))
        if self.device:
            return self.device.block_elements // rows
        return max(_FEWEST_COLUMNS, BLOCK_ELEMENTS // 8 // rows)

    def covariance_with(self, query: Query) -> Array:
        """(N, M): that of the rows."""
        return covariance_between(self.covariance, self.observations.sites, query, self.device)

    def project(self, query: Query) -> _Projection:
        terms, unbounded = self.flat.at(query)
        head_weights = matmul(self.flat_inverse.T, terms.T)
        head, tail = self.rotate(self.covariance_with(query))
        add_product(head, self.head_signal, head_weights, -0.5)
        add_product(tail, self.beside_signal, head_weights, -1.0)
        return _Projection(head_weights, head, tail, unbounded)


class SplitSolver(RotatedSolver):
    """Splits all the rows at once, and leaves it to a subclass to reduce the tail."""

    pencil: RotatedPencil

    def __init__(self, covariance: Covariance, observations: Observations) -> None:
        size, self.device = len(observations), dense_device(observations)
        require_dense_memory(observations)
        self._row_scales, noise, self.noise_unit = _scale_rows(observations)
        super().__init__(covariance, observations)
        rank = self.flat.rank

        progress.report("solving")
        signal = upper_covariance(covariance, observations.sites, self.device)
        self.rounding = EPSILON * max(signal.max(initial=0), -signal.min(initial=0))
        rounding = self.rounding * np.sqrt(size)
        if self._row_scales is not None:
            signal *= self._row_scales
            signal *= self._row_scales.T
            rounding *= np.square(self._row_scales).mean()
        self._reflectors, self.flat_inverse = Reflectors.qr(self._scale(self.flat.at_data.copy()))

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
        return reduce_pencil(signal, noise, rounding)


class DenseConditional(Invertible):
    def __init__(self, solver: RotatedSolver, ratios: Array) -> None:
        self._solver, self.ratios = solver, ratios
        self._summed: tuple[Any, ...] = (None,)
        self._ratios = ratios = ratios / solver.noise_unit
        self._solutions = solver.pencil.solve_each(ratios, solver.tail_values)
        self._head_values = np.tile(solver.head_values, (len(ratios), 1))
        if solver.beside_noise is not None:
            self._head_values -= ratios[:, None] * matmul(self._solutions, solver.beside_noise)

    @cached_property
    def coefficients(self) -> Array:
        head = np.zeros((self._solver.flat.rank, len(self._ratios)))
        return self._solver.rotate_back(head, self._solutions.T.copy()).T

    @cached_property
    def flat_coefficients(self) -> Array:
        """(R, N₀): the coefficients of the flat terms in the mean."""
        head = self._head_values - matmul(self._solutions, self._solver.beside_signal)
        return matmul(head, self._solver.flat_inverse.T)

    def mean(self, query: Query, weights: Array) -> Array:
        solver = self._solver
        # The weights seldom change between calls.
        if (summed := self._summed)[0] != (key := weights.tobytes()):
            parts = (matmul(weights[None], each) for each in (self.coefficients, self.flat_coefficients))
            self._summed = summed = (key, *parts)
        _, radial, flat = summed
        mean = np.empty(len(query))
        for block in solver.query_blocks(len(query)):
            part = matmul(radial, solver.covariance_with(query[block]))
            add_product(part, flat, solver.flat.at(query[block])[0].T)
            mean[block] = part[0]
        return mean

    def moments(self, query: Query) -> tuple[Array, Array]:
        means, variances = np.empty((2, len(self._ratios), len(query)))
        for block in self._solver.query_blocks(len(query)):
            means[:, block], variances[:, block] = self._moments(query[block])
        return means, variances

    def _moments(self, query: Query) -> tuple[Array, Array]:
        solver, ratios = self._solver, self._ratios
        head_weights, head, tail, unbounded = solver.project(query)
        means = matmul(self._solutions, tail)
        add_product(means, self._head_values, head_weights)

        prior = prior_variances(solver.covariance, query, solver.device)
        prior -= 2 * np.einsum("im,im->m", head_weights, head)
        head_noise = np.einsum("im,im->m", head_weights, matmul(solver.head_noise, head_weights))
        if solver.beside_noise is None:
            explained = solver.pencil.quadratic(ratios, tail)
        else:
            beside = matmul(solver.beside_noise, head_weights)
            explained = np.vstack([solver.pencil.quadratic(r, tail - r * beside) for r in ratios[:, None]])
        variances = np.subtract(prior, explained, out=explained)
        add_product(variances, ratios[:, None], head_noise[None])

        size = 1.0 if query.weights is None else np.square(query.weights).sum(axis=1)
        np.maximum(variances, solver.rounding * size, out=variances)
        if unbounded is not None:
            variances[:, unbounded] = np.inf
        return means, variances

    def gradients(self, points: Array) -> tuple[Array, Array]:
        """(R, M, D): those of the means and the variances. For a radial covariance with no flat slope, and S = I."""
        solver, covariance = self._solver, self._solver.covariance
        assert isinstance(covariance, Radial)
        assert covariance.flat_degree < 1
        assert solver.beside_noise is None
        head_weights, _, tail, _ = solver.project(Query(Sites(points)))
        slopes = covariance.gradient(solver.observations.sites.points, points)
        head_slopes, tail_slopes = solver.rotate(slopes.reshape(len(slopes), -1))
        solved = np.array([solver.pencil.solve(ratio, tail) for ratio in self._ratios])
        explained = np.einsum("rnm,nmd->rmd", solved, tail_slopes.reshape(-1, *points.shape))
        explained += np.einsum("im,imd->md", head_weights, head_slopes.reshape(-1, *points.shape))
        return matmul(self._solutions, tail_slopes).reshape(-1, *points.shape), -2 * explained

    def covariance(self, query: Query, weights: Array) -> Array:
        solver = self._solver
        # Draws ask once for each ratio.
        (head_weights, head, tail, _), prior = query.kept(
            solver, lambda: (solver.project(query), prior_covariance(solver.covariance, query, solver.device))
        )
        total = prior * weights.sum()
        head = (
            matmul(solver.head_noise, head_weights, float(weights @ self._ratios) / 2) - weights.sum() * head
        )
        add_product(total, head_weights.T, head, 2.0)

        nodes = zip(self._ratios[weights > 0], weights[weights > 0], strict=True)
        if solver.beside_noise is None:
            solved = sum((weight * solver.pencil.solve(ratio, tail) for ratio, weight in nodes), 0 * tail)
            add_product(total, tail.T, solved, -1.0)
        else:
            beside = matmul(solver.beside_noise, head_weights)
            for ratio, weight in nodes:
                shifted = tail - ratio * beside
                add_product(total, shifted.T, solver.pencil.solve(ratio, shifted), -weight)
        return np.asarray((total + total.T) / 2)

    def precision_diagonal(self) -> Array:
        size = len(self._solver.observations)
        parts = []
        for block in self._solver.query_blocks(size):
            parts.append(self._solver.pencil.quadratic(self._ratios, self._contrasts(np.arange(size)[block])))
            progress.report("leaving rows out", block.stop, size)
        return np.hstack(parts)

    def precision_blocks(self, groups: Sequence[Indices]) -> Iterator[Array]:
        per_batch = _FEWEST_COLUMNS // max(map(len, groups), default=1)
        for batch in blocks(len(groups), per_batch) if groups else ():
            contrasts = self._contrasts(np.concatenate(groups[batch]))
            solved = [self._solver.pencil.solve(ratio, contrasts) for ratio in self._ratios]
            for start, stop in pairwise(accumulate(map(len, groups[batch]), initial=0)):
                own = contrasts[:, start:stop].T
                yield np.array([np.asarray(own @ each[:, start:stop]) for each in solved])

    def _contrasts(self, sites: Indices) -> Array:
        """(n, sites): the tails of these sites' unit vectors."""
        with building_on(self._solver.device):
            units = zeros(len(self._solver.observations), len(sites))
        units[sites, np.arange(len(sites))] = 1.0
        return self._solver.rotate(units)[1]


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
