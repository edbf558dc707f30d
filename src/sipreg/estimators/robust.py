"""Fit with heavy-tailed noise: in turns, fit with each row's trust and judge the rows again."""

from dataclasses import replace

import numpy as np

from sipreg.arrays import Array
from sipreg.estimators.fitted import Fitted
from sipreg.estimators.learner import Learner
from sipreg.estimators.training import Training
from sipreg.inference import Posterior
from sipreg.inference.tails import Verdict, judge

OUTLIER_TRUST = 0.25
"""A row with less is flagged."""

_MOST_ROUNDS, _MOST_TRIALS = 6, 3
_FEWEST_ROWS_FOR_TRIALS, _MOST_ROWS_FOR_TRIALS = 6, 500
_SETTLED = 0.03  # The root mean square change in trust.
_SUSPECT, _GROSS = 2e-3, 2e-4  # The chance of an error so large.


def learn_robustly(learner: Learner, training: Training) -> Fitted:
    if training.noise.ndim > 1:
        raise ValueError("noise='robust' cannot be combined with noise_cov.")
    # At first neither noise nor scale may vary, since they would fit the outliers. And known errors are at first
    # only relative, or the function would bend to meet them.
    known = training.noise_known and not training.noise.all()
    first = learner.learn(replace(training, noise_known=known, trust=np.ones(len(training.y))), plain=True)
    fitted, verdict = _settle(learner, training, _judge(first).trust)

    # Among few rows, one outlier at an edge can teach the model to expect it. So try without the worst.
    for _ in range(_MOST_TRIALS if len(training.y) <= _MOST_ROWS_FOR_TRIALS else 0):
        suspect = int(np.argmax(np.abs(verdict.errors) * (verdict.trust > 0)))
        trust = verdict.trust * (np.arange(len(training.y)) != suspect)
        left = np.count_nonzero(trust * (training.variances < np.inf))
        if left < _FEWEST_ROWS_FOR_TRIALS or not verdict.errors[suspect]:
            break
        trial = learner.learn(replace(training, trust=trust))
        if are_ordinary(trial, training.subset(np.array([suspect])), _GROSS):
            break
        if (second := _judge(trial)).trust[suspect]:
            break
        fitted, verdict = _settle(learner, training, second.trust)
    return replace(
        fitted, posterior=Posterior([fit.with_tails(verdict.dof) for fit in fitted.posterior.fits])
    )


def are_ordinary(fitted: Fitted, new: Training, chance: float = _SUSPECT) -> bool:
    """Whether none of these rows has an error so large that it has less than this `chance`."""
    noise = fitted.new_noise(new.X, np.where(new.variances < np.inf, new.variances, 1e300))
    latent = new.y if fitted.encoding.bounds is None else fitted.encoding.bounds.invert(new.y)
    return bool((np.abs(fitted.latent_observations(new.X, noise).cdf(latent) - 0.5) < (1 - chance) / 2).all())


def _settle(learner: Learner, training: Training, trust: Array) -> tuple[Fitted, Verdict]:
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        verdict = _judge(fitted := learner.learn(replace(training, trust=trust)))
        if not rounds_left or _settled(trust, verdict.trust):
            break
        trust = verdict.trust
    return fitted, verdict


def _judge(fitted: Fitted) -> Verdict:
    size, variances = len(fitted.training.y), fitted.rows.variances.copy()
    variances[:size] = (
        fitted.encoding.encode(replace(fitted.training, trust=None)).variances / fitted.units.noise
    )
    trust, dof, errors = judge(fitted.posterior.leader, fitted.rows, variances)
    return Verdict(trust[:size], dof, errors[:size])


def _settled(earlier: Array, trust: Array) -> bool:
    """Among very many rows, a few borderline ones change sides for ever."""
    switched = int(np.sum((earlier > 0) != (trust > 0)))
    return switched <= len(trust) // 2000 and bool(np.sqrt(np.mean((earlier - trust) ** 2)) < _SETTLED)
