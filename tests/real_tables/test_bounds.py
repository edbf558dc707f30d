import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from sipreg import SIPRegressor
from sipreg.distributions import Bounds

GRID = np.linspace(0.02, 0.98, 2000)[:, None]


def skewed(X, seed=0):
    return np.exp(2 * np.sin(5 * X[:, 0]) + np.random.default_rng(seed).normal(0, 0.5, len(X)))


@pytest.fixture(scope="module")
def X():
    return np.random.default_rng(1).random((300, 1))


def test_a_skewed_target_stays_positive_and_covered(X, solver, reloaded):
    model = reloaded(SIPRegressor(bounds="positive", solver=solver).fit(X, skewed(X)))
    lower, upper = model.predictive(GRID).interval()
    new, mean = skewed(GRID, 2), np.exp(2 * np.sin(5 * GRID[:, 0]) + 0.125)
    assert np.mean((new > lower) & (new < upper)) == pytest.approx(0.95, abs=0.025)
    assert np.median(np.abs(model.predict(GRID) / mean - 1)) < 0.1
    far = model.predictive(np.array([[-3.0], [4.0]]))
    assert (np.array([far.mean, *far.interval()]) > 0).all()
    assert far.mean.max() < 1e5


def test_the_summary_suggests_bounds_only_where_they_would_help(X):
    assert "bounds='positive'" in SIPRegressor(noise="constant").fit(X, skewed(X)).summary()
    assert "bounds='positive'" not in SIPRegressor().fit(X, 100 + skewed(X)).summary()


@pytest.mark.parametrize("method", ["posterior", "predictive"])
def test_all_members_describe_one_distribution(X, method):
    model = SIPRegressor(bounds=(0, None)).fit(X[:60], skewed(X[:60]))
    f = getattr(model, method)(GRID[::500])
    draws, median = f.sample(40_000, 0), f.quantile(0.5)
    assert_allclose(draws.mean(axis=1), f.mean, rtol=0.02)
    assert_allclose(draws.std(axis=1), f.std, rtol=0.04)
    assert_allclose(f.mean, model.predict(GRID[::500]), rtol=0.01)
    assert_allclose(np.quantile(draws, 0.9, axis=1), f.quantile(0.9), rtol=0.02)
    assert_allclose([f.cdf(f.quantile(0.2)), f.sf(f.quantile(0.8))], 0.2, atol=1e-6)
    assert_allclose(np.exp(f.logpdf(median)), (f.cdf(median + 1e-4) - f.cdf(median - 1e-4)) / 2e-4, rtol=1e-3)
    assert_allclose(np.sqrt(f.cov.diagonal()), f.std)
    assert not f.cdf(-1).any()


def test_slopes_and_averages_match_those_of_draws(X):
    model, at = SIPRegressor(bounds="positive").fit(X, skewed(X)), np.array([[0.15], [0.151], [0.6]])
    draws = model.sample_y(at, 20_000)
    slope, average = model.posterior(at[:1], derivative=1), model.posterior(at, weights=np.full(3, 1 / 3))
    for f, sampled in ((slope, (draws[1] - draws[0]) / 1e-3), (average, draws.mean(axis=0))):
        assert f.mean == pytest.approx(sampled.mean(), rel=0.02)
        assert f.std == pytest.approx(sampled.std(), rel=0.25)


def test_shares_that_reach_both_ends(X, estimator):
    y = np.random.default_rng(0).binomial(20, expit(12 * (X[:, 0] - 0.5))) / 20
    model = estimator(bounds=(0, 1)).fit(X, y)
    lower, upper = model.predictive(GRID).interval()
    assert (lower.min(), upper.max()) == (0, 1)
    assert np.abs(model.predict(GRID) - expit(12 * (GRID[:, 0] - 0.5))).max() < 0.05
    with pytest.raises(ValueError, match="outside its bounds, 0 to 1, in row 3"):
        estimator(bounds=(0, 1)).fit(X, y + 2 * (np.arange(300) == 3))


def test_known_errors_are_in_the_targets_own_unit(X):
    y = 1 + 3 * X[:, 0] + np.random.default_rng(0).normal(0, 0.1, 300)
    assert_allclose(SIPRegressor(noise=0.1, bounds="positive").fit(X, y).predictive(GRID).std, 0.1, rtol=0.1)


def test_seasons_outliers_and_bounds_combine(reloaded):
    random = np.random.default_rng(0)
    x = np.arange(120.0)[:, None]
    truth = np.exp(0.02 * x[:, 0] + 0.5 * np.sin(np.pi * x[:, 0] / 6))
    y = truth * np.exp(random.normal(0, 0.05, 120)) * np.where(np.arange(120) % 31 == 5, 8, 1)
    model = reloaded(SIPRegressor(noise="robust", period=12, bounds="positive").fit(x, y))
    assert np.flatnonzero(model.outliers_).tolist() == [5, 36, 67, 98]
    assert_allclose(model.predict(x), truth, rtol=0.08)
    assert_allclose(
        model.predict(x, part="trend") + model.predict(x, part="season"), model.predict(x), rtol=1e-3
    )


@given(st.sampled_from([(2, np.inf), (-np.inf, 3), (2, 3)]), st.floats(0.01, 10), st.floats(2.001, 2.999))
def test_the_map_and_its_inverse_and_slope_agree(ends, softness, value):
    bounds = Bounds(*ends, softness)
    latent = bounds.invert(np.array([value]))
    assert bounds.apply(latent) == pytest.approx(value)
    assert bounds.slope(latent) == pytest.approx(
        (bounds.apply(latent + 1e-5) - bounds.apply(latent - 1e-5)) / 2e-5, rel=1e-3
    )


def test_a_target_of_zeros_and_ones_gives_its_probability(X):
    y = np.random.default_rng(0).random(300) < expit(6 * (X[:, 0] - 0.5))
    f = SIPRegressor(bounds=(0, 1)).fit(X, y).posterior(GRID)
    (lower, upper), chances = f.interval(), expit(6 * (GRID[:, 0] - 0.5))
    assert np.mean((chances > lower) & (chances < upper)) > 0.85
    assert lower.min() >= 0
