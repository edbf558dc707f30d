"""Variances and draws from a graph of regressions fᵢ = bᵢ·f(earlier neighbours) + √dᵢ uᵢ.

A combination a·f is rewritten in the independent uᵢ by handing each node's load aᵢ on to its neighbours,
from the last node to the first. Its variance is then Σ aᵢ² dᵢ.

columns  (nodes, C): several vectors over all nodes. A graph may cover only the last nodes.
"""

import threading
from heapq import heappop, heappush

import numpy as np

from sipreg.arrays import Array, Mask
from sipreg.solvers.threads import compiled
from sipreg.solvers.vecchia.kriging import Regression

_scratch = threading.local()  # So that a few queries do not cost O(nodes).


def marginal_variances(graph: Regression, queries: Regression, negligible: float) -> Array:
    """Of queries that are regressed on the nodes. A load below `negligible` is not handed on."""
    size = len(graph.variances)
    if len(getattr(_scratch, "loads", ())) < size:
        _scratch.loads, _scratch.waiting = np.zeros(size), np.zeros(size, bool)
    return _propagate(graph, queries, negligible, _scratch.loads[:size], _scratch.waiting[:size])


@compiled
def _propagate(
    graph: Regression, queries: Regression, negligible: float, loads: Array, waiting: Mask
) -> Array:
    """`loads` and `waiting` are all zero, before and after."""
    visited, variances = np.empty(len(loads), np.intp), queries.variances.copy()
    heap = [0]  # Of negated nodes, so that the last comes first.
    heap.clear()
    for query in range(len(variances)):
        neighbours, weights, load, count = queries.neighbours[query], queries.weights[query], 1.0, 0
        while True:
            for j in range(len(neighbours)):
                near = int(neighbours[j])
                loads[near] += load * weights[j]
                if (abs(loads[near]) > negligible) & ~waiting[near]:
                    waiting[near] = True
                    heappush(heap, -near)
            if not heap:
                break
            visited[count] = node = -heappop(heap)
            neighbours, weights, load, count = (
                graph.neighbours[node],
                graph.weights[node],
                loads[node],
                count + 1,
            )
            variances[query] += load**2 * graph.variances[node]

        for near in queries.neighbours[query]:
            loads[near] = 0.0
        for node in visited[:count]:
            waiting[node] = False
            for near in graph.neighbours[node]:
                loads[near] = 0.0
    return variances


@compiled
def pull_back(graph: Regression, columns: Array) -> None:
    """Turn loads on f into loads on u, in place."""
    first = len(columns) - len(graph.variances)
    for row in range(len(graph.variances) - 1, -1, -1):
        loads, std = columns[first + row], np.sqrt(graph.variances[row])
        if loads.any():
            for j in range(graph.neighbours.shape[1]):
                near, weight = columns[graph.neighbours[row, j]], graph.weights[row, j]
                for c in range(len(loads)):
                    near[c] += weight * loads[c]
            for c in range(len(loads)):
                loads[c] *= std


@compiled
def push_forward(graph: Regression, columns: Array) -> None:
    """Turn u into f, in place."""
    first = len(columns) - len(graph.variances)
    for row in range(len(graph.variances)):
        values, std = columns[first + row], np.sqrt(graph.variances[row])
        for c in range(len(values)):
            values[c] *= std
        for j in range(graph.neighbours.shape[1]):
            near, weight = columns[graph.neighbours[row, j]], graph.weights[row, j]
            for c in range(len(values)):
                values[c] += weight * near[c]
