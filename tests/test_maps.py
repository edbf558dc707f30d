import numpy as np
import pandas as pd
import polars as pl
import pytest
import rasterio
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

from sipreg import MaternRegressor, SIPRegressor
from sipreg.maps import area_averages, write_geotiff

EAST, NORTH = np.linspace(0.1, 0.9, 5), np.linspace(0.2, 0.6, 3)


def cells(side, features=2):
    return np.stack(np.meshgrid(*[(np.arange(side) + 0.5) / side] * features), axis=-1).reshape(-1, features)


def sample(features=2, rows=60):
    random = np.random.default_rng(0)
    X = random.random((rows, features))
    return X, np.sin(5 * X).sum(axis=1) + random.normal(0, 0.1, rows)


@pytest.fixture(scope="module")
def model():
    return SIPRegressor(regularity=0.5, scaling="none").fit(*sample())


@pytest.fixture(scope="module")
def globe():
    X, _ = sample()
    frame = pl.DataFrame({"lat": 80 * X[:, 0], "lon": (40 * X[:, 1] + 340) % 360 - 180})
    return MaternRegressor(nu=1.5, coordinates=("lon", "lat")).fit(frame, X @ [8, 1])


def centres(raster):
    rows, columns = np.indices(raster.shape).reshape(2, -1)
    return np.column_stack(raster.xy(rows, columns))


@pytest.mark.parametrize(("crs", "code"), [(None, None), ("epsg:28992", 28992), (7844, 7844)])
def test_gdal_finds_each_prediction_at_its_place(model, tmp_path, crs, code):
    grid = {"x1": np.linspace(0, 1, 131), 1: NORTH[::-1]}
    write_geotiff(model, tmp_path / "m.tif", grid, crs=crs, level=0.8)
    with rasterio.open(tmp_path / "m.tif") as raster:
        assert raster.descriptions == ("mean", "std", "lower", "upper")
        assert (raster.shape, raster.crs and raster.crs.to_epsg()) == ((3, 131), code)
        assert_allclose(centres(raster)[[0, -1]], [[0, 0.6], [1, 0.2]], atol=1e-12)
        expected = model.predictive(centres(raster))
        assert_allclose(raster.read().reshape(4, -1), [expected.mean, expected.std, *expected.interval(0.8)])


def test_declared_coordinates_cross_the_date_line(globe, tmp_path):
    grid = {"lat": np.linspace(10, 70, 4), "lon": np.linspace(170, 190, 5)}
    write_geotiff(globe, tmp_path / "m.tif", grid, include_noise=False)
    with rasterio.open(tmp_path / "m.tif") as raster:
        assert raster.crs.to_epsg() == 4326
        assert_allclose(raster.bounds, [167.5, 0, 192.5, 80])
        lon, lat = centres(raster).T
        expected = globe.posterior(pl.DataFrame({"lat": lat, "lon": (lon + 180) % 360 - 180}))
        assert_allclose(raster.read(2).ravel(), expected.std, rtol=1e-4)
    with pytest.raises(ValueError, match="is a projection"):
        write_geotiff(globe, tmp_path / "m.tif", grid, crs=28992)


def test_other_features_are_held_and_targets_names_stay_text(tmp_path):
    X, y = sample()
    frame = pl.DataFrame({"soil": ["clay", "sand"] * 30, "x": X[:, 0], "y": X[:, 1]})
    targets = pl.DataFrame({"Zn <µg> &amp;": y + np.tile([0, 5], 30), "b": -y})
    model = MaternRegressor(nu=1.5).fit(frame, targets)
    write_geotiff(model, tmp_path / "m.tif", {"x": EAST, "y": NORTH, "soil": "sand"})
    with rasterio.open(tmp_path / "m.tif") as raster:
        assert raster.descriptions[::4] == ("Zn <µg> &amp;_mean", "b_mean")
        x, y = centres(raster).T
        expected = model.predict(pl.DataFrame({"soil": "sand", "x": x, "y": y}))
        assert_allclose(raster.read([1, 5]).reshape(2, -1).T, expected)
    with pytest.raises(ValueError, match="several targets"):
        area_averages(model, frame, frame["soil"])


