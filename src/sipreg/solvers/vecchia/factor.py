"""The posterior at one λ: an incomplete Cholesky factor on the prior's graph, and the mean that it preconditions.

Nodes are eliminated from last to first. M is what the data say about those that remain, kept only on the
diagonal and between a node and its neighbours c. The prior's precision is never formed, as near-duplicates
make 1/d explode. With μ = Mᵢᵢ and v = M(c, i):

t = 1 + dμ,  g = (μb + v) / t,  b̃ = b − dg,  M(c, c) += g bᵀ + b̃ vᵀ

The posterior is then fᵢ = b̃·f(c) + √(d/t) uᵢ about its mean, with independent standard uᵢ. The mean
minimises q = Σ precision · (y − f)² + |z|², which conjugate gradients in u do in a few steps.
"""

from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array
from sipreg.solvers.threads import compiled
from sipreg.solvers.vecchia.kriging import Regression

_TOLERANCE = 1e-3  # Of q/n, which is 1/2 in log likelihood.


class Factor(NamedTuple):
    gains: Array
    """(nodes, width): g"""
    shrinkages: Array
    """(nodes,): t"""


class Solution(NamedTuple):
    mean: Array
    innovations: Array
    """(nodes,): f and z at the minimum."""
    quadratic: float
    steps: int


def factorise(prior: Regression, precisions: Array) -> tuple[Factor, float]:
    """Also the least t. In exact elimination none is below 1."""
    factor = Factor(np.zeros(prior.neighbours.shape), precisions.copy())
    return factor, _eliminate(prior, factor)


@compiled
def _eliminate(prior: Regression, factor: Factor) -> float:
    """The factor's arrays come in holding M. Each node's row turns into g and t as it is eliminated."""
    neighbours, weights, variances = prior
    links, diagonal = factor
    width, least = neighbours.shape[1], 1.0
    spread = np.zeros((len(diagonal), 2))  # b and v by node, and 0 outside c.
    for node in range(len(diagonal) - 1, -1, -1):
        variance, information = variances[node], diagonal[node]
        least = min(least, 1 + variance * information)
        information = abs(information)
        diagonal[node] = shrinkage = 1 + variance * information
        for j in range(width):
            spread[neighbours[node, j], 0] = weights[node, j] if j < weights.shape[1] else 0.0
            spread[neighbours[node, j], 1] = links[node, j]
        for j in range(width):
            near = neighbours[node, j]
            if near < 0:
                break
            weight, link = spread[near, 0], spread[near, 1]
            links[node, j] = gain = (information * weight + link) / shrinkage
            kept = (weight - variance * link) / shrinkage
            diagonal[near] += gain * weight + kept * link
            for k in range(width):
                other = neighbours[near, k]
                links[near, k] += gain * spread[other, 0] + kept * spread[other, 1]
        for j in range(width):
            spread[neighbours[node, j], 0] = spread[neighbours[node, j], 1] = 0.0
    return least


def solve(
    prior: Regression,
    factor: Factor,
    precisions: Array,
    values: Array,
    start: Solution | None,
    most_steps: int,
) -> Solution:
    """Least-squares conjugate gradients. `start` may be the solution for any other precisions."""
    mean, innovations = np.zeros((2, len(values))) if start is None else np.array(start[:2])
    direction, previous, steps = np.zeros(len(values)), np.inf, 0
    rows = np.count_nonzero(precisions)
    while True:
        pulls = precisions * (values - mean)
        quadratic = _dot(pulls, values - mean) + _dot(innovations, innovations)
        descent = _backward(prior, factor, pulls, -innovations)
        slope = _dot(descent, descent)
        if slope <= _TOLERANCE * quadratic / rows or steps == most_steps:
            return Solution(mean, innovations, quadratic, steps)
        direction = descent + slope / previous * direction
        change, innovation_change = _forward(prior, factor, direction)
        curvature = _dot(precisions * change, change) + _dot(innovation_change, innovation_change)
        length = _dot(descent, direction) / curvature
        mean += length * change
        innovations += length * innovation_change
        previous, steps = slope, steps + 1


def _dot(first: Array, second: Array) -> float:
    return float(np.einsum("i,i->", first, second))


@compiled
def _forward(prior: Regression, factor: Factor, standard: Array) -> tuple[Array, Array]:
    """From u to f and z."""
    neighbours, weights, variances = prior
    gains, shrinkages = factor
    values, innovations = np.zeros(len(standard)), np.empty(len(standard))
    for node in range(len(standard)):
        expected = pull = 0.0
        for j in range(weights.shape[1]):
            expected += weights[node, j] * values[neighbours[node, j]]
        for j in range(neighbours.shape[1]):
            pull += gains[node, j] * values[neighbours[node, j]]
        std = np.sqrt(variances[node])
        innovations[node] = standard[node] / np.sqrt(shrinkages[node]) - std * pull
        values[node] = expected + std * innovations[node]
    return values, innovations


@compiled
def _backward(prior: Regression, factor: Factor, on_values: Array, on_innovations: Array) -> Array:
    """The transpose of `_forward`. Overwrites `on_values`."""
    neighbours, weights, variances = prior
    gains, shrinkages = factor
    standard = np.empty(len(on_values))
    for node in range(len(standard) - 1, -1, -1):
        std, load = np.sqrt(variances[node]), on_values[node]
        total = on_innovations[node] + std * load
        standard[node] = total / np.sqrt(shrinkages[node])
        for j in range(neighbours.shape[1]):
            weight = weights[node, j] if j < weights.shape[1] else 0.0
            on_values[neighbours[node, j]] += load * weight - total * std * gains[node, j]
    return standard


@compiled
def posterior_regression(prior: Regression, factor: Factor) -> Regression:
    """b̃ and d/t. Overwrites the factor."""
    neighbours, weights, variances = prior
    gains, shrinkages = factor
    for node in range(len(variances)):
        for j in range(neighbours.shape[1]):
            weight = weights[node, j] if j < weights.shape[1] else 0.0
            gains[node, j] = weight - variances[node] * gains[node, j]
        shrinkages[node] = variances[node] / shrinkages[node]
    return Regression(neighbours, gains, shrinkages)
