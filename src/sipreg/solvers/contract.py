"""What inference asks of a solver. Everything is in units of τ².

y = f(sites) + noise has covariance τ²(K + λS), plus flat terms P with rank N₀.

n       N − N₀
d       the n eigenvalues of K against S, once P is projected out;  w = λ / (d + λ)
W       the precision of y, (K + λS)⁻¹ with P projected out;  α = Wy
ratios  (R,) values of λ
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array, Indices
from sipreg.covariances import Covariance
from sipreg.data import Observations, Query, Sites
from sipreg.linalg import matmul, require_memory, semidefinite_root
from sipreg.solvers.flat import FlatTerms

LOG_RATIO_LIMIT = 250.0

Score = Callable[[Array, Array, Array], Array]
"""The log likelihood, from λ, L and q."""


class Evidence(NamedTuple):
    """What the data say about each λ; every field is (R,)."""

    log_det: Array
    """L = log det(K + λS) + log det(Pᵀ(K + λS)⁻¹P)"""
    quadratic: Array
    """q = yᵀWy"""
    signal_dof: Array
    """Σ(1 − w)"""
    spread: Array
    """n · var(w)"""


class Solver(ABC):
    name: str
    exact: bool = False
    flat_fits: bool
    """Whether the flat terms fit the values exactly, so that q = 0."""
    block_size = 8192
    """How many queries it should be given at once."""

    def __init__(
        self, covariance: Covariance, observations: Observations, spanning: Sites | None = None
    ) -> None:
        """`spanning` are a few sites that determine the same flat terms as all of them."""
        self.covariance, self.observations = covariance, observations
        self.flat = FlatTerms(covariance, observations.sites if spanning is None else spanning)
        self.dof = len(observations) - self.flat.rank

    @property
    def absorbed(self) -> float:
        """The part of λ that is not noise, but detail that the solver leaves out."""
        return 0.0

    def survey(self, score: Score, guess: float | None) -> tuple[float, float]:
        """Prepare for `evidence` where `score` is high, perhaps near a guess of log λ. Gives its limits in log λ."""
        return -LOG_RATIO_LIMIT, LOG_RATIO_LIMIT

    @property
    @abstractmethod
    def log_ratio_range(self) -> tuple[float, float]:
        """About the least and the greatest log d."""

    @abstractmethod
    def evidence(self, ratios: Array) -> Evidence: ...

    @abstractmethod
    def condition(self, ratios: Array) -> "Conditional": ...


class Conditional(ABC):
    """The Gaussian posterior of f at each of some ratios."""

    ratios: Array

    @abstractmethod
    def mean(self, query: Query, weights: Array) -> Array:
        """(M,): the means, summed over the ratios with `weights`."""

    @abstractmethod
    def moments(self, query: Query) -> tuple[Array, Array]:
        """(R, M) means and variances. A variance is infinite where a flat term is not determined."""

    def averaged_moments(self, query: Query, weights: Array) -> tuple[Array, Array]:
        """As `moments`, but each variance may be replaced by their average over the ratios with `weights`."""
        return self.moments(query)

    @abstractmethod
    def covariance(self, query: Query, weights: Array) -> Array:
        """(M, M): the covariances, summed over the ratios with `weights`."""

    def draw(self, query: Query, node: int, count: int, random: np.random.Generator) -> Array:
        """(M, count): joint deviations from the mean, at one of the ratios."""
        root = self._root(query, node)
        return matmul(root, random.standard_normal((root.shape[1], count)))

    def _root(self, query: Query, node: int) -> Array:
        """Pivots near rounding can inflate the rows of small variance, so none may exceed its own."""
        require_joint_memory(query)
        covariance = self.covariance(query, np.eye(1, len(self.ratios), node)[0])
        variances, root = np.abs(covariance.diagonal()), semidefinite_root(covariance)
        squares = np.einsum("mk,mk->m", root, root)
        shares = np.divide(variances, squares, out=np.ones(len(root)), where=squares > variances)
        return root * np.sqrt(shares)[:, None]


class Invertible(Conditional):
    """A conditional that also knows W, and so gives held-out predictions in closed form."""

    @property
    @abstractmethod
    def coefficients(self) -> Array:
        """(R, N): α."""

    @abstractmethod
    def precision_diagonal(self) -> Array:
        """(R, N): the diagonal of W."""

    @abstractmethod
    def precision_blocks(self, groups: Sequence[Indices]) -> Iterator[Array]:
        """(R, size, size): W among each group of sites."""


def require_joint_memory(query: Query) -> None:
    task = f"The joint distribution of {len(query):,} points"
    require_memory(4.0 * len(query) ** 2, task, "Ask for fewer points at a time.")
