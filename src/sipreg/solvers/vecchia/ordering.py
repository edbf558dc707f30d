"""The max-min order: each point is the farthest from those before it, so coarse comes before fine.

points  (N, D)
gaps    (N,) squared distances to the nearest point taken so far, and −1 once a point is taken

The points are sorted as in a balanced k-d tree, whose cell k has the halves 2k and 2k + 1. Each cell knows
its widest gap, which both finds the next point and says which cells that point cannot affect.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sipreg import progress
from sipreg.arrays import TINY, Array, Indices, blocks, halved
from sipreg.solvers.threads import compiled

_LEAF_SIZE = 32
_POINTS_PER_REPORT = 2**15
_BAND_GROWTH = 1.25
_FIRST_BAND = 64
_JITTER = 1e-9  # Of the points' range.


class _Cells(NamedTuple):
    edges: Indices
    """(leaves + 1,): where each leaf's points start."""
    low: Array
    high: Array
    """(2 · leaves, D): the corners of each cell's box."""
    widest: Array


def untied(points: Array) -> Array:
    """Moved by a hair, whatever their order, so that rounding does not settle a grid's equal distances."""
    random = np.random.default_rng(0)
    ranks = np.einsum("nd,d->n", points, random.uniform(1, 2, points.shape[1])).argsort()
    moves = np.empty_like(points)
    moves[ranks] = random.uniform(-_JITTER, _JITTER, points.shape)
    return points + moves * np.ptp(points, axis=0).max()


def coarse_to_fine(points: Array, first: Indices) -> Indices:
    """The max-min order that starts with `first`, but with points of like rank sorted to lie close in memory."""
    by_tree = KDTree(points, leafsize=1, compact_nodes=False).indices
    points, size = points[by_tree], len(points)
    cells, gaps = _cells(points), np.full(size, np.inf)
    order, spacings = np.full(size, -1), np.empty(size)
    order[: len(first)] = by_tree.argsort()[first]
    for block in blocks(size, _POINTS_PER_REPORT):
        _take_farthest(points, cells, gaps, order[block], spacings[block])
        progress.report("ordering", block.stop, size)

    # A band ends when the count has grown by a quarter, or the spacing has halved.
    fixed = max(_FIRST_BAND, len(first))
    bands = np.log(np.arange(fixed, size)) // np.log(_BAND_GROWTH) - np.log2(spacings[fixed:] + TINY) // 2
    order[fixed:] = order[fixed:][np.argsort(bands * size + order[fixed:])]
    return by_tree[order]


def _cells(points: Array) -> _Cells:
    edges = halved(len(points), _LEAF_SIZE)

    def corners(extreme: np.ufunc) -> Array:
        levels = [extreme.reduceat(points, edges[:-1])]
        while len(levels[0]) > 1:
            levels.insert(0, extreme(levels[0][::2], levels[0][1::2]))
        return np.concatenate([levels[0], *levels])  # There is no cell 0.

    return _Cells(edges, corners(np.minimum), corners(np.maximum), np.full(2 * len(edges) - 2, np.inf))


@compiled
def _take_farthest(points: Array, cells: _Cells, gaps: Array, order: Indices, spacings: Array) -> None:
    """Fill the negative entries of `order`, and note the gap that each point had."""
    edges, low, high, widest = cells
    leaves, features = len(edges) - 1, points.shape[1]
    affected = np.empty(2 * leaves, np.intp)
    for place in range(len(order)):
        if order[place] < 0:
            cell = 1
            while cell < leaves:
                cell = 2 * cell + (widest[2 * cell + 1] > widest[2 * cell])
            order[place] = edges[cell - leaves]
            while gaps[order[place]] < widest[cell]:
                order[place] += 1
        taken = order[place]
        spacings[place], gaps[taken] = gaps[taken], -1.0

        affected[0], visited, count = 1, 0, 1
        while visited < count and affected[visited] < leaves:
            for half in range(2 * affected[visited], 2 * affected[visited] + 2):
                square = 0.0
                for d in range(features):
                    square += max(low[half, d] - points[taken, d], points[taken, d] - high[half, d], 0.0) ** 2
                affected[count] = half
                count += square <= widest[half]
            visited += 1

        for cell in affected[:count][::-1]:
            if cell < leaves:
                widest[cell] = max(widest[2 * cell], widest[2 * cell + 1])
                continue
            most = -1.0
            for other in range(edges[cell - leaves], edges[cell - leaves + 1]):
                square = 0.0
                for d in range(features):
                    square += (points[other, d] - points[taken, d]) ** 2
                gaps[other] = min(gaps[other], square)
                most = max(most, gaps[other])
            widest[cell] = most
