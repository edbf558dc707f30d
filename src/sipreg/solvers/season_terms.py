"""Seasons beside the filter and the Vecchia solver, which can take only the trend.

H  (N, 2J)  the harmonics at the data, whose coefficients β have the prior N(0, I)
β is found by generalised least squares at one λ, with precision I + HᵀWH, and Hβ is taken off the values.
Its error is then counted as independent of the trend's. In fact the two partly cancel, so bands err wide.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import eigh

from sipreg import progress
from sipreg.arrays import Array, blocks
from sipreg.covariances.seasons import Pattern
from sipreg.data import Observations, Query, Sites
from sipreg.linalg import add_product, matmul
from sipreg.solvers.contract import Conditional
from sipreg.solvers.sampled import Smoother

_BLOCK_ROWS = 2**14


@dataclass(frozen=True)
class FixedSeasons:
    patterns: Sequence[Pattern]
    coefficients: Array
    """(2J,): β"""
    root: Array
    """(2J, 2J): of the covariance of its error, in the values' own unit."""

    @classmethod
    def estimate(
        cls, patterns: Sequence[Pattern], trend: Smoother, values: Array, ratio: float, amplitude: float
    ) -> Self:
        """`trend` has no exact row. The patterns' variances are in units of τ², which is `amplitude`."""
        observations = trend.observations
        terms = _harmonics(patterns, observations.sites)
        precision, pulls = np.eye(terms.shape[1]), np.empty(terms.shape[1])
        for column, smooth in enumerate(trend.smooth(ratio, terms.T)):
            solved = (terms[:, column] - smooth) / (ratio * observations.noise)
            precision[column] += matmul(solved[None], terms)[0]
            pulls[column] = np.einsum("n,n->", solved, values)
            progress.report("fitting the seasons", column + 1, len(pulls))
        eigenvalues, axes = eigh((precision + precision.T) / 2)
        root = axes / np.sqrt(np.maximum(eigenvalues, 1))  # The Vecchia solver's W is inexact.
        return cls(patterns, root @ (pulls @ root), np.sqrt(amplitude) * root)

    def removed_from(self, observations: Observations) -> Observations:
        parts = [
            self.mean(Query(observations.sites[part])) for part in blocks(len(observations), _BLOCK_ROWS)
        ]
        return replace(observations, values=observations.values - np.concatenate(parts))

    def mean(self, query: Query) -> Array:
        return self._times(query, self.coefficients[:, None])[:, 0] * (query.sites.part != "trend")

    def loadings(self, query: Query) -> Array:
        """(M, 2J): on independent errors. The trend alone has them too."""
        return self._times(query, self.root)

    def _times(self, query: Query, columns: Array) -> Array:
        terms = matmul(_harmonics(self.patterns, query.sites), columns)
        return terms if query.weights is None else matmul(query.weights, terms)


class SeasonalConditional(Conditional):
    def __init__(self, trend: Conditional, seasons: FixedSeasons, amplitude: float) -> None:
        self._trend, self._seasons, self.ratios = trend, seasons, trend.ratios
        self._unit = np.sqrt(amplitude) or 1.0

    def mean(self, query: Query, weights: Array) -> Array:
        mean = weights.sum() * self._seasons.mean(query)
        return mean if query.sites.part == "season" else mean + self._trend.mean(query, weights)

    def moments(self, query: Query) -> tuple[Array, Array]:
        alone = query.sites.part == "season"
        means, variances = (
            np.zeros((2, len(self.ratios), len(query))) if alone else self._trend.moments(query)
        )
        mean, loadings = self._seasons.mean(query), self._seasons.loadings(query) / self._unit
        return means + mean, variances + np.square(loadings).sum(axis=1)

    def covariance(self, query: Query, weights: Array) -> Array:
        alone, loadings = query.sites.part == "season", self._seasons.loadings(query) / self._unit
        total = np.zeros((len(query), len(query))) if alone else self._trend.covariance(query, weights)
        add_product(total, loadings, loadings.T, float(weights.sum()))
        return total

    def draw(self, query: Query, node: int, count: int, random: np.random.Generator) -> Array:
        loadings = self._seasons.loadings(query) / self._unit
        draws = matmul(loadings, random.standard_normal((loadings.shape[1], count)))
        return draws if query.sites.part == "season" else draws + self._trend.draw(query, node, count, random)


def _harmonics(patterns: Sequence[Pattern], sites: Sites) -> Array:
    return np.hstack([pattern.harmonics(sites) for pattern in patterns])
