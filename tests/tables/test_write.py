import csv
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sipreg.tables import write_csv


def written(names, *blocks):
    stream = io.BytesIO()
    write_csv(stream.write, names, blocks)
    return list(csv.reader(io.StringIO(stream.getvalue().decode(), newline="")))


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "-1-1", "=-1"])
def test_formulas_become_text(cell):
    assert written([cell], pl.DataFrame({"a": [cell]})) == [[f"'{cell}"]] * 2


@pytest.mark.parametrize("cell", ["-1.5", "-1,5", "+3", "-2e-7", " -4", "-", "007", "a=b", "1.50"])
def test_numbers_and_plain_text_stay_as_they_are(cell):
    assert written(["a"], pl.DataFrame({"a": [cell]}))[1] == [cell]


def test_one_header_for_all_blocks_with_names_as_given():
    block = pl.DataFrame({"a": [1], "b": [None], "c": [-0.1]})
    assert written(["", "x", "x"], block, block) == [["", "x", "x"], ["1", "", "-0.1"], ["1", "", "-0.1"]]


@given(st.lists(st.text(min_size=1).filter(lambda text: "\0" not in text), min_size=1))
def test_any_text_comes_back_with_at_most_an_apostrophe_before_it(cells):
    rows = written(["a", "b"], pl.DataFrame({"a": cells, "b": 1}))[1:]
    assert all(row[0] in (cell, f"'{cell}") for row, cell in zip(rows, cells, strict=True))
