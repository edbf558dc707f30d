"""From training rows to a fitted state: learn the models, solve with given ones, or add rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sipreg.arrays import Array
from sipreg.data import Observations
from sipreg.distributions import Bounds
from sipreg.encoding import Columns
from sipreg.estimators.fitted import Encoding, Fitted
from sipreg.estimators.training import Training, Units
from sipreg.inference import Fit, Model, Posterior
from sipreg.linalg import Device
from sipreg.selection.choice import choose_fits
from sipreg.selection.priors import Prior

_ROWS_TO_CHOOSE_A_SCALE = 300
_MOST_ON_A_BOUND = 0.02  # More would be a second hump in the latent noise, and bias the mean.
_LEAST_MARGIN = 0.05  # Of the median distance from the bounds.
_MOST_ROWS_ALWAYS_RELEARNED = 200
_GROWTH_BEFORE_RELEARNING = 1.25
_FARTHEST = 2.0  # In ranges of a feature. What was learned says nothing of rows beyond that.


@dataclass(frozen=True)
class Learner:
    """The callables are the estimator's, and take encoded rows."""

    encoding: Encoding
    measure: Callable[[Training, Columns], Units]
    prior: Callable[[Observations, Training, Units, Columns], Prior]
    solver: str
    device: Device | None = None

    def learn(self, training: Training, peers: Sequence[Fit] = (), *, plain: bool = False) -> Fitted:
        """`peers` are fits of other targets. If `plain`, the noise and the scale are the same everywhere."""
        encoded = self.encoding.encode(training)
        units = self.measure(encoded, self.encoding.columns)
        rows = encoded.rows(units, self.device)
        prior = self.prior_for(rows.merged, encoded, units, plain=plain)
        posterior = Posterior(choose_fits(prior, self.solver, rows.merged, peers))
        return Fitted(self.encoding, training, units, rows, posterior, len(training.y))

    def prior_for(
        self, observations: Observations, encoded: Training, units: Units, *, plain: bool = False
    ) -> Prior:
        columns = self.encoding.columns
        periods = {d: [period / units.lengths[d] for period in own] for d, own in columns.periods.items()}
        return replace(
            self.prior(observations, encoded, units, columns),
            periods=periods,
            noise_periods=periods,
            plain=plain,
        )

    def within(self, low: float, high: float, training: Training) -> "Learner":
        """With the scale, from logarithmic to plain, on which a sample of the rows is most probable."""
        y = training.y[training.variances < np.inf]
        distances = np.minimum(y - low, high - y)
        if np.mean(distances == 0) > _MOST_ON_A_BOUND:
            return replace(self, encoding=replace(self.encoding, bounds=Bounds(low, high, 0.0)))
        inside = distances[distances > 0]
        typical = float(np.median(inside))
        margin = 0.0 if distances.all() else max(float(inside.min()) / 2, _LEAST_MARGIN * typical)
        learners = [
            replace(self, encoding=replace(self.encoding, bounds=Bounds(low, high, softness, margin)))
            for softness in (2 * float(inside.max()), typical, typical / 16)
        ]
        sample = training.sample(_ROWS_TO_CHOOSE_A_SCALE)
        return max(learners, key=lambda learner: _evidence(learner.learn(sample, plain=True)))


def solve(
    encoding: Encoding,
    training: Training,
    units: Units,
    models: Sequence[Model],
    device: Device | None = None,
) -> Fitted:
    """Without learning."""
    rows = encoding.encode(training).rows(units, device)
    posterior = Posterior([Fit(model, rows.merged) for model in models])
    return Fitted(encoding, training, units, rows, posterior, len(training.y))


def extend(learner: Learner, fitted: Fitted, training: Training) -> Fitted | None:
    """With the same models, on `training` that begins with the fitted rows. None if it is time to learn again."""
    size, earlier, encoding = len(training.y), len(fitted.training.y), fitted.encoding
    if size <= _MOST_ROWS_ALWAYS_RELEARNED or size > _GROWTH_BEFORE_RELEARNING * fitted.learned_rows:
        return None
    encoded = encoding.encode(training)
    if (
        learner.device != fitted.rows.device
        or not np.isfinite(encoded.y).all()
        or fitted.posterior.leader.fits_exactly
    ):
        return None
    if _outgrows(fitted, encoded, learner.measure(encoded, encoding.columns).width):
        return None
    rows = encoded.rows(fitted.units, learner.device)
    if rows.noise.ndim > 1 or (rows.counted[:earlier] != fitted.rows.counted[:earlier]).any():
        fits = [Fit(fit.model, rows.merged) for fit in fitted.posterior.fits]
    elif len(new := earlier + np.flatnonzero(rows.counted[earlier:size])):
        further = Observations.unrepeated(rows.sites[new], rows.values[new], rows.noise[new])
        fits = [fit.extended(further, rows.merged) for fit in fitted.posterior.fits]
    else:
        fits = list(fitted.posterior.fits)
    return replace(fitted, training=training, rows=rows, posterior=Posterior(fits))


def _outgrows(fitted: Fitted, encoded: Training, widths: Array) -> bool:
    """Whether the features of all rows, whose ranges are `widths`, no longer suit the fitted models."""
    before, earlier = fitted.units.width, len(fitted.training.y)
    if widths[before == 0].any():
        return True
    stretches = widths[before > 0] / before[before > 0]
    if not any(fit.model.learned_dof for fit in fitted.posterior.fits):
        return not np.allclose(stretches, stretches[:1], rtol=1e-9)  # The ranges are part of the model.
    known, added = fitted.rows.sites.points[:earlier], fitted.units.points(encoded.X[earlier:])
    beyond = max((added - known.max(axis=0)).max(), (known.min(axis=0) - added).max())
    return bool(max(beyond, stretches.max(initial=0)) > _FARTHEST)


def _evidence(fitted: Fitted) -> float:
    """The log density of the targets in the user's units, up to what all scales share."""
    fit, bounds, counted = fitted.posterior.leader, fitted.encoding.bounds, fitted.rows.counted
    assert bounds is not None
    gains = fitted.units.spread * bounds.slope(bounds.invert(fitted.training.y[counted]))
    jacobian = (counted.sum() - fit.solver.flat.rank) * np.log(gains).mean()
    return float(fit.log_likelihood - fit.model.learned_dof - jacobian)
