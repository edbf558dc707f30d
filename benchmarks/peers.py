"""The peers, each set up as its docs advise: fit, then predict a new observation's mean and std."""

import numpy as np
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import minimize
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


def gpytorch(X: Array, y: Array, Z: Array, place: str, steps: int = 50) -> Band:
    """Its exact GP in float64, with a Matérn 5/2 length for each feature, tuned by Adam as in its tutorial."""
    import gpytorch as gp
    import torch

    class Model(gp.models.ExactGP):
        def __init__(self) -> None:
            super().__init__(points, values, gp.likelihoods.GaussianLikelihood())
            self.level = gp.means.ConstantMean()
            self.kernel = gp.kernels.ScaleKernel(gp.kernels.MaternKernel(2.5, ard_num_dims=X.shape[1]))

        def forward(self, x: torch.Tensor) -> gp.distributions.MultivariateNormal:
            return gp.distributions.MultivariateNormal(self.level(x), self.kernel(x))

    torch.manual_seed(0)
    points, queries, values = (
        torch.tensor(array, device=place) for array in (*_to_unit_cube(X, Z), (y - y.mean()) / y.std())
    )
    model = Model().to(place, torch.float64)
    model.likelihood.noise = 0.05  # From its own start of 0.69, so few steps would not reach a low noise.
    evidence = gp.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.1)
    for _ in range(steps):
        optimiser.zero_grad()
        (-evidence(model(points), values)).backward()
        optimiser.step()
    model.eval()
    with torch.no_grad():
        predictive = model.likelihood(model(queries))
        mean, std = predictive.mean.cpu().numpy(), predictive.stddev.cpu().numpy()
    return y.mean() + y.std() * mean, y.std() * std


def gpboost(X: Array, y: Array, Z: Array, *, isotropic: bool = True) -> Band:
    """Its Vecchia model with the default Matérn 3/2."""
    from gpboost import GPModel

    X, Z = (X, Z) if isotropic else _to_unit_cube(X, Z)
    model = GPModel(gp_coords=X, cov_function="matern" if isotropic else "matern_ard", gp_approx="vecchia")
    model.fit(y=(y - y.mean()) / y.std())
    result = model.predict(gp_coords_pred=Z, predict_var=True, predict_response=True)
    return y.mean() + y.std() * result["mu"], y.std() * np.sqrt(result["var"])


def celerite(X: Array, y: Array, Z: Array) -> tuple[Array]:
    """Matérn 3/2, optimised as in its tutorial. Only the mean: its variance needs an N × M matrix."""
    import celerite2

    order = X[:, 0].argsort()
    x, y = X[order, 0], y[order]

    def process(logs: Array) -> celerite2.GaussianProcess:
        amplitude, length, noise = np.exp(logs)
        result = celerite2.GaussianProcess(
            celerite2.terms.Matern32Term(sigma=amplitude, rho=length), mean=y.mean()
        )
        result.compute(x, yerr=noise, quiet=True)
        return result

    start = np.log([y.std(), np.ptp(x) / 10, y.std() / 10])
    bounds = [(log - 4, log + 4) for log in start]
    best = minimize(
        lambda logs: -process(logs).log_likelihood(y) / len(y), start, method="L-BFGS-B", bounds=bounds
    ).x
    order = Z[:, 0].argsort()
    return (process(best).predict(y, t=Z[order, 0])[order.argsort()],)


def smoothing_spline(X: Array, y: Array, Z: Array) -> tuple[Array]:
    """In units of 30 spacings: on the unit interval it finds the problem ill-posed."""
    order, unit = X[:, 0].argsort(), 30 * np.ptp(X) / len(X)
    return (make_smoothing_spline(X[order, 0] / unit, y[order])(Z[:, 0] / unit),)


def _to_unit_cube(X: Array, Z: Array) -> tuple[Array, Array]:
    low, width = X.min(axis=0), np.ptp(X, axis=0)
    width[width == 0] = 1.0
    return (X - low) / width, (Z - low) / width
