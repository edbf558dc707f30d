"""Truncated Taylor series, which carry derivatives of any order through the features' maps.

A series is an array whose first axis counts the powers of a small step t.
"""

from collections.abc import Sequence
from math import factorial

import numpy as np

from sipreg.arrays import Array


def multiply(first: Array, second: Array) -> Array:
    if len(first) == 1:
        return first * second
    return np.array([sum(first[k] * second[n - k] for k in range(n + 1)) for n in range(len(first))])


def powers(series: Array) -> list[Array]:
    """(series − its value)ʲ / j!, for each j that matters."""
    change, power = series.copy(), np.zeros_like(series)
    change[0], power[0] = 0.0, 1.0
    result = [power]
    for j in range(1, len(series)):
        result.append(multiply(result[-1], change) / j)
    return result


def compose(derivatives: Sequence[Array], inner: Array) -> Array:
    """The series of g(inner), from g and its derivatives at inner's value."""
    if len(inner) == 1:
        return derivatives[0][None]
    return np.sum(
        [derivative * power for derivative, power in zip(derivatives, powers(inner), strict=True)], axis=0
    )


def highest_derivative(series: Array) -> Array:
    return factorial(len(series) - 1) * series[-1]
