"""A sampler for Optuna, which `pip install ".[optuna]"` adds."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import IntersectionSearchSpace
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from sipreg.arrays import Array
from sipreg.optimise.dimensions import Categorical, Dimension, Integer, Real
from sipreg.optimise.history import History, Memory
from sipreg.optimise.space import Point, Space
from sipreg.optimise.strategy import propose

_PLANNED = "sipreg:planned"  # A running trial's point, for other workers to see before it is all suggested.
_AUGMENTATION = 0.05


class SIPSampler(BaseSampler):
    """Bayesian optimisation on a scale-invariant process.

    It models the parameters that all finished trials share, and draws any others at random. Running trials
    count as pending, failed ones as places to avoid, and `trial.set_constraint` is honoured. Several objectives
    are combined with fresh random weights for each trial (Knowles 2006).
    """

    def __init__(self, *, seed: int | None = None) -> None:
        self._seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        self._shared = IntersectionSearchSpace()
        self._memory: tuple[dict[str, BaseDistribution], Memory] = {}, Memory()

    def reseed_rng(self) -> None:
        self._seed = int(np.random.SeedSequence().generate_state(1)[0])

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        shared = self._shared.calculate(study)
        if not shared and not study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,)):
            # Until a trial is complete, the one that has asked for most shows the space.
            asked = [other.distributions for other in study.get_trials(deepcopy=False)]
            shared = max([{}, *asked], key=len)
        return {name: part for name, part in sorted(shared.items()) if not part.single()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        # Workers with one seed then still draw different values.
        sampler = RandomSampler(self._seed_for(trial, param_name))
        return sampler.sample_independent(study, trial, param_name, param_distribution)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        space = Space({name: _dimension(part) for name, part in search_space.items()})
        seed = self._seed_for(trial)
        history = _history(study, trial, search_space, space, seed)
        # Threads share the sampler, so each works on its own copy of the memory.
        known_space, memory = self._memory
        memory = copy.deepcopy(memory) if known_space == search_space else Memory()
        if len(study.directions) > 1:
            memory = Memory(memory.hyperparameters)
        code = propose(space, history, memory, seed, repeat=False)
        self._memory = search_space, memory
        if code is None:  # Optuna has no way to stop, so a space that is used up is drawn from again.
            return {
                name: self.sample_independent(study, trial, name, part) for name, part in search_space.items()
            }
        planned = space.decode(code)
        study._storage.set_trial_system_attr(trial._trial_id, _PLANNED, planned)
        return {name: search_space[name].to_external_repr(value) for name, value in planned.items()}

    def _seed_for(self, trial: FrozenTrial, name: str = "") -> int:
        return int(np.random.SeedSequence([self._seed, trial.number, *name.encode()]).generate_state(1)[0])


def _dimension(distribution: BaseDistribution) -> Dimension:
    if isinstance(distribution, CategoricalDistribution):
        return Categorical(range(len(distribution.choices)))
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    kind = Integer if isinstance(distribution, IntDistribution) else Real
    return kind(distribution.low, distribution.high, distribution.log, distribution.step)


def _history(
    study: Study, current: FrozenTrial, search_space: dict[str, BaseDistribution], space: Space, seed: int
) -> History:
    """Of the other trials that have all the parameters."""
    finished, points, pending = [], [], []
    for trial in study.get_trials(deepcopy=False):
        if trial.number == current.number or (point := _point(trial, search_space)) is None:
            continue
        if trial.state == TrialState.RUNNING:
            pending.append(point)
        elif trial.state.is_finished():
            finished.append(trial)
            points.append(point)
    losses = _losses(study, finished, seed)
    return History(space.encode(points), losses, _constraints(finished), space.encode(pending))


def _point(trial: FrozenTrial, search_space: dict[str, BaseDistribution]) -> Point | None:
    """In Optuna's internal numbers. None if the trial lacks a parameter."""
    point = dict(trial.system_attrs.get(_PLANNED, {})) if trial.state != TrialState.COMPLETE else {}
    for name, value in trial.params.items():
        if name in search_space:
            if trial.distributions[name] != search_space[name]:
                return None
            point[name] = search_space[name].to_internal_repr(value)
    return point if search_space.keys() <= point.keys() else None


def _losses(study: Study, trials: Sequence[FrozenTrial], seed: int) -> Array:
    """NaN for a failed trial. A pruned one, or an infinite value, counts as the worst or best finite one."""
    signs = [1.0 if direction == StudyDirection.MINIMIZE else -1.0 for direction in study.directions]
    losses = np.full((len(trials), len(signs)), np.nan)
    for row, trial in enumerate(trials):
        if trial.state == TrialState.COMPLETE:
            losses[row] = [sign * value for sign, value in zip(signs, trial.values, strict=True)]
        elif trial.state == TrialState.PRUNED:
            losses[row] = np.inf
    finite = np.isfinite(losses)
    if not finite.any(axis=0).all():
        return np.full(len(trials), np.nan)
    least = losses.min(axis=0, where=finite, initial=np.inf)
    most = losses.max(axis=0, where=finite, initial=-np.inf)
    losses = np.clip(losses, least, most)
    if len(signs) == 1:
        return losses[:, 0]
    weights = np.random.default_rng(seed).dirichlet(np.ones(len(signs)))
    weighted = weights * (losses - least) / np.where(most > least, most - least, 1)
    return weighted.max(axis=1) + _AUGMENTATION * weighted.sum(axis=1)


def _constraints(trials: Sequence[FrozenTrial]) -> Array:
    measured = [trial.constraints for trial in trials]
    names = sorted({name for values in measured for name in values})
    rows = [[values.get(name, np.nan) for name in names] for values in measured]
    return np.reshape(rows, (len(trials), len(names)))
