"""Fit with heavy-tailed noise: in turns, fit with each row's trust and judge the rows again."""

from dataclasses import replace

import numpy as np

from sipreg.arrays import Array
from sipreg.estimators.fitted import Fitted
from sipreg.estimators.learner import Learner, solve
from sipreg.estimators.training import Training
from sipreg.inference import Posterior
from sipreg.inference.tails import judge

OUTLIER_TRUST = 0.25
"""A row with less is flagged."""

_MOST_ROUNDS = 5
_SETTLED = 0.03  # The root mean square change in trust.
_SUSPECT = 2e-3  # The chance of an error so large.


def learn_robustly(learner: Learner, training: Training) -> Fitted:
    """At first the noise may not vary, since it would swell around the outliers. Known errors are at first only
    relative, or the function would bend to meet them.
    """
    if training.noise.ndim > 1:
        raise ValueError("noise='robust' cannot be combined with noise_cov.")
    trust: Array = np.ones(len(training.y))
    for round_ in range(_MOST_ROUNDS):
        known = training.noise_known and (round_ > 0 or not training.noise.all())
        fitted = learner.learn(replace(training, noise_known=known, trust=trust), may_vary=round_ > 0)
        earlier, (trust, dof) = trust, _judge(fitted)
        if (round_ and _settled(earlier, trust)) or round_ == _MOST_ROUNDS - 1:
            break
        if not _settled(
            earlier, trust
        ):  # Solving again is cheaper than learning, and frees wronged neighbours.
            models = [fitted.posterior.leader.model]
            trust = _judge(
                solve(fitted.encoding, replace(fitted.training, trust=trust), fitted.units, models)
            )[0]
    return replace(fitted, posterior=Posterior([fit.with_tails(dof) for fit in fitted.posterior.fits]))


def are_ordinary(fitted: Fitted, new: Training) -> bool:
    """Whether none of some new rows could be an outlier."""
    noise = fitted.new_noise(new.X, np.where(new.variances < np.inf, new.variances, 1e300))
    latent = new.y if fitted.encoding.bounds is None else fitted.encoding.bounds.invert(new.y)
    return bool(
        (np.abs(fitted.latent_observations(new.X, noise).cdf(latent) - 0.5) < (1 - _SUSPECT) / 2).all()
    )


def _judge(fitted: Fitted) -> tuple[Array, float]:
    size, variances = len(fitted.training.y), fitted.rows.variances.copy()
    variances[:size] = (
        fitted.encoding.encode(replace(fitted.training, trust=None)).variances / fitted.units.noise
    )
    trust, dof = judge(fitted.posterior.leader, fitted.rows, variances)
    return trust[:size], dof


def _settled(earlier: Array, trust: Array) -> bool:
    """Among very many rows, a few borderline ones change sides for ever."""
    switched = int(np.sum((earlier > 0) != (trust > 0)))
    return switched <= len(trust) // 2000 and bool(np.sqrt(np.mean((earlier - trust) ** 2)) < _SETTLED)
