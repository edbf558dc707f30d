from datetime import date
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from sipreg import load
from sipreg.cli.outputs import new_folder

pytest.importorskip("distributed")

ROWS = pl.DataFrame(
    {
        "speed": [None, *(row / 4 for row in range(11))],
        "angle": 1.0,
        "id": [None, *range(2**60, 2**60 + 11)],
        "note": ["=1+1", None] * 6,
        "day": [date(2024, 1, 31), None] * 6,
        "mean": [True, None] * 6,
    }
)


@pytest.fixture(autouse=True)
def _queries(model):
    """A row in each file, and one file with none."""
    Path("queries").mkdir()
    for index, part in enumerate([*ROWS.iter_slices(1), ROWS.clear()]):
        part.write_parquet(f"queries/{index:02}.parquet")


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("output", ["out/", "out.parquet", "empty"])
def test_each_partition_gets_a_file_of_the_same_types(run, model, output):
    Path("empty").mkdir()
    notes = run(f"predict m.sipreg queries -o {output}").err
    assert "partition 0: No prediction for 1 row" in notes
    assert "'input_mean'" in notes
    files = sorted(Path(output).iterdir())
    assert [file.name for file in files] == [f"part-{index:02}.parquet" for index in range(12)]
    written = pl.concat(map(pl.read_parquet, files))
    assert_frame_equal(written[:, :6], ROWS.rename({"mean": "input_mean"}))
    assert written.row(0)[6:] == (None,) * 5
    assert_allclose(written[1:].select("mean", "std").to_numpy().T, model.predict(ROWS[1:, :2], True))


def test_a_fit_can_use_few_of_the_columns(run, data):
    Path("rows").mkdir()
    for index, part in enumerate(data.with_columns(a=1, b=2, c=3).iter_slices(5)):
        part.write_parquet(f"rows/{index}.parquet")
    run("fit rows -t load --features speed -o few.sipreg")
    assert sorted(load("few.sipreg").X_train_[:, 0]) == sorted(data["speed"])


def test_any_other_name_is_a_csv_file(run):
    run("predict m.sipreg queries -o out")
    assert pl.read_csv("out")["id"].equals(ROWS["id"])


def test_folders_of_keys_become_columns(run):
    for site in "ab":
        ROWS[:6].write_parquet(f"keyed/site={site}/rows.parquet", mkdir=True)
    run("predict m.sipreg keyed -o out/")
    assert pl.read_parquet("out")["site"].to_list() == ["a"] * 6 + ["b"] * 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("queries -o used", "is not an empty folder"),
        ("queries -o used/mine.parquet", "is not an empty folder"),
        ("queries -o queries", "within the input"),
        ("queries -o queries/out/", "within the input"),
        ("queries -o nowhere/out/", "there is no folder nowhere"),
        ("queries --average-by note", "does not go with a folder"),
        ("data.csv -o out/", "Only a folder of queries"),
        ("--grid 3 -o out.parquet", "Only a folder of queries"),
    ],
)
def test_refusals_touch_nothing(refusal, arguments, message):
    Path("used").mkdir()
    Path("used/mine.parquet").write_text("mine")
    before = everything()
    assert message in refusal(f"predict m.sipreg {arguments}")
    assert everything() == before


def test_a_folder_that_is_no_table_is_named(refusal):
    Path("queries/00.parquet").write_text("damaged")
    assert "queries cannot be read as one table" in refusal("predict m.sipreg queries -o out/")


def test_a_failure_midway_leaves_nothing(refusal):
    ROWS[1].with_columns(speed=float("inf")).write_parquet("queries/09.parquet")
    before = everything()
    assert "partition 9, row 1, column 'speed'" in refusal("predict m.sipreg queries -o out/")
    assert everything() == before


def test_files_that_appear_meanwhile_are_kept():
    def write():
        with new_folder(Path("out")) as draft:
            (draft / "ours").touch()
            Path("out").mkdir()
            Path("out/theirs").touch()

    before = set(everything())
    with pytest.raises(OSError, match="not empty"):
        write()
    assert set(everything()) - before == {Path("out"), Path("out/theirs")}
