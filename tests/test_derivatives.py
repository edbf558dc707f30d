import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import assert_same_fit, paper_model, wave, wavy
from scipy.interpolate import CubicHermiteSpline, CubicSpline

from sipreg import MaternRegressor, SIPRegressor, load

UNITS = np.array([3.0, 0.02])
MODELS = [
    paper_model(1.5, scaling="range"),
    paper_model(2, scaling="range"),
    paper_model(2.02, scaling="range"),
    paper_model(2.7, scaling="range"),
    SIPRegressor(1.8),
    SIPRegressor(),
    MaternRegressor(1.5),
    MaternRegressor(2.2),
    MaternRegressor(np.inf),
]


def wave_gradient(X):
    return np.column_stack([6 * np.cos(6 * X[:, 0]), *(-3 * np.sin(3 * X[:, 1:].T))])


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_derivatives_match_differences_in_the_users_units(model):
    X, y = wavy(40, 2)
    model.fit(X * UNITS, 50 * np.exp(y / 2))
    Z = np.random.default_rng(1).uniform(-0.1, 1.1, (6, 2)) * UNITS
    for lower in ((0, 0), (1, 0), (1, 1), (0, 2)):
        for unit, step in zip(np.eye(2, dtype=int), 1e-4 * UNITS, strict=True):
            above, below = (model.predict(Z + sign * step * unit, derivative=lower) for sign in (1, -1))
            slope = model.predict(Z, derivative=lower + unit)
            assert_allclose(slope, (above - below) / (2 * step), atol=1e-3 * np.abs(slope).max())

    step = np.array([0, 1e-3 * UNITS[1]])
    difference = model.posterior(
        np.vstack([Z + step, Z - step]), weights=np.hstack([np.eye(6), -np.eye(6)]) / (2 * step[1])
    )
    slope = model.posterior(Z, derivative=(0, 1))
    assert_same_fit((slope.mean, slope.std), (difference.mean, difference.std), 0.02)
    assert_allclose(slope.cov, difference.cov, atol=0.03 * slope.cov.max())


@pytest.mark.parametrize(
    ("model", "order"), [(paper_model(0.5), 1), (paper_model(2), 2), (MaternRegressor(1.5), 2)]
)
def test_a_band_beyond_the_regularity_is_refused_with_the_reason(model, order):
    X, y = wavy(20)
    with pytest.raises(ValueError, match=f"order {order} has no band: a process of regularity"):
        model.fit(X, y).posterior(X, derivative=(order,))


@pytest.mark.parametrize("model", [paper_model(2.5), MaternRegressor(2.5), SIPRegressor()], ids=repr)
def test_slope_bands_hold_the_truth(model):
    Z, covered = np.linspace(0.05, 0.95, 10)[:, None], []
    for seed in range(25):
        lower, upper = model.fit(*wavy(60, seed=seed)).posterior(Z, derivative=1).interval()
        covered.append((lower < wave_gradient(Z)[:, 0]) & (wave_gradient(Z)[:, 0] < upper))
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize("eta", [0.5, 1.5, 2.5])
def test_export_as_a_scipy_spline(eta):
    X, y = wavy(25)
    model = paper_model(eta).fit(100 + 7 * X, y + 4)
    x = np.linspace(95, 112, 300)
    spline = model.to_scipy()
    assert spline.c.shape[0] == 2 * eta + 1
    assert_allclose(spline(x), model.predict(x[:, None]), atol=1e-6)
    with pytest.raises(ValueError, match="piecewise polynomial only"):
        paper_model(eta + 0.2).fit(X, y).to_scipy()


def test_exact_end_slopes_give_the_clamped_cubic_spline():
    x, y = np.array([2.0, 3, 3.5, 5, 8, 9]), np.array([1.0, 4, 3, -2, 0, 7])
    model = SIPRegressor(1.5, noise=0).fit(x[:, None], y, gradients=[-3, 0.5], gradient_points=[[2], [9]])
    z = np.linspace(2, 9, 60)
    clamped = CubicSpline(x, y, bc_type=((1, -3), (1, 0.5)))
    assert_allclose(model.predict(z[:, None]), clamped(z), atol=1e-8)
    assert_allclose(model.to_scipy()(z), clamped(z), atol=1e-8)


def test_exact_slopes_everywhere_give_the_hermite_spline():
    x, y, slopes = np.array([0.0, 1, 3, 4]), np.array([1.0, 0, 2, 2]), np.array([0.0, -1, 4, 1])
    z = np.linspace(0, 4, 30)
    model = paper_model(noise=0).fit(x[:, None], y, gradients=slopes)
    assert_allclose(model.predict(z[:, None]), CubicHermiteSpline(x, y, slopes)(z), atol=1e-8)


