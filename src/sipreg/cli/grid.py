"""The rows of a regular grid over a model's features."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from sipreg import ProcessRegressor
from sipreg.arrays import Array
from sipreg.cli.options import finite_number
from sipreg.cli.queries import BLOCK_ROWS, Block, Queries
from sipreg.tables import dates, name_key
from sipreg.tables.features import feature_names

_DEFAULT_POINTS = 100
_MOST_ROWS = 10**9
_MOST_POINTS = 10**7  # Along one feature, whose values are held in memory.


@dataclass(frozen=True)
class _Span:
    start: float
    stop: float
    points: int


def grid_queries(model: ProcessRegressor, specifications: Sequence[str]) -> Queries:
    """The grid that `--grid` describes, with the last feature changing fastest."""
    names = feature_names(model)
    spans = _spans(model, names, specifications)
    rows = math.prod(span.points for span in spans)
    if rows > _MOST_ROWS or max(span.points for span in spans) > _MOST_POINTS:
        raise ValueError(
            f"a grid of {rows:,} rows is too large; give fewer points, or vary only some features, "
            f"as in --grid '{names[0]}=FROM:TO:N'"
        )
    is_date = [name in model.date_features_ for name in names]
    axes = [_date_axis(span) if date else _axis(span) for span, date in zip(spans, is_date, strict=True)]
    labels = [
        dates.from_days(pl.Series(axis)) if date else pl.Series(axis)
        for axis, date in zip(axes, is_date, strict=True)
    ]
    return Queries(names, rows, _blocks(axes, labels, rows))


def _spans(model: ProcessRegressor, names: list[str], specifications: Sequence[str]) -> list[_Span]:
    """A feature that is not named spans its data if a bare N is given, and else stays at its median."""
    counts = [_points(text) for text in specifications if "=" not in text]
    spans = [
        _Span(values.min(), values.max(), counts[-1]) if counts else _fixed(float(np.median(values)))
        for values in model.X_train_.T
    ]
    for name, _, text in (text.rpartition("=") for text in specifications if "=" in text):
        index = _feature_index(names, name)
        spans[index] = _parse_span(
            text, names[index] in model.date_features_, (counts or [_DEFAULT_POINTS])[-1]
        )
    return [_fixed(span.start) if span.start == span.stop else span for span in spans]


def _fixed(value: float) -> _Span:
    return _Span(value, value, 1)


def _feature_index(names: list[str], name: str) -> int:
    if name in names:
        return names.index(name)
    keys = [name_key(known) for known in names]
    if name_key(name) not in keys:
        raise ValueError(f"--grid: the model has no feature '{name}'; it has {', '.join(names)}")
    return keys.index(name_key(name))


def _parse_span(text: str, is_date: bool, default_points: int) -> _Span:
    match text.split(":"):
        case [value]:
            return _fixed(_value(value, is_date))
        case [start, stop, *points] if len(points) <= 1:
            count = _points(points[0]) if points else default_points
            return _Span(_value(start, is_date), _value(stop, is_date), count)
    raise ValueError(f"--grid: '{text}' is neither VALUE nor FROM:TO[:N]")


def _points(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 2:
        raise ValueError(f"--grid: '{text}' is not a number of points, 2 or more")
    return int(text)


def _value(text: str, is_date: bool) -> float:
    value = _iso_days(text) if is_date else finite_number(text)
    if value is None:
        wanted = "a date like 2024-01-31 or 2024-01-31T1530" if is_date else "a number"
        raise ValueError(f"--grid: '{text}' is not {wanted}")
    return value


def _iso_days(text: str) -> float | None:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() / dates.SECONDS_A_DAY


def _axis(span: _Span) -> Array:
    """Evenly spaced values, rounded so that 0.3 is not written as 0.30000000000000004."""
    values = np.linspace(span.start, span.stop, span.points)
    values[1:-1] = values[1:-1].round(13 - math.floor(math.log10(np.abs(values).max() or 1)))
    return values


def _date_axis(span: _Span) -> Array:
    """Whole days where the ends are and the steps allow it, and otherwise whole seconds."""
    in_days = span.start % 1 == span.stop % 1 == 0 and abs(span.stop - span.start) >= span.points - 1
    ticks_a_day = 1 if in_days else dates.SECONDS_A_DAY
    return np.round(np.linspace(span.start, span.stop, span.points) * ticks_a_day) / ticks_a_day


def _blocks(axes: list[Array], labels: list[pl.Series], rows: int) -> Iterator[Block]:
    strides = [math.prod(map(len, axes[index + 1 :])) for index in range(len(axes))]
    for start in range(0, rows, BLOCK_ROWS):
        flat = np.arange(start, min(start + BLOCK_ROWS, rows))
        indices = [flat // stride % len(axis) for axis, stride in zip(axes, strides, strict=True)]
        yield Block(
            carried=[label[index] for label, index in zip(labels, indices, strict=True)],
            points=np.column_stack([axis[index] for axis, index in zip(axes, indices, strict=True)]),
        )
