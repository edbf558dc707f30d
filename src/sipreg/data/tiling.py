"""Overlapping tiles: a k-d tree whose every cut has a margin that belongs to both sides.

Rows within the margin go to both tiles. A query within its inner half is shared between them, with amplitudes
cos θ and sin θ as θ runs from 0 to π/2. A tile's amplitude is the product over its cuts, so the squares sum to 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array, Indices, blocks, members

_WIDEST_MARGIN = 0.12  # Of the width that is cut.
_LEAST_SHARE = 0.1  # Of the rows, on each side of a cut.
_CACHED_ROWS = 8192
_BLENDED = 0.5  # Of the margin.


class _Nodes(NamedTuple):
    """The cuts' fields by node. A tile is its own first child, and its cut lies beyond all points."""

    features: Indices
    places: Array
    margins: Array
    children: Indices
    depth: int

    def offsets(self, nodes: Indices, points: Array, rows: Indices) -> Array:
        """Of some rows of `points` from their nodes' cuts."""
        return points.take(rows * points.shape[1] + self.features.take(nodes)) - self.places.take(nodes)


@dataclass(frozen=True)
class Tiling:
    """Node 0 is the root. A tile is a node without a cut, and has that node's number."""

    cuts: dict[int, tuple[int, float, float, int]]
    """By node: the feature, the place, the margin, and the first of its two children."""

    @classmethod
    def of(cls, sample: Array, stretches: Array, tile_rows: float, margin_rows: float) -> "Tiling":
        """A tile has at most about `tile_rows` of the sample, and a cube as wide as its margin has `margin_rows`.

        Cuts go across the feature that is widest once multiplied by `stretches`.
        """
        cuts, nodes = {}, [sample]
        for node, points in enumerate(nodes):
            widths = np.diff(np.quantile(points, [0.1, 0.9], axis=0), axis=0)[0] / 0.8
            for feature in (
                np.argsort(-widths * stretches).tolist() if len(points) > max(tile_rows, 4) else ()
            ):
                if (place := _middle(points[:, feature])) is not None:
                    share = min((margin_rows / len(points)) ** (1 / np.count_nonzero(widths)), _WIDEST_MARGIN)
                    cuts[node] = feature, place, float(share * widths[feature]), len(nodes)
                    nodes += [points[points[:, feature] < place], points[points[:, feature] >= place]]
                    break
        return cls(cuts)

    @property
    def tiles(self) -> list[int]:
        return [node for node in range(1 + 2 * len(self.cuts)) if node not in self.cuts]

    def leaves(self, points: Array) -> Indices:
        """The tile that each point lies in, if there were no margins."""
        nodes, rows = np.zeros(len(points), np.intp), np.arange(len(points))
        for _ in range(self._nodes.depth):
            nodes = self._nodes.children.take(nodes) + (self._nodes.offsets(nodes, points, rows) >= 0)
        return nodes

    def members(self, points: Array) -> tuple[Indices, Indices]:
        """Each pair of a tile and a row that belongs to it."""
        tiles, rows = [], []
        for block in blocks(len(points), _CACHED_ROWS):
            own_tiles, own_rows, _ = self._descend(points[block], 1.0)
            tiles.append(own_tiles)
            rows.append(own_rows + block.start)
        return np.concatenate(tiles), np.concatenate(rows)

    def amplitudes(self, points: Array) -> list[tuple[int, Indices, Array]]:
        """Each tile that has a share in some of these queries, which, and its amplitude at each."""
        tiles, rows, amplitudes = self._descend(points, _BLENDED)
        return [(int(tiles[own[0]]), rows[own], amplitudes[own]) for own in members(tiles) if len(own)]

    def _descend(self, points: Array, reach: float) -> tuple[Indices, Indices, Array]:
        """All points go down one level at a time, and one that is within reach of a cut goes down both sides."""
        nodes, rows, amplitudes = np.zeros(len(points), np.intp), np.arange(len(points)), np.ones(len(points))
        reaches = reach * self._nodes.margins
        for _ in range(self._nodes.depth):
            across = self._nodes.offsets(nodes, points, rows) / reaches.take(nodes)
            nodes = self._nodes.children.take(nodes) + (across >= 1)
            shared = np.flatnonzero(np.abs(across) < 1)
            angles = np.pi / 4 * (1 + across[shared])
            nodes, rows = np.append(nodes, nodes[shared] + 1), np.append(rows, rows[shared])
            amplitudes = np.append(amplitudes, amplitudes[shared] * np.sin(angles))
            amplitudes[shared] *= np.cos(angles)
        return nodes, rows, amplitudes

    @cached_property
    def _nodes(self) -> _Nodes:
        count = 1 + 2 * len(self.cuts)
        cuts = (self.cuts.get(node, (0, np.inf, 1.0, node)) for node in range(count))
        depths = np.zeros(count, int)
        for node, (*_, first) in sorted(self.cuts.items()):
            depths[first : first + 2] = depths[node] + 1
        features, places, margins, children = map(np.array, zip(*cuts, strict=True))
        return _Nodes(features, places, margins, children, int(depths.max()))


def _middle(values: Array) -> float | None:
    """Halfway between the two distinct values that are nearest the median. None if ties leave no fair cut."""
    ascending = np.sort(values)
    below = 1 + np.flatnonzero(np.diff(ascending) > 0)
    if not len(below):
        return None
    count = below[np.abs(below - len(values) / 2).argmin()]
    fair = min(count, len(values) - count) > _LEAST_SHARE * len(values)
    return float(ascending[count - 1] + ascending[count]) / 2 if fair else None
