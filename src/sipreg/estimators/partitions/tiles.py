"""Sort partitioned rows into overlapping tiles, and settle the amplitude and the noise that the tiles share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import call
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from sipreg import progress
from sipreg.arrays import TINY, Array, halved
from sipreg.data import Observations, Rows
from sipreg.data.tiling import Tiling
from sipreg.estimators.partitions.tasks import in_order, one_by_one, shared, task
from sipreg.inference import Fit, Model, Scales
from sipreg.shelf import Shelf
from sipreg.solvers import make_solver
from sipreg.solvers.tiled import Tiles, as_table, from_table

TILE_ROWS = 50_000
_ROWS_PER_DOF = 30  # More than this add nothing that their means would not, so they are averaged.
_MOST_AVERAGED = 64
_MARGIN_DOF, _FEWEST_MARGIN_ROWS = 60, 400  # In a cube as wide as the margin.
_KEYS_PER_TILE = 2**20
_MEASURED_TILES = 16


def fit_tiles(parts: list[Any], model: Model, rows_per_dof: float, sample: Observations, total: int) -> Fit:
    """`parts` are delayed observations. The tiles come to this process one by one, and go to its disk."""
    points, thinning = sample.sites.points, len(sample) / total
    halvings = (
        int(np.log2(np.clip(rows_per_dof / _ROWS_PER_DOF, 1, _MOST_AVERAGED))) if sample.noise.all() else 0
    )
    margin_rows = max(_MARGIN_DOF * rows_per_dof, _FEWEST_MARGIN_ROWS)
    stretches = _stretches(model, points)
    tiling = Tiling.of(points, stretches, thinning * TILE_ROWS * 2**halvings, thinning * margin_rows)

    pieces = Tiling.of(points, stretches, thinning * TILE_ROWS, 1.0) if halvings else Tiling({})
    shelf = _sort_into_tiles(parts, partial(_label, model, tiling, pieces), sample, total, halvings)

    progress.report("finding the noise level")
    measured = list(shelf)[:: 1 + (len(shelf) - 1) // _MEASURED_TILES]
    stand_in = shared(model)
    estimates = np.array([*in_order(task(_measure, stand_in, shelf[tile]) for tile in measured)])
    amplitude, noise, share = np.average(estimates[:, 1:], axis=0, weights=estimates[:, 0] + TINY)
    scales = Scales(float(np.sqrt(amplitude + TINY)), float(np.sqrt(noise)))
    tiles = Tiles(tiling, shelf, total, float(share) * total / 2**halvings)
    return Fit(replace(model, scales=scales, share=1.0, pooled=tiles), sample)


def _sort_into_tiles(
    parts: list[Any],
    label: Callable[[Observations], pd.DataFrame],
    sample: Observations,
    total: int,
    halvings: int,
) -> Shelf:
    """A tile whose rows are to be averaged is large, so it travels in pieces."""
    progress.report("sorting rows into tiles")
    job, pieces, shelf = shared(label), Shelf(), Shelf()
    labelled = dd.from_delayed([task(call, job, part) for part in parts], meta=label(sample.sample(1)))
    groups = labelled.shuffle("key", npartitions=1 + total // TILE_ROWS // 2, ignore_index=True).to_delayed()
    one_by_one([task(_gather, group, halvings) for group in groups], partial(_shelve, pieces))
    for tile, keys in groupby(pieces, lambda key: key // _KEYS_PER_TILE):
        shelf[tile] = np.vstack([pieces[key] for key in keys])
    return shelf


def linked(table: Array) -> Observations:
    """In an order that does not depend on the one that they came in, and with ties merged."""
    rows = from_table(table[np.lexsort(table.T[::-1])])
    return Rows.link(rows.sites, rows.values, rows.noise).merged


def _stretches(model: Model, points: Array) -> Array:
    centre, step = np.median(points, axis=0, keepdims=True), 1e-3 * np.eye(points.shape[1])
    return np.linalg.norm(model.covariance.scaled(centre + step) - model.covariance.scaled(centre), axis=1)


def _label(model: Model, tiling: Tiling, pieces: Tiling, part: Observations) -> pd.DataFrame:
    table, points = as_table(model.adjusted(part)), part.sites.points
    piece = np.zeros(len(table))
    for number, rows in pieces.members(points):
        piece[rows] = number
    labelled = [np.empty((0, 1 + table.shape[1]))]
    labelled += [
        np.column_stack([tile * _KEYS_PER_TILE + piece[rows], table[rows]])
        for tile, rows in tiling.members(points)
    ]
    return pd.DataFrame(np.vstack(labelled), columns=["key", *map(str, range(table.shape[1]))])


def _gather(group: pd.DataFrame, halvings: int) -> list[tuple[int, Array]]:
    return [
        (int(rows.iloc[0, 0]), _averaged(as_table(linked(rows.to_numpy()[:, 1:])), halvings))
        for _, rows in group.groupby("key")
    ]


def _averaged(table: Array, halvings: int) -> Array:
    """The weighted means of the cells of a k-d tree, which hold about 2 ** `halvings` rows each."""
    if not halvings:
        return table
    table, edges = table[KDTree(table[:, :-2], leafsize=1).indices], halved(len(table), 1.5 * 2**halvings)
    precisions = np.add.reduceat(1 / table[:, -1], edges[:-1])
    return (
        np.column_stack(
            [np.add.reduceat(table[:, :-1] / table[:, -1:], edges[:-1]), np.ones(len(precisions))]
        )
        / precisions[:, None]
    )


def _shelve(shelf: Shelf, tables: Sequence[tuple[int, Array]]) -> None:
    for key, table in tables:
        shelf[key] = table


def _measure(model: Model, table: Array) -> tuple[float, float, float, float]:
    """One tile's degrees of freedom, τ², σ², and effective degrees of freedom for each row."""
    observations = from_table(table)
    fit = Fit(model, observations, make_solver(model.solver, model.covariance, observations, None))
    amplitudes = fit.weights * fit.nodes.amplitudes
    return fit.solver.dof, amplitudes.sum(), float(amplitudes @ fit.nodes.ratios), fit.edf / len(table)
