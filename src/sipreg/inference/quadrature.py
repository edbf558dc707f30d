"""Quadrature over t = log λ: resolve the posterior on a grid, then compress that into a few Gauss nodes.

Predictions depend on t through logistic functions of t − log d, and through τ². A rule is accepted once
it integrates those as the grid does, which keeps means within 0.001 std and stds within 0.1%.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

from sipreg.arrays import Array
from sipreg.inference.scales import Nodes

_NEGLIGIBLE = 20.0  # Log density below the peak's.
_TOLERANCE = 1e-4
_ROUGH_TOLERANCE = 5e-3  # For solvers that are themselves approximate.
_MOST_NEW_POINTS = 40

Evaluator = Callable[[Array], Nodes]


class Rule(NamedTuple):
    nodes: Nodes
    weights: Array


def resolve(evaluate: Evaluator, start: tuple[float, float], limits: tuple[float, float]) -> Rule:
    """An even grid within `limits` that covers the posterior, and is finer than its peak."""
    low, high = np.floor(start[0]) - _NEGLIGIBLE, np.ceil(start[1]) + _NEGLIGIBLE
    low, high = limits if limits[1] - limits[0] < high - low else (max(low, limits[0]), min(high, limits[1]))
    while True:
        steps = max(int(np.ceil(high - low)), 16)
        grid = low + (high - low) / steps * np.arange(steps + 1)
        nodes = evaluate(np.exp(grid))
        density = nodes.log_density
        matters = density >= density.max() - _NEGLIGIBLE
        wider = (
            max(low - 2 * _NEGLIGIBLE * matters[0], limits[0]),
            min(high + 2 * _NEGLIGIBLE * matters[-1], limits[1]),
        )
        if wider == (low, high):
            break
        low, high = wider

    while True:
        peak = min(max(int(density.argmax()), 1), len(grid) - 2)
        curvature = abs(2 * density[peak] - density[peak - 1] - density[peak + 1])  # (step / std)²
        kept = np.flatnonzero(density >= density.max() - _NEGLIGIBLE)
        first, last = max(kept[0] - 1, 0), min(kept[-1] + 1, len(grid) - 1)
        if curvature < 1.3 or grid[1] - grid[0] < 1e-7:
            break
        steps = last - first
        count = min(max(2 * steps, int(1.2 * steps * np.sqrt(curvature))), max(2 * steps, _MOST_NEW_POINTS))
        grid = grid[first] + (grid[last] - grid[first]) / count * np.arange(count + 1)
        nodes = evaluate(np.exp(grid))
        density = nodes.log_density

    span = slice(kept[0], kept[-1] + 1)
    weights = np.exp(np.maximum(density[span] - density.max(), -2 * _NEGLIGIBLE))
    return Rule(Nodes(*(field[span] for field in nodes)), weights / weights.sum())


def compress(evaluate: Evaluator, grid: Rule, *, exact: bool) -> Rule:
    """The smallest Gauss rule of the grid's measure that is accurate enough, or else the grid itself."""
    logs = np.log(grid.nodes.ratios)
    # Tridiagonalising this arrow matrix is Lanczos' method for the measure's Jacobi matrix.
    arrow = np.diag(np.append(0.0, logs))
    arrow[1:, 0] = np.sqrt(grid.weights)
    _, diagonal, beside, _, _ = lapack.dsytrd(arrow, lower=True)

    def moments(rule: Rule) -> Array:
        ratios, amplitudes = rule.nodes.ratios, rule.nodes.amplitudes
        steps = expit(np.log(ratios) - logs[::2, None])
        return np.concatenate([steps, [amplitudes, amplitudes * ratios]]) @ rule.weights

    target = moments(grid)
    tolerance = (_TOLERANCE if exact else _ROUGH_TOLERANCE) * np.append(
        np.ones(len(target) - 2), 4 * target[-2:]
    )
    spread = abs(beside[1]) if len(logs) > 2 else np.inf  # The std of t.
    wanted = (3 + 7 * spread if spread > 0.02 else 1) if exact else 1 + 4 * spread
    size = int(min(wanted, len(logs)))
    while size < len(logs):
        points, vectors, _ = lapack.dstev(diagonal[1 : size + 1], beside[1 : max(size, 2)])
        rule = Rule(evaluate(np.exp(points)), np.maximum(vectors[0] ** 2, np.exp(-2 * _NEGLIGIBLE)))
        if (np.abs(moments(rule) - target) <= tolerance).all():
            return rule
        size += 1 + size // 2
    return grid
