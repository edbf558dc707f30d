import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sipreg import SIPRegressor
from sipreg.covariances.seasons import Fading, Pattern

PARTS = {
    "trend": lambda x: 0.05 * x + np.sin(x / 25),
    "season": lambda x: np.sin(2 * np.pi * x / 7) + 0.5 * np.cos(4 * np.pi * x / 7),
}
GRID = np.linspace(1, 99, 200)[:, None]


def series(rows=300):
    random = np.random.default_rng(0)
    x = random.uniform(0, 100, rows)
    return x[:, None], PARTS["trend"](x) + PARTS["season"](x) + random.normal(0, 0.2, rows)


@pytest.mark.parametrize("parameters", [{}, {"regularity": 1.5, "scaling": "range"}], ids=["auto", "paper"])
def test_trend_and_season_are_found_and_add_up(solver, parameters, reloaded):
    model = reloaded(SIPRegressor(period=7, solver=solver, **parameters).fit(*series()))
    for order in (0, 1):
        parts = [model.posterior(GRID, part=part, derivative=order) for part in PARTS]
        assert_allclose(parts[0].mean + parts[1].mean, model.predict(GRID, derivative=order), atol=1e-6)
        for part, function in zip(parts, PARTS.values(), strict=True):
            x = GRID[:, 0]
            truth = (function(x + 1e-4) - function(x - 1e-4)) / 2e-4 if order else function(x)
            assert np.median(part.std) < (0.3 if order else 0.1)
            assert np.mean(np.abs(part.mean - truth) < 2 * part.std) > 0.85


@pytest.mark.parametrize("part", [None, *PARTS])
def test_draws_and_combinations_agree_with_the_covariance(solver, part):
    model = SIPRegressor(period=7, solver=solver).fit(*series(120))
    f = model.posterior(GRID[:20:4], part=part)
    assert_allclose(np.cov(f.sample(8000, 0)), f.cov, atol=0.08 * f.cov.max())
    weights = np.array([1.0, -1, 0, 2, 0])
    combined = model.posterior(GRID[:20:4], part=part, weights=weights)
    assert combined.std**2 == pytest.approx(weights @ f.cov @ weights, rel=0.02)


def test_forecasts_repeat_the_pattern(estimator):
    x = np.linspace(100, 114, 50)
    forecast = estimator(period=7).fit(*series()).posterior(x[:, None])
    errors = forecast.mean - PARTS["trend"](x) - PARTS["season"](x)
    assert np.abs(errors).max() < 0.35
    assert (np.abs(errors) < 2.5 * forecast.std).all()


def test_two_periods_in_a_long_series_beside_the_summarys_advice():
    times = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=4000, freq="h")})
    days = np.arange(4000) / 24
    truth = np.sin(2 * np.pi * days) + 0.5 * np.sin(2 * np.pi * days / 7)
    y = truth + np.random.default_rng(0).normal(0, 0.3, 4000)
    model = SIPRegressor(period=["day", "week"]).fit(times[:3800], y[:3800])
    assert np.abs(model.predict(times[3800:]) - truth[3800:]).max() < 0.1
    assert "looks periodic" not in model.summary()
    assert "Try period='day'" in SIPRegressor().fit(times[:400], y[:400]).summary()


def test_a_wandering_series_does_not_look_periodic():
    for seed in range(10):
        walk = np.random.default_rng(seed).normal(size=150).cumsum()
        assert "periodic" not in SIPRegressor(0.5, "range").fit(np.arange(150.0)[:, None], walk).summary()


@pytest.mark.parametrize(
    "term", [Fading(1, 2.0, 0.3), Pattern(1, 2.0, 0.7, np.array([3.0, 6]), np.array([1.0, 0.2]))]
)
def test_derivatives_of_the_terms_match_differences(term):
    first, second = np.random.default_rng(0).random((2, 5, 2))
    step = np.array([0, 1e-6])
    for order in ((), (0, 1)):
        difference = (
            term.block(first, second + step, order) - term.block(first, second - step, order)
        ) / 2e-6
        assert_allclose(term.block(first, second, order, (0, 1)), difference, atol=1e-5)
    assert not term.block(first, second, (1, 0)).any()


@pytest.mark.parametrize(
    ("period", "message"),
    [
        (7, "Say which feature"),
        ({0: "year"}, "holds no dates"),
        ({0: -1}, "positive"),
        ({0: 1}, "same point"),
        ({"t": 7}, "no feature"),
    ],
)
def test_bad_periods_are_explained(period, message):
    with pytest.raises(ValueError, match=message):
        SIPRegressor(period=period).fit(np.arange(40.0).reshape(20, 2), np.arange(20))


def test_noise_that_follows_the_season_is_forecast(solver, reloaded):
    x = np.arange(800.0)[:, None]
    stds = 0.3 * np.exp(0.8 * np.cos(2 * np.pi * x[:, 0] / 200))
    y = np.sin(2 * np.pi * x[:, 0] / 200) + np.random.default_rng(0).normal(0, stds)
    model = reloaded(SIPRegressor(period=200, solver=solver).fit(x[:600], y[:600]))
    noise = np.sqrt(model.predictive(x[600:]).std ** 2 - model.posterior(x[600:]).std ** 2)
    assert_allclose(noise, stds[600:], rtol=0.3)
