"""The prior as a directed graph: fᵢ = bᵢ·f(earlier neighbours) + √dᵢ zᵢ, with independent standard zᵢ.

The nodes are the data's sites, and unobserved fillers that carry the function across holes. The first N₀
nodes are anchors, which determine the flat terms: they have b = 0, and a d that stands for infinity.
Nothing here depends on λ.
"""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.stats.qmc import Halton

from sipreg.arrays import Array, Indices, blocks
from sipreg.covariances.radial import Radial
from sipreg.data import Query, Sites
from sipreg.data.extent import MAP_FEATURES
from sipreg.linalg import add_product
from sipreg.solvers.flat import FlatTerms
from sipreg.solvers.threads import in_threads
from sipreg.solvers.vecchia.kriging import Kriging, Regression
from sipreg.solvers.vecchia.neighbours import Surroundings, earlier_neighbours, joined
from sipreg.solvers.vecchia.ordering import coarse_to_fine, untied

FLAT_VARIANCE = 1e150
TARGETS_PER_TASK = 2048

_ROWS_PER_FILLER = 10
_FILLER_CLEARANCE = 0.3  # From the data, in the fillers' own spacing.
_CROWDING = 0.03
_INDEPENDENT = 1e-3  # Of the largest share that any monomial has left.


class Graph:
    prior: Regression
    rows: Indices
    """(N,): the node of each observation."""

    def __init__(self, covariance: Radial, sites: Sites, flat: FlatTerms, width: int) -> None:
        self.complete, self.anchors = width >= len(sites), flat.rank
        """Whether all nodes are neighbours, which makes it exact; and N₀."""
        self._width = width = min(width, len(sites))
        points = (
            sites.points if self.complete else np.vstack([sites.points, _fillers(covariance, sites, flat)])
        )
        moved = untied(points)
        anchors = _spanning_rows(flat.at(Query(Sites(moved[: len(sites)])))[0])
        moved = covariance.scaled(moved)
        order = coarse_to_fine(moved, anchors)
        self.rows, self._moved = order.argsort()[: len(sites)], moved[order]
        self.log_det_anchors = float(np.linalg.slogdet(flat.at_data[anchors])[1])

        nodes = Sites(points[order])
        terms = _independent_terms(covariance.flat(sites[anchors]))
        self.kriging = Kriging(
            covariance, terms, nodes, covariance.scaled(nodes.points), 0.0 if self.complete else _CROWDING
        )
        neighbours = earlier_neighbours(self._moved, width)
        self.prior = Regression(neighbours, np.zeros(neighbours.shape), np.full(len(nodes), FLAT_VARIANCE))
        in_threads(self._regress, list(blocks(len(nodes), TARGETS_PER_TASK)), "kriging")

    def __len__(self) -> int:
        return len(self._moved)

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings(self._moved, self._width, self.anchors)

    def widen(self) -> None:
        """Double the neighbours. The new ones have weight 0, so only the posterior gains links."""
        width = 2 * self.prior.neighbours.shape[1]
        neighbours = joined(self.prior.neighbours, earlier_neighbours(self._moved, width))
        self.prior = self.prior._replace(neighbours=np.ascontiguousarray(neighbours[:, :width]))

    def _regress(self, block: slice) -> None:
        neighbours, weights, variances = self.prior
        nodes = np.arange(max(block.start, self.anchors), block.stop)
        if not len(nodes):
            return
        (_, weights[nodes], variances[nodes]), spanned = self.kriging.regress(
            self.kriging.sites[nodes], neighbours[nodes]
        )
        if len(nodes := nodes[~spanned]):  # Such as a stray point beside a straight track.
            anchors = np.tile(np.arange(self.anchors, dtype=np.int32), (len(nodes), 1))
            chosen = joined(neighbours[nodes, : self._width - self.anchors], anchors)
            neighbours[nodes] = -1
            neighbours[nodes, : chosen.shape[1]] = chosen
            _, weights[nodes], variances[nodes] = self.kriging.regress(
                self.kriging.sites[nodes], neighbours[nodes]
            )[0]


def _fillers(covariance: Radial, sites: Sites, flat: FlatTerms) -> Array:
    """Evenly spread points of the data's box that are far from all data."""
    low, widths = sites.points.min(axis=0), np.ptp(sites.points, axis=0)
    edges, count = np.diag(widths)[widths > 0], len(sites) // _ROWS_PER_FILLER
    if not count or not 0 < len(edges) <= MAP_FEATURES:
        return sites.points[:0]
    points = low + np.einsum("ne,ed->nd", Halton(len(edges), scramble=False).random(count), edges)
    volume = np.linalg.svdvals(covariance.scaled(edges)).prod()
    clearance = _FILLER_CLEARANCE * (volume / count) ** (1 / len(edges))
    tree = KDTree(covariance.scaled(sites.points), balanced_tree=False)
    points = points[np.isinf(tree.query(covariance.scaled(points), distance_upper_bound=clearance)[0])]
    unbounded = flat.at(Query(Sites(points)))[1] if len(points) else None
    return points if unbounded is None else points[~unbounded]


def _spanning_rows(rows: Array, slack: float = 1.0) -> Indices:
    """As many rows as columns. Each is the first whose remainder is at least `slack` times the longest."""
    rows, chosen = rows.copy(), np.empty(rows.shape[1], np.intp)
    for step in range(len(chosen)):
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        chosen[step] = np.argmax(lengths >= slack * lengths.max())
        direction = rows[chosen[step]] / lengths[chosen[step]]
        add_product(rows, np.einsum("ij,j->i", rows, direction)[:, None], direction[None], -1.0)
    return chosen


def _independent_terms(at_anchors: Array) -> Indices:
    """Monomials that span the rest on the data. Those of lowest degree do so about any centre."""
    norms = np.linalg.norm(at_anchors, axis=0)
    return np.sort(_spanning_rows((at_anchors / np.where(norms > 0, norms, 1.0)).T, _INDEPENDENT))
