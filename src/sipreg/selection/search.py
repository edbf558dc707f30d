"""Find the most probable hyperparameters by average-information scoring.

The packed vector x has the prior N(0, I), so a step solves (H + (1 + damping) I) Δx = gradient − x.
Optional groups of parameters stay at 0 unless the same quadratic model says that they raise the evidence.
A peak found on few rows is too sharp to trust, so the likelihood of n rows and P parameters is raised to the
power n / (n + P), with P at most 30.
Large tables climb a ladder of subsets: most steps are taken on a few hundred rows, and only the last on many.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sipreg import progress
from sipreg.arrays import Array, Mask
from sipreg.data import Observations
from sipreg.inference import Model
from sipreg.linalg import Cholesky
from sipreg.selection.likelihood import RATIO, Likelihood, Problem, Slope
from sipreg.selection.parameters import Values
from sipreg.selection.screening import quick_lengths

_TOLERANCE = 0.15  # In log posterior.
_NEARLY_THERE = 2.0  # What a step still promises when the optional groups come under review.
_MOST_DISTRUST = 30
_LONGEST_STEP = 2.5  # Of any parameter, in its own units.
_MOST_STEPS = 40
_SLOW_LENGTH = 3.0  # In ranges of a feature.
_FINE_LENGTHS = (1.0, 2.0, 4.0)  # In spacings of the rows.
_WORTH_MORE_STEPS = 0.01  # A gain for each row that buys steps beyond those planned.
_MOST_RETREATS = 5
_SMALLEST_RUNG = 250
_WORK = 3 * 1000**3  # Steps × rows³ allowed on a rung, though each gets two steps at least.


@dataclass(frozen=True)
class Optimum:
    problem: Problem
    values: Values
    log_evidence: float
    """By Laplace's approximation."""
    learned_dof: float
    """tr (H + I)⁻¹H: how many parameters the data, and not the prior, have settled."""
    trust: float = 1.0
    """The power to which the likelihood was raised."""
    error: float = np.inf
    """The geometric mean of the standard deviations with which each row is predicted from those before it."""

    def model(self, share: float = 1.0) -> Model:
        problem = self.problem
        covariance, field = problem.family.covariance(self.values), problem.noise.field(self.values)
        log_ratio = float(self.values[RATIO][0]) if RATIO in self.values else None
        seasons = problem.family.seasons(self.values)
        return Model(
            covariance, problem.scales, field, self.learned_dof, share, log_ratio=log_ratio, seasons=seasons
        )


class _Position:
    """A packed vector, and the summed likelihood of some blocks of observations there."""

    def __init__(self, likelihoods: Sequence[Likelihood], vector: Array) -> None:
        self.vector, self._points = vector, [likelihood.at(vector) for likelihood in likelihoods]
        rows = sum(len(likelihood.observations) for likelihood in likelihoods)
        self.trust = rows / (rows + min(len(vector), _MOST_DISTRUST))
        log_likelihood = sum(point.log_likelihood for point in self._points)
        dof = sum(likelihood.dof for likelihood in likelihoods)
        self.log_error = -log_likelihood / dof - float(np.log(2 * np.pi) + 1) / 2
        self.log_posterior = self.trust * log_likelihood - float(vector @ vector) / 2

    def slope(self) -> Slope:
        """The likelihood's. This frees the position's matrices, so it can be asked only once."""
        slope = self._points.pop().slope()
        while self._points:
            slope = Slope(*map(np.add, slope, self._points.pop().slope()))
        return Slope(self.trust * slope.gradient, self.trust * slope.information)


def learn(problem: Problem, observations: Observations, most_rows: int) -> Optimum:
    optimum = None
    for subset in (rungs := ladder(observations, most_rows, fine=bool(problem.fine))):
        optimum = climb(problem, subset, optimum, last=subset is rungs[-1])
    assert optimum is not None
    return optimum


