"""Covariances φ(s) of the squared distance s = |u|², u = x − x′, with derivatives of any order.

∂ᵅφ(|u|²) = Σₘ φ⁽ʲ⁾(s) Π_d α_d! / (m_d! (α_d − 2m_d)!) · (2u_d)^(α_d − 2m_d),  j = |α| − |m|,  0 ≤ 2m ≤ α
"""

from abc import abstractmethod
from itertools import product, zip_longest
from math import factorial

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.base import Covariance
from sipreg.data import Order
from sipreg.linalg import squared_distances


class Radial(Covariance):
    @abstractmethod
    def profile(self, squares: Array, derivative: int = 0) -> Array:
        """φ, or a derivative of it by s. May overwrite `squares`, and be singular at 0 if differentiated."""

    def block(self, first: Array, second: Array, first_order: Order = (), second_order: Order = ()) -> Array:
        if not first_order and not second_order:
            # A profile with infinite slope at 0 would magnify the rounding of small distances.
            return self.profile(squared_distances(first, second, exact=self.smoothness < 1))
        orders = [a + b for a, b in zip_longest(first_order, second_order, fillvalue=0)]
        offsets = {d: 2 * np.subtract.outer(first[:, d], second[:, d]) for d in np.flatnonzero(orders)}
        squares = squared_distances(first, second, exact=True)
        total = np.zeros_like(squares)
        for halves in product(*(range(orders[d] // 2 + 1) for d in offsets)):
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                term = self.profile(squares.copy(), sum(orders) - sum(halves))
            term[~np.isfinite(term)] = 0.0  # At a kink, this gives the mean of both sides.
            for (d, offset), half in zip(offsets.items(), halves, strict=True):
                power = orders[d] - 2 * half
                term *= factorial(orders[d]) / (factorial(half) * factorial(power)) * offset**power
            total += term
        return -total if sum(second_order) % 2 else total
