"""What the default model learns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import assert_same_fit, paper_model, wave, wavy

from sipreg import MaternRegressor, SIPRegressor


def error(model, X, truth):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


def test_irrelevant_features_are_found_and_ignored():
    random = np.random.default_rng(0)
    X = random.random((350, 8))
    truth = 2 * np.sin(5 * X[:, 2] * X[:, 5]) + X[:, 0]
    y = truth[:150] + 0.1 * random.standard_normal(150)
    model = SIPRegressor().fit(X[:150], y)
    assert error(model, X[150:], truth[150:]) < 0.3 * error(
        paper_model().fit(X[:150], y), X[150:], truth[150:]
    )
    assert model.feature_importances_[[1, 3, 4, 6, 7]].sum() < 0.01
    assert "x3" in model.summary()


@pytest.mark.parametrize("estimator", [SIPRegressor, MaternRegressor])
def test_importances_are_shares_of_the_effect_not_of_the_wiggle(estimator):
    X = np.random.default_rng(0).random((200, 2))
    y = 3 * X[:, 0] + 0.3 * np.sin(6 * np.pi * X[:, 1])
    assert_allclose(estimator().fit(X, y).feature_importances_, np.array([0.75, 0.045]) / 0.795, atol=0.02)


@pytest.mark.parametrize(("integrations", "low", "high"), [(1, 0.3, 0.75), (2, 1.1, 1.8), (4, 1.8, 2.0)])
def test_regularity_of_integrated_white_noise(integrations, low, high):
    y = np.random.default_rng(1).standard_normal(200)
    for _ in range(integrations):
        y = np.cumsum(y - y.mean())
    assert low < SIPRegressor().fit(np.arange(200.0)[:, None], y).regularity_ <= high


def test_a_smooth_simulator_is_fitted_far_better_than_by_any_power_law():
    (X, y), Z = wavy(60, 2, noise=0), np.random.default_rng(1).random((200, 2))
    assert error(SIPRegressor().fit(X, y), Z, wave(Z)) < 0.1 * error(paper_model(2.5).fit(X, y), Z, wave(Z))


def test_a_skewed_feature_is_warped():
    random = np.random.default_rng(0)
    X = np.exp(random.uniform(0, 7, (400, 2)))
    truth = np.sin(np.log(X[:, 0]) + 0.5 * np.log(X[:, 1]))
    y = truth[:150] + 0.05 * random.standard_normal(150)
    learned, plain = (SIPRegressor(scaling=s).fit(X[:150], y) for s in ("auto", "range"))
    assert error(learned, X[150:], truth[150:]) < 0.5 * error(plain, X[150:], truth[150:])


def test_a_far_out_query_gets_a_moderate_mean_inside_a_wide_band():
    random = np.random.default_rng(0)
    X = np.exp(random.normal(0, 1.5, (100, 2)))
    y = np.log(X).sum(axis=1) + 0.1 * random.standard_normal(100)
    model = SIPRegressor().fit(X, y)
    mean, std = model.predict([[-2 * X.max(), 1], [3 * X.max(), 1]], return_std=True)
    assert (np.abs(mean) < 20 * y.std()).all()
    assert (std > 3 * model.noise_std_).all()


@pytest.mark.parametrize("estimator", [SIPRegressor, MaternRegressor])
def test_noise_that_grows_is_taken_up_and_constant_noise_is_not(estimator):
    random = np.random.default_rng(0)
    X = random.random((3300, 1))
    y = wave(X) + 0.05 * (1 + 4 * X[:, 0]) * random.standard_normal(3300)
    model = estimator().fit(X[:300], y[:300])
    inside = np.abs(model.predictive(X[300:]).cdf(y[300:]) - 0.5) < 0.475
    for third in range(3):
        assert 0.9 < inside[(3 * X[300:, 0]).astype(int) == third].mean() < 0.985
    assert "varies" in model.summary()
    assert "varies" not in estimator().fit(*wavy(300)).summary()
    assert "varies" not in estimator(noise="constant").fit(X[:300], y[:300]).summary()


def test_more_features_than_rows():
    random = np.random.default_rng(0)
    X = random.random((240, 60))
    y = 4 * X[:, 7] - 3 * X[:, 20] + 0.1 * random.standard_normal(240)
    model = SIPRegressor().fit(X[:40], y[:40])
    assert error(model, X[40:], y[40:]) < 0.7 * y.std()
    assert np.mean(np.abs(model.predictive(X[40:]).cdf(y[40:]) - 0.5) < 0.475) > 0.85


def test_tuning_on_subsets_does_not_depend_on_the_order_of_rows():
    X, y = wavy(600, 2)
    order = np.random.default_rng(0).permutation(600)
    fits = [
        SIPRegressor().fit(X[rows], y[rows]).predict(X[:20], return_std=True) for rows in (order, slice(None))
    ]
    assert_same_fit(*fits, 2e-3)


def test_fixed_regularity_with_learned_scales_keeps_its_flat_polynomials():
    X, y = wavy(60, 3)
    trend = X @ [5.0, -3, 2]
    with_trend, without = (SIPRegressor(1.5, noise="constant").fit(X, y + t) for t in (trend, 0))
    assert with_trend.regularity_ == 1.5
    assert_allclose(with_trend.predict(2 * X) - 2 * trend, without.predict(2 * X), atol=1e-3)


def test_leave_one_out_is_close_to_refitting():
    X, y = wavy(80, 2)
    refits = [
        SIPRegressor().fit(np.delete(X, row, 0), np.delete(y, row)).predict(X[[row]])[0] for row in range(10)
    ]
    assert_allclose(SIPRegressor().fit(X, y).leave_one_out().mean[:10], refits, atol=0.04)


@pytest.mark.parametrize(
    ("rows", "features", "frequency", "solver"),
    [(300, 2, 28, "auto"), (1200, 2, 50, "auto"), (500, 6, 18, "auto"), (1200, 5, 20, "lowrank")],
)
def test_quick_waves_in_a_product_of_two_features_are_not_taken_for_noise(rows, features, frequency, solver):
    random = np.random.default_rng(0)
    X = random.random((rows + 500, features))
    truth = 3 * X[:, -1] + np.sin(frequency * X[:, :2]).prod(axis=1)
    model = SIPRegressor(solver=solver).fit(X[:rows], truth[:rows] + random.normal(0, 0.2, rows))
    lower, upper = model.posterior(X[rows:]).interval()
    assert np.std(model.predict(X[rows:]) - truth[rows:]) < 0.36  # The waves' own is 0.5.
    assert np.mean((lower < truth[rows:]) & (truth[rows:] < upper)) > 0.88


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_precise_fit_holds_on_and_just_beyond_the_faces_of_its_box(noise):
    random = np.random.default_rng(0)
    X = random.random((400, 2))
    X[100:, 1] = random.uniform(1, 1.2, 300)
    truth = np.sin(3 * X[:, 0]) * np.exp(X[:, 1])
    model = SIPRegressor(noise=noise).fit(X[:100], truth[:100] + random.normal(0, noise, 100))
    lower, upper = model.posterior(X[100:]).interval()
    assert np.mean((lower < truth[100:]) & (truth[100:] < upper)) > 0.85
    assert np.median(upper - lower) < 0.02