def ladder(observations: Observations, most_rows: int, *, fine: bool) -> list[Observations]:
    """Ever larger subsets. Small ones would hide `fine` detail."""
    sizes = [min(len(observations), most_rows)]
    while sizes[0] >= 2 * _SMALLEST_RUNG and not fine:
        sizes.insert(0, max(sizes[0] // 3, _SMALLEST_RUNG))
    return [observations.sample(size) for size in sizes]


def climb(
    problem: Problem,
    observations: Observations | Sequence[Observations],
    earlier: Optimum | None,
    *,
    last: bool = True,
) -> Optimum:
    """The optimum, from the family's starts or from an `earlier` one. The likelihoods of several blocks add.

    Varying noise waits for the `last` rung, since on fewer rows it would pass for detail that they cannot show.
    """
    blocks = [observations] if isinstance(observations, Observations) else observations
    likelihoods = [likelihood for block in blocks if (likelihood := Likelihood(problem, block)).informative]
    parameters = problem.parameters
    optima = [Optimum(problem, parameters.unpack(np.zeros(len(parameters))), 0.0, 0.0)]
    if likelihoods and len(parameters):
        starts = (
            _best(likelihoods, group) for group in _starts(problem, likelihoods[0].observations, earlier)
        )
        found = [
            _ascend(likelihoods, start, warm=earlier is not None, last=last)
            for start in starts
            if start.log_posterior > -np.inf
        ]
        optima = found or optima
    return max(optima, key=lambda optimum: optimum.log_evidence)


def _ascend(likelihoods: Sequence[Likelihood], position: _Position, *, warm: bool, last: bool) -> Optimum:
    problem = likelihoods[0].problem
    parameters, options = problem.parameters, [problem.parameters.mask(names) for names in problem.optional]
    active = np.ones(len(parameters), bool)
    for option in options:
        active[option] = position.vector[option].any()
    if not last:
        options = [parameters.mask(names) for names in problem.family.optional]
    damping, work = 0.0, sum(len(likelihood.observations) ** 3 for likelihood in likelihoods)
    planned = max(_WORK // work, 2)
    for count in range(1, min(2 * planned, _MOST_STEPS) + 1):
        progress.report("learning")
        slope = position.slope()
        step, promise = _step(slope, position.vector, active, 0.0)
        if promise < _NEARLY_THERE or (warm and count > 1):
            active = _with_options(slope, position.vector, active, options)
            step, promise = _step(slope, position.vector, active, 0.0)
        if promise < _TOLERANCE:
            break
        if damping:
            step, _ = _step(slope, position.vector, active, damping)
        while np.abs(step * parameters.stds).max() > _LONGEST_STEP:
            damping = 2 * damping + 1
            step, _ = _step(slope, position.vector, active, damping)
        if (better := _advance(likelihoods, position, step)) is None:
            break
        position, gain, damping = better, better.log_posterior - position.log_posterior, damping / 4
        if (gain < _TOLERANCE and promise < _NEARLY_THERE) or (
            count >= planned and gain < _WORTH_MORE_STEPS * work ** (1 / 3)
        ):
            break

    curvature = _curvature(slope, active, 0.0)
    settled = 1 - np.square(curvature.whiten(np.eye(active.sum()))).sum(axis=1)
    learned_dof = float(settled[problem.ratio is None :].sum())  # λ is integrated over later.
    values = parameters.unpack(position.vector)
    evidence, error = (
        position.log_posterior - curvature.log_det / 2,
        float(np.exp(min(position.log_error, 50))),
    )
    return Optimum(problem, values, evidence, learned_dof, position.trust, error)


def _starts(problem: Problem, observations: Observations, earlier: Optimum | None) -> list[list[Values]]:
    """Groups of starts. The search climbs from the best of each group."""

    def placed(start: Values, shift: float = 0.0) -> Values:
        return start | {RATIO: problem.typical_ratio + shift + start.get(RATIO, np.zeros(1))}

    usual, quick = [placed(start) for start in problem.family.starts(len(observations))], []
    if (lengths := quick_lengths(observations)) is not None:
        start = problem.family.start_with(np.where(np.isfinite(lengths), lengths, _SLOW_LENGTH))
        quick = [placed(start, shift) for shift in (-3.0, 0.0) if start]
    if earlier is not None:  # More rows may show detail that fewer took for noise.
        return [[earlier.values, *usual[1:][-1:], *quick[:1]]]
    if problem.fine:
        chosen = np.isin(np.arange(observations.sites.points.shape[1]), problem.fine)
        spacing = len(observations) ** (-1 / chosen.sum())
        finest = [
            problem.family.start_with(np.where(chosen, each * spacing, _SLOW_LENGTH))
            for each in _FINE_LENGTHS
        ]
        return [
            [placed(start, shift) for start in finest if start for shift in (-3.0, -1.0)] + quick or usual
        ]
    return [usual, quick] if quick and observations.sites.points.shape[1] > 1 else [usual + quick]


def _best(likelihoods: Sequence[Likelihood], starts: Sequence[Values]) -> _Position:
    positions = (_Position(likelihoods, likelihoods[0].problem.parameters.pack(start)) for start in starts)
    return max(positions, key=lambda position: position.log_posterior)


def _curvature(slope: Slope, active: Mask, damping: float) -> Cholesky:
    matrix = slope.information[active][:, active].copy()
    diagonal = np.einsum("ii->i", matrix)
    diagonal += 1 + damping + 1e-12 * diagonal
    return Cholesky(matrix)


def _step(slope: Slope, vector: Array, active: Mask, damping: float) -> tuple[Array, float]:
    """The step in the active parameters, of which there may be none, and the gain that it promises."""
    step, gradient = np.zeros(len(vector)), (slope.gradient - vector)[active]
    curvature = _curvature(slope, active, damping)
    step[active] = curvature.unwhiten(curvature.whiten(gradient[None]))[0]
    return step, float(gradient @ step[active]) / 2


def _with_options(slope: Slope, vector: Array, active: Mask, options: list[Mask]) -> Mask:
    """Add the groups that promise the greatest evidence."""
    unused = [option for option in options if not (option & active).any()]

    def evidence(added: tuple[Mask, ...]) -> float:
        mask = np.any([active, *added], axis=0)
        curvature = _curvature(slope, mask, 0.0)
        whitened = curvature.whiten((slope.gradient - vector)[mask][None])
        return (float(np.square(whitened).sum()) - curvature.log_det) / 2

    choices = [added for count in range(len(unused) + 1) for added in combinations(unused, count)]
    return np.any([active, *max(choices, key=evidence)], axis=0) if unused else active


def _advance(likelihoods: Sequence[Likelihood], position: _Position, step: Array) -> _Position | None:
    for retreat in range(_MOST_RETREATS):
        trial = _Position(likelihoods, position.vector + 0.4**retreat * step)
        if trial.log_posterior > position.log_posterior:
            return trial
    return None
