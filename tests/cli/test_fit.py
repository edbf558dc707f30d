import io
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sipreg import SIPRegressor, load


def test_prints_and_saves_the_librarys_fit(run, data, model):
    result = run("fit data.csv --target LOAD -o fitted.sipreg")
    assert result.out.startswith(model.summary())
    assert "Fitted on speed, angle." in result.out
    assert result.err == ""
    assert_allclose(load("fitted.sipreg").predict(data.drop("load")), model.predict(data.drop("load")))


def test_standard_input(run, model, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("data.csv").read_bytes())))
    assert run("fit - -t load").out.startswith(model.summary())


def test_model_options_reach_the_estimator(run, data):
    run("fit data.csv -t load -o m --regularity 0.75 --scaling none --noise 0.2 --solver dense")
    expected = SIPRegressor(regularity=0.75, scaling="none", noise=0.2, solver="dense")
    assert load("m").get_params() == expected.get_params()


@pytest.mark.parametrize(
    ("options", "features"),
    [
        (["--features", "angle,speed"], ["angle", "speed"]),
        (["--features", "angle", "--features", "size, cm"], ["angle", "size, cm"]),
        (["--exclude", "Speed", "--exclude", "size, cm"], ["angle"]),
    ],
)
def test_choosing_features(run, data, options, features):
    data.with_columns((pl.col("speed") ** 2).alias("size, cm")).write_csv("data.csv")
    run("fit data.csv -t load -o m", *options)
    assert list(load("m").feature_names_in_) == features


@pytest.mark.parametrize(
    ("option", "argument"), [("--weight", "sample_weight"), ("--noise-std", "noise_std")]
)
def test_a_column_can_describe_the_noise(run, data, option, argument):
    values = np.linspace(0.05, 0.5, len(data))
    data.with_columns(error=values).write_csv("data.csv")
    expected = SIPRegressor().fit(data.drop("load"), data["load"], **{argument: values})
    assert run(f"fit data.csv -t load {option} error").out.startswith(expected.summary())


def test_groups_are_left_out_together(run, data, model):
    labels = np.repeat(list("abcde"), 6)
    data.with_columns(batch=labels).write_csv("data.csv")
    assert run("fit data.csv -t load --group batch").out.startswith(model.summary(groups=labels))


def test_what_is_left_out_is_reported(run):
    Path("d.csv").write_text(",x,notes,y\n0,1,,2\n1,2,,\n2,,,5\n3,4,,3\n4,5,,NA\n5,6,,8\n6,7,,7\n")
    out = run("fit d.csv -t y -o m").out
    assert "Left out 'column 1': with no name" in out
    assert "Left out 'notes', which is empty." in out
    assert "Left out 2 rows with no 'y' (line 3, line 6)." in out
    assert "Left out 1 row with no 'x' (line 4)." in out
    assert_array_equal(load("m").X_train_[:, 0], [1, 4, 6, 7])


def test_dates_become_days_and_stay_dates(run, refusal):
    rows = [f"{date(1970, 1, 1) + timedelta(day):%d/%m/%Y},{day}" for day in range(9)]
    Path("d.csv").write_text("\n".join(["when,y", *rows]))
    assert "--day-first or --month-first" in refusal("fit d.csv -t y")
    run("fit d.csv -t y --day-first -o m")
    assert load("m").date_features_ == ["when"]
    assert_array_equal(load("m").X_train_[:, 0], range(9))


@pytest.mark.parametrize(("name", "start"), [("fit.PNG", b"\x89PNG"), ("fit.pdf", b"%PDF")])
def test_plot(run, data, name, start):
    run(f"fit data.csv -t load --features speed --plot {name}")
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x,y\n1,2\n2o,3\n3,4\n", "", "d.csv, line 3, column 'x': '2o' is not a number"),
        ("x,z\n1,2\n", "", "no column 'y'; its columns are 'x', 'z'"),
        ("y\n1\n2\n", "", "no column left to use as a feature"),
        ("x,x,y\n1,2,3\n", "", "2 columns called 'x'"),
        ("x,y\n1,\n2,\n", "", "no complete row with a value for 'y'"),
        ("x,y\n1,2\n", "--features x,y", "column 'y' is asked for twice"),
        ("x,w,y\n1,1,2\n2,-1,3\n", "--weight w", "line 3, column 'w': '-1' is negative"),
        ("t\nx,y\n0,\n1,2\n\n2,3\n1,4\n", "--noise 0", "rows 4, 7 have the same features"),
        ("x,y\n1,2\n2,3\n", "--regularity 2.5", "needs at least 4 distinct rows"),
    ],
)
def test_faults_in_the_table(refusal, content, options, message):
    Path("d.csv").write_text(content)
    assert message in refusal(f"fit d.csv -t y {options}")


def test_control_characters_are_spelled_out(run, refusal):
    Path("d.csv").write_text("x\x1b[2J,y\n1,2\n2,4\n3,5\n")
    assert r"Fitted on x\x1b[2J." in run("fit d.csv -t y").out
    assert r"'x\x1b[2J'" in refusal("fit d.csv -t load")
