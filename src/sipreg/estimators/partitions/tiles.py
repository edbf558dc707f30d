"""Sort partitioned rows into overlapping tiles, and settle the amplitude and the noise that the tiles share."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import call
from typing import Any

import dask
import numpy as np
from dask.system import CPU_COUNT
from scipy.spatial import KDTree

from sipreg import progress
from sipreg.arrays import TINY, Array, Indices, halved, members
from sipreg.data import Observations, Rows
from sipreg.data.tiling import Tiling
from sipreg.estimators.partitions.tasks import one_by_one, shared, task
from sipreg.inference import Fit, Model, Scales
from sipreg.shelf import Bins, Shelf
from sipreg.solvers import make_solver
from sipreg.solvers.tiled import Tiles, as_table, from_table

TILE_ROWS = 50_000
_ROWS_PER_DOF = 30  # More than this add nothing that their means would not, so they are averaged.
_MOST_AVERAGED = 64
_MARGIN_DOF, _FEWEST_MARGIN_ROWS = 60, 400  # In a cube as wide as the margin.
_KEYS_PER_TILE = 2**20
_MEASURED_TILES = 12
_NUMBERS_PER_BIN, _MOST_BINS_IN_MEMORY = 2_000_000, 8
_GOLDEN = (np.sqrt(5) - 1) / 2


def fit_tiles(parts: list[Any], model: Model, rows_per_dof: float, sample: Observations, total: int) -> Fit:
    """`parts` are delayed observations. They come to this process one at a time, and go to its disk."""
    points, thinning = sample.sites.points, len(sample) / total
    halvings = (
        int(np.log2(np.clip(rows_per_dof / _ROWS_PER_DOF, 1, _MOST_AVERAGED))) if sample.noise.all() else 0
    )
    margin_rows = max(_MARGIN_DOF * rows_per_dof, _FEWEST_MARGIN_ROWS)
    stretches = _stretches(model, points)
    tiling = Tiling.of(points, stretches, thinning * TILE_ROWS * 2**halvings, thinning * margin_rows)

    pieces = Tiling.of(points, stretches, thinning * TILE_ROWS, 1.0) if halvings else Tiling({})
    bins = 1 + total * (points.shape[1] + 3) // _NUMBERS_PER_BIN
    shelf = _sort_into_tiles(parts, _Router(model, tiling, pieces, bins), halvings)

    measured = list(shelf)[:: 1 + (len(shelf) - 1) // _MEASURED_TILES]
    estimates = np.array([_measure(model, shelf[tile]) for tile in measured])
    amplitude, noise, share = np.average(estimates[:, 1:], axis=0, weights=estimates[:, 0] + TINY)
    scales = Scales(float(np.sqrt(amplitude + TINY)), float(np.sqrt(noise)))
    tiles = Tiles(tiling, shelf, total, float(share) * total / 2**halvings)
    return Fit(replace(model, scales=scales, share=1.0, pooled=tiles), sample)


def _sort_into_tiles(parts: list[Any], router: "_Router", halvings: int) -> Shelf:
    """An external sort. Dask's own shuffle needs more of the workers' memory, and starts over when one dies."""
    job, shelf, pieces = shared(router), Shelf(), Shelf()
    with Bins() as bins:
        one_by_one([task(call, job, part) for part in parts], bins.add, "sorting rows into tiles")
        emptying = [task(partial(_empty_bin, bins, pieces, halvings), index) for index in range(router.bins)]
        progress.report("gathering tiles")
        dask.compute(emptying, scheduler="threads", num_workers=min(CPU_COUNT, _MOST_BINS_IN_MEMORY))
    for tile, keys in groupby(pieces, lambda key: key // _KEYS_PER_TILE):
        shelf[tile] = np.vstack([pieces[key] for key in keys])
    return shelf


@dataclass(frozen=True)
class _Router:
    """Says where a partition's rows go. A tile whose rows are to be averaged is large, so it is cut into pieces."""

    model: Model
    tiling: Tiling
    pieces: Tiling
    bins: int

    def __call__(self, part: Observations) -> tuple[Array, Indices]:
        """Its rows in the order of their bins, each after the key of its piece; and how many each bin gets."""
        table, points = as_table(self.model.adjusted(part)), part.sites.points
        tiles, rows = self.tiling.members(points)
        keys = tiles * _KEYS_PER_TILE + self.pieces.leaves(points)[rows]
        bins = (keys * _GOLDEN % 1 * self.bins).astype(np.intp)  # Spreads any run of keys evenly.
        order = bins.argsort()
        return np.column_stack([keys[order], table.take(rows[order], axis=0)]), np.bincount(
            bins, minlength=self.bins
        )


def _empty_bin(bins: Bins, pieces: Shelf, halvings: int, index: int) -> None:
    table = bins.take(index)
    keys = table[:, 0].astype(np.intp)
    for rows in members(keys) if len(keys) else ():
        pieces[int(keys[rows[0]])] = _averaged(as_table(linked(table.take(rows, axis=0)[:, 1:])), halvings)


def linked(table: Array) -> Observations:
    """In an order that does not depend on the one that they came in, and with ties merged."""
    order = table[:, 0].argsort()
    rows = from_table(table[order if np.diff(table[order, 0]).all() else np.lexsort(table.T[::-1])])
    return Rows.link(rows.sites, rows.values, rows.noise).merged


def _stretches(model: Model, points: Array) -> Array:
    centre, step = np.median(points, axis=0, keepdims=True), 1e-3 * np.eye(points.shape[1])
    return np.linalg.norm(model.covariance.scaled(centre + step) - model.covariance.scaled(centre), axis=1)


def _averaged(table: Array, halvings: int) -> Array:
    """The weighted means of the cells of a k-d tree, which hold about 2 ** `halvings` rows each."""
    if not halvings:
        return table
    edges = halved(len(table), 1.5 * 2**halvings)
    table = table[KDTree(table[:, :-2], leafsize=2**halvings).indices]
    precisions = np.add.reduceat(1 / table[:, -1], edges[:-1])
    return (
        np.column_stack(
            [np.add.reduceat(table[:, :-1] / table[:, -1:], edges[:-1]), np.ones(len(precisions))]
        )
        / precisions[:, None]
    )


def _measure(model: Model, table: Array) -> tuple[float, float, float, float]:
    """One tile's degrees of freedom, τ², σ², and effective degrees of freedom for each row."""
    observations = from_table(table)
    fit = Fit(model, observations, make_solver(model.solver, model.covariance, observations, None))
    amplitudes = fit.weights * fit.nodes.amplitudes
    return fit.solver.dof, amplitudes.sum(), float(amplitudes @ fit.nodes.ratios), fit.edf / len(table)
