"""Overlapping tiles: a k-d tree whose every cut has a margin that belongs to both sides.

Rows within the margin go to both tiles. A query within its inner half is shared between them, with amplitudes
cos θ and sin θ as θ runs from 0 to π/2. A tile's amplitude is the product over its cuts, so the squares sum to 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sipreg.arrays import Array, Indices

_WIDEST_MARGIN = 0.12  # Of the width that is cut.
_LEAST_SHARE = 0.1  # Of the rows, on each side of a cut.
_BLENDED = 0.5  # Of the margin.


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

    def members(self, points: Array) -> Iterator[tuple[int, Indices]]:
        """Each tile that has some of these rows, and which."""
        return ((tile, rows) for tile, rows, _ in self._descend(points, 1.0))

    def amplitudes(self, points: Array) -> Iterator[tuple[int, Indices, Array]]:
        """Each tile that has a share in some of these queries, which, and its amplitude at each."""
        return self._descend(points, _BLENDED)

    def _descend(self, points: Array, reach: float) -> Iterator[tuple[int, Indices, Array]]:
        waiting: list[tuple[int, Indices, Array]] = [(0, np.arange(len(points)), np.ones(len(points)))]
        while waiting:
            node, rows, amplitudes = waiting.pop()
            if node not in self.cuts:
                yield node, rows, amplitudes
                continue
            feature, place, margin, first = self.cuts[node]
            across = (points[rows, feature] - place) / (reach * margin)
            for child, depths in ((first, 1 - across), (first + 1, 1 + across)):
                if (inside := depths > 0).any():
                    factors = np.sin(np.pi / 4 * np.minimum(depths[inside], 2))
                    waiting.append((child, rows[inside], amplitudes[inside] * factors))


def _middle(values: Array) -> float | None:
    """Halfway between the two distinct values that are nearest the median. None if ties leave no fair cut."""
    ascending = np.sort(values)
    below = 1 + np.flatnonzero(np.diff(ascending) > 0)
    if not len(below):
        return None
    count = below[np.abs(below - len(values) / 2).argmin()]
    fair = min(count, len(values) - count) > _LEAST_SHARE * len(values)
    return float(ascending[count - 1] + ascending[count]) / 2 if fair else None
