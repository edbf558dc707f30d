"""The peers, each set up as its docs advise: fit, then predict a new observation's mean and std."""

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from sipreg.arrays import Array

Band = tuple[Array, Array]


def scikit_learn(X: Array, y: Array, Z: Array, nu: float = 2.5, *, isotropic: bool = False) -> Band:
    X, Z = _to_unit_cube(X, Z)
    kernel = ConstantKernel() * Matern(1.0 if isotropic else np.ones(X.shape[1]), nu=nu) + WhiteKernel()
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y).predict(Z, return_std=True)


def _to_unit_cube(X: Array, Z: Array) -> tuple[Array, Array]:
    low, width = X.min(axis=0), np.ptp(X, axis=0)
    width[width == 0] = 1.0
    return (X - low) / width, (Z - low) / width
