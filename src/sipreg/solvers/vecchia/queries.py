"""Queries as regressions on the graph's nodes: each by itself, or jointly as further nodes."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from sipreg.arrays import Indices, blocks
from sipreg.data import Sites
from sipreg.solvers.threads import in_threads
from sipreg.solvers.vecchia.graph import TARGETS_PER_TASK, Graph
from sipreg.solvers.vecchia.kriging import Kriging, Regression
from sipreg.solvers.vecchia.neighbours import earlier_neighbours, joined
from sipreg.solvers.vecchia.ordering import coarse_to_fine, untied

_FELLOW_QUERIES = 20
_FEWEST_SORTED = 64


def regress_each(graph: Graph, sites: Sites, use: Callable[[Indices, Regression], None]) -> None:
    """Call `use`, from several threads, with the positions of some sites and their regressions on the nodes."""
    kriging, surroundings = graph.kriging, graph.surroundings
    points = kriging.covariance.scaled(sites.points)

    def regress(places: Indices) -> None:
        nearest = surroundings.nearest(points[places])
        local = sites[places].is_value & surroundings.surround(points[places], nearest)
        if local.any():
            regression, spanned = kriging.regress(sites[places[local]], nearest[local])
            use(places[local], regression)
            local[local] = spanned
        places, nearest = places[~local], nearest[~local]
        if len(places):
            neighbours = surroundings.at_all_scales(points[places], nearest)
            use(places, kriging.regress(sites[places], neighbours)[0])

    # Close queries read the same memory.
    by_tree = (
        KDTree(points, balanced_tree=False).indices if len(sites) > _FEWEST_SORTED else np.arange(len(sites))
    )
    in_threads(regress, [by_tree[block] for block in blocks(len(sites), TARGETS_PER_TASK)], "predicting")


def regress_jointly(graph: Graph, sites: Sites) -> tuple[Regression, Indices]:
    """The sites as nodes after the graph's own, each also regressed on earlier ones; and each site's node."""
    moved = untied(graph.kriging.covariance.scaled(sites.points))
    order = coarse_to_fine(moved, np.zeros(0, np.intp))
    kriging, surroundings = _with_queries(graph, sites[order]), graph.surroundings
    fellows = earlier_neighbours(moved[order], min(len(sites), _FELLOW_QUERIES + graph.complete * len(graph)))
    fellows[fellows >= 0] += len(graph)

    def regress(block: slice) -> Regression:
        targets = len(graph) + np.arange(block.start, block.stop)
        points = kriging.scaled[targets]
        nodes = surroundings.at_all_scales(points, surroundings.nearest(points))
        return kriging.regress(kriging.sites[targets], joined(nodes, fellows[block]))[0]

    parts = in_threads(regress, list(blocks(len(sites), TARGETS_PER_TASK)), "kriging")
    return _stacked(parts), len(graph) + order.argsort()


def _with_queries(graph: Graph, sites: Sites) -> Kriging:
    covariance, terms, nodes, scaled, crowding = graph.kriging
    orders = None if sites.orders is None else np.pad(sites.orders, ((len(nodes), 0), (0, 0)))
    everything = Sites(np.vstack([nodes.points, sites.points]), orders)
    return Kriging(
        covariance, terms, everything, np.vstack([scaled, covariance.scaled(sites.points)]), crowding
    )


def _stacked(parts: list[Regression]) -> Regression:
    width = max(part.neighbours.shape[1] for part in parts)
    pads = [((0, 0), (0, width - part.neighbours.shape[1])) for part in parts]
    return Regression(
        np.vstack(
            [np.pad(part.neighbours, pad, constant_values=-1) for part, pad in zip(parts, pads, strict=True)]
        ),
        np.vstack([np.pad(part.weights, pad) for part, pad in zip(parts, pads, strict=True)]),
        np.concatenate([part.variances for part in parts]),
    )
