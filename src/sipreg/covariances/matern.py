"""The Matérn covariance: variance · g(s) + level variance, with s the squared distance in length scales.

z = √(2νs),  g = 2^(1−ν) / Γ(ν) · z^ν K_ν(z)

A half-integer ν gives a polynomial times e^(−z), and ν = ∞ gives e^(−s/2). Any other is the mixture
g = E exp(−s / 2G) over G ~ Gamma(ν, rate ν). That is tabulated once, as polynomials in log s that are exact
to rounding and some twenty times faster than the Bessel function.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import factorial, prod
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from sipreg.arrays import Array
from sipreg.covariances.radial import Radial
from sipreg.linalg import beside

_LARGEST_CLOSED_FORM = 10
_PIECES_PER_UNIT = 32  # Of log s.
_DEGREE = 5
_DIGITS = 38.0  # −log of what is negligible.
_LEAST_LOG_SQUARE = -80.0


@dataclass(frozen=True)
class Matern(Radial):
    nu: float
    length_scales: Array
    variance: float = 1.0
    level_variance: float | None = None
    """Of the constant level. None makes it a flat term."""
    rotation: Array | None = None

    @property
    def smoothness(self) -> float:
        return self.nu

    @property
    def flat_degree(self) -> int:
        return 0 if self.level_variance is None else -1

    @property
    def constant(self) -> float:
        return self.level_variance or 0.0

    def profile(self, squares: Array, derivative: int = 0) -> Array:
        nu, factor = self.nu, self.variance
        if nu == np.inf:
            squares *= -0.5
            values, factor = np.exp(squares, out=squares), factor * (-0.5) ** derivative
        elif nu % 1 == 0.5 and nu < _LARGEST_CLOSED_FORM:
            squares *= 2 * nu
            values = _bessel_product(
                np.sqrt(squares, out=squares), nu - derivative, nu, factor * (-nu) ** derivative
            )
            factor = 1.0
        else:
            values = _table(nu, derivative).evaluate(squares)
        if factor != 1:
            values *= factor
        return values


def _bessel_product(z: Array, order: float, nu: float, factor: float) -> Array:
    """factor · 2^(1−ν) / Γ(ν) · z^order K_order(z), for half-integers. Overwrites z."""
    last = int(abs(order))
    factor /= prod(range(int(2 * nu) - 2, 0, -2))
    values = np.full_like(z, factor)
    for k in range(1, last + 1):
        values *= z
        values += factor * factorial(last + k) / (factorial(k) * factorial(last - k) * 2**k)
    if order < 0:
        values /= z ** (2 * last + 1)
    values *= np.exp(np.negative(z, out=z), out=z)
    return values


class _Table(NamedTuple):
    start: float
    coefficients: Array
    """(degree + 1, pieces), highest power first. The end pieces hold the limits at 0 and ∞."""

    def evaluate(self, squares: Array) -> Array:
        with np.errstate(divide="ignore"):
            places = np.log(squares, out=squares)
        places -= self.start
        places *= _PIECES_PER_UNIT
        pieces = np.clip(places, 0, self.coefficients.shape[1] - 1, out=places).astype(np.intp)
        places -= pieces
        highest, *others = beside(places, self.coefficients)
        values, term = highest.take(pieces, mode="clip"), np.empty_like(places)
        for row in others:
            values *= places
            values += row.take(pieces, mode="clip", out=term)
        return values


@lru_cache(maxsize=32)
def _table(nu: float, derivative: int) -> _Table:
    """The mixture's derivative by s, through the trapezoid rule in log G."""
    order = nu - derivative
    start = max(-_DIGITS / min(order, 1), _LEAST_LOG_SQUARE) if order > 0 else _LEAST_LOG_SQUARE
    pieces = np.arange(np.ceil((np.log(100 + 1100 / nu) - start) * _PIECES_PER_UNIT))

    def reach(shape: float) -> float:
        return _DIGITS / shape + np.sqrt(2 * _DIGITS / shape)

    lowest = -max(reach(nu), reach(order) if order > 0 else 10 - start)
    logs = np.arange(lowest, np.log1p(reach(nu)), 0.25 / np.sqrt(1 + nu / 4))
    log_weights = log_softmax(nu * (logs - np.expm1(logs)))
    limit = (-nu / 2) ** derivative / prod(nu - step - 1 for step in range(derivative)) if order > 0 else 0.0
    rates = np.exp(-logs[logs > start - 10]) / 2
    log_weights = log_weights[-len(rates) :] + derivative * np.log(rates)

    nodes = (1 - np.cos(np.pi * np.arange(_DEGREE + 1) / _DEGREE)) / 2
    squares = np.exp(start + (pieces + nodes[:, None]) / _PIECES_PER_UNIT)
    terms = (np.maximum(log_weights - np.outer(row, rates), -600) for row in squares)  # Underflow is slow.
    values = (-1) ** derivative * np.array([np.exp(term).sum(axis=1) for term in terms])
    coefficients = np.linalg.solve(np.vander(nodes), values - values[0])
    coefficients[-1] = values[0]
    coefficients[:, [0, -1]] = 0.0
    coefficients[-1, 0] = limit
    return _Table(start, coefficients)
