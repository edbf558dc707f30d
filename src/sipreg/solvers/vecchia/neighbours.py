"""Which nodes a node or a query is conditioned on.

points      (N, D) in the covariance's own metric, coarse to fine
neighbours  (rows, width) indices of nodes, nearest first, with −1 for none
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from sipreg.arrays import Array, Mask, blocks
from sipreg.data.extent import MAP_FEATURES
from sipreg.solvers.threads import compiled, in_threads

Neighbours = NDArray[np.int32]

_PREFIX_GROWTH = 1.25
_SMALLEST_PREFIX = 256
_ROWS_PER_SEARCH = 4096
_THINNING = 4
_PER_THINNING = 12  # Neighbours from each thinner set.
_LEAST_ROUNDNESS = 0.25  # The least over the greatest variance of evenly spread neighbours.


def _tree(points: Array) -> KDTree:
    return KDTree(points, leafsize=24, balanced_tree=False, compact_nodes=False)


def _nearest(tree: KDTree, points: Array, count: int) -> Neighbours:
    """With many features an exact search is slow, and the exact ranks matter little."""
    count, slack = min(count, tree.n), 0.0 if tree.m <= MAP_FEATURES else 1.0
    return tree.query(points, count, eps=slack)[1].reshape(len(points), count).astype(np.int32)


def earlier_neighbours(points: Array, width: int) -> Neighbours:
    """Each point's nearest among those before it."""
    neighbours = np.full((len(points), width), -1, np.int32)

    def search(band: slice) -> None:
        tree = _tree(points[: band.stop])
        for block in blocks(band.stop - band.start, _ROWS_PER_SEARCH):
            rows, count = np.arange(block.start, block.stop) + band.start, int(_PREFIX_GROWTH * width) + 1
            while len(rows):
                rows = rows[~_keep_earlier(_nearest(tree, points[rows], count), rows, neighbours)]
                count *= 2

    ends = [len(points)]
    while ends[-1]:
        ends.append(int(ends[-1] / _PREFIX_GROWTH) if ends[-1] > _SMALLEST_PREFIX else 0)
    in_threads(search, list(map(slice, ends[1:], ends)), "finding neighbours")
    return neighbours


@compiled
def _keep_earlier(candidates: Neighbours, rows: NDArray[np.intp], neighbours: Neighbours) -> Mask:
    """Whether each row got all the neighbours that it can have."""
    filled = np.empty(len(rows), np.bool_)
    for place, row in enumerate(rows):
        count, wanted = 0, min(row, neighbours.shape[1])
        for candidate in candidates[place]:
            if candidate < row and count < wanted:
                neighbours[row, count] = candidate
                count += 1
        filled[place] = count == wanted
    return filled


def joined(*parts: Neighbours) -> Neighbours:
    """Side by side without repeats, and no wider than the longest row needs."""
    neighbours = np.hstack(parts)
    return neighbours[:, : _drop_repeats(neighbours)]


@compiled
def _drop_repeats(neighbours: Neighbours) -> int:
    longest = 0
    for row in neighbours:
        count = 0
        for place in range(len(row)):
            candidate, row[place] = row[place], -1
            repeats = 0
            for kept in range(count):
                repeats += row[kept] == candidate
            if candidate >= 0 and not repeats:
                row[count] = candidate
                count += 1
        longest = max(longest, count)
    return longest


class Surroundings:
    """Finds the neighbours of queries."""

    def __init__(self, points: Array, width: int, anchors: int) -> None:
        self._points, self._width, self._anchors = points, width, anchors
        self._trees = [_tree(points)]
        while self._trees[-1].n > _PER_THINNING * _THINNING:
            self._trees.append(_tree(points[: self._trees[-1].n // _THINNING]))

    def nearest(self, points: Array) -> Neighbours:
        return _nearest(self._trees[0], points, self._width)

    def surround(self, points: Array, nearest: Neighbours) -> Mask:
        """Whether a point lies among its nearest nodes, and not beside a track, a cluster or the data's edge."""
        offsets = self._points[nearest] - points[:, None]
        centres = offsets.mean(axis=1, keepdims=True)
        offsets -= centres
        spreads = np.linalg.eigvalsh(offsets.transpose(0, 2, 1) @ offsets) / nearest.shape[1]
        central = np.square(centres).sum(axis=(1, 2)) < spreads[:, 0]
        return central & (spreads[:, 0] > _LEAST_ROUNDNESS * spreads[:, -1])

    def at_all_scales(self, points: Array, nearest: Neighbours) -> Neighbours:
        """The nearest nodes, the nearest of ever thinner sets, and the anchors, which fix the flat terms."""
        thinner = [_nearest(tree, points, _PER_THINNING) for tree in self._trees[1:]]
        return joined(nearest, *thinner, np.tile(np.arange(self._anchors, dtype=np.int32), (len(points), 1)))
