"""A device gives what the host gives."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

from sipreg import MaternRegressor, SIPRegressor, load
from sipreg.linalg.device_array import namespace

pytestmark = pytest.mark.usefixtures("watch")

DEVICE = "torch:cpu"
random = np.random.default_rng(0)
X, Z = random.random((120, 3)), random.random((15, 3))
y = np.sin(4 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * random.standard_normal(len(X))
stds = 0.05 * np.exp(random.uniform(-1, 1, len(X)))
slopes = {
    "gradients": np.column_stack([4 * np.cos(4 * X[:10, 0]), X[:10, 2], X[:10, 1]]) + stds[:10, None],
    "gradient_points": X[:10],
}
PAPER = {"regularity": 1.5, "scaling": "range"}

CASES = {
    "automatic": (SIPRegressor(), y, {}),
    "paper": (SIPRegressor(**PAPER), y, {}),
    "thin plate": (SIPRegressor(1.0), y, {}),
    "rough": (SIPRegressor(0.5, noise="varying"), y, {}),
    "matern": (MaternRegressor(), y, {}),
    "fractional": (MaternRegressor(1.7, mean_std=1.0), y, {}),
    "fixed": (MaternRegressor(0.5, 1.0, 1.0, 0.0, 0.1), y, {}),
    "weights": (SIPRegressor(**PAPER), y, {"sample_weight": stds**-2 * (X[:, 0] > 0.05)}),
    "known": (SIPRegressor(1.5), y, {"noise_std": stds}),
    "exact": (SIPRegressor(1.5, noise=0), y, {}),
    "partly exact": (SIPRegressor(1.5), y, {"noise_std": stds * (X[:, 0] > 0.1)}),
    "correlated": (SIPRegressor(1.5), y, {"noise_cov": np.diag(stds**2) + 1e-3}),
    "gradients": (MaternRegressor(2.5, "shared"), y, slopes),
    "seasons": (SIPRegressor(**PAPER, period={0: 0.2}), y + np.sin(10 * np.pi * X[:, 0]), {}),
    "robust": (SIPRegressor(**PAPER, noise="robust"), y + 3 * (X[:, 1] > 0.97), {}),
    "targets": (SIPRegressor(**PAPER), np.column_stack([y, y**2]), {}),
    "plane": (SIPRegressor(), X.sum(axis=1), {}),
    "low rank": (SIPRegressor(solver="lowrank"), y, {"sample_weight": stds**-2}),
}


def on_both(model, *data, **options):
    return [clone(model).set_params(device=device).fit(*data, **options) for device in ("cpu", DEVICE)]


def assert_same(ours, theirs, route):
    """The factored route interpolates the evidence between a few ratios."""
    (mean, std), tolerance = theirs, 1e-2 if route == "factored" else 1e-4
    assert all(type(part) is np.ndarray for part in ours)
    np.testing.assert_array_less(np.abs(ours[0] - mean), tolerance * std + 1e-9)
    np.testing.assert_allclose(ours[1], std, rtol=tolerance, atol=1e-9)


def band(distribution):
    return distribution.mean, distribution.std


@pytest.mark.parametrize("case", CASES)
def test_fits_agree(case, route):
    model, targets, options = CASES[case]
    host, device = on_both(model, X, targets, **options)
    assert_same(band(device.posterior(Z)), band(host.posterior(Z)), route)
    assert_same((device.predict(Z), device.predictive(Z).std), band(host.predictive(Z)), route)
    np.testing.assert_allclose(device.edf_, host.edf_, rtol=1e-2)


@pytest.mark.parametrize("solver", ["dense", "lowrank"])
def test_every_question_agrees(solver, route):
    host, device = on_both(SIPRegressor(solver=solver), X, y)
    weights, groups = np.random.default_rng(1).random((4, len(Z))), np.arange(len(X)) // 7
    for question in (
        lambda model: model.posterior(Z, derivative=(1, 0, 0)),
        lambda model: model.posterior(Z, weights=weights),
        lambda model: model.leave_one_out(),
        lambda model: model.leave_one_out(groups),
    ):
        assert_same(band(question(device)), band(question(host)), route)
    for options in ({}, {"weights": weights}):
        ours, theirs = (model.posterior(Z, **options) for model in (device, host))
        np.testing.assert_allclose(ours.cov, theirs.cov, atol=1e-2 * theirs.cov.max())
        np.testing.assert_allclose(ours.interpolation_std, theirs.interpolation_std, rtol=2e-2)
    draws = device.sample_y(Z, 400)
    np.testing.assert_allclose(draws.std(axis=1), host.posterior(Z).std, rtol=0.2)
    assert device.summary().splitlines()[0] == host.summary().splitlines()[0]


@pytest.mark.parametrize("solver", ["dense", "lowrank"])
def test_an_eigendecomposition_that_fails_is_done_on_the_host(solver, torch, monkeypatch):
    def fail(matrix):
        raise torch.linalg.LinAlgError("The algorithm failed to converge")

    monkeypatch.setattr(namespace().linalg, "eigh", fail)
    host, device = on_both(SIPRegressor(**PAPER, solver=solver), X, y)
    assert_same(device.predict(Z, True), host.predict(Z, True), "diagonalised")


def test_a_local_scale_agrees(route):
    targets = (X[:, 0] > 0.5) + stds * np.random.default_rng(1).standard_normal(len(X))
    host, device = on_both(SIPRegressor(), X[:, :1], targets)
    assert type(device._fitted.posterior.leader.model.covariance).__name__ == "Charted"
    np.testing.assert_allclose(device.predict(Z[:, :1], True), host.predict(Z[:, :1], True), atol=2e-3)


def test_the_papers_splines_agree(route):
    host, device = on_both(SIPRegressor(**PAPER), X, y)
    np.testing.assert_allclose(device.spline()(Z), host.spline()(Z), atol=1e-3)
    np.testing.assert_allclose(device.maximum_posterior()(Z), host.maximum_posterior()(Z), atol=1e-6)


def test_new_rows_agree(route):
    points = np.random.default_rng(1).random((230, 3))
    targets = np.sin(4 * points[:, 0]) + np.resize(stds * np.sign(y - y.mean()), 230)
    models = on_both(MaternRegressor(1.5, 1.0, noise="constant"), points[:220], targets[:220])
    host, device = (model.partial_fit(points[220:], targets[220:]) for model in models)
    assert_same(device.predict(Z, True), host.predict(Z, True), route)


def test_pickled_and_saved_models_agree(route, tmp_path):
    model = SIPRegressor(1.5, device=DEVICE).fit(X, y)
    expected = model.predict(Z, True)
    model.save(path := tmp_path / "model.sipreg")
    assert (load(path).device, load(path, DEVICE).device) == ("cpu", DEVICE)
    for other in (pickle.loads(pickle.dumps(model)), load(path), load(path, DEVICE)):
        assert_same(other.predict(Z, True), expected, route)


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_very_few_rows_agree(rows):
    host, device = on_both(SIPRegressor(), X[:rows], y[:rows])
    np.testing.assert_allclose(device.predict(Z, True), host.predict(Z, True), rtol=1e-6)


@pytest.mark.parametrize("solver", ["filter", "vecchia"])
def test_the_compiled_solvers_stay_on_the_host(solver):
    host, device = on_both(SIPRegressor(0.5, solver=solver), X[:, :1], y)
    np.testing.assert_allclose(device.predict(Z[:, :1], True), host.predict(Z[:, :1], True), atol=1e-6)
