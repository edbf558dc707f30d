"""Predictions from the posterior graphs of a few ratios."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sipreg import progress
from sipreg.arrays import BLOCK_ELEMENTS, Array, Indices, blocks
from sipreg.data import Query
from sipreg.linalg import matmul
from sipreg.solvers.contract import Conditional, require_joint_memory
from sipreg.solvers.flat import FlatTerms
from sipreg.solvers.vecchia.graph import Graph
from sipreg.solvers.vecchia.kriging import Regression
from sipreg.solvers.vecchia.propagation import marginal_variances, pull_back, push_forward
from sipreg.solvers.vecchia.queries import regress_each, regress_jointly

_NEGLIGIBLE_LOAD = 1e-3  # Dropping these changes a standard deviation by under 0.4%.
_COLUMN_ELEMENTS = 16 * BLOCK_ELEMENTS


class Trend(NamedTuple):
    """The least-squares fit of the flat terms. The graph works on what is left of the values."""

    flat: FlatTerms
    coefficients: Array


class VecchiaConditional(Conditional):
    def __init__(
        self,
        graph: Graph,
        trend: Trend,
        ratios: Array,
        means: Array,
        posteriors: Sequence[Regression],
        floor: float,
    ) -> None:
        """`means` is (R, nodes), and `floor` the least variance that rounding leaves."""
        self._graph, self._trend, self.ratios = graph, trend, ratios
        self._means, self._posteriors, self._floor = means, posteriors, floor

    def mean(self, query: Query, weights: Array) -> Array:
        return np.einsum("r,rm->m", weights, self._moments(query, ())[0])

    def moments(self, query: Query) -> tuple[Array, Array]:
        if query.weights is None:
            means, variances = self._moments(query, self._posteriors)
            size = 1.0
        else:
            means, variances = self._moments(query, ())[0], np.empty((len(self.ratios), len(query)))
            joint, size = _Joint(self._graph, query), np.square(query.weights).sum(axis=1)
            for node, posterior in enumerate(self._posteriors):
                for block, loads in joint.loads(posterior):
                    variances[node, block] = np.einsum("ij,ij->j", loads, loads)
        np.maximum(variances, self._floor * size, out=variances)
        if self._trend.flat.dependent:
            variances[:, self._trend.flat.at(query)[1]] = np.inf
        return means, variances

    def covariance(self, query: Query, weights: Array) -> Array:
        require_joint_memory(query)
        joint, total = _Joint(self._graph, query), np.zeros((len(query), len(query)))
        part, marginals = np.empty_like(total), self.moments(query)[1]
        for node in np.flatnonzero(weights).tolist():
            for block, loads in joint.loads(self._posteriors[node]):
                part[:, block] = joint.values(self._posteriors[node], loads)
            # The joint graph's variances are a hair off the marginal ones, which the diagonal must equal.
            scales = np.sqrt(marginals[node] / np.maximum(part.diagonal(), self._floor))
            scales[np.isinf(scales)] = 0.0
            total += weights[node] * scales * part * scales[:, None]
        return (total + total.T) / 2

    def draw(self, query: Query, node: int, count: int, random: np.random.Generator) -> Array:
        joint, draws = _Joint(self._graph, query), np.empty((len(query), count))
        for block in joint.column_blocks(count):
            standard = random.standard_normal((joint.size, block.stop - block.start))
            draws[:, block] = joint.values(self._posteriors[node], standard)
        return draws

    def _moments(self, query: Query, posteriors: Sequence[Regression]) -> tuple[Array, Array]:
        """The means at all ratios, and each site's variance under each of `posteriors`."""
        sites = query.sites
        means, variances = np.empty((len(self.ratios), len(sites))), np.empty((len(posteriors), len(sites)))
        negligible = 0.0 if self._graph.complete else _NEGLIGIBLE_LOAD

        def predict(places: Indices, regression: Regression) -> None:
            trend = np.einsum(
                "mp,p->m", self._trend.flat.at(Query(sites[places]))[0], self._trend.coefficients
            )
            for node, at_nodes in enumerate(self._means):
                means[node, places] = trend + np.einsum(
                    "mj,mj->m", regression.weights, at_nodes[regression.neighbours]
                )
            for node, posterior in enumerate(posteriors):
                variances[node, places] = marginal_variances(posterior, regression, negligible)

        regress_each(self._graph, sites, predict)
        return means if query.weights is None else matmul(means, query.weights.T), variances


class _Joint:
    """A query's sites as nodes after the graph's. Every quantity is linear in the `size` independent u."""

    def __init__(self, graph: Graph, query: Query) -> None:
        self._query, self.size = query, len(graph) + len(query.sites)
        self._regression, self._nodes = regress_jointly(graph, query.sites)

    def column_blocks(self, count: int) -> Iterator[slice]:
        for block in blocks(count, _COLUMN_ELEMENTS // self.size):
            yield block
            progress.report("predicting jointly", block.stop, count)

    def loads(self, posterior: Regression) -> Iterator[tuple[slice, Array]]:
        """Blocks of the quantities, with their (size, block) coefficients of u."""
        for block in self.column_blocks(len(self._query)):
            columns = np.zeros((self.size, block.stop - block.start))
            if self._query.weights is None:
                columns[self._nodes[block], np.arange(columns.shape[1])] = 1.0
            else:
                columns[self._nodes] = self._query.weights[block].T
            pull_back(self._regression, columns)
            pull_back(posterior, columns[: len(posterior.variances)])
            yield block, columns

    def values(self, posterior: Regression, columns: Array) -> Array:
        """(M, C): the quantities at each column of u, which it overwrites."""
        push_forward(posterior, columns[: len(posterior.variances)])
        push_forward(self._regression, columns)
        at_sites = columns[self._nodes]
        return at_sites if self._query.weights is None else matmul(self._query.weights, at_sites)
