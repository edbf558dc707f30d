from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import haversine_distances

from sipreg import MaternRegressor, SIPRegressor
from sipreg.encoding import Globe

EFFECTS = {"steel": 0.0, "brass": 1.0, "wood": -2.0}


def materials(rows=90, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.random(rows), "material": random.choice(list(EFFECTS), rows)})
    truth = np.sin(4 * frame.x) + frame.material.map(EFFECTS)
    return frame, truth + random.normal(0, 0.1, rows), truth


def band(model, X):
    return np.array(model.predict(X, return_std=True))


@pytest.mark.parametrize("solver", ["dense", "lowrank", "vecchia"])
def test_levels_are_learned_whatever_their_names(estimator, solver, reloaded):
    (frame, y, _), (new, _, truth) = materials(), materials(seed=1)
    model = reloaded(estimator(solver=solver).fit(frame, y))
    assert np.sqrt(np.mean((model.predict(new) - truth) ** 2)) < 0.07
    names = {"material": {"steel": "z", "brass": "a", "wood": "=1+1"}}
    assert_allclose(
        band(estimator(solver=solver).fit(frame.replace(names), y), new.replace(names)), band(model, new)
    )
    unseen = new.assign(material="glass")
    assert (band(model, unseen)[1] > 3 * band(model, new)[1]).all()
    assert np.isfinite(band(model, unseen)).all()
    assert model.outside(unseen).all()


def test_every_kind_of_categorical_column_is_the_same():
    frame, y, _ = materials()
    expected, codes = (
        band(SIPRegressor().fit(frame, y), frame),
        frame.assign(material=frame.material.map(EFFECTS)),
    )
    for X in (
        frame.astype({"material": "category"}),
        pl.from_pandas(frame),
        frame.to_numpy(),
        frame.to_numpy().tolist(),
    ):
        assert_allclose(band(SIPRegressor().fit(X, y), X), expected)
    model = SIPRegressor(categorical="material").fit(codes, y)
    assert_allclose(band(model, codes.astype({"material": int})), expected)
    assert sorted(model.categories_["material"]) == ["-2", "0", "1"]
    assert model.feature_importances_ == pytest.approx([0.15, 0.85], abs=0.07)


def test_a_switch_is_a_number_and_slopes_pass_categories_by():
    frame, y, _ = materials()
    frame["on"] = np.arange(90) % 2 == 0
    model = SIPRegressor().fit(frame, y + frame.on)
    assert_allclose(model.predict(frame.assign(on=True)) - model.predict(frame.assign(on=0.0)), 1, atol=0.15)
    assert_allclose(model.posterior(frame.assign(x=0.5), derivative=(1, 0, 0)).mean, 4 * np.cos(2), atol=0.6)
    with pytest.raises(ValueError, match="no slope along 'material'"):
        model.posterior(frame, derivative=(0, 1, 0))


def test_a_hundred_levels_and_new_ones_are_covered():
    random = np.random.default_rng(0)
    effects, level, x = random.normal(size=200), random.integers(100, size=600), random.random(600)
    frame = pd.DataFrame({"site": [f"s{index}" for index in level], "x": x})
    model = SIPRegressor().fit(frame, effects[level] + x + random.normal(0, 0.2, 600))
    known, unseen = np.split(
        band(model, pd.DataFrame({"site": [f"s{index}" for index in range(200)], "x": 0.5}))
        - [effects + 0.5, 0 * effects],
        2,
        1,
    )
    assert np.sqrt(np.mean(known[0] ** 2)) < 0.2
    reverse = SIPRegressor().fit(frame[::-1], model.y_train_[::-1])
    assert_allclose(reverse.predict(frame), model.predict(frame), atol=1e-3)
    assert np.mean(np.abs(unseen[0]) < 2 * unseen[1]) > 0.9


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"sample {row}" for row in range(90)], "another value in nearly every row"),
        (["31/01/2020", "01/02/2020"] * 45, "looks like numbers or dates"),
        (["3,5", "4,25"] * 45, "looks like numbers or dates"),
        (["a"] * 7 + [None] + ["b"] * 82, "no value.* in row 7"),
        (["2024-01-31"] * 89 + ["2024-13-01"], "not a date .* in row 89"),
    ],
)
def test_columns_that_are_no_categories_are_named(cells, message):
    frame, y, _ = materials()
    with pytest.raises(ValueError, match=f"'material'.*{message}"):
        SIPRegressor().fit(frame.assign(material=cells), y)


