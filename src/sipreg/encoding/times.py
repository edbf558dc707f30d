"""Dates and times, which a model sees as days since 1970 in UTC, and spans of time."""

from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sipreg.arrays import Array

YEAR = 365.2425
DAYS = {
    **{"year": YEAR, "quarter": YEAR / 4, "month": YEAR / 12, "week": 7.0, "day": 1.0},
    **{"hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86_400},
}
_DAY = np.timedelta64(1, "D")


def to_days(times: NDArray[Any]) -> Array:
    """Of `datetime64` or `timedelta64` values in any resolution. NaN where there is none."""
    if times.dtype.kind == "m":
        return times / _DAY
    dates = times.astype("datetime64[D]")  # Whole days apart, so that the resolution changes no digit.
    return (dates - np.datetime64(0, "D")) / _DAY + (times - dates) / _DAY


def span_in_days(span: Any) -> float | None:
    """Of a unit's name or a time difference. None for anything else."""
    if isinstance(span, str):
        return DAYS.get(span.strip().lower())
    if isinstance(span, np.timedelta64):
        calendar = {"Y": "year", "M": "month"}.get(np.datetime_data(span.dtype)[0])
        return float(span.astype(int) * DAYS[calendar] if calendar else span / _DAY)
    return span / timedelta(days=1) if isinstance(span, timedelta) else None


def describe_span(days: float, tolerance: float = 1e-9) -> str | None:
    """The name of the unit that it equals, if there is one."""
    return next((name for name, length in DAYS.items() if abs(days / length - 1) <= tolerance), None)
