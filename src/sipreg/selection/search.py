"""Find the most probable hyperparameters by average-information scoring.

The packed vector x has the prior N(0, I), so a step solves (H + (1 + damping) I) Δx = gradient − x.
Large tables climb a ladder of subsets: most steps are taken on a few hundred rows, and only the last on many.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sipreg import progress
from sipreg.arrays import Array, Indices
from sipreg.data import Observations
from sipreg.inference import Model
from sipreg.linalg import Cholesky
from sipreg.selection.likelihood import RATIO, Likelihood, Point, Problem
from sipreg.selection.parameters import Values

_TOLERANCE = 0.02  # In log posterior.
_LONGEST_STEP = 2.5  # Of any parameter, in its own units.
_MOST_STEPS = 40
_MOST_RETREATS = 5
_SMALLEST_RUNG = 250
_MOST_ROWS = 3000
_WORK = 4 * 1000**3  # Steps × rows³ allowed on a rung, though each gets two steps at least.


@dataclass(frozen=True)
class Optimum:
    problem: Problem
    values: Values
    log_evidence: float
    """By Laplace's approximation."""
    learned_dof: float
    """tr (H + I)⁻¹H: how many parameters the data, and not the prior, have settled."""

    def model(self, share: float = 1.0) -> Model:
        problem = self.problem
        covariance, field = problem.family.covariance(self.values), problem.noise.field(self.values)
        return Model(covariance, problem.scales, field, self.learned_dof, share)


def learn(problem: Problem, observations: Observations) -> Optimum:
    optimum = None
    for subset in ladder(observations):
        optimum = climb(problem, subset, optimum)
    assert optimum is not None
    return optimum


def ladder(observations: Observations) -> list[Observations]:
    """Ever larger subsets, each spread evenly over the ranks of the target, whatever the order of the rows."""
    sizes = [min(len(observations), _MOST_ROWS)]
    while sizes[0] >= 2 * _SMALLEST_RUNG:
        sizes.insert(0, max(sizes[0] // 3, _SMALLEST_RUNG))
    if sizes == [len(observations)]:
        return [observations]
    order = np.lexsort((np.square(observations.sites.points).sum(axis=1), observations.values))
    return [observations.subset(order[_evenly(len(order), size)]) for size in sizes]


def climb(problem: Problem, observations: Observations, earlier: Optimum | None) -> Optimum:
    """The optimum on these observations, from the family's starts or from an `earlier` optimum."""
    parameters = problem.parameters
    likelihood = Likelihood(problem, observations)
    if not likelihood.informative or not len(parameters):
        return Optimum(problem, parameters.unpack(np.zeros(len(parameters))), 0.0, 0.0)
    starts = [
        start | {RATIO: problem.typical_ratio + start.get(RATIO, np.zeros(1))}
        for start in problem.family.starts(len(observations))
    ]
    point = _best(likelihood, starts if earlier is None else [earlier.values, *starts[1:][-1:]])
    identity, damping = np.eye(len(problem.parameters)), 0.0
    information: Array = 0 * identity
    for _ in range(int(np.clip(_WORK // len(observations) ** 3, 2, _MOST_STEPS))):
        progress.report("learning")
        gradient, information = point.slope()
        gradient -= point.vector
        step = _solve(information + (1 + damping) * identity, gradient)
        while np.abs(step * problem.parameters.stds).max() > _LONGEST_STEP:
            damping = 2 * damping + 1
            step = _solve(information + (1 + damping) * identity, gradient)
        if gradient @ step / 2 < _TOLERANCE or (better := _advance(likelihood, point, step)) is None:
            break
        point, gain, damping = better, better.log_posterior - point.log_posterior, damping / 4
        if gain < _TOLERANCE:
            break

    curvature = Cholesky(information + identity)
    log_evidence = point.log_posterior - curvature.log_det / 2
    settled = 1 - curvature.inverse().diagonal()
    learned_dof = float(settled[problem.ratio is None :].sum())  # λ is integrated over later.
    return Optimum(problem, point.values, log_evidence, learned_dof)


def _best(likelihood: Likelihood, starts: Sequence[Values]) -> Point:
    points = (likelihood.at(likelihood.problem.parameters.pack(start)) for start in starts)
    return max(points, key=lambda point: point.log_posterior)


def _advance(likelihood: Likelihood, point: Point, step: Array) -> Point | None:
    for retreat in range(_MOST_RETREATS):
        trial = likelihood.at(point.vector + 0.4**retreat * step)
        if trial.log_posterior > point.log_posterior:
            return trial
    return None


def _solve(matrix: Array, vector: Array) -> Array:
    factor = Cholesky(matrix)
    return factor.unwhiten(factor.whiten(vector[None]))[0]


def _evenly(total: int, count: int) -> Indices:
    return ((np.arange(count) + 0.5) * total / count).astype(np.intp)
