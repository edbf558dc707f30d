"""Predictions from a dense solver. Symbols are those of `rotated`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from sipreg import progress
from sipreg.arrays import Array, Indices, blocks
from sipreg.covariances.radial import Radial
from sipreg.data import Query, Sites
from sipreg.linalg import (
    Reduction,
    add_product,
    building_on,
    has_memory,
    matmul,
    zeros,
)
from sipreg.linalg.pencils import LARGEST_DIAGONALISED
from sipreg.solvers.contract import Invertible, require_joint_memory
from sipreg.solvers.dense.explicit import Explicit
from sipreg.solvers.dense.rotated import FEWEST_COLUMNS, Projection, RotatedSolver
from sipreg.solvers.prior import prior_covariance

# What repays explicit matrices: so many queries for each row at once, or so many calls with a single query.
QUERIES_PER_ROW, _FEWEST_QUERIES, _SINGLE_QUERIES = 5, 2000, 8
_FEWEST_COLUMNS_FOR_MEANS = 384
_WORKING_MATRICES = 5  # While they are made.


@dataclass
class _Joint:
    """What a query keeps for its covariances and draws."""

    projection: Projection
    prior: Array
    root: Array | None = None


class DenseConditional(Invertible):
    def __init__(self, solver: RotatedSolver, ratios: Array) -> None:
        self._solver, self.ratios = solver, ratios
        self._summed: tuple[bytes, Callable[[Sites], Array], Array] | None = None
        self._single_queries = 0
        self._ratios = ratios = ratios / solver.noise_unit
        self._solutions = solver.pencil.solve_each(ratios, solver.tail_values)
        self._head_values = np.tile(solver.head_values, (len(ratios), 1))
        if solver.beside_noise is not None:
            self._head_values -= ratios[:, None] * matmul(self._solutions, solver.beside_noise)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_explicit"} | {"_summed": None}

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
        solver, sites = self._solver, query.sites
        if (known := self._summed) is None or known[0] != weights.tobytes():  # They seldom change.
            radial, flat = (
                matmul(weights[None], each) for each in (self.coefficients, self.flat_coefficients)
            )
            known = weights.tobytes(), solver.covariance.combination(radial, solver.observations.sites), flat
            self._summed = known
        _, combination, flat = known
        mean = np.empty(len(sites))
        for block in solver.query_blocks(len(sites), _FEWEST_COLUMNS_FOR_MEANS):
            with building_on(solver.device):
                sums = combination(part := sites[block])
            add_product(sums, flat, solver.flat.at(Query(part))[0].T)
            mean[block] = sums[0]
        return mean if query.weights is None else matmul(query.weights, mean[:, None])[:, 0]

    def moments(self, query: Query) -> tuple[Array, Array]:
        explicit = self._explicit if self._is_many(query) else None
        return self._by_blocks(explicit.moments if explicit else self._moments, query)

    def averaged_moments(self, query: Query, weights: Array) -> tuple[Array, Array]:
        if (self._is_many(query) or self._is_one_of_many(query)) and (explicit := self._explicit):
            return self._by_blocks(partial(explicit.averaged_moments, weights=weights), query)
        return self.moments(query)

    def _by_blocks(
        self, moments: Callable[[Query], tuple[Array, Array]], query: Query
    ) -> tuple[Array, Array]:
        if len(parts := self._solver.query_blocks(len(query))) == 1:
            return moments(query)
        means, variances = np.empty((2, len(self._ratios), len(query)))
        for block in parts:
            means[:, block], variances[:, block] = moments(query[block])
        return means, variances

    def _is_many(self, query: Query) -> bool:
        """It goes by the query alone, so that the last digits of a result do not depend on earlier calls."""
        many = max(QUERIES_PER_ROW * len(self._solver.observations), _FEWEST_QUERIES)
        thin = isinstance(pencil := self._solver.pencil, Reduction) and pencil.is_thin
        return query.weights is None and len(query) >= many and not thin

    def _is_one_of_many(self, query: Query) -> bool:
        """Whether it is a single row, and explicit matrices are cheap or such queries keep coming."""
        if len(query) != 1 or query.weights is not None:
            return False
        self._single_queries += 1
        return self._solver.dof <= LARGEST_DIAGONALISED or self._single_queries > _SINGLE_QUERIES

    @cached_property
    def _is_plain(self) -> bool:
        """Whether S = I, in a reduced pencil on the host."""
        solver = self._solver
        whitened = solver.beside_noise is None
        return whitened and not solver.device and isinstance(solver.pencil, Reduction) and solver.dof > 0

    @cached_property
    def _explicit(self) -> Explicit | None:
        if not self._is_plain or not has_memory(_WORKING_MATRICES * len(self._solver.observations) ** 2):
            return None
        return Explicit(self._solver, np.hstack([self.coefficients, self.flat_coefficients]), self._ratios)

    def _moments(self, query: Query) -> tuple[Array, Array]:
        solver, ratios = self._solver, self._ratios
        head_weights, head, tail, unbounded = solver.project(query)
        means = matmul(self._solutions, tail)
        add_product(means, self._head_values, head_weights)
        if solver.beside_noise is None:
            explained = solver.pencil.quadratic(ratios, tail)
        else:
            beside = matmul(solver.beside_noise, head_weights)
            explained = np.vstack([solver.pencil.quadratic(r, tail - r * beside) for r in ratios[:, None]])
        return means, solver.variances(query, ratios[:, None], head_weights, head, explained, unbounded)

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
        joint = self._joint(query)
        (head_weights, head, tail, _), total = joint.projection, joint.prior * weights.sum()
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

    def draw(self, query: Query, node: int, count: int, random: np.random.Generator) -> Array:
        """All ratios share the root at the least one, λ₀. A ratio that is δ more adds δ (aᵀS₁₁a + cᵀM⁻¹M₀⁻¹c)."""
        pencil, least = self._solver.pencil, int(self._ratios.argmin())
        if not self._is_plain or not isinstance(pencil, Reduction):
            return super().draw(query, node, count, random)
        require_joint_memory(query)
        if (joint := self._joint(query)).root is None:
            joint.root = self._root(query, least)
        draws = matmul(joint.root, random.standard_normal((joint.root.shape[1], count)))
        step = np.sqrt(self._ratios[node] - self._ratios[least])
        head_weights, _, tail, _ = joint.projection
        first, second = random.standard_normal((2, len(tail), count))
        pulls = pencil.solve(
            self._ratios[node], first + step * pencil.inverse_root(self._ratios[least], second)
        )
        add_product(draws, tail.T, pulls, step)
        add_product(draws, head_weights.T, random.standard_normal((len(head_weights), count)), step)
        return draws

    def _joint(self, query: Query) -> _Joint:
        """Draws ask once for each ratio."""
        solver = self._solver
        return query.kept(
            self,
            lambda: _Joint(solver.project(query), prior_covariance(solver.covariance, query, solver.device)),
        )

    def precision_diagonal(self) -> Array:
        size = len(self._solver.observations)
        parts = []
        for block in self._solver.query_blocks(size):
            parts.append(self._solver.pencil.quadratic(self._ratios, self._contrasts(np.arange(size)[block])))
            progress.report("leaving rows out", block.stop, size)
        return np.hstack(parts)

    def precision_blocks(self, groups: Sequence[Indices]) -> Iterator[Array]:
        per_batch = FEWEST_COLUMNS // max(map(len, groups), default=1)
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
