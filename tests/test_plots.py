import io

import numpy as np
import polars as pl
import pytest
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from sipreg import MaternRegressor, SIPRegressor, plots


def fitted(features, rows=40, truth=lambda X: np.sin(4 * X[:, 0]), noise=0.1):
    random = np.random.default_rng(0)
    X = random.uniform(size=(rows, features))
    return SIPRegressor().fit(X, truth(X) + random.normal(0, noise, rows))


def labelled(artists, start):
    (artist,) = (artist for artist in artists if artist.get_label().startswith(start))
    return artist


def band_at(ax, name, x):
    vertices = labelled(ax.collections, name).get_paths()[0].vertices
    return np.unique(vertices[vertices[:, 0] == x, 1])


def render(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=30)


def test_the_curve_shows_the_models_mean_and_nested_bands():
    model, ax = fitted(1), Figure().add_subplot()
    assert plots.plot_curve(model, ax, level=0.8, paths=2) is ax
    x, mean = labelled(ax.lines, "mean").get_data()
    assert_allclose(mean, model.predict(x[:, None]), atol=1e-9)
    assert len(ax.lines) == 3
    spline, function, observation = (band_at(ax, name, x[5]) for name in ("spline", "function", "new"))
    assert_allclose(function, np.ravel(model.posterior([[x[5]]]).interval(0.8)))
    assert_allclose(observation, np.ravel(model.predictive([[x[5]]]).interval(0.8)))
    assert observation[0] < function[0] < spline[0] < spline[1] < function[1] < observation[1]


def test_maps_put_values_where_they_belong():
    model = fitted(2, truth=lambda X: X[:, 0] + 10 * X[:, 1], noise=0.01)
    image = plots.plot_mean_map(model).images[0]
    left, right, bottom, top = image.get_extent()
    corners = image.get_array()[[0, 0, -1], [0, -1, 0]]
    assert image.origin == "lower"
    assert_allclose(corners, [left + 10 * bottom, right + 10 * bottom, left + 10 * top], atol=0.1)
    lower, upper = model.posterior([[left, bottom]]).interval(0.5)
    reach = plots.plot_uncertainty_map(model, level=0.5).images[0].get_array()
    assert reach[0, 0] == pytest.approx((upper[0] - lower[0]) / 2, rel=0.1)


def test_an_effect_is_the_change_from_the_mean_row():
    model = fitted(3, truth=lambda X: X @ [1, -5, 0], noise=0.001)
    x, change = plots.plot_effect(model, "x2").lines[-1].get_data()
    assert_allclose(change, -5 * (x - model.X_train_[:, 1].mean()), atol=0.01)


def test_checks_show_the_leave_one_out_predictions():
    model = fitted(3)
    held_out, y = model.leave_one_out(), model.y_train_
    lower, upper = held_out.interval(0.5)
    missed = (y < lower) | (y > upper)
    marked = labelled(plots.plot_leave_one_out(model, level=0.5).collections, "outside").get_offsets()
    assert_allclose(marked, np.column_stack([held_out.mean, y])[missed])
    levels, shares = labelled(plots.plot_calibration(model).lines, "observed").get_data()
    assert shares[levels <= 0.5][-1] == pytest.approx(1 - missed.mean())


def test_of_many_features_the_strongest_are_shown():
    figure = plots.plot_fit(fitted(20, rows=60, truth=lambda X: X[:, 4:].sum(axis=1), noise=0.01))
    assert [ax.get_xlabel() for ax in figure.axes][:-2] == [f"x{number}" for number in range(5, 21)]