def test_dates_are_day_numbers_in_any_resolution_and_zone(reloaded):
    times = pd.Series(pd.date_range("2024-03-20", periods=60, freq="7h", tz="Europe/Berlin"))
    days = np.array([time.timestamp() / 86_400 for time in times])[:, None]
    y = np.sin(days[:, 0] / 3) + np.random.default_rng(0).normal(0, 0.05, 60)
    model, plain = reloaded(SIPRegressor().fit(times.to_frame("t"), y)), SIPRegressor().fit(days, y)
    for query in (
        times.dt.as_unit("s").dt.tz_convert("Asia/Tokyo"),
        times.dt.as_unit("ns"),
        times.astype(str),
        days[:, 0],
    ):
        assert_allclose(band(model, pd.DataFrame({"t": query})), band(plain, days), atol=1e-6)
    with pytest.raises(ValueError, match="no time zone"):
        model.predict(times.dt.tz_localize(None).to_frame("t"))
    daily, hourly = (
        model.posterior(pl.DataFrame({"t": times}), derivative=1, per=per) for per in (None, "hour")
    )
    assert (daily.unit, hourly.unit, model.date_features_) == ("per day", "per hour", ["t"])
    assert_allclose(24 * hourly.mean, plain.predict(days, derivative=1), atol=1e-6)
    assert_allclose(24 * hourly.std, daily.std)
    assert reloaded(SIPRegressor(period={0: timedelta(hours=36)}).fit(times.to_frame("t"), y)).periods_ == {
        0: [1.5]
    }


def on_sphere(places):
    longitude, latitude = np.radians(places.T)
    return np.sin(3 * np.cos(latitude) * np.sin(longitude)) + np.sin(latitude) ** 2


@pytest.mark.parametrize("solver", ["dense", "lowrank", "vecchia"])
@pytest.mark.parametrize(
    ("low", "high"),
    [((170, -10), (190, 10)), ((0, 70), (360, 90)), ((0, -90), (360, 90))],
    ids=["line", "pole", "all"],
)
def test_the_globe_has_no_seam(low, high, solver, reloaded):
    places = np.random.default_rng(0).uniform(low, high, (200, 2))
    places[:, 0] = (places[:, 0] + 180) % 360 - 180
    y = on_sphere(places) + np.random.default_rng(1).normal(0, 0.02, 200)
    model = reloaded(SIPRegressor(coordinates=(0, 1), solver=solver).fit(places, y))
    same = np.array([[180, high[1] - 5], [-180, high[1] - 5], [12, 90], [-140, 90]], float)
    assert_allclose(band(model, same)[:, ::2], band(model, same)[:, 1::2], atol=1e-7)
    assert model.predict(same[:1]) == pytest.approx(on_sphere(same[:1]), abs=0.05)
    with pytest.raises(ValueError, match="latitude in row 1 is 91"):
        model.predict([[0, 0], [0, 91]])


@given(st.floats(-180, 180), st.floats(-88, 88))
def test_a_region_keeps_its_distances(longitude, latitude):
    places = np.random.default_rng(0).uniform(-2, 2, (8, 2)) + np.array([longitude, latitude])
    arcs = 6371 * haversine_distances(np.radians(places[:, ::-1]))[np.triu_indices(8, 1)]
    assert_allclose(pdist(Globe.around(places, 0, 1).expand(places)), arcs, rtol=1e-3)


def test_a_length_on_the_globe_is_in_kilometres():
    prior = MaternRegressor(0.5, 111.2, 1, 0, coordinates=(0, 1))
    assert prior.posterior([[179.5, 0], [-179.5, 0]]).cov[0, 1] == pytest.approx(np.exp(-1), rel=1e-3)


def test_levels_share_a_rough_series_under_the_neighbour_solver():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.arange(1500.0), "shop": random.choice(["a", "b"], 1500)})
    truth = random.normal(0, 0.03, 1500).cumsum() + (frame.shop == "a")
    f = SIPRegressor(solver="vecchia").fit(frame, truth + random.normal(0, 0.2, 1500)).posterior(frame)
    assert np.sqrt(np.mean((f.mean - truth) ** 2)) < 0.065  # The best is 0.055, and without sharing 0.066.
    assert np.mean(np.abs(f.mean - truth) < 2 * f.std) > 0.9
