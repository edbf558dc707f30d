"""Student's t distribution with ν degrees of freedom, quickly.

With y = ν log(1 + t²/ν), the normal deviate of the same probability as t is √y times a function of y that
is close to constant (Hill 1970). A polynomial gives that to ten digits, at a tenth of the cost of SciPy's cdf.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import betaln, ndtr, ndtri, stdtr

from sipreg.arrays import Array

_FEWEST_INTERPOLATED = 2000
_REACH, _DEGREE = 8.0, 10  # Of the polynomial, in t.


def variance_factor(dof: Array | float) -> Array | float:
    """A Student t's variance over its squared scale."""
    if isinstance(dof, float):
        return 1 + 2 / (dof - 2) if dof > 2 else np.inf
    return 1 + np.divide(2, dof - 2, out=np.full(dof.shape, np.inf), where=dof > 2)


def student_variances(squared_scales: Array, factor: Array | float) -> Array:
    """In place, given the `variance_factor`. A scale of 0 gives 0 even where that is infinite."""
    return np.multiply(squared_scales, factor, out=squared_scales, where=squared_scales > 0)


def log_student_density(standardised: Array, dof: Array | float) -> Array:
    return -(dof + 1) / 2 * np.log1p(standardised**2 / dof) - (np.log(dof) / 2 + betaln(0.5, dof / 2))


def student_cdf(dof: Array, standardised: Array) -> Array:
    if standardised.size < _FEWEST_INTERPOLATED or (shared := float(dof.min())) != dof.max():
        return stdtr(dof, standardised)
    y = shared * np.log1p(np.square(np.clip(standardised, -_REACH, _REACH)) / shared)
    deviates = np.zeros_like(y)
    for coefficient in _deviate_polynomial(shared):
        deviates *= y
        deviates += coefficient
    probabilities = ndtr(np.copysign(deviates * np.sqrt(y), standardised))
    beyond = np.abs(standardised) > _REACH
    probabilities[beyond] = stdtr(shared, standardised[beyond])
    return probabilities


@lru_cache(maxsize=32)
def _deviate_polynomial(dof: float) -> Array:
    """Highest power first."""

    def factor(y: Array) -> Array:
        return -ndtri(stdtr(dof, -np.sqrt(dof * np.expm1(y / dof)))) / np.sqrt(y)

    series = Chebyshev.interpolate(factor, _DEGREE, [0, dof * np.log1p(_REACH**2 / dof)])
    return series.convert(kind=Polynomial).coef[::-1].astype(float)
