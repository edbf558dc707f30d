"""Families of covariances, and the derivatives that the search needs of them.

B (N, N) is the sensitivity of the log likelihood to K, and α (N,) the solved targets. A parameter's
`Derivatives` row holds ∂K α in its first N places and ⟨B, ∂K⟩ in its last, so one chain rule serves both.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances import Covariance
from sipreg.covariances.seasons import Season
from sipreg.data import Sites
from sipreg.linalg import matmul
from sipreg.selection.parameters import Normal, Values

Derivatives = dict[str, Array]
"""For each parameter, (size, N + 1)."""

_STEP = 1e-4


class Expansion(NamedTuple):
    matrix: Array
    """K. The caller only reads it."""
    differentiate: Callable[[Array, Array], Derivatives]
    """From B, which it may overwrite, and α."""


class Family(ABC):
    priors: dict[str, Normal]
    optional: tuple[tuple[str, ...], ...] = ()
    """Groups of parameters that stay at their prior means unless the evidence asks for them."""

    @abstractmethod
    def covariance(self, values: Values) -> Covariance: ...

    def seasons(self, values: Values) -> Sequence[Season]:
        """What is added to `covariance`."""
        return ()

    def starts(self, rows: int) -> Sequence[Values]:
        """Where the search may start. The last one has the finest detail that `rows` rows can show.

        A start's log ratio counts from the typical one.
        """
        return [{}]

    def start_with(self, lengths: Array) -> Values | None:
        """A start with about these correlation lengths along the features, where the family has one."""
        return None

    def expand(self, values: Values, sites: Sites) -> Expansion:
        """K and its derivatives, here by differences. Families override this for sites that are all values."""

        def differentiate(sensitivity: Array, alpha: Array) -> Derivatives:
            def row(name: str, step: Array) -> Array:
                above, below = (self.covariance(values | {name: values[name] + s}) for s in (step, -step))
                change = (above.matrix(sites, sites) - below.matrix(sites, sites)) / (2 * _STEP)
                return along(change, sensitivity, alpha)[0]

            return {
                name: np.array([row(name, step) for step in _STEP * np.eye(len(prior.mean))])
                for name, prior in self.priors.items()
                if prior.std
            }

        return Expansion(self.covariance(values).matrix(sites, sites), differentiate)


class Fixed(Family):
    """One covariance, for when only the noise has parameters."""

    def __init__(self, covariance: Covariance) -> None:
        self.priors, self._covariance = {}, covariance

    def covariance(self, values: Values) -> Covariance:
        return self._covariance


def along(change: Array, sensitivity: Array, alpha: Array) -> Array:
    """(1, N + 1): the derivatives for ∂K = `change`."""
    return np.append(matmul(alpha[None], change), np.einsum("ij,ij->", change, sensitivity))[None]


def along_features(
    slopes: Array, sensitivity: Array, alpha: Array, points: Array, moves: Sequence[Array]
) -> list[Array]:
    """The derivatives of φ(|zᵢ − zⱼ|²) as each column of z alone changes by that column of a move.

    `slopes` (N, N) is φ′, and 0 on the diagonal. Points and moves are (N, D), and each result is (D, N + 1).
    ∂K = 2 φ′ (zᵢ − zⱼ)(mᵢ − mⱼ) is expanded into products, so that no N × N × D array is formed.
    Overwrites `sensitivity`.
    """
    z = np.ascontiguousarray(points.T)
    features, size = z.shape
    moved = np.array([move.T for move in moves])
    with_ones = np.vstack([np.ones((1, size)), z])
    pulls = matmul(with_ones, np.multiply(sensitivity, slopes, out=sensitivity))
    sums = matmul(np.vstack([with_ones, *moved, *(moved * z)]) * alpha, slopes)
    of_moves, of_products = sums[1 + features :].reshape(2, *moved.shape)

    rows = np.empty((len(moves), features, size + 1))
    rows[:, :, :-1] = 2 * (moved * (z * sums[0] - sums[1 : 1 + features]) - z * of_moves + of_products)
    rows[:, :, -1] = 4 * np.einsum("mdn,dn->md", moved, z * pulls[0] - pulls[1:])
    return list(rows)