def test_noisy_gradients_match_a_literal_gaussian_process():
    (X, y), Z = wavy(8, 2), np.random.default_rng(1).random((4, 2))
    gradients = wave_gradient(X)
    gradients[::2, 1] = np.nan
    model = MaternRegressor(np.inf, 0.4, 2, 0, 0.1).fit(X, y, gradients=gradients, gradient_std=[0.3, 0.5])

    rows, columns = np.nonzero(~np.isnan(gradients))
    steps = 1e-4 * np.eye(2)[columns]
    points = np.vstack([X, X[rows] + steps, X[rows] - steps, Z])
    K = 4 * np.exp(-np.sum((points[:, None] - points) ** 2, axis=2) / (2 * 0.4**2))
    unit = np.eye(len(points))
    A, B = np.vstack([unit[:8], (unit[8:20] - unit[20:32]) / 2e-4]), unit[32:]
    gain = np.linalg.solve(
        A @ K @ A.T + np.diag([0.01] * 8 + [[0.09, 0.25][c] for c in columns]), A @ K @ B.T
    ).T
    expected = (
        gain @ np.append(y, gradients[rows, columns]),
        np.sqrt(np.diag(B @ K @ B.T - gain @ A @ K @ B.T)),
    )
    assert_same_fit(model.predict(Z, return_std=True, include_noise=False), expected, 1e-4)


@pytest.mark.parametrize("model", [paper_model(2.5), SIPRegressor(), MaternRegressor()], ids=repr)
@pytest.mark.parametrize(
    ("noise", "slope_noise", "told"),
    [("auto", 0.5, None), ("auto", 0.5, 0.5), ("auto", 0, 0), (0.1, 0.5, None)],
)
def test_gradients_improve_the_fit_for_every_kind_of_noise(model, noise, slope_noise, told, tmp_path):
    (X, y), Z = wavy(30, 2), np.random.default_rng(1).random((200, 2))
    gradients = wave_gradient(X) + slope_noise * np.random.default_rng(2).standard_normal((30, 2))
    without = np.std(model.set_params(noise=noise).fit(X, y).predict(Z) - wave(Z))
    model.fit(X, y, gradients=gradients, gradient_std=told)
    f = model.posterior(Z)
    assert np.std(f.mean - wave(Z)) < 0.75 * without
    assert np.mean(np.abs(f.mean - wave(Z)) < 2.5 * f.std) > 0.9
    assert model.noise_std_ == pytest.approx(0.1, rel=0.4)
    assert len(model.leave_one_out()) == len(model.leave_one_out(np.arange(30) // 3)) == 30
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").summary() == model.summary()


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (paper_model(1), {"gradients": np.ones(9)}, "has no slopes"),
        (paper_model(), {"gradients": np.ones(8)}, "shape of their points"),
        (paper_model(), {"gradients": np.ones(9), "gradient_std": -1}, "negative"),
        (paper_model(), {"gradient_std": 1}, "none are given"),
        (MaternRegressor(prior_mean=np.sin), {"gradients": np.ones(9)}, "prior_mean function are unknown"),
    ],
)
def test_bad_gradients_are_refused(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*wavy(9), **arguments)


@pytest.mark.parametrize("model", [paper_model(2.5), SIPRegressor(), MaternRegressor()], ids=repr)
def test_exact_slopes_are_integrated_from_one_noisy_value(model):
    x = np.linspace(0, 3, 12)[:, None]
    model.set_params(noise=0.1).fit([[0.0]], [0.0], gradients=np.cos(x), gradient_points=x, gradient_std=0)
    f = model.posterior(x)
    assert_allclose([f.mean, f.std], [np.sin(x[:, 0]), np.full(12, 0.1)], atol=0.03)


def test_a_minor_rough_model_does_not_block_the_slope():
    models = [MaternRegressor().fit(*wavy(8, noise=0.2, seed=seed)) for seed in range(8)]
    mixed = [model for model in models if model.nu_ > 1 and " 0.5 (" in model.summary()]
    assert mixed
    assert all(np.isfinite(model.posterior([[0.5]], derivative=1).std) for model in mixed)


def test_gradient_columns_in_another_order_are_refused():
    X, y = wavy(9, 2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="in order: a, b"):
        paper_model().fit(frame, y, gradients=frame[["b", "a"]])
