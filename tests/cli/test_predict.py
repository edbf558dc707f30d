from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from sipreg import SIPRegressor

RESULTS = ["mean", "std", "lower", "upper", "outside"]
QUERIES = pl.DataFrame({"speed": [1.0, 9.0], "angle": [2.0, 2.0]})


def assert_matches(frame, distribution, level=0.95):
    expected = [distribution.mean, distribution.std, *distribution.interval(level)]
    assert_allclose(frame.select(RESULTS[:4]).to_numpy().T, expected, rtol=1e-9)


@pytest.fixture
def dated(run):
    Path("d.csv").write_text("day,y\n" + "".join(f"2024-01-{day:02},{2 * day}\n" for day in range(1, 12)))
    run("fit d.csv -t y -o dated")


def test_a_new_observations_spread_by_default(run, model):
    QUERIES.write_csv("q.csv")
    result = run("predict m.sipreg q.csv")
    assert result.rows[0] == ["speed", "angle", *RESULTS]
    assert_matches(result.frame, model.predictive(QUERIES))
    assert result.frame["outside"].to_list() == [False, True]
    assert run("predict m.sipreg q.csv -o out.csv").out == ""
    assert Path("out.csv").read_text() == result.out


def test_function_level_and_threshold(run, model):
    QUERIES.write_csv("q.csv")
    frame = run("predict m.sipreg q.csv --function --level 0.5 --above 1.8").frame
    assert_matches(frame, model.posterior(QUERIES), 0.5)
    assert_allclose(frame["p_above"], model.posterior(QUERIES).sf(1.8))


def test_known_errors_of_new_rows(run, model):
    QUERIES.with_columns(error=pl.Series([3.0, None])).write_csv("q.csv")
    frame = run("predict m.sipreg q.csv --noise-std error").frame
    assert_matches(frame[:1], model.predictive(QUERIES[:1], noise_std=3))
    assert frame["mean"][1] is None


def test_columns_match_by_name_and_cells_are_carried(run, model):
    Path("q.csv").write_text("id,Angle,,note,speed\n007,2.00,a,=1+1,1\n-5,2e0,b, x ,9\n")
    result = run("predict m.sipreg q.csv")
    assert [row[:5] for row in result.rows] == [
        ["id", "Angle", "", "note", "speed"],
        ["007", "2.00", "a", "'=1+1", "1"],
        ["-5", "2e0", "b", " x ", "9"],
    ]
    assert_matches(result.frame, model.predictive(QUERIES))


def test_typed_cells_are_carried(run, model):
    extra = {"kind": pl.lit("=a", pl.Categorical), "id": 2**60 + 1, "on": pl.date(2024, 1, 31)}
    QUERIES.with_columns(**extra).write_parquet("q.parquet")
    assert run("predict m.sipreg q.parquet").rows[1][2:5] == ["'=a", str(2**60 + 1), "2024-01-31"]


def test_clashing_names_lose_nothing(run, model):
    Path("q.csv").write_text("speed,angle,mean,input_mean,STD\n1,2,a,b,c\n")
    result = run("predict m.sipreg q.csv")
    assert result.rows[0][2:] == ["input_input_mean", "input_mean", "input_STD", *RESULTS]
    assert result.rows[1][2:5] == ["a", "b", "c"]
    assert "'mean' is called 'input_input_mean'" in result.err


@pytest.mark.parametrize("block_rows", [1, 3, 100])
def test_rows_with_empty_cells_keep_their_place(run, model, monkeypatch, block_rows):
    monkeypatch.setattr("sipreg.cli.queries.BLOCK_ROWS", block_rows)
    Path("q.csv").write_text("speed,angle\n,1\n1,2\nNA,3\n9,2\n")
    result = run("predict m.sipreg q.csv")
    assert [result.rows[1], result.rows[3]] == [["", "1", *[""] * 5], ["NA", "3", *[""] * 5]]
    assert_matches(result.frame[[1, 3]], model.predictive(QUERIES))
    assert result.err == "No prediction for 2 rows with an empty cell.\n"


