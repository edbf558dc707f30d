"""The equivalences that docs/moving.md states."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline, RBFInterpolator, make_smoothing_spline
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel

from sipreg import MaternRegressor, SIPRegressor

random = np.random.default_rng(0)
X, QUERIES = random.uniform(0, 10, (40, 2)), random.uniform(0, 10, (9, 2))
Y = np.sin(X[:, 0]) + 0.2 * X[:, 1] + random.normal(0, 0.1, 40)
ALPHAS = random.uniform(0.01, 0.1, 40)


def ordinary_kriging(variogram):
    """The mean and the kriging variance."""
    matrix = np.pad(variogram(cdist(X, X)) * (1 - np.eye(len(X))), (0, 1), constant_values=1)
    matrix[-1, -1] = 0
    sides = np.vstack([variogram(cdist(X, QUERIES)), np.ones(len(QUERIES))])
    weights = np.linalg.solve(matrix, sides)
    return Y @ weights[:-1], (weights * sides).sum(axis=0)


@pytest.mark.parametrize(
    ("theirs", "ours", "noise_std"),
    [
        (
            {"kernel": 4 * Matern([2, 5], nu=1.5) + 9 + WhiteKernel(0.04), "alpha": 0},
            MaternRegressor(1.5, [2, 5], amplitude=2, mean_std=3, noise=0.2),
            None,
        ),
        ({"kernel": 4 * RBF(2), "alpha": ALPHAS}, MaternRegressor(np.inf, 2, 2, 0), ALPHAS**0.5),
        (
            {"kernel": 4 * RBF(2) + 1, "alpha": 0.04, "normalize_y": True},
            MaternRegressor(np.inf, 2, 2 * Y.std(), Y.std(), 0.2 * Y.std(), prior_mean=Y.mean()),
            None,
        ),
    ],
)
def test_scikit_learn(theirs, ours, noise_std):
    expected = GaussianProcessRegressor(**theirs, optimizer=None).fit(X, Y).predict(QUERIES, return_std=True)
    ours.fit(X, Y, noise_std=noise_std)
    assert_allclose(ours.predict(QUERIES, True, include_noise=not np.any(theirs["alpha"])), expected)


@pytest.mark.parametrize(
    ("kernel", "regularity"), [("linear", 0.5), ("thin_plate_spline", 1), ("cubic", 1.5), ("quintic", 2.5)]
)
def test_radial_interpolants(kernel, regularity):
    ours = SIPRegressor(regularity, "none", noise=0).fit(X, Y)
    assert_allclose(ours.predict(QUERIES), RBFInterpolator(X, Y, kernel=kernel)(QUERIES), atol=1e-6)


def test_splines():
    x, y = np.sort(X[:, 0]), Y[X[:, 0].argsort()] - 0.2 * X[X[:, 0].argsort(), 1]
    between = np.linspace(x[0], x[-1], 50)
    exact, smooth = (SIPRegressor(1.5, "none", noise=noise).fit(x[:, None], y) for noise in (0, "auto"))
    assert_allclose(exact.predict(between[:, None]), CubicSpline(x, y, bc_type="natural")(between), atol=1e-5)
    assert_allclose(smooth.predict(between[:, None]), make_smoothing_spline(x, y)(between), atol=0.05)


@pytest.mark.parametrize(
    ("correlation", "nu", "length_scale"),
    [
        pytest.param(lambda h: np.exp(-3 * h), 0.5, 1 / 3, id="PyKrige exponential"),
        pytest.param(lambda h: np.exp(-((7 * h / 4) ** 2)), np.inf, 4 / (7 * 2**0.5), id="PyKrige gaussian"),
        pytest.param(lambda h: np.exp(-h), 0.5, 1, id="GSTools Exponential"),
        pytest.param(lambda h: np.exp(-np.pi / 4 * h**2), np.inf, (2 / np.pi) ** 0.5, id="GSTools Gaussian"),
        pytest.param(
            lambda h: (1 + 1.5**0.5 * h) * np.exp(-(1.5**0.5) * h), 1.5, 2**0.5, id="GSTools Matern"
        ),
    ],
)
def test_kriging_with_the_variograms_that_the_packages_document(correlation, nu, length_scale):
    mean, variance = ordinary_kriging(lambda r: 2 * (1 - correlation(r / 3)) + 0.04)
    ours = MaternRegressor(nu, 3 * length_scale, amplitude=2**0.5, noise=0.2).fit(X, Y)
    assert_allclose(ours.predict(QUERIES, return_std=True), [mean, variance**0.5])


def test_kriging_with_a_power_variogram():
    ours = SIPRegressor(0.7, "none", noise=0).fit(X, Y)
    assert_allclose(ours.predict(QUERIES), ordinary_kriging(lambda r: r**1.4)[0])
