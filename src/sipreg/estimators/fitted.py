"""One target's fitted state, and the way between the user's units and the solvers'."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sipreg.arrays import TINY, Array, Indices
from sipreg.data import Order, Query, Rows, Sites
from sipreg.data.noise import scaled_noise
from sipreg.distributions import BoundedMixture, Bounds, Distribution, KnownMarginals, Mixture
from sipreg.encoding import Columns
from sipreg.estimators.prediction import Prediction
from sipreg.estimators.training import Training, Units
from sipreg.inference import NewNoise, Posterior
from sipreg.inference.importance import feature_importances
from sipreg.inference.tails import at_full_trust

PriorMean = float | Callable[[Array], ArrayLike] | None


@dataclass(frozen=True)
class Encoding:
    """How rows as read become rows of plain features, with a target that has no bounds and a prior mean of 0."""

    columns: Columns
    bounds: Bounds | None = None
    prior_mean: PriorMean = None

    def encode(self, training: Training) -> Training:
        y, noise, slopes = training.y, training.noise, training.slopes
        if self.bounds is not None:
            y = self.bounds.invert(y)
            if training.noise_known:
                noise = scaled_noise(noise, self.bounds.slope(y) ** -2.0)
        if slopes is not None:
            self.baseline(slopes.points, (1,))  # Refuses a baseline of unknown slope.
            slopes = replace(slopes, points=self.columns.expand(slopes.points))
        if self.prior_mean is not None:
            y = y - self.baseline(training.X, ())
        if training.trust is not None:
            noise = np.divide(noise, training.trust, out=np.full(len(y), np.inf), where=training.trust > 0)
        return Training(self.columns.expand(training.X), y, noise, training.noise_known, slopes)

    def baseline(self, X: Array, order: Order) -> Array | float:
        """The prior mean, or a derivative of it."""
        if not callable(self.prior_mean):
            return 0.0 if any(order) else float(self.prior_mean or 0.0)
        if any(order):
            raise ValueError(
                "The derivatives of a prior_mean function are unknown. Subtract it from y instead."
            )
        values = np.asarray(self.prior_mean(X), float)
        if values.size not in (1, len(X)) or not np.isfinite(values).all():
            raise ValueError(f"prior_mean must give one finite number for each of {len(X)} rows.")
        return values.ravel()


@dataclass(frozen=True)
class Fitted:
    """Every X here is as read. Under bounds, "latent" results are on the scale that has none."""

    encoding: Encoding
    training: Training
    units: Units
    rows: Rows
    posterior: Posterior
    learned_rows: int
    """How many rows there were when the models were learned."""
    pooled_rows: int | None = None
    """How many rows there were in all partitions, if `training` is only a sample of them."""

    @cached_property
    def typical_site(self) -> Sites:
        """One whose noise is the median."""
        rows = self.rows
        if not len(rows):
            return Sites(np.zeros((1, len(self.units.width))))
        sites = rows.sites[: len(self.training.y) : 1 + len(rows) // 5000]
        median = int(self.posterior.noise_variance(sites).argsort()[len(sites) // 2])
        return sites[median : median + 1]

    @cached_property
    def noise_unit(self) -> float:
        """A typical row's noise in the user's units, if the σ at its site were 1."""
        bounds, spread = self.encoding.bounds, self.units.spread
        if bounds is not None and not self.training.noise_known:
            spread *= float(bounds.slope(bounds.invert(np.median(self.training.y, keepdims=True)))[0])
        return spread * float(np.sqrt(self.training.typical_variance / self.units.noise))

    @property
    def noise_std(self) -> float:
        return self.noise_unit * float(np.sqrt(self.posterior.noise_variance(self.typical_site)[0]))

    @cached_property
    def importances(self) -> Array:
        observations = self.posterior.leader.solver.observations
        return feature_importances(self.posterior.mean, observations, self.encoding.columns.owners)

    def locate(self, X: Array, order: Order = (), part: str | None = None) -> tuple[Sites, Array]:
        """The sites of a query, and what to add to its latent predictions."""
        level = self.encoding.baseline(X, order) + (0.0 if any(order) else self.units.level)
        sites = Sites.of_order(self.units.points(self.encoding.columns.expand(X)), order)
        return replace(sites, part=part) if part else sites, np.full(len(X), level * (part != "season"))

    def latent_mean(self, X: Array, order: Order = (), part: str | None = None) -> Array:
        sites, shift = self.locate(X, order, part)
        return self.units.factor(order) * self.posterior.mean(Query(sites)) + shift

    def latent_function(
        self, X: Array, order: Order = (), part: str | None = None, weights: Array | None = None
    ) -> Prediction:
        sites, shift = self.locate(X, order, part)
        posterior, factor = self.posterior.differentiable(sum(order), part), self.units.factor(order)
        return Prediction(
            posterior, Query(sites, weights), None, factor, shift if weights is None else weights @ shift
        )

    def new_noise(self, X: Array, variances: Array | None = None, *, known: bool = False) -> NewNoise:
        """That of new rows, whose variances are `known` outright, or else on the training rows' scale."""
        if variances is None:
            variances = np.full(len(X), self.training.typical_variance)
        variances = variances / (self.units.spread**2 if known else self.units.noise)
        if (bounds := self.encoding.bounds) is not None and (known or self.training.noise_known):
            # So near a bound that the noise would cross it, the latent noise is held to the data's range.
            variances = np.minimum(
                variances / (bounds.slope(self.latent_mean(X)) ** 2 + TINY**0.5), np.maximum(variances, 1)
            )
        return NewNoise(variances, known)

    def latent_observations(self, X: Array, noise: NewNoise) -> Prediction:
        sites, shift = self.locate(X)
        return Prediction(self.posterior, Query(sites), noise, self.units.spread, shift)

    def held_out(self, mixture: Mixture, rows: Indices) -> Distribution:
        """Predictions of some training rows, in the user's units."""
        if (trust := self.training.trust) is not None:
            variances = np.where(trust > 0, self.rows.variances[: len(trust)], 0.0)[rows] * trust[rows]
            noise = self.posterior.noise_variance(self.rows.sites[rows]) * variances
            mixture = at_full_trust(mixture, self.posterior.leader, noise, trust[rows])
        level = self.units.level + self.encoding.baseline(self.training.X[rows], ())
        mixture, bounds = mixture.transformed(self.units.spread, level), self.encoding.bounds
        return KnownMarginals(mixture if bounds is None else BoundedMixture.of(mixture, bounds))
