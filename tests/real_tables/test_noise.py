import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sipreg import SIPRegressor

GRID = np.linspace(0, 1, 3000)[:, None]


def curve(X):
    return np.sin(6 * X[:, 0])


def error(model):
    return np.sqrt(np.mean((model.predict(GRID) - curve(GRID)) ** 2))


def covered(model, y):
    lower, upper = model.predictive(GRID).interval()
    return (y > lower) & (y < upper)


def test_noise_that_grows_fivefold_is_covered_in_each_third(solver):
    random = np.random.default_rng(0)
    X = random.random((600, 1))
    y, new = (curve(x) + 0.05 * (1 + 4 * x[:, 0]) * random.standard_normal(len(x)) for x in (X, GRID))
    thirds = covered(SIPRegressor(solver=solver).fit(X, y), new).reshape(3, -1).mean(axis=1)
    assert_allclose(thirds, 0.94, atol=0.04)


def test_shifted_rows_are_flagged_and_do_no_harm(solver, reloaded):
    random = np.random.default_rng(6)
    X, shifted = random.random((300, 1)), np.arange(300) < 15
    y = curve(X) + random.normal(0, 0.1, 300)
    model = reloaded(SIPRegressor(noise="robust", solver=solver).fit(X, y + 3 * shifted))
    assert_array_equal(model.outliers_, shifted)
    assert error(model) < 1.5 * error(SIPRegressor(solver=solver).fit(X, y))
    assert model.noise_std_ == pytest.approx(0.1, rel=0.15)
    assert "15 discounted" in model.summary()


def test_one_absurd_value_and_a_fifth_of_bad_ones(estimator):
    random = np.random.default_rng(2)
    X, shifts = random.random((100, 1)), np.r_[1e9, np.full(19, 3.0), np.zeros(80)]
    model = estimator(noise="robust").fit(X, curve(X) + random.normal(0, 0.1, 100) + shifts)
    assert_array_equal(model.outliers_, shifts > 0)
    assert error(model) < 0.05


def test_clean_rows_get_the_plain_fit():
    random = np.random.default_rng(3)
    X = random.random((80, 1))
    y = curve(X) + random.normal(0, 0.1, 80)
    robust, plain = (SIPRegressor(noise=noise).fit(X, y) for noise in ("robust", "auto"))
    assert not robust.outliers_.any()
    assert_allclose(robust.predict(GRID, return_std=True), plain.predict(GRID, return_std=True), atol=1e-5)


def test_heavy_tails_show_in_bands_and_draws():
    random = np.random.default_rng(4)
    X = random.random((800, 1))
    y, new = (curve(x) + 0.1 * random.standard_t(3, len(x)) for x in (X, GRID))
    model = SIPRegressor(noise="robust").fit(X, y)
    assert covered(model, new).mean() == pytest.approx(0.95, abs=0.02)
    draws = model.sample_y(GRID[1500:1501], 20_000, include_noise=True)[0]
    assert np.quantile(draws, 0.99) == pytest.approx(
        model.predictive(GRID[1500:1501]).quantile(0.99), abs=0.04
    )
    assert np.mean(np.abs(model.leave_one_out().cdf(y) - 0.5) < 0.475) == pytest.approx(0.95, abs=0.025)


def test_robust_rows_keep_their_known_errors():
    random = np.random.default_rng(5)
    X, stds = random.random((120, 1)), np.tile([0.02, 1.0], 60)
    y = curve(X) + random.normal(0, stds) + np.eye(120)[0]
    assert np.flatnonzero(SIPRegressor(noise="robust").fit(X, y, noise_std=stds).outliers_).tolist() == [0]
    with pytest.raises(ValueError, match="noise_cov"):
        SIPRegressor(noise="robust").fit(X, y, noise_cov=np.eye(120) + 1)


@pytest.mark.parametrize("rows", [30, 100])
def test_a_bad_last_row_is_found(rows):
    X, found = np.linspace(0, 1, rows)[:, None], 0
    for seed in range(6):
        y = curve(X) + np.random.default_rng(seed).normal(0, 0.1, rows) + 3 * np.eye(rows)[-1]
        found += SIPRegressor(noise="robust").fit(X, y).outliers_[-1]
    assert found >= 5


def test_values_beside_a_common_one_are_no_outliers():
    random = np.random.default_rng(0)
    y = np.round(random.normal(20, 0.4, 300)) + 50 * np.eye(300)[7]
    model = SIPRegressor(noise="robust").fit(random.random((300, 1)), y)
    assert np.flatnonzero(model.outliers_).tolist() == [7]
    assert model.noise_std_ == pytest.approx(np.delete(y, 7).std(), rel=0.1)
