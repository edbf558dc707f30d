"""Seasons beside the filter and the Vecchia solver, which can take only the trend.

H  (N, 2J)  the harmonics at the data, whose coefficients β have the prior N(0, I)
β is found by generalised least squares at one λ, with precision I + HᵀWH, and Hβ is taken off the values.
Its error is then counted as independent of the trend's. In fact the two partly cancel, so bands err wide.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sipreg import progress
from sipreg.arrays import Array
from sipreg.covariances.seasons import Season
from sipreg.data import Observations, Query
from sipreg.linalg import Cholesky, add_product, matmul
from sipreg.solvers.contract import Conditional
from sipreg.solvers.sampled import Smoother


class SeasonTerms:
    def __init__(self, seasons: Sequence[Season], trend: Smoother, ratio: float) -> None:
        """`trend` holds the values with their seasons, and no exact row."""
        self._seasons, observations = seasons, trend.observations
        terms = self._harmonics(Query(observations.sites))
        precision, pulls = np.eye(terms.shape[1]), np.empty(terms.shape[1])
        for column, smooth in enumerate(trend.smooth(ratio, terms.T)):
            solved = (terms[:, column] - smooth) / (ratio * observations.noise)
            precision[column] += matmul(solved[None], terms)[0]
            pulls[column] = np.einsum("n,n->", solved, observations.values)
            progress.report("fitting the seasons", column + 1, len(pulls))
        eigenvalues, axes = np.linalg.eigh((precision + precision.T) / 2)
        self._root = Cholesky(
            axes * np.maximum(eigenvalues, 1) @ axes.T
        )  # The Vecchia solver's W is inexact.
        self._coefficients = self._root.solve(pulls[None])
        self._at_data = matmul(self._coefficients, terms.T)[0]

    def removed_from(self, observations: Observations) -> Observations:
        return replace(observations, values=observations.values - self._at_data)

    def at(self, query: Query) -> tuple[Array, Array]:
        """The (M,) means to add, and (M, 2J) loadings of their errors. The trend alone has the errors too."""
        terms = self._harmonics(query)
        return matmul(self._coefficients, terms.T)[0] * (query.sites.part != "trend"), self._root.whiten(
            terms
        )

    def _harmonics(self, query: Query) -> Array:
        terms = np.hstack([season.harmonics(query.sites) for season in self._seasons])
        return terms if query.weights is None else matmul(query.weights, terms)


class SeasonalConditional(Conditional):
    def __init__(self, trend: Conditional, terms: SeasonTerms) -> None:
        self._trend, self._terms, self.ratios = trend, terms, trend.ratios

    def mean(self, query: Query, weights: Array) -> Array:
        mean = weights.sum() * self._terms.at(query)[0]
        return mean if query.sites.part == "season" else mean + self._trend.mean(query, weights)

    def moments(self, query: Query) -> tuple[Array, Array]:
        alone = query.sites.part == "season"
        means, variances = (
            np.zeros((2, len(self.ratios), len(query))) if alone else self._trend.moments(query)
        )
        mean, loadings = self._terms.at(query)
        return means + mean, variances + np.square(loadings).sum(axis=1)

    def covariance(self, query: Query, weights: Array) -> Array:
        alone, loadings = query.sites.part == "season", self._terms.at(query)[1]
        total = np.zeros((len(query), len(query))) if alone else self._trend.covariance(query, weights)
        add_product(total, loadings, loadings.T, float(weights.sum()))
        return total

    def draw(self, query: Query, node: int, count: int, random: np.random.Generator) -> Array:
        loadings = self._terms.at(query)[1]
        draws = matmul(loadings, random.standard_normal((loadings.shape[1], count)))
        return draws if query.sites.part == "season" else draws + self._trend.draw(query, node, count, random)
