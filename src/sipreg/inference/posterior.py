"""Predictions from one or more weighted fits."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.seasons import SEASON_SMOOTHNESS
from sipreg.data import Query, Sites
from sipreg.distributions import Mixture, student_variances, total_moments, variance_factor
from sipreg.inference.fit import Fit
from sipreg.linalg import matmul
from sipreg.solvers.contract import require_joint_memory


class NewNoise(NamedTuple):
    """Independent noise on the queried quantities: (M,) variances, known outright or in units of σ²."""

    variances: Array
    known: bool

    def part(self, block: slice) -> "NewNoise":
        return NewNoise(self.variances[block], self.known)

    def dof(self, fit: Fit) -> float:
        """Of the function plus the noise. The heavier tails prevail."""
        return fit.dof if self.known else min(fit.dof, fit.model.noise_dof)

    def squared_scales(self, fit: Fit, sites: Sites) -> Array:
        """Known noise is normal. Within a Student t component, it keeps its variance."""
        if self.known:
            return self.variances[None] / (variance_factor(fit.dof) if fit.dof > 2 else 1.0)
        return fit.noise_variances[:, None] * (self.variances * fit.noise_factors(sites))


class Posterior:
    def __init__(self, fits: Sequence[Fit]) -> None:
        shares = np.array([fit.model.share for fit in fits])
        self.fits, self.shares = fits, shares / shares.sum()
        self.leader = fits[int(shares.argmax())]
        """The fit of greatest weight."""

    def __iter__(self) -> Iterator[tuple[Fit, float]]:
        return zip(self.fits, self.shares, strict=True)

    def noise_variance(self, sites: Sites) -> Array:
        """(M,): the squared scale of the noise where S = 1."""
        parts = [share * fit.noise_variance(sites) for fit, share in self]
        return np.sum(parts, axis=0)

    @property
    def edf(self) -> float:
        return float(sum(share * fit.edf for fit, share in self))

    def differentiable(self, order: int, part: str | None = None) -> "Posterior":
        """Given that the function, or a part of it, has derivatives of this order, as the leading fit must."""
        model = self.leader.model
        if (model.seasons or model.fixed_seasons) and part != "trend" and order >= SEASON_SMOOTHNESS:
            raise ValueError(
                "A season has bands for first derivatives only. Ask for the trend, or use predict."
            )
        if not order or part == "season":
            return self
        if order >= (smoothness := self.leader.model.covariance.smoothness):
            raise ValueError(
                f"A derivative of order {order} has no band: a process of regularity {smoothness:.3g} or less has "
                f"derivatives only below that order. Fix the regularity or nu above {order}, or use predict."
            )
        return Posterior([fit for fit in self.fits if order < fit.model.covariance.smoothness])

    def mean(self, query: Query) -> Array:
        return reduce(np.add, [fit.conditional.mean(query, share * fit.weights) for fit, share in self])

    def moments(self, query: Query, noise: NewNoise | None = None) -> tuple[Array, Array]:
        """The mean and variance of `marginals`, for less work."""
        parts = [_moments(fit, query, noise) for fit in self.fits]
        return parts[0] if len(parts) == 1 else total_moments(self.shares[:, None], *np.swapaxes(parts, 0, 1))

    def marginals(self, query: Query, noise: NewNoise | None = None) -> Mixture:
        return Mixture.pool([marginals(fit, query, noise) for fit in self.fits], self.shares)

    def interpolation_variance(self, query: Query) -> Array:
        parts = [
            share * student_variances(fit.interpolation_variance(query), variance_factor(fit.dof))
            for fit, share in self
        ]
        return np.sum(parts, axis=0)

    def covariance(self, query: Query, noise: NewNoise | None = None) -> Array:
        """(M, M). A quantity of infinite variance has that on the diagonal, and 0 beside it."""
        require_joint_memory(query)
        mixture = self.marginals(query, noise)
        offsets = np.sqrt(mixture.weights) * (mixture.locations - mixture.mean)
        total = matmul(offsets.T, offsets)
        for fit, share in self:
            if fit.dof > 2:
                total += fit.covariance(query, share * fit.weights * variance_factor(fit.dof))
        unbounded = np.isinf(mixture.std)
        total[unbounded] = total[:, unbounded] = 0.0
        np.fill_diagonal(total, mixture.std**2)
        return total

    def draw(self, query: Query, noise: NewNoise | None, count: int, random: np.random.Generator) -> Array:
        """(M, count) joint draws: a fit, then λ, then τ, then f and the noise."""
        draws = np.empty((len(query), count))
        chosen_fits = random.choice(len(self.fits), count, p=self.shares)
        for index in np.unique(chosen_fits):
            columns = chosen_fits == index
            draws[:, columns] = _draw(self.fits[index], query, noise, int(columns.sum()), random)
        if noise is not None and noise.known:
            draws += np.sqrt(noise.variances)[:, None] * random.standard_normal(draws.shape)
        return draws


def marginals(fit: Fit, query: Query, noise: NewNoise | None = None) -> Mixture:
    locations, squares, dof = _components(fit, query, noise, averaged=False)
    return Mixture(
        fit.weights[:, None], locations, np.sqrt(squares, out=squares), np.full((len(squares), 1), dof)
    )


def _moments(fit: Fit, query: Query, noise: NewNoise | None) -> tuple[Array, Array]:
    locations, squares, dof = _components(fit, query, noise, averaged=True)
    return total_moments(fit.weights[:, None], locations, student_variances(squares, variance_factor(dof)))


def _components(
    fit: Fit, query: Query, noise: NewNoise | None, *, averaged: bool
) -> tuple[Array, Array, float]:
    """The Student t at each node: (R, M) locations and squared scales, and the degrees of freedom."""
    locations, squares = fit.moments(query, averaged=averaged)
    if noise is None:
        return locations, squares, fit.dof
    squares += noise.squared_scales(fit, query.sites)
    return locations, squares, noise.dof(fit)


def _draw(fit: Fit, query: Query, noise: NewNoise | None, count: int, random: np.random.Generator) -> Array:
    locations, squares = fit.moments(query)
    if np.isinf(squares).any():
        raise ValueError(
            f"Cannot draw samples: the data set no bound on the function at query row "
            f"{np.isinf(squares).any(axis=0).argmax()}."
        )
    chosen_nodes = random.choice(len(fit.weights), count, p=fit.weights / fit.weights.sum())
    deviations = np.zeros((len(query), count))
    for node in np.unique(chosen_nodes):
        columns = chosen_nodes == node
        part = fit.draw(query, int(node), int(columns.sum()), random)
        if noise is not None and not noise.known:
            stds = np.sqrt(noise.squared_scales(fit, query.sites)[node])
            tails = fit.model.noise_dof
            errors = (
                random.standard_t(tails, part.shape) if tails < np.inf else random.standard_normal(part.shape)
            )
            part += stds[:, None] * errors
        deviations[:, columns] = part
    if np.isfinite(fit.dof):
        deviations *= np.sqrt(fit.dof / random.chisquare(fit.dof, count))
    return locations[chosen_nodes].T + deviations
