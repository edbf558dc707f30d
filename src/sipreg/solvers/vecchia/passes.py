"""One factorisation and one solution for each λ: in threads, from warm starts, and again after a breakdown.

With each node's t from the factor, and P₀ the anchors' rows of P:

L = Σ log t − Σ_anchors log d + Σ log λS + 2 log |det P₀|

An incomplete factor can break down where a smooth function is seen in tight clusters: the links that it
drops leave M indefinite. Room for more links cures that.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sipreg.arrays import TINY, Array
from sipreg.errors import BreakdownError
from sipreg.solvers.threads import in_threads
from sipreg.solvers.vecchia.factor import Factor, Solution, factorise, posterior_regression, solve
from sipreg.solvers.vecchia.graph import FLAT_VARIANCE, Graph
from sipreg.solvers.vecchia.kriging import Regression

_LEAST_SHRINKAGE = 0.5
_USUAL_STEPS, _MOST_STEPS = 8, 200  # Of conjugate gradients.
_MOST_LINKS = 70_000_000  # In the factors that are made at once: 560 MB.
_WIDEST = 250
_BREAKDOWN = (
    "The vecchia solver breaks down: this model is too smooth for sites that are so close together. "
    "Use solver='auto', or a rougher model."
)


class _Pass(NamedTuple):
    ratio: float
    log_det: float
    solution: Solution
    definite: bool


class Passes:
    def __init__(self, graph: Graph, noise: Array, values: Array, floor: float) -> None:
        """`noise` is S by row and `values` are by node. `floor` is added to every noise variance."""
        self._graph, self._noise, self._values, self._floor = graph, noise, values, floor
        self._latest: list[_Pass] = []
        self._factors: dict[float, Factor] = {}
        """Of the latest passes."""
        self._shift = 0.0
        """Keeps L continuous when the graph widens."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": [], "_factors": {}}

    def terms(self, ratios: Array) -> tuple[Array, Array]:
        pairs = [(done.log_det, done.solution.quadratic) for done in self._each(ratios)]
        log_dets, quadratics = np.reshape(pairs, (-1, 2)).T
        if not np.isfinite(quadratics).all():
            raise BreakdownError(_BREAKDOWN)
        return log_dets, quadratics

    def posteriors(self, ratios: Array) -> tuple[Array, list[Regression]]:
        """The (R, nodes) means, and the graphs of the deviations from them."""
        found = {}
        for done in self._each(np.unique(ratios)):
            if not done.definite:
                raise BreakdownError(_BREAKDOWN)
            posterior = posterior_regression(self._graph.prior, self._factors.pop(done.ratio))
            found[done.ratio] = done.solution.mean, posterior
        return np.array([found[ratio][0] for ratio in ratios]), [found[ratio][1] for ratio in ratios]

    def smooth(self, ratio: float, targets: Iterable[Array]) -> Iterator[Array]:
        """The means at the rows, for other values by row."""
        self.terms(np.array([ratio]))
        graph, precisions, at_nodes = self._graph, self._precisions(ratio), np.zeros(len(self._graph))
        for values in targets:
            at_nodes[graph.rows] = values
            solution = solve(graph.prior, self._factors[ratio], precisions, at_nodes, None, _MOST_STEPS)
            yield solution.mean[graph.rows]

    def _precisions(self, ratio: float) -> Array:
        precisions = np.zeros(len(self._graph))
        precisions[self._graph.rows] = 1 / (ratio * self._noise + self._floor)
        return precisions

    def _each(self, ratios: Array) -> Iterator[_Pass]:
        waiting = ratios.tolist()
        while waiting:
            batch = waiting[: max(1, _MOST_LINKS // self._graph.prior.neighbours.size)]
            self._factors = {ratio: factor for ratio, factor in self._factors.items() if ratio in batch}
            passes = in_threads(self._pass, batch, "solving")
            if self._can_widen and not all(p.definite and p.solution.steps <= _USUAL_STEPS for p in passes):
                self._widen()
                continue
            self._latest, waiting = passes, waiting[len(batch) :]
            yield from passes

    @property
    def _can_widen(self) -> bool:
        nodes, width = self._graph.prior.neighbours.shape
        return width < nodes - 1 and 2 * width <= min(_WIDEST, _MOST_LINKS // nodes)

    def _widen(self) -> None:
        self._factors = {}
        self._graph.widen()
        if self._latest:
            earlier = self._latest[0]
            again = self._pass(earlier.ratio)
            self._shift += earlier.log_det - again.log_det if again.definite else 0.0

    def _pass(self, ratio: float) -> _Pass:
        graph = self._graph
        closest = min(
            self._latest, key=lambda p: abs(np.log(p.ratio + TINY) - np.log(ratio + TINY)), default=None
        )
        if closest is not None and closest.ratio == ratio and ratio in self._factors:
            return closest
        precisions = self._precisions(ratio)
        factor, least = factorise(graph.prior, precisions)
        self._factors[ratio] = factor

        start, steps = closest and closest.solution, _USUAL_STEPS + 1 if self._can_widen else _MOST_STEPS
        solution = solve(graph.prior, factor, precisions, self._values, start, steps)
        log_det = np.log(factor.shrinkages).sum() - graph.anchors * np.log(FLAT_VARIANCE) + self._shift
        log_det += 2 * graph.log_det_anchors - np.log(precisions[graph.rows]).sum()
        return _Pass(ratio, float(log_det), solution, least >= _LEAST_SHRINKAGE)
