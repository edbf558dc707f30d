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


def libkriging(X: Array, y: Array, Z: Array) -> Band:
    from pylibkriging import Kriging

    X, Z = _to_unit_cube(X, Z)
    model = Kriging((y - y.mean()) / y.std(), X, "matern5_2", noise="nugget")
    mean, std, *_ = model.predict(Z, True, False, False)
    return y.mean() + y.std() * mean.ravel(), y.std() * std.ravel()


def botorch(X: Array, y: Array, Z: Array) -> Band:
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    points, queries = map(torch.tensor, _to_unit_cube(X, Z))
    model = SingleTaskGP(points, torch.tensor(y)[:, None])
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    with torch.no_grad():
        posterior = model.posterior(queries, observation_noise=True)
        return posterior.mean.numpy().ravel(), posterior.variance.sqrt().numpy().ravel()


def _to_unit_cube(X: Array, Z: Array) -> tuple[Array, Array]:
    low, width = X.min(axis=0), np.ptp(X, axis=0)
    width[width == 0] = 1.0
    return (X - low) / width, (Z - low) / width
