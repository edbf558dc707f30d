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
from sipreg.cli.queries import BLOCK_ROWS, Block, Queries, find_feature, named_feature
from sipreg.cli.terminal import listing
from sipreg.tables import dates
from sipreg.tables.categories import find_levels
from sipreg.tables.features import commonest, feature_names, level_order, levels_of, training_points

_DEFAULT_POINTS = 100
_MOST_ROWS = 10**9
_MOST_POINTS = 10**7  # Along one feature, whose values are held in memory.

Axes = dict[int, pl.Series]
"""Each feature's numbers, day numbers or levels. Those that the options name come first, in their order."""


@dataclass(frozen=True)
class _Span:
    start: float
    stop: float
    points: int

    @property
    def size(self) -> int:
        return 1 if self.start == self.stop else self.points


def grid_axes(model: ProcessRegressor, specifications: Sequence[str]) -> Axes:
    """What `--grid` describes. A feature that is not named spans its data if a bare N is given, or else is held."""
    names, named, counts = feature_names(model), dict[int, str | None](), []
    for text in specifications:
        if "=" in text or (not text.strip().isdecimal() and find_feature(model, text) is not None):
            feature, rest = _named(model, text)
            named[feature] = rest
        else:
            counts.append(_points(text))
    points, training = (counts or [_DEFAULT_POINTS])[-1], training_points(model)

    def extent(feature: int) -> _Span | list[str]:
        levels, values, text = levels_of(model, feature), training[:, feature], named.get(feature)
        if text is not None:
            is_date = names[feature] in model.date_features_
            return _parse_levels(text, levels) if levels else _parse_span(text, is_date, points)
        if counts or feature in named:
            return [levels[code] for code in level_order(levels)] or _Span(values.min(), values.max(), points)
        return [levels[commonest(values)]] if levels else _fixed(float(np.median(values)))

    extents = {feature: extent(feature) for feature in (*named, *range(len(names)))}
    sizes = [len(extent) if isinstance(extent, list) else extent.size for extent in extents.values()]
    if math.prod(sizes) > _MOST_ROWS or max(sizes) > _MOST_POINTS:
        raise ValueError(
            f"a grid of {math.prod(sizes):,} rows is too large; give fewer points, or vary only some features, "
            f"as in --grid '{names[0]}=FROM:TO:N'"
        )

    def axis(feature: int, extent: _Span | list[str]) -> Array | list[str]:
        if isinstance(extent, list):
            return extent
        return _date_axis(extent) if names[feature] in model.date_features_ else _axis(extent)

    return {feature: pl.Series(axis(feature, extent)) for feature, extent in extents.items()}


def grid_queries(model: ProcessRegressor, axes: Axes) -> Queries:
    """The grid's rows, with the last feature changing fastest."""
    values = [axes[feature] for feature in sorted(axes)]
    labels = [axis_labels(model, feature, axis) for feature, axis in enumerate(values)]
    rows = math.prod(map(len, values))
    return Queries(feature_names(model), rows, _blocks(values, labels, rows))


def axis_labels(model: ProcessRegressor, feature: int, values: pl.Series) -> pl.Series:
    return dates.from_days(values) if feature_names(model)[feature] in model.date_features_ else values


def _named(model: ProcessRegressor, text: str) -> tuple[int, str | None]:
    """NAME or NAME=REST, where either may hold an equals sign too."""
    for end in (len(text), *(place for place in reversed(range(len(text))) if text[place] == "=")):
        if (feature := find_feature(model, text[:end])) is not None:
            break
    else:
        feature = named_feature(model, "--grid", text[:end])
    return feature, text[end + 1 :] if end < len(text) else None


def _fixed(value: float) -> _Span:
    return _Span(value, value, 1)


def _parse_levels(text: str, levels: list[str]) -> list[str]:
    """A level that itself holds a comma comes alone."""
    wanted = [text] if find_levels(levels, [text]) else [part.strip() for part in text.split(",")]
    found = find_levels(levels, wanted)
    for level in wanted:
        if level not in found:
            raise ValueError(f"--grid: '{level}' is not among the levels, which are {listing(levels, 20)}")
    return [found[level] for level in wanted]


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
        raise ValueError(f"--grid: '{text}' is not a number of points, 2 or more, nor a feature")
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
    values = np.linspace(span.start, span.stop, span.size)
    values[1:-1] = values[1:-1].round(13 - math.floor(math.log10(np.abs(values).max() or 1)))
    return values


def _date_axis(span: _Span) -> Array:
    """Whole days where the ends are and the steps allow it, and otherwise whole seconds."""
    in_days = span.start % 1 == span.stop % 1 == 0 and abs(span.stop - span.start) >= span.size - 1
    ticks_a_day = 1 if in_days else dates.SECONDS_A_DAY
    return np.round(np.linspace(span.start, span.stop, span.size) * ticks_a_day) / ticks_a_day


def _blocks(axes: list[pl.Series], labels: list[pl.Series], rows: int) -> Iterator[Block]:
    strides = [math.prod(map(len, axes[index + 1 :])) for index in range(len(axes))]
    for start in range(0, rows, BLOCK_ROWS):
        flat = np.arange(start, min(start + BLOCK_ROWS, rows))
        indices = [flat // stride % len(axis) for axis, stride in zip(axes, strides, strict=True)]
        yield Block(
            carried=[label[index] for label, index in zip(labels, indices, strict=True)],
            features=[axis[index] for axis, index in zip(axes, indices, strict=True)],
        )
