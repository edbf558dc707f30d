"""The low-rank solver's basis: a spline through a few knots.

Pins are N₀ knots that fix the flat terms, and K₀ is the covariance less its interpolant through them, which
is definite. With K₀(knots, knots) = CCᵀ:

φ(x)   (k,)   C⁻¹K₀(knots, x), whose coefficients are independent and of variance 1
R(x)          K₀(x, x) − |φ(x)|², what the knots miss
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, qr

from sipreg.arrays import BLOCK_ELEMENTS, EPSILON, Array, Indices, blocks
from sipreg.covariances import Covariance
from sipreg.data import Observations, Query, Sites
from sipreg.linalg import (
    Device,
    add_product,
    building_on,
    column_products,
    matmul,
    pivoted_cholesky,
    placed,
    solve_lower,
)
from sipreg.solvers.flat import FlatTerms
from sipreg.solvers.prior import covariance_between, prior_variances

_TESTED_ROWS = 601
_FEWEST_KNOTS = 100
_MISSED_DOF_PER_KNOT = 0.01  # Enough knots leave out no more of the exact fit's degrees of freedom than this.


class Features(NamedTuple):
    """K₀ = K − the symmetrised product of `pin_weights` and `pulls`, both (N₀, M)."""

    values: Array
    """(k, M): φ"""
    pin_weights: Array
    pulls: Array


class Knots:
    """Takes the knots from `candidates`, at each step the one that is least well known from those before.

    They are chosen on the host, and their features are built on `device`.
    """

    def __init__(
        self,
        covariance: Covariance,
        flat: FlatTerms,
        candidates: Sites,
        most: int | None,
        device: Device | None = None,
    ) -> None:
        """Without `most`, they are the `sites` of earlier knots, and give the same basis on any machine."""
        self._covariance, self._device = covariance, device
        terms = flat.at(Query(candidates))[0]
        pins = np.arange(flat.rank) if most is None else _spanning_rows(terms)
        self.pin_terms, self._to_pins = terms[pins], np.linalg.inv(terms[pins])
        matrix, weights = covariance.matrix(candidates, candidates), matmul(terms, self._to_pins)
        self._among_pins = matrix[np.ix_(pins, pins)]
        self.rounding = EPSILON * float(max(matrix.max(), -matrix.min()))
        pulls = matrix[:, pins] - matmul(weights, self._among_pins, 0.5)
        add_product(matrix, np.hstack([weights, pulls]), np.vstack([pulls.T, weights.T]), -1.0)
        if most is None:
            chosen = np.arange(flat.rank, len(candidates))
            factor = cholesky(matrix[flat.rank :, flat.rank :], lower=True)
        else:
            chosen, factor = pivoted_cholesky(matrix, most, 1000 * self.rounding)
        with building_on(device):
            self._factor = placed(factor)
        self.sites, self.count = candidates[np.append(pins, chosen)], len(chosen)
        self._to_knots = np.hstack(
            [weights[chosen], pulls[chosen] - matmul(weights[chosen], self._among_pins, 0.5)]
        )

    def blocks(self, size: int) -> list[slice]:
        if self._device:  # With very few knots, a block's memory goes to each row's own terms.
            return blocks(size, self._device.block_elements // max(self.count, _FEWEST_KNOTS))
        return blocks(size, max(1024, BLOCK_ELEMENTS // 2 // max(self.count, 1)))

    def features(self, query: Query, terms: Array) -> Features:
        cross, weights = (
            covariance_between(self._covariance, self.sites, query, self._device),
            matmul(self._to_pins.T, terms.T),
        )
        pins, knots = cross[: len(weights)], cross[len(weights) :]
        add_product(knots, self._to_knots, np.vstack([pins, weights]), -1.0)
        solve_lower(self._factor, knots)
        return Features(knots, weights, 2 * pins - matmul(self._among_pins, weights))

    def missed(self, query: Query, features: Features) -> Array:
        """R"""
        missed = prior_variances(self._covariance, query) - column_products(
            features.pin_weights, features.pulls
        )
        return np.maximum(missed - column_products(features.values, features.values), self.rounding)


def choose_knots(
    covariance: Covariance, observations: Observations, most: int, ratio: float, further: Sites | None = None
) -> tuple[Sites, bool]:
    """As few knots as give the exact fit at about this λ, up to `most`; and whether they are enough."""
    points, flat = observations.sites.points, FlatTerms(covariance, observations.sites)
    rows = [
        observations.sample_rows(3 * most // 2),
        points.argmin(axis=0),
        points.argmax(axis=0),
        _spanning_rows(flat.at_data),
    ]
    candidates = observations.sites[np.array([*dict.fromkeys(np.concatenate(rows))])]
    if further is not None:
        candidates = Sites(np.vstack([candidates.points, further.points]))
    knots = Knots(covariance, flat, candidates, most)

    tested = observations.sample(_TESTED_ROWS)
    query = Query(tested.sites)
    features = knots.features(query, flat.at(query)[0])
    gains = np.einsum("km,m->k", np.square(features.values), 1 / tested.noise)
    missed = np.sum(knots.missed(query, features) / tested.noise) + gains.sum() - gains.cumsum()
    counts = np.arange(1, knots.count + 1)
    enough = missed / len(tested) * len(observations) / ratio < _MISSED_DOF_PER_KNOT * counts
    if not enough.any():
        return knots.sites, knots.count < most
    return knots.sites[: flat.rank + max(int(counts[enough.argmax()]), _FEWEST_KNOTS)], True


def _spanning_rows(terms: Array) -> Indices:
    if terms.shape[1] <= 1:
        return np.zeros(terms.shape[1], np.intp)
    return qr(terms.T, mode="r", pivoting=True)[1][: terms.shape[1]].astype(np.intp)
