"""A few small blocks that stand for a large map, at every scale from its spacing to its extent."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from sipreg.arrays import Array, Indices
from sipreg.covariances import Covariance
from sipreg.data import Observations, Sites

_BLOCK_ROWS = 160
_BLOCKS = 18
_PATCHES = 60


def blocks_at_all_scales(observations: Observations, metric: Covariance | None = None) -> list[Observations]:
    """Each holds the rows nearest to one centre, from a random pool that shrinks from all rows to one block.

    Nearness is by the `metric`'s length scales, if given. The blocks do not depend on the order of the rows.
    """
    points, size = observations.sites.points, len(observations)
    if size <= 2 * _BLOCK_ROWS:
        return [observations]
    random = np.random.default_rng(0)
    shuffled = np.einsum("nd,d->n", points, random.uniform(1, 2, points.shape[1])).argsort()
    random.shuffle(shuffled)
    points, blocks = (points if metric is None else metric.scaled(points))[shuffled], []
    for pool in np.geomspace(size, _BLOCK_ROWS, min(_BLOCKS, size // _BLOCK_ROWS)).round().astype(int):
        start = random.integers(size - pool + 1)
        distances = cdist(points[start : start + 1], points[start : start + pool], "sqeuclidean")[0]
        nearest = np.sort(distances.argpartition(_BLOCK_ROWS - 1)[:_BLOCK_ROWS])
        blocks.append(observations.subset(shuffled[start + nearest]))
    return blocks


def patches(observations: Observations, metric: Covariance) -> Observations:
    """Rows at their full density, around centres all over the map."""
    if len(observations) <= _PATCHES * _BLOCK_ROWS:
        return observations
    points, centres = metric.scaled(observations.sites.points), observations.sample_rows(_PATCHES)
    return observations.subset(np.unique(nearest_rows(points, centres, _BLOCK_ROWS)))


def nearest_rows(points: Array, centres: Indices, count: int) -> Indices:
    """(centres, count), or all rows if there are fewer. The tree is built for only a few queries."""
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    return tree.query(points[centres], min(count, len(points)))[1]


def cell_means(observations: Observations, side: float) -> Observations:
    """The weighted mean of the rows in each cube of a grid, placed at their centroid. No row may be exact."""
    points, precisions = observations.sites.points, 1 / observations.noise
    places = ((points - points.min(axis=0)) / side).astype(np.intp)
    cells = np.unique(np.ravel_multi_index(tuple(places.T), places.max(axis=0) + 1), return_inverse=True)[1]
    totals = np.bincount(cells, precisions)
    values, *centroids = (
        np.bincount(cells, precisions * c) / totals for c in (observations.values, *points.T)
    )
    return Observations.unrepeated(Sites(np.column_stack(centroids)), values, 1 / totals)
