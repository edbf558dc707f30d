"""The rows in the basis that every dense solver works in.

Rows are scaled so that S = I where that is safe. Then P = H [R; 0] splits the rotated rows into a head
of N₀, which fixes the flat terms, and a tail of n contrasts, which the pencil reduces to M(λ).

For a query with flat terms p and rotated covariances k = (k₁; k₂) with the rows:
a    (N₀,)  R⁻ᵀp, the weights on the head that reproduce the flat terms
c    (n,)   k₂ − (K₂₁ + λS₂₁) a, the covariance of f − aᵀy₁ with the tail
mean        aᵀy₁ + cᵀM⁻¹y₂
variance    k(x, x) − 2aᵀk₁ + aᵀ(K₁₁ + λS₁₁) a − cᵀM⁻¹c
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array, Mask, blocks
from sipreg.data import Query
from sipreg.linalg import (
    Device,
    Pencil,
    add_product,
    column_products,
    matmul,
)
from sipreg.solvers.contract import Solver
from sipreg.solvers.prior import CACHED_ELEMENTS, covariance_between, prior_variances

FEWEST_COLUMNS = 1024  # Narrower products do not reach the BLAS's full speed.


class Projection(NamedTuple):
    head_weights: Array
    """(N₀, M): a"""
    head_covariance: Array
    """(N₀, M): k₁ − K₁₁a/2"""
    tail_covariance: Array
    """(n, M): c at λ = 0"""
    unbounded: Mask | None


class RotatedSolver(Solver):
    """What predictions need of the rows, split into head and tail."""

    name = "dense"
    exact = True

    device: Device | None = None
    pencil: Pencil
    flat_inverse: Array
    """R⁻¹"""
    head_values: Array
    tail_values: Array
    head_signal: Array
    beside_signal: Array
    """K₁₁ and K₂₁"""
    head_noise: Array
    beside_noise: Array | None
    """S₁₁ and S₂₁, which is None if it is 0."""
    noise_unit: float
    """Of λ."""
    rounding: float
    """Of the covariance's entries."""

    @abstractmethod
    def rotate(self, columns: Array) -> tuple[Array, Array]:
        """The head and the tail of (N, M) columns, which it overwrites."""

    @abstractmethod
    def rotate_back(self, head: Array, tail: Array) -> Array:
        """The transpose of `rotate`. May overwrite `tail`."""

    def query_blocks(self, size: int, fewest: int = FEWEST_COLUMNS) -> list[slice]:
        """On the host they stay in the cache, unless that leaves fewer than `fewest` queries in each."""
        rows = len(self.observations) or 1
        return blocks(
            size, self.device.block_elements // rows if self.device else max(fewest, CACHED_ELEMENTS // rows)
        )

    def covariance_with(self, query: Query) -> Array:
        """(N, M): that of the rows."""
        return covariance_between(self.covariance, self.observations.sites, query, self.device)

    def project(self, query: Query) -> Projection:
        terms, unbounded = self.flat.at(query)
        return Projection(*self.split(terms.T, self.covariance_with(query)), unbounded)

    def split(self, terms: Array, covariances: Array) -> tuple[Array, Array, Array]:
        """The linear part of a `Projection`, from p (N₀, M) and from k (N, M), which it overwrites."""
        head_weights = matmul(self.flat_inverse.T, terms)
        head, tail = self.rotate(covariances)
        add_product(head, self.head_signal, head_weights, -0.5)
        add_product(tail, self.beside_signal, head_weights, -1.0)
        return head_weights, head, tail

    def variances(
        self,
        query: Query,
        ratios: Array,
        head_weights: Array,
        head: Array,
        explained: Array,
        unbounded: Mask | None,
    ) -> Array:
        """(R, M), from (R, 1) ratios, the head's parts of a `Projection`, and cᵀM⁻¹c."""
        prior = prior_variances(self.covariance, query, self.device)
        prior -= 2 * column_products(head_weights, head)
        noisy = head_weights if self.beside_noise is None else matmul(self.head_noise, head_weights)
        variances = ratios * column_products(head_weights, noisy) + (prior - explained)
        size = 1.0 if query.weights is None else np.square(query.weights).sum(axis=1)
        np.maximum(variances, self.rounding * size, out=variances)
        if unbounded is not None:
            variances[:, unbounded] = np.inf
        return variances