@pytest.mark.parametrize(
    ("grid", "settings", "message"),
    [
        ({0: EAST}, {}, "cells or one value for 'x2'"),
        ({0: EAST, 1: 0.5}, {}, "cells along two features"),
        ({0: EAST, "z": NORTH}, {}, "no feature 'z'"),
        ({0: EAST, 1: [0, 1, 3]}, {}, "evenly spaced"),
        ({0: EAST, 1: [1, 1]}, {}, "evenly spaced"),
        ({0: EAST, 1: NORTH}, {"crs": 99}, "not a known EPSG code"),
        ({0: EAST, 1: NORTH}, {"crs": 5709}, "two-dimensional"),
        ({0: EAST, 1: 1000 * NORTH}, {"crs": 4326}, "beyond ±90"),
        ({0: EAST, 1: NORTH}, {"level": 95}, "level must lie"),
        ({0: range(12_000), 1: range(12_000)}, {}, "the limit is 4 GB"),
    ],
)
def test_a_refused_raster_leaves_the_old_file(model, tmp_path, grid, settings, message):
    (path := tmp_path / "m.tif").write_text("old")
    with pytest.raises(ValueError, match=message):
        write_geotiff(model, path, grid, **settings)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("solver", "features"), [("dense", 2), ("lowrank", 2), ("vecchia", 2), ("filter", 1)]
)
def test_averages_follow_from_the_joint_covariance(solver, features, monkeypatch):
    monkeypatch.setattr("sipreg.maps.areas._BATCH_ELEMENTS", 1000)
    model = SIPRegressor(regularity=1.5, scaling="none", solver=solver).fit(*sample(features))
    X = cells(round(625 ** (1 / features)), features)
    labels, sizes = np.digitize(X.sum(axis=1) / features, [0.3, 0.35, 0.5]), 1 + X[:, 0]
    names, averages = area_averages(model, X, labels, sizes)
    shares = (labels == names[:, None]) * sizes
    shares /= shares.sum(axis=1, keepdims=True)
    mean, covariance = model.predict(X, return_cov=True, include_noise=False)
    assert_allclose(averages.mean, shares @ mean, rtol=1e-6)
    assert_allclose(
        averages.std**2, np.diag(shares @ covariance @ shares.T), rtol=0.02 if solver == "vecchia" else 1e-5
    )


def test_a_large_area_is_sampled_without_bias(model, monkeypatch):
    X = cells(50)
    sizes = 1 + 3 * X[:, 0]
    monkeypatch.setattr("sipreg.maps.areas._SAMPLE_CELLS", 200)
    average, exact = (
        area_averages(model, X, np.zeros(len(X)), sizes)[1],
        model.posterior(X, weights=sizes / sizes.sum()),
    )
    assert_allclose(average.mean, exact.mean)
    assert_allclose(average.std, exact.std, rtol=0.03)
    assert average.std != exact.std


def test_bands_hold_the_true_averages_of_simulated_fields():
    random, X = np.random.default_rng(0), cells(18)
    labels = (X * 3).astype(int) @ [1, 3]
    root, ranks = np.linalg.cholesky(np.exp(-cdist(X, X) / 0.3)), []
    for field in (root @ random.normal(size=(len(X), 50))).T:
        seen = random.choice(len(X), 40, replace=False)
        model = MaternRegressor(nu=0.5, length_scale=0.3, amplitude=1, noise=0.2)
        model.fit(X[seen], field[seen] + random.normal(0, 0.2, 40))
        ranks += [*area_averages(model, X, labels)[1].cdf(np.bincount(labels, field) / 36)]
    assert np.std(stats.norm.ppf(ranks)) == pytest.approx(1, abs=0.1)
    assert np.mean(np.abs(np.array(ranks) - 0.5) < 0.475) == pytest.approx(0.95, abs=0.03)


def test_a_bounded_targets_average_is_that_of_its_own_scale():
    X, y = sample(rows=25)
    model, X = MaternRegressor(nu=0.5, bounds="positive").fit(X, np.exp(y)), cells(10)
    average = area_averages(model, X, np.zeros(len(X)))[1]
    draws = model.sample_y(X, 20_000).mean(axis=0)
    assert_allclose(np.ravel(average.interval(0.9)), np.quantile(draws, [0.05, 0.95]), rtol=0.05)


def test_cells_shrink_toward_the_pole(globe):
    X = pl.DataFrame({"lat": [0.0, 60.0], "lon": [175.0, -175.0]})
    assert_allclose(area_averages(globe, X, ["a", "a"])[1].mean, globe.predict(X) @ [2 / 3, 1 / 3])


@pytest.mark.parametrize(
    "labels",
    [
        ["b", None, "a", "b"],
        ["b", np.nan, "a", "b"],
        [7.0, np.nan, 2.0, 7.0],
        np.ma.masked_equal([7, 0, 2, 7], 0),
        pd.Series(["b", None, "a", "b"], dtype="string", index=[5, 3, 1, 0]),
        pd.Series([7, None, 2, 7], dtype="Int64"),
        pl.Series(["b", None, "a", "b"], dtype=pl.Categorical),
    ],
)
def test_a_cell_without_a_label_belongs_to_no_area(model, labels):
    X = cells(2)
    mean = model.predict(X)
    X[1] = np.nan
    names, averages = area_averages(model, X, labels)
    assert names.tolist() in (["a", "b"], [2, 7])
    assert_allclose(averages.mean, [mean[2], mean[[0, 3]].mean()])


@pytest.mark.parametrize(
    ("labels", "weights", "message"),
    [
        ([1, 2], None, "one for each of the 4 rows"),
        ([None] * 4, None, "No cell has a label"),
        ([1, "a", 1, 1], None, "all numbers or all text"),
        ([1, 1, 2, 2], [0, 0, 1, 1], "area 1 has weight 0"),
        ([1, 1, 2, 2], [1, -1, 1, 1], "negative in row 1"),
        ([2, 2, None, 1], None, "NaN in row 3"),
    ],
)
def test_faulty_areas_are_refused(model, labels, weights, message):
    with pytest.raises(ValueError, match=message):
        area_averages(model, [[0, 0], [0, 1], [1, 0], [1, np.nan]], labels, weights)
