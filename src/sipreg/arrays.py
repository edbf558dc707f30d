"""Array types, and the block size that bounds working memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_] | Any  # NumPy types any(axis=...) as possibly a scalar.

EPSILON = float(np.finfo(float).eps)
TINY = float(np.finfo(float).tiny)
BLOCK_ELEMENTS = 2**20

# glibc returns freed blocks to the system unless it has once freed a larger one, up to 32 MB. Faulting
# them in again is a third of a small fit's time, so free one now. It is never touched, and costs nothing.
np.empty(30 * 2**20, np.uint8)


def blocks(total: int, size: int) -> list[slice]:
    """Cover range(total) with equal slices of at most `size`. An empty range gives one empty slice."""
    if total <= size:
        return [slice(0, total)]
    count = -(-total // max(1, size)) or 1
    return [slice(total * index // count, total * (index + 1) // count) for index in range(count)]


def cosine(angles: Array) -> Array:
    """To within rounding of 1. NumPy vectorises the tangent of float64, and not its cosine."""
    return 2 / (1 + np.square(np.tan(angles / 2))) - 1


def members(labels: Indices) -> list[Indices]:
    """The positions that hold each distinct label, in the labels' sorted order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def halved(total: int, most: float) -> Indices:
    """The edges of a balanced k-d tree's cells, at the first level where none has over `most` points."""
    edges = np.array([0, total])
    while np.diff(edges).max() > most:
        edges = np.sort(np.concatenate([edges, (edges[:-1] + edges[1:]) // 2]))
    return edges
