from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sipreg.tables import Column, ReadOptions, Table, dates

JANUARY_31 = (date(2024, 1, 31) - date(1970, 1, 1)).days


def table_of(cells, beside=None, separator=",", **options):
    columns = [Column.headed("x", 0, pl.Series(cells)), Column.headed("y", 1, pl.Series(beside or cells))]
    return Table(
        "file", columns, pl.Series(range(2, len(cells) + 2)), "line", ReadOptions(**options), separator
    )


def numbers(cells, **settings):
    table = table_of(cells, **settings)
    return table.numbers(table.columns[0]).to_list()


def days(cells, **settings):
    table = table_of(cells, **settings)
    assert table.holds_dates(table.columns[0])
    return table.days(table.columns[0]).to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1e3", "+2", ".5", " 7 ", "−3", "１２"], [1000, 2, 0.5, 7, -3, 12]),
        (["1,234.5", "12,345", "1'234"], [1234.5, 12345, 1234]),
        (["1.234,5", "12.345", "1\u00a0234,5", "1,5E-3"], [1234.5, 12345, 1234.5, 0.0015]),
        (["(1,234.5)", "2.5-"], [-1234.5, -2.5]),
        (["1,234,567"], [1234567]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1", "", "NA", "n/a", "NaN", "#N/A", "-", None], [1, *[None] * 7]),
        ([1.5, float("nan"), None], [1.5, None, None]),
    ],
)
def test_numbers(cells, values):
    assert numbers(cells) == values


@pytest.mark.parametrize(
    "cell", ["1O", "1.2.3", "2,5", "10²", "12,34.5", "5 6", "#DIV/0!", "12%", "inf", "1e999"]
)
def test_a_typo_is_named_with_its_line_and_column(cell):
    table = table_of(["1.5", "2.5", cell])
    assert not table.holds_text(table.columns[0])
    with pytest.raises(ValueError, match=r"is not a (finite )?number") as error:
        table.numbers(table.columns[0])
    assert str(error.value).startswith(f"file, line 4, column 'x': '{cell}'")


@pytest.mark.parametrize(("cell", "separator"), [("1,234", ","), ("1,234", "\t"), ("1.234", ";")])
def test_a_mark_that_could_be_either_needs_evidence_or_the_option(cell, separator):
    mark, other = (",", ".") if "," in cell else (".", ",")
    with pytest.raises(ValueError, match=r"line 3.*--decimal"):
        numbers(["7", cell], separator=separator)
    assert numbers([cell], separator=separator, decimal=mark) == [1.234]
    assert numbers([cell], separator=separator, beside=[f"0{other}5"]) == [1234]


@pytest.mark.parametrize(
    ("cell", "offset"),
    [
        *(
            (cell, 0)
            for cell in ["2024-01-31", "2024/1/31", "31.01.2024", "31/01/24", "1/31/2024", "31-01-2024"]
        ),
        *((cell, 0) for cell in ["31 Jan 2024", "31-Jan-24", "January 31, 2024"]),
        ("2024-01", -30),
        ("2024-01-31 06:00", 0.25),
        ("2024-01-31T06:00:00.000Z", 0.25),
        ("2024-01-31T08:00:00+02:00", 0.25),
        ("1/31/2024 6:00 PM", 0.75),
        (date(2024, 1, 31), 0),
        (datetime(2024, 1, 31, 6, tzinfo=UTC), 0.25),
    ],
)
def test_dates(cell, offset):
    assert days([cell, None]) == [JANUARY_31 + offset, None]


def test_day_and_month_order_needs_evidence_or_the_option():
    with pytest.raises(ValueError, match=r"line 3.*'01/02/2024'.*--day-first or --month-first"):
        days(["01/01/2024", "01/02/2024"])
    assert days(["01/02/2024"], day_first=True) == [JANUARY_31 + 1]
    assert days(["01/02/2024"], day_first=False) == [JANUARY_31 - 29]
    assert days(["01/02/2024", "31/01/2024"]) == [JANUARY_31 + 1, JANUARY_31]


@pytest.mark.parametrize("cell", ["30/02/2024", "01/31/2024", "soon", "45322"])
def test_a_bad_date_is_named(cell):
    with pytest.raises(ValueError, match=f"line 4, column 'x': '{cell}' is not a date"):
        days(["30/01/2024", "31/01/2024", cell, "01/02/2024"])


def test_grouped_numbers_are_not_dates():
    table = table_of(["1.234.567", "2.345.678"])
    assert not table.holds_dates(table.columns[0])


@given(st.lists(st.integers(-(10**10), 10**10), min_size=1))
def test_times_survive_the_trip_through_days(seconds):
    times = [datetime(1970, 1, 1) + timedelta(seconds=second) for second in seconds]
    written = dates.from_days(pl.Series(days([time.isoformat() for time in times])))
    assert [datetime.fromisoformat(text) for text in written] == times
