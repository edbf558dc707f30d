"""Text, Boolean and coded columns as features."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from sipreg import SIPRegressor, load


def write(cells, y=None):
    """d.csv, in which the cells come round three times in the column `kind`."""
    rows = 3 * len(cells)
    y = np.tile(y or range(len(cells)), 3) + np.random.default_rng(0).normal(0, 0.01, rows)
    pl.DataFrame({"x": np.arange(rows) // len(cells), "kind": [*cells] * 3, "y": y}).write_csv("d.csv")


def levels(run, options=""):
    out = run(f"fit d.csv -t y -o m --regularity 0.5 --scaling range {options}").out
    return sorted(load("m").categories_["kind"]), out


def test_levels_are_predicted_in_any_spelling_and_unseen_ones_are_noted(run):
    write(["clay", "sand", "peat"], [1, 5, 2])
    assert "'kind' is a category of 3 levels" in run("fit d.csv -t y -o m").out
    Path("q.csv").write_text("x,kind\n1, SAND\n1,peat\n1,=rock\n1,NA\n1,\n")
    result = run("predict m q.csv")
    frame = result.frame
    assert frame["kind"][:3].to_list() == [" SAND", "peat", "'=rock"]
    assert_allclose(frame["mean"][:2], [5, 2], atol=0.05)
    assert frame["outside"].to_list() == [False, False, True, None, None]
    assert frame["std"][2] > 10 * frame["std"][0]
    assert "no such 'kind' as in 1 row ('=rock')" in result.err


@pytest.mark.parametrize(
    ("cells", "tidy", "note"),
    [
        (["Clay", "Clay ", "clay", "sand"], ["Clay", "sand"], "read 'clay' as 'Clay'"),
        (["None", "drug", "NA"], ["None", "drug"], "read 'NA' as no value"),
        (["True", "False", "None"], ["False", "True"], "read 'None' as no value"),
        (["+", "-"], ["+", "-"], ""),
        (["1st", "2nd", "3rd"], ["1st", "2nd", "3rd"], ""),
    ],
)
def test_spellings_are_tidied_unless_the_column_is_declared(run, cells, tidy, note):
    write(cells)
    found, out = levels(run)
    assert found == tidy
    assert note in out
    assert levels(run, "--categorical Kind")[0] == sorted({cell.strip() for cell in cells})


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        (["1", "2", "3+"], "line 4, column 'kind': '3+'"),
        (["1.5", "2", "n.d.", "n.d.", "n.d."], "line 4, column 'kind': 'n.d.'"),
        (["5 kg", "10 kg", "20 kg"], "line 2, column 'kind': '5 kg'"),
        (["$5", "$10", "$20"], "line 2, column 'kind': '$5'"),
    ],
)
def test_numbers_never_become_categories_unasked(run, refusal, cells, fault):
    write(cells)
    assert f"{fault} is not a number" in refusal("fit d.csv -t y")
    assert levels(run, "--categorical kind")[0] == sorted(set(cells))


def test_numeric_codes(run):
    write(["10", "2", "2.0", "7", "NA"], [1, 5, 5, 2, 0])
    assert levels(run, "--categorical kind")[0] == ["10", "2", "7"]
    Path("q.csv").write_text("x;kind\n1;2,0\n1;07\n1;3\n")
    frame = run("predict m q.csv").frame
    assert_allclose(frame["mean"][:2], [5, 2], atol=0.1)
    assert frame["outside"].to_list() == [False, False, True]


def test_names_and_comments_are_left_out(run, data, model):
    data.with_columns(
        id=pl.format("run-{}", pl.row_index()), lab=pl.lit("A"), note=pl.Series(["ok"] * 5 + [None] * 25)
    ).write_csv("d.csv")
    out = run("fit d.csv -t load").out
    assert out.startswith(model.summary())
    assert "Left out 'id': its text differs in nearly every row" in out
    assert "Left out 'lab': its text is always the same" in out
    assert "Left out 'note': it is text in a few rows only" in out


@pytest.mark.parametrize("fitted_in", ["csv", "parquet", "python"])
def test_booleans_in_any_spelling(run, fitted_in):
    write([True, False], [5, 1])
    frame = pl.read_csv("d.csv")
    frame.write_parquet("d.parquet")
    if fitted_in == "python":
        SIPRegressor().fit(frame.drop("y"), frame["y"]).save("m")
    else:
        run(f"fit d.{fitted_in} -t y -o m")
    for cells in ("TRUE", "False"), ("yes", "no"), ("1", "0"):
        pl.DataFrame({"x": 1, "kind": cells}).write_csv("q.csv")
        assert_allclose(run("predict m q.csv").frame["mean"], [5, 1], atol=0.05)


def test_grids_over_levels(run, refusal):
    write(["a", "b, c", "b, c", ">=d"], [1, 5, 5, 2])
    run("fit d.csv -t y -o m")

    def kinds(*options):
        return (
            run("predict m", *(part for option in options for part in ("--grid", option)))
            .frame["kind"]
            .to_list()
        )

    assert sorted(kinds("2")) == sorted(["a", "b, c", ">=d"] * 2)
    assert sorted(kinds("kind")) == [">=d", "a", "b, c"]
    assert kinds("x=0:4:2") == ["b, c"] * 2
    assert kinds("kind=A,>=d") == ["a", ">=d"]
    assert kinds("kind=b, c") == ["b, c"]
    assert "'e' is not among the levels" in refusal("predict m --grid kind=e")
    assert "kind" in refusal("predict m --grid --slope kind")


def test_percentages_are_numbers_as_written(run, refusal):
    write(["5%", "0", "12.5 %"])
    run("fit d.csv -t y -o m")
    assert set(load("m").X_train_[:, 1]) == {0, 5, 12.5}
    assert levels(run, "--categorical kind")[0] == ["0", "12.5 %", "5%"]
    write(["5%", "10%", "0.2"])
    assert "line 4, column 'kind': '0.2' is not a percentage" in refusal("fit d.csv -t y")


def test_serial_dates(run, refusal):
    Path("d.csv").write_text("Date,y\n" + "".join(f"{45292 + day / 2},{day**2}\n" for day in range(9)))
    assert "give --serial-dates 'Date'" in run("fit d.csv -t y").out
    assert "no column 'dat'" in refusal("fit d.csv -t y --serial-dates dat")
    run("fit d.csv -t y --serial-dates date -o m")
    Path("q.csv").write_text("date\n2024-01-02T12:00\n")
    for queries, row in (("d.csv", 3), ("q.csv", 0)):
        assert_allclose(run(f"predict m {queries} --serial-dates date").frame["mean"][row], 9, atol=0.01)
