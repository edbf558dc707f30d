"""A rough field in more rows than memory holds: each tile is solved by itself when a query needs it.

All tiles share the covariance and λ. With a tile's amplitude a at a query, the mean is Σ a² · its mean, and the
deviation Σ a · its deviation, with the tiles independent. So mean and band pass smoothly from one to the next.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from sipreg import progress
from sipreg.arrays import Array, Indices
from sipreg.covariances import Covariance
from sipreg.data import Observations, Query, Sites
from sipreg.data.tiling import Tiling
from sipreg.solvers.contract import Conditional, Evidence, Solver, require_joint_memory

MakeSolver = Callable[[Covariance, Observations], Solver]


@dataclass(frozen=True)
class Tiles:
    tiling: Tiling
    tables: Mapping[int, Array]
    """By tile, its rows: the points, then the values, then the variances."""
    rows: int
    """In all the data."""
    signal_dof: float
    kept: int = 16
    """How many solved tiles stay in memory."""


def as_table(observations: Observations) -> Array:
    return np.column_stack([observations.sites.points, observations.values, observations.noise])


def from_table(table: Array) -> Observations:
    points, values, noise = (
        np.ascontiguousarray(part) for part in (table[:, :-2], table[:, -2], table[:, -1])
    )
    return Observations.unrepeated(Sites(points), values, noise)


class TiledSolver(Solver):
    """For a fixed τ and σ. Its own observations are only a sample."""

    flat_fits = False
    block_size = 2**20  # Each block may have to solve every tile again.

    def __init__(
        self, covariance: Covariance, sample: Observations, tiles: Tiles, name: str, make: MakeSolver
    ) -> None:
        super().__init__(covariance, sample)
        self.name, self.tiles, self._make, self.dof = name, tiles, make, tiles.rows - self.flat.rank

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "solved"}

    @property
    def log_ratio_range(self) -> tuple[float, float]:
        return 0.0, 0.0

    def evidence(self, ratios: Array) -> Evidence:
        nothing = np.zeros(len(ratios))
        return Evidence(nothing, nothing, nothing + self.tiles.signal_dof, nothing)

    def condition(self, ratios: Array) -> "TiledConditional":
        return TiledConditional(self, ratios)

    @cached_property
    def solved(self) -> Callable[[int, tuple[float, ...]], Conditional]:
        covariance, tables, make = self.covariance, self.tiles.tables, self._make
        return lru_cache(self.tiles.kept)(
            lambda tile, ratios: make(covariance, from_table(tables[tile])).condition(np.array(ratios))
        )


class TiledConditional(Conditional):
    def __init__(self, solver: TiledSolver, ratios: Array) -> None:
        self._solver, self.ratios = solver, ratios

    def mean(self, query: Query, weights: Array) -> Array:
        mean = np.zeros(len(query.sites))
        for tile, rows, amplitudes in self._shares(query.sites):
            mean[rows] += amplitudes**2 * tile.mean(Query(query.sites[rows]), weights)
        return mean if query.weights is None else query.weights @ mean

    def moments(self, query: Query) -> tuple[Array, Array]:
        means, variances = np.zeros((2, len(self.ratios), len(query)))
        for tile, rows, amplitudes in self._shares(query.sites):
            part, places, factors = _part(query, rows, amplitudes)
            own_means, own_variances = tile.moments(part)
            if query.weights is not None:
                blended = _part(query, rows, amplitudes**2)[0]
                own_means = np.array([tile.mean(blended, one) for one in np.eye(len(means))])
            means[:, places] += factors**2 * own_means
            variances[:, places] += factors**2 * own_variances
        return means, variances

    def covariance(self, query: Query, weights: Array) -> Array:
        require_joint_memory(query)
        total = np.zeros((len(query), len(query)))
        for tile, rows, amplitudes in self._shares(query.sites):
            part, places, factors = _part(query, rows, amplitudes)
            total[np.ix_(places, places)] += np.outer(factors, factors) * tile.covariance(part, weights)
        return total

    def draw(self, query: Query, node: int, count: int, random: np.random.Generator) -> Array:
        draws = np.zeros((len(query), count))
        for tile, rows, amplitudes in self._shares(query.sites):
            part, places, factors = _part(query, rows, amplitudes)
            draws[places] += factors[:, None] * tile.draw(part, node, count, random)
        return draws

    def _shares(self, sites: Sites) -> Iterator[tuple[Conditional, Indices, Array]]:
        shares = self._solver.tiles.tiling.amplitudes(sites.points)
        for done, (tile, rows, amplitudes) in enumerate(shares):
            progress.report("solving tiles", done, len(shares))
            yield self._solver.solved(tile, tuple(self.ratios)), rows, amplitudes


def _part(query: Query, rows: Indices, amplitudes: Array) -> tuple[Query, Indices, Array]:
    """A tile's query, the quantities that it adds to, and the factors on its deviations."""
    if query.weights is None:
        return Query(query.sites[rows]), rows, amplitudes
    part = Query(query.sites[rows], query.weights[:, rows] * amplitudes)
    return part, np.arange(len(query)), np.ones(len(query))