def test_a_model_without_names(run, refusal, data):
    model = SIPRegressor().fit(data.drop("load").to_numpy(), data["load"].to_numpy())
    model.save("m")
    expected = model.predictive(QUERIES.to_numpy())
    QUERIES.write_csv("q.csv")
    assert_matches(run("predict m q.csv").frame, expected)
    QUERIES.select(x2="angle", id=1, x1="speed").write_csv("q.csv")
    assert_matches(run("predict m q.csv").frame, expected)
    assert "call them x1, x2" in refusal("predict m data.csv")


def test_dates_in_queries(run, refusal, dated):
    Path("q.csv").write_text("day\n3 Jan 2024\n2024-01-04T12:00\n")
    assert_allclose(run("predict dated q.csv").frame["mean"], [6, 9])
    Path("q.csv").write_text("day\n45294\n")
    assert "'45294' is not a date" in refusal("predict dated q.csv")


def test_a_terminal_gets_no_control_characters(run, model, monkeypatch):
    Path("q.csv").write_text("speed,angle,note\n1,2,a\x1b[2J\n")
    assert run("predict m.sipreg q.csv").rows[1][2] == "a\x1b[2J"
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert run("predict m.sipreg q.csv").rows[1][2] == r"a\x1b[2J"


def test_a_grid_spans_the_data_whatever_the_block_size(run, data, model, monkeypatch):
    monkeypatch.setattr("sipreg.cli.grid.BLOCK_ROWS", 4)
    frame = run("predict m.sipreg --grid 3").frame
    speeds, angles = (np.linspace(data[name].min(), data[name].max(), 3) for name in ("speed", "angle"))
    assert_allclose(frame.select("speed", "angle"), [[speed, angle] for speed in speeds for angle in angles])
    assert_matches(frame, model.predictive(frame.select("speed", "angle")))


def test_a_grid_along_one_feature_holds_the_others_at_their_medians(run, data, model):
    frame = run("predict m.sipreg --grid Speed=-0.1:0.4:6").frame
    assert frame["speed"].to_list() == [-0.1, 0, 0.1, 0.2, 0.3, 0.4]
    assert_allclose(frame["angle"], data["angle"].median())
    frame = run("predict m.sipreg --grid angle=1.5 --grid").frame
    assert (len(frame), set(frame["angle"])) == (100, {1.5})


def test_a_grid_of_dates(run, dated):
    frame = run("predict dated --grid 3").frame
    assert frame["day"].to_list() == ["2024-01-01", "2024-01-06", "2024-01-11"]
    frame = run("predict dated --grid day=2024-01-01:2024-01-01T1200:2").frame
    assert frame["day"].to_list() == ["2024-01-01T00:00:00", "2024-01-01T12:00:00"]
    assert_allclose(frame["mean"], [2, 3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either a table of queries or --grid"),
        ("data.csv --grid 3", "either a table of queries or --grid"),
        ("data.csv --level 95", "between 0 and 1"),
        ("data.csv --above nan", "'nan' is not a number"),
        ("data.csv -o out.xlsx", "written as CSV"),
        ("--grid 1", "not a number of points"),
        ("--grid size=1", "no feature 'size'; it has speed, angle"),
        ("--grid speed=1:x", "'x' is not a number"),
        ("--grid speed=1:2:3:4", "neither VALUE nor FROM:TO"),
        ("--grid 100000", "10,000,000,000 rows is too large"),
    ],
)
def test_mistakes(refusal, model, arguments, message):
    assert message in refusal(f"predict m.sipreg {arguments}")


def test_a_missing_feature_and_a_foreign_model_file(refusal, model):
    QUERIES.drop("angle").write_csv("q.csv")
    assert "no column 'angle'" in refusal("predict m.sipreg q.csv")
    assert "not a sipreg model file" in refusal("predict data.csv q.csv")
