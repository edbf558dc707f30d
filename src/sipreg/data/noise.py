"""The noise of some rows, held as (N,) variances or as an (N, N) covariance."""

import numpy as np
from scipy.linalg import block_diag

from sipreg.arrays import Array, Indices


def variances_of(noise: Array) -> Array:
    return noise if noise.ndim == 1 else noise.diagonal()


def noise_among(noise: Array, rows: Indices) -> Array:
    return noise[rows] if noise.ndim == 1 else noise[np.ix_(rows, rows)]


def scaled_noise(noise: Array, factors: Array) -> Array:
    """With each row's variance multiplied by its factor."""
    return noise * (factors if noise.ndim == 1 else np.sqrt(np.outer(factors, factors)))


def with_independent(noise: Array, variances: Array) -> Array:
    """With further rows, of independent errors."""
    return np.append(noise, variances) if noise.ndim == 1 else block_diag(noise, np.diag(variances))
