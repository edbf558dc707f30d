"""Dates and times, which a model sees as days since 1970. Cells come stripped, and null where empty."""

import re
from datetime import datetime
from itertools import product

import polars as pl

SECONDS_A_DAY = 86_400

_SAMPLE_CELLS = 1000
_SERIAL_1970 = 25_569  # Spreadsheets count days from 30 December 1899.
_USUAL_SERIALS = 10_000, 70_000  # 1927 to 2091.
LAST_SERIAL = 2_958_465  # The last day of 9999.
_MICROSECONDS_A_DAY = SECONDS_A_DAY * 10**6
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](?:\d\d){1,2}(?:$|[ T])"
_YEAR_AND_MONTH = r"^(\d{4}-\d\d)$"
_NAMED_MONTH = rf"^\d\d?[- ]{_MONTH}[- ]\d|^{_MONTH} \d\d?, \d"
_DATE = rf"^\d{{4}}[-/.]\d\d?[-/.]\d|{_YEAR_AND_MONTH}|{_YEAR_LAST}|{_NAMED_MONTH}"

_CLEAR_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y"]
# Polars reads whole seconds faster by a format without the fraction.
_CLOCKS = ["%H:%M:%S", "%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
_TIMES = ["", *map("".join, product(" T", _CLOCKS, ["", "%#z", " %#z", " UTC"]))]


def look_like_dates(cells: pl.Series) -> bool:
    """Whether most of the cells start as a date does."""
    sample = cells.drop_nulls().head(_SAMPLE_CELLS)
    return 2 * sample.str.contains(_DATE).sum() > len(sample)


def look_like_serials(name: str, numbers: pl.Series) -> bool:
    """Whether a column is called as dates are, and its numbers are what a spreadsheet stores for them."""
    named = re.search("date|datum|time|day|week|month", name, re.IGNORECASE)
    return bool(named and numbers.is_between(*_USUAL_SERIALS).all())


def from_serials(numbers: pl.Series) -> pl.Series:
    """Times, to the second, from a spreadsheet's day numbers."""
    return _to_times(numbers - _SERIAL_1970)


def day_and_month(cells: pl.Series) -> list[pl.Series]:
    """The two numbers, in either order, that come before a year."""
    year_last = cells.set(~cells.str.contains(_YEAR_LAST), None)  # Extracting is slow even where it fails.
    parts = year_last.str.extract_groups(_YEAR_LAST).struct.unnest()
    return [part.cast(pl.Int8, strict=False) for part in parts]


def parse_dates(cells: pl.Series, day_first: bool) -> pl.Series:
    """Times in UTC, those without a zone as they stand. Null for the first cell that is no date."""
    if (cells.str.len_bytes() == len("2024-01")).any():
        cells = cells.str.replace(_YEAR_AND_MONTH, "${1}-01")
    order = ("%d", "%m") if day_first else ("%m", "%d")
    dates = [*_CLEAR_DATES, *(mark.join([*order, year]) for mark in "/.-" for year in ("%Y", "%y"))]
    formats = [date + time for time in _TIMES for date in dates]
    times = pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)
    # Columns mix formats, such as midnight without its time. Each pass takes that of the first cell left.
    while (rest := cells.is_not_null() & times.is_null()).any():
        left = cells.set(~rest, None)
        first = left.drop_nulls().head(1)
        fitting = next((format_ for format_ in formats if _parse(first, format_).count()), None)
        if fitting is None:
            break
        times = times.fill_null(_parse(left, fitting))
    return times


def to_days(times: pl.Series) -> pl.Series:
    microseconds = times.dt.epoch("us")  # Whole days apart, or Polars' division would round them.
    return microseconds // _MICROSECONDS_A_DAY + microseconds % _MICROSECONDS_A_DAY / _MICROSECONDS_A_DAY


def from_days(days: pl.Series) -> pl.Series:
    """ISO text to the second, without the time where all are at midnight."""
    return _to_times(days).dt.to_string("%F" if (days % 1 == 0).all() else "%FT%T")


def _to_times(days: pl.Series) -> pl.Series:
    return ((days * SECONDS_A_DAY).round().cast(pl.Int64) * 1000).cast(pl.Datetime("ms"))


def _parse(cells: pl.Series, format_: str) -> pl.Series:
    times = cells.str.to_datetime(format_, time_unit="us", strict=False, cache=False)
    times = times.dt.replace_time_zone(None)
    return times.set(times < datetime(1000, 1, 1), None)  # %Y would read the 24 of 31/01/24 as the year 24.
