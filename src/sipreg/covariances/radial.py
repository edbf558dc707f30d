"""Covariances φ(s) of the squared distance s = |u|², u = x − x′, with derivatives of any order.

∂ᵅφ(|u|²) = Σₘ φ⁽ʲ⁾(s) Π_d α_d! / (m_d! (α_d − 2m_d)!) · (2u_d)^(α_d − 2m_d),  j = |α| − |m|,  0 ≤ 2m ≤ α
"""

from abc import abstractmethod
from collections import defaultdict
from itertools import product, zip_longest
from math import factorial

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.base import Covariance
from sipreg.data import Order
from sipreg.linalg import matmul, placed, squared_distances


class Radial(Covariance):
    length_scales: Array | None
    """(D,): distances are measured in these, if given."""
    rotation: Array | None = None
    """(D, D): orthonormal columns, along which the length scales lie. None is the features' own axes."""

    @abstractmethod
    def profile(self, squares: Array, derivative: int = 0) -> Array:
        """φ, or a derivative of it by s. May overwrite `squares`, and be singular at 0 if differentiated."""

    @property
    def constant(self) -> float:
        """What is added to φ."""
        return 0.0

    def finite_profile(self, squares: Array, derivative: int) -> Array:
        """With 0 where it is singular. At a kink, derivatives thereby take the mean of both sides."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            values = self.profile(squares, derivative)
        if derivative >= self.smoothness:
            values[~np.isfinite(values)] = 0.0
        return values

    def contrast_variance(self, step: float) -> float:
        """A sixth of the variance of a second difference with this step, in length scales."""
        return float(self.profile(step**2 * np.array([1.0, 4.0])) @ [-4 / 3, 1 / 3])

    def scaled(self, points: Array) -> Array:
        if self.rotation is not None:
            points = matmul(points, self.rotation)
        return points if self.length_scales is None else points / self.length_scales

    def gradient(self, first: Array, second: Array) -> Array:
        """(N, M, D): that of `block` by the second points."""
        offsets = self.scaled(second) - self.scaled(first)[:, None]
        offsets *= 2 * self.finite_profile(np.einsum("nmd,nmd->nm", offsets, offsets), 1)[..., None]
        return offsets @ self.scaled(np.eye(first.shape[1])).T

    def between(self, first: Array, second: Array) -> Array:
        """The covariance of values at points that are already scaled."""
        # A profile with infinite slope at 0 would magnify the rounding of small distances.
        values = self.profile(squared_distances(first, second, exact=self.smoothness < 1))
        return np.add(values, self.constant, out=values) if self.constant else values

    def block(self, first: Array, second: Array, first_order: Order = (), second_order: Order = ()) -> Array:
        first, second = self.scaled(first), self.scaled(second)
        if not first_order and not second_order:
            return self.between(first, second)
        orders = [a + b for a, b in zip_longest(first_order, second_order, fillvalue=0)]
        squares = squared_distances(first, second, exact=True)
        total = np.zeros_like(squares)
        for scaled_orders, factor in self._chain_rule(orders, first.shape[1]).items():
            total += (
                (-1) ** sum(second_order) * factor * self._derivative(first, second, squares, scaled_orders)
            )
        return total

    def _chain_rule(self, orders: list[int], features: int) -> dict[Order, float]:
        """A derivative by the features, as a sum of derivatives by the scaled coordinates."""
        jacobian, terms = self.scaled(np.eye(features)), {(0,) * features: 1.0}
        for feature in np.repeat(np.arange(len(orders)), orders):
            earlier, terms = terms, defaultdict(float)
            for (order, factor), axis in product(earlier.items(), np.flatnonzero(jacobian[feature])):
                terms[*order[:axis], order[axis] + 1, *order[axis + 1 :]] += factor * jacobian[feature, axis]
        return terms

    def _derivative(self, first: Array, second: Array, squares: Array, orders: Order) -> Array:
        """∂ᵅφ by the scaled coordinates of the first points."""
        offsets = {d: placed(2 * first[:, d, None]) - 2 * second[:, d] for d in np.flatnonzero(orders)}
        total = np.zeros_like(squares)
        for halves in product(*(range(orders[d] // 2 + 1) for d in offsets)):
            term = self.finite_profile(squares.copy(), sum(orders) - sum(halves))
            for (d, offset), half in zip(offsets.items(), halves, strict=True):
                power = orders[d] - 2 * half
                term *= factorial(orders[d]) / (factorial(half) * factorial(power)) * offset**power
            total += term
        return total