def test_dates_get_a_date_axis_and_names_are_not_mathematics():
    days = np.arange(3650, 7300, 200)
    model = SIPRegressor().fit(
        pl.DataFrame({r"$\when$": days.astype("M8[D]")}), pl.Series("$_$\n", np.sin(days))
    )
    render(figure := plots.plot_fit(model))
    assert "1984" in [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert figure.axes[0].get_ylabel() == r"\$_\$ "


@pytest.mark.parametrize("features", [1, 2, 3])
@pytest.mark.parametrize("case", ["one row", "three rows", "constant target", "dependent features"])
def test_degenerate_fits_still_draw(features, case):
    X = np.random.default_rng(1).uniform(size=({"one row": 1, "three rows": 3}.get(case, 12), features))
    if case == "dependent features":
        X[:, -1] = 2 * X[:, 0]
    y = np.full(len(X), 5.0) if case == "constant target" else np.sin(9 * X[:, 0])
    figure = plots.plot_fit(SIPRegressor().fit(X, y))
    render(figure)
    assert all(np.isfinite(ax.get_ylim()).all() for ax in figure.axes)


def test_a_picture_that_does_not_suit_the_model_is_refused():
    with pytest.raises(ValueError, match="A map needs a model of 2"):
        plots.plot_mean_map(fitted(1))
    with pytest.raises(ValueError, match="no feature 'age'"):
        plots.plot_effect(fitted(1), "age")


@pytest.mark.parametrize("features", [1, 2, 3])
def test_a_matern_model_is_drawn_too(features):
    X = np.random.default_rng(0).random((30, features))
    assert plots.plot_fit(MaternRegressor().fit(X, np.sin(4 * X).sum(axis=1))).axes


def with_levels(numbers):
    """The level "_b" lies 5 above "$a$", which is the commonest."""
    random = np.random.default_rng(0)
    X = pl.DataFrame(
        {f"x{index}": random.random(30) for index in range(numbers)} | {"kind": ["$a$", "$a$", "_b"] * 10}
    )
    return SIPRegressor().fit(X, np.tile([1, 1, 6], 10) + random.normal(0, 0.01, 30))


def test_one_category_shows_each_level():
    render(figure := plots.plot_fit(with_levels(0)))
    (ax,) = figure.axes
    assert [label.get_text() for label in ax.get_xticklabels()] == [r"\$a\$", "_b"]
    assert_allclose(np.array(labelled(ax.collections, "mean").get_segments())[:, 0, 1], [1, 6], atol=0.02)


def test_a_number_and_a_category_give_a_curve_for_each_level():
    (ax,) = plots.plot_fit(with_levels(1)).axes
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$a\$", "_b"]
    assert_allclose([line.get_ydata().mean() for line in ax.lines], [1, 6], atol=0.05)


def test_a_categorys_effect_is_the_change_from_its_commonest_level():
    assert_allclose(plots.plot_effect(with_levels(2), "kind").lines[-1].get_ydata(), [0, 5], atol=0.05)


def test_a_map_across_the_date_line_is_in_one_piece():
    lat, east = np.random.default_rng(0).uniform(-10, 10, (2, 30))
    X = np.column_stack([lat, (east + 360) % 360 - 180])
    render((ax := plots.plot_mean_map(MaternRegressor(nu=2.5, coordinates=(1, 0)).fit(X, east))).figure)
    left, right, _, _ = ax.images[0].get_extent()
    assert 168 < left < right < 192
    assert_allclose(ax.images[0].get_array()[75, [0, -1]], [left - 180, right - 180], atol=0.5)
    assert {"175°E", "180°", "175°W"} <= {label.get_text() for label in ax.get_xticklabels()}


def test_outliers_are_ringed():
    x = np.arange(50.0)
    y = x / 10 + np.random.default_rng(0).normal(0, 0.1, 50) + 5 * (x == 20)
    model = SIPRegressor(noise="robust").fit(x[:, None], y)
    for plot, place in (plots.plot_curve, 20), (plots.plot_leave_one_out, 2):
        assert_allclose(
            labelled(plot(model).collections, "outlier").get_offsets(), [[place, y[20]]], atol=0.1
        )


def test_a_period_adds_the_trend_and_the_season():
    x = np.arange(72.0)
    y = x / 10 + np.sin(x * np.pi / 6) + np.random.default_rng(0).normal(0, 0.02, 72)
    _, trend, season = plots.plot_fit(SIPRegressor(period=12).fit(x[:, None], y)).axes
    x, y = labelled(trend.lines, "trend").get_data()
    assert_allclose(y, x / 10, atol=0.05)
    x, y = labelled(season.lines, "season").get_data()
    assert_allclose(y, np.sin(x * np.pi / 6), atol=0.05)
    with pytest.raises(ValueError, match="no season"):
        plots.plot_season(fitted(1))


def test_bands_keep_within_a_targets_bounds():
    random = np.random.default_rng(0)
    X = random.random((30, 1))
    model = SIPRegressor(bounds="positive").fit(X, np.exp(6 * X[:, 0] + random.normal(0, 0.5, 30)))
    for ax in plots.plot_curve(model), plots.plot_effect(model, 0):
        bands = [band for band in ax.collections if isinstance(band, PolyCollection)]
        assert min(band.get_paths()[0].vertices[:, 1].min() for band in bands) > 0


def test_each_target_gets_its_own_pictures():
    x = np.linspace(0, 3, 20)
    model = SIPRegressor().fit(x[:, None], pl.DataFrame({"a": np.sin(x), "b": 100 * np.cos(x)}))
    assert [ax.get_ylabel() for ax in plots.plot_fit(model).axes] == ["a", "b"]
    with pytest.raises(ValueError, match="several targets"):
        plots.plot_curve(model)
