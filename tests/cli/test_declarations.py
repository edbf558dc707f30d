"""Outliers, seasons, bounds and several targets."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from sipreg import load


def test_outliers_are_named_by_their_lines(run):
    x = np.arange(60)
    y = np.sin(x / 9) + np.random.default_rng(0).normal(0, 0.05, 60) + 3 * np.isin(x, [10, 40])
    Path("d.csv").write_text("x,y\n0,\n\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True)))
    assert "Discounted 2 outliers in 'y' (lines 14, 44)." in run("fit d.csv -t y --noise robust").out


def test_trend_season_and_growth_per_year(run):
    years = np.arange(100) * 20 / 365.25
    y = 2 * years + np.sin(2 * np.pi * years) + np.random.default_rng(0).normal(0, 0.02, 100)
    days = [date(2000, 1, 1) + timedelta(20 * step) for step in range(100)]
    pl.DataFrame({"day": days, "y": y}).write_csv("d.csv")
    run("fit d.csv -t y --period Day=year -o m")
    trend = run("predict m d.csv --part trend --slope day --per year")
    assert_allclose(trend.frame["slope_day"], 2, atol=0.08)
    assert trend.err == "The slope along 'day' is per year.\n"
    assert_allclose(run("predict m d.csv --part season").frame["mean"], np.sin(2 * np.pi * years), atol=0.05)


@pytest.mark.parametrize(
    ("options", "name", "value"),
    [
        ("--positive", "bounds_", (0, np.inf)),
        ("--bounds -5:9", "bounds_", (-5, 9)),
        ("--bounds :9", "bounds_", (-np.inf, 9)),
        ("--features angle --period 2 --period 3", "periods_", {0: [2, 3]}),
        ("--coordinates Angle,speed", "coordinates_", (1, 0)),
    ],
)
def test_declarations_reach_the_model(run, data, options, name, value):
    data.with_columns(pl.col("load") + 2).write_csv("data.csv")
    run(f"fit data.csv -t load -o m --regularity 0.5 {options}")
    assert getattr(load("m"), name) == value


def test_several_targets(run, data, model):
    frame = data.with_columns(big=1e6 * pl.col("load"))
    pl.concat([frame, frame[:1].with_columns(big=None)]).write_csv("d.csv")
    out = run("fit d.csv -t load,BIG -o m").out
    assert "Left out 1 row with no 'big' (line 32).\nA row that lacks one target is left out for all." in out
    assert run("fit d.csv -t load -t big -o m").out == out
    result = run("predict m data.csv --above 1 --slope speed").frame
    assert result.columns[3:8] == ["load_mean", "load_std", "load_lower", "load_upper", "big_mean"]
    assert_allclose(result["big_mean"] / 1e6, model.predict(data.drop("load")), atol=0.01)
    assert_allclose(result["load_p_above"], model.predictive(data.drop("load")).sf(1), atol=0.02)
    assert_allclose(result["big_slope_speed"] / 1e6, result["load_slope_speed"], atol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--positive --bounds 0:1", "not both"),
        ("--bounds 1", "is not LOW:HIGH"),
        ("--bounds 2:1", "LOW is not below HIGH"),
        ("--positive", "(The numbers are the file's lines.)"),
        ("--period fortnight", "'fortnight' is not 'year' or"),
        ("--period 0", "longer than 0"),
        ("--period 2", "as in --period 'speed=2.0'"),
        ("--noise -1", "--noise must be"),
        ("--period 2 --period speed=3", "name the feature in each"),
        ("--period load=2", "'load' is not among the features"),
        ("--coordinates speed", "needs two columns"),
        ("--categorical angle --exclude angle", "'angle' is not among the features"),
        ("-t load", "asked for twice"),
    ],
)
def test_mistakes_in_a_fit(refusal, data, options, message):
    assert message in refusal(f"fit data.csv -t load {options}")


@pytest.mark.parametrize(
    ("options", "message"),
    [("--part trend", "fit one with --period"), ("--slope speed --per year", "a --slope along a date")],
)
def test_mistakes_in_a_prediction(refusal, model, options, message):
    assert message in refusal(f"predict m.sipreg data.csv {options}")
