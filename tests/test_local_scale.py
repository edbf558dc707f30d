"""Smoothness that varies, against the true functions, finite differences and scikit-learn."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

from sipreg import MaternRegressor, SIPRegressor, load
from sipreg.covariances import PowerLaw
from sipreg.covariances.chart import Chart, Front, Lens
from sipreg.covariances.charted import Charted
from sipreg.covariances.cored import Multiquadric
from sipreg.covariances.rippled import Rippled
from sipreg.selection.local.screen import screen

GRID = np.linspace(0, 1, 2000)[:, None]
MAP = np.random.default_rng(9).random((3000, 2))


def step(X):
    return np.sin(4 * X[:, 0]) + (X[:, 0] > 0.43)


def doppler(X):
    return np.sqrt(X[:, 0] * (1 - X[:, 0])) * np.sin(2.1 * np.pi / (X[:, 0] + 0.05))


def disc(X):
    return X[:, 0] + (np.hypot(X[:, 0] - 0.45, X[:, 1] - 0.55) < 0.3)


def sample(function, size, features=1, noise=0.1, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((size, features))
    return X, function(X) + noise * random.standard_normal(size)


def error(model, function, X):
    return np.sqrt(np.mean((model.predict(X) - function(X)) ** 2))


def is_local(model):
    return isinstance(model._fitted.posterior.leader.model.covariance, Charted)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("function", "queries"), [(step, GRID), (doppler, GRID), (disc, MAP)])
def test_beats_the_best_stationary_process(function, queries, tmp_path):
    X, y = sample(function, 200, queries.shape[1], seed=3)
    model = SIPRegressor().fit(X, y)
    kernels = (1.0 * Matern(0.1, nu=nu) + WhiteKernel(0.01) for nu in (0.5, 1.5, np.inf))
    best = min(error(GaussianProcessRegressor(kernel).fit(X, y), function, queries) for kernel in kernels)
    assert error(model, function, queries) < 0.7 * best

    lower, upper = model.predictive(queries).interval(0.95)
    fresh = function(queries) + 0.1 * np.random.default_rng(2).standard_normal(len(queries))
    assert 0.92 < np.mean((lower < fresh) & (fresh < upper)) < 0.98
    model.save(tmp_path / "model")
    np.testing.assert_allclose(load(tmp_path / "model").predict(X, True), model.predict(X, True))


def test_a_step_in_a_gap_may_lie_anywhere_in_it():
    x = np.r_[np.linspace(0, 0.4, 60), np.linspace(0.6, 1, 60)][:, None]
    model = SIPRegressor().fit(x, (x[:, 0] > 0.5) + 0.02 * np.random.default_rng(0).standard_normal(120))
    chances = np.array([0, 0.25, 0.5, 0.75, 1])
    function = model.posterior(0.4 + 0.2 * chances[:, None])
    np.testing.assert_allclose(function.mean, chances, atol=0.15)
    assert (function.std >= 0.9 * np.sqrt(chances * (1 - chances))).all()
    assert (function.std[[0, -1]] < 0.05).all()
    assert model.sample_y([[0.5]], 500).std() == pytest.approx(function.std[2], rel=0.15)


@pytest.mark.parametrize("solver", ["dense", "filter", "lowrank", "vecchia"])
def test_every_solver_finds_a_step_and_the_slopes_beside_it(solver, tmp_path):
    X, y = sample(step, 280, noise=0.05)
    SIPRegressor(solver=solver).fit(X, y).save(tmp_path / "model")
    model, beside = load(tmp_path / "model"), np.array([[0.2], [0.38], [0.48], [0.8]])
    assert model.solver_ == solver
    assert is_local(model)
    np.testing.assert_allclose(model.predict(beside), step(beside), atol=0.05)
    slopes = model.posterior(beside, derivative=1)
    assert (np.abs(slopes.mean - 4 * np.cos(4 * beside[:, 0])) < np.minimum(4 * slopes.std, 1)).all()
    np.testing.assert_allclose(model.predict(beside, derivative=1), slopes.mean, atol=1e-3)
    differences = model.posterior(
        np.vstack([beside + 1e-3, beside - 1e-3]), weights=np.kron([500, -500], np.eye(4))
    )
    np.testing.assert_allclose(slopes.std, differences.std, rtol=0.1)


def test_a_lone_peak_among_many_rows_is_kept():
    def peak(X):
        return np.sin(3 * X[:, 0]) + np.exp(-np.square(X - 0.5).sum(axis=1) / 0.01**2)

    function = SIPRegressor().fit(*sample(peak, 20_000, 2)).posterior(near := 0.49 + 0.02 * MAP[:200])
    assert np.abs(function.mean - peak(near)).max() < 0.3
    assert np.mean(np.abs(function.mean - peak(near)) < 2 * function.std) > 0.8


def test_a_step_combines_with_a_season_and_weights():
    def seasonal(X):
        return (X[:, 0] > 0.43) + 0.5 * np.sin(20 * np.pi * X[:, 0])

    X, y = sample(seasonal, 250, noise=(stds := np.tile([0.05, 0.3], 125)))
    model, beside = SIPRegressor(period=0.1).fit(X, y, stds**-2), np.array([[0.1], [0.41], [0.46], [0.9]])
    assert is_local(model)
    trend = model.predict(beside, part="trend")
    np.testing.assert_allclose(trend - trend[0], [0, 0, 1, 1], atol=0.06)


@pytest.mark.parametrize("features", [1, 2])
def test_stationary_rows_and_outliers_get_no_local_scale(features):
    for seed in range(4):
        X, y = sample(lambda X: np.sin(5 * X.sum(axis=1)), 120, features, seed=seed)
        y[:seed] += 2
        assert not is_local(SIPRegressor().fit(X, y))


def test_a_gentle_surface_seldom_starts_a_search():
    """Its warps gain much, as they would by hiding a local scale."""
    rows = [sample(lambda X: np.exp(X.sum(axis=1)) / 2, 150, 2, seed=seed) for seed in range(20)]
    fits = [SIPRegressor().fit(X, y)._fitted.posterior.leader for X, y in rows]
    assert sum(screen(fit) is not None for fit in fits) <= 4


@pytest.mark.parametrize("model", [SIPRegressor(1.5), SIPRegressor(scaling="range"), MaternRegressor()])
def test_other_models_stay_stationary(model):
    assert not is_local(model.fit(*sample(step, 100)))


def _covariances():
    random = np.random.default_rng(0)
    lens, ramp = Lens(np.array([0.1]), np.array([0.2]), 0.9, 0.7, 0.0), Front(np.array([0.1, 1.0]), 0.2, 0.8)
    peak = Lens(np.array([0.1, -0.1]), np.array([0.3, 0.2]), 1.3, 0.2, 0.6)
    curve = Front(random.normal(size=(3, 3)), 0.8, 0.7, 0.2 * random.normal(size=(4, 3, 3)), 5.0, 1.0)
    return [
        Charted(Chart(np.ones(1), [lens], []), Rippled(-1.0, np.array([2.0]), 5.0, 0.3)),
        Charted(Chart(np.ones(1), [lens], [ramp], 0.5), PowerLaw(2.5)),
        Charted(Chart(np.array([1.0, 0.5]), [peak], [curve]), Multiquadric(0.5, np.ones(4))),
    ]


@pytest.mark.parametrize("covariance", _covariances())
def test_derivatives_agree_with_differences(covariance):
    features = len(covariance.chart.rates)
    first, second = np.random.default_rng(1).uniform(-0.5, 0.5, (2, 5, features))
    last = (0,) * (features - 1) + (1,)
    for order in [(0,), (1,), (2,)] if features == 1 else [(0, 0), (1, 0), (0, 1), (1, 1)]:
        raised, nudge = (*order[:-1], order[-1] + 1), 1e-6 * np.array(last)
        above, below = (covariance.block(first + move, second, order, last) for move in (nudge, -nudge))
        np.testing.assert_allclose(
            covariance.block(first, second, raised, last), (above - below) / 2e-6, 1e-4, 1e-5
        )
    np.testing.assert_allclose(
        covariance.variances(first, last), covariance.block(first, first, last, last).diagonal()
    )


def test_the_summary_places_a_step():
    x = np.linspace(10, 60, 201)
    model = SIPRegressor().fit(x[:, None], (x > 30.1) + np.random.default_rng(0).normal(0, 0.1, 201))
    assert "1 step(s) (at 30.1" in model.summary()
    X = np.random.default_rng(0).random((200, 2))
    assert (
        "1 step(s)"
        in SIPRegressor().fit(X, (X.sum(axis=1) > 1) + np.random.default_rng(1).normal(0, 0.1, 200)).summary()
    )
