from pathlib import Path

import numpy as np
import pytest

from sipreg.cli.constraints import parse_constraint
from sipreg.tables import read_table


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


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("a <= B", [({"a": 1, "b": -1}, None, 0)]),
        ("1 <= a + b <= 5", [({"a": -1, "b": -1}, None, -1), ({"a": 1, "b": 1}, None, 5)]),
        ("2*a - 1 ≥ -b + 1e-1*a-b", [({"a": 2, "b": 1, "a-b": -0.1}, 1, None)]),
        ("T (<5) + 7 = 7", [({"T (<5)": 1, "7": 1}, 7, 7)]),
        ("a > -2", [({"a": 1}, -2 + 2e-6, None)]),
        *((text, None) for text in ("a", "a <=", "<= a", "1 < 2", "a <= a", "a b < 1", "a*b < 1", "a + < 1")),
    ],
)
def test_the_forms_of_a_constraint(text, limits):
    Path("names.csv").write_text("a,b,a-b,T (<5),7\n1,1,1,1,1\n")
    if limits is None:
        with pytest.raises(ValueError, match="needs columns and a bound"):
            parse_constraint(read_table("names.csv"), text)
    else:
        assert parse_constraint(read_table("names.csv"), text) == limits


def test_percentages_dates_comments_and_spellings(run, refusal):
    rows = [f"2024-01-0{n + 1},{5 * n}%,{9 * n % 40}%,{n % 4},{'AAaBb'[n % 5]},{40 + n}%," for n in range(8)]
    Path("lab.csv").write_text("\n".join(["date,acid,base,time,kind,yield,notes", *rows]) + "smelly")
    command = "suggest lab.csv -t yield --maximize"
    result = run(
        f"{command} -n 2 --range acid=10%:60%:5% --fix kind=a --constraint", "20% <= acid + base <= 50%"
    )
    assert result.rows[0][:5] == ["acid", "base", "time", "kind", "mean"]
    for acid, base, _, kind, *_ in result.rows[1:]:
        assert (acid[-1], base[-1], kind) == ("%", "%", "A")
        assert 20 <= float(acid[:-1]) + float(base[:-1]) <= 50
    assert "read 'a' as 'A', 'b' as 'B'" in result.err
    assert "'a' as" not in run(f"{command} --range kind=A,a,B").err
    for option in ("--range time=1%:3%", "--fix time=1%", "--constraint time<=2%"):
        assert "the table has plain numbers" in refusal(f"{command} {option}")
