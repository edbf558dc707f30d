import io

import numpy as np
import polars as pl
import pytest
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
    days = np.arange(3650.0, 7300, 200)
    model = SIPRegressor().fit(pl.DataFrame({r"$\when$": days}), pl.Series("$_$\n", np.sin(days)))
    model.date_features_ = [r"$\when$"]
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
