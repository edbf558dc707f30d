from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _runs(_in_scratch_folder):
    random, lines = np.random.default_rng(0), ["Temp,time,catalyst,cost,yield"]
    for _ in range(20):
        temp, time, catalyst = (
            random.integers(20, 91),
            round(random.uniform(1, 5), 2),
            random.choice(["Pd", "=Ni"]),
        )
        result = 90 - (temp - 70) ** 2 / 50 - (time - 2) ** 2 - 9 * (catalyst == "Pd")
        lines.append(f"{temp},{time},{catalyst},{temp * time:.1f},{result:.2f}")
    Path("runs.csv").write_text("\n".join([*lines, "25,4.9,Pd,,failed", "50,3,Pd,,"]) + "\n")


SUGGEST = "suggest runs.csv -t yield --maximize --measured cost"


def test_suggests_near_the_optimum_and_leaves_the_file_alone(attempt):
    before = Path("runs.csv").read_bytes()
    result = attempt(f"{SUGGEST} -n 3 --plot search.png")
    frame = result.frame
    assert frame.columns == ["Temp", "time", "catalyst", "mean", "std", "lower", "upper"]
    assert (len(frame.unique()), frame["catalyst"][0]) == (3, "'=Ni")
    assert abs(frame["Temp"][0] - 70) <= 5
    assert frame["time"][0] == round(frame["time"][0], 3)
    assert frame["lower"][0] < frame["mean"][0] < frame["upper"][0]
    assert "20 done, 1 failed, 1 pending" in result.err
    assert Path("runs.csv").read_bytes() == before
    assert Path("search.png").exists()
    assert "is an input" in attempt(f"{SUGGEST} -o runs.csv").err


def test_ranges_fixed_settings_and_constraints(attempt):
    frame = attempt(
        f"{SUGGEST} -n 4 --range temp=30:60:5 --fix catalyst=Pd --constraint", "temp + 10*time <= 75"
    ).frame
    assert (frame["Temp"] % 5 == 0).all()
    assert set(frame["catalyst"]) == {"Pd"}
    assert (frame["Temp"] + 10 * frame["time"]).max() <= 75 + 1e-6
    cheap = attempt(f"{SUGGEST} --constraint cost<=100").frame
    assert cheap["Temp"][0] * cheap["time"][0] < 110


def test_candidates_run_out(attempt):
    Path("menu.csv").write_text("id,catalyst,time,temp\n01,Pd,3,50\n02,Pd,2,71\n03,Pd,1,21\n")
    result = attempt(f"{SUGGEST} --candidates menu.csv -n 5")
    assert result.frame["Temp"].to_list() == [71, 21]
    assert [row[0] for row in result.rows] == ["id", "02", "03"]
    assert "Only 2 experiments remain" in result.err


def test_a_header_alone_gives_a_first_design(attempt):
    Path("new.csv").write_text("dose,kind,effect\n")
    frame = attempt(
        "suggest new.csv -t effect --minimize -n 4 --range dose=0.1:100:log --range kind=a,b"
    ).frame
    assert frame["dose"].n_unique() == 4
    assert frame["mean"].null_count() == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("suggest runs.csv -t yield", "--maximize or --minimize"),
        ("suggest runs.csv -t yield --maximize", "line 22 has no 'cost'"),
        (f"{SUGGEST} --range time=2-5", "must be FROM:TO"),
        (f"{SUGGEST} --range time=1:x", "needs FROM:TO"),
        (f"{SUGGEST} --fix time=soon", "must be a number"),
        (f"{SUGGEST} --constraint time^2<4", "needs columns and a bound"),
        (f"{SUGGEST} --constraint time>=99", "No point within the bounds"),
    ],
)
def test_mistakes_take_one_line(attempt, options, message):
    result = attempt(options)
    assert (result.code > 0, result.err.count("\n")) == (True, 1)
    assert message in result.err


def test_a_sheet_as_people_keep_it(attempt):
    rows = [f"{run + 1},{10 * run},{['none', 'A', 'B'][run % 3]},{run * (9 - run)}," for run in range(8)]
    Path("sheet.csv").write_text("\n".join(["run,temp,additive,yield,mean", *rows, "9,35,A,pending,20.1"]))
    result = attempt(
        "suggest sheet.csv -t yield --maximize -n 3 --range additive=none,C --constraint temp>69"
    )
    assert result.rows[0][:3] == ["temp", "additive", "mean"]
    assert {tuple(row[:2]) for row in result.rows[1:]} == {("70", "none"), ("70", "C")}
    assert "8 done, 1 pending" in result.err
