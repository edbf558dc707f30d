"""The cells of an array or a data frame, column by column: numbers, dates or labels."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sipreg.arrays import Array, Indices
from sipreg.encoding.times import span_in_days, to_days
from sipreg.errors import RowError

_ISO_DATE = re.compile(r"\s*\d{4}-\d\d(-\d\d|\s*$)")


class Cells(NamedTuple):
    """One column."""

    subject: str
    """What to call it in a message."""
    values: NDArray[Any]
    categorical: bool = False
    """Whether its own type says so."""
    zone: str | None = None

    def kind(self) -> str:
        """Which most cells hold: "number", "date" or "label"."""
        if self.categorical or self.values.dtype.kind not in "OUST":
            return "label" if self.categorical else "date" if self.values.dtype.kind == "M" else "number"
        sample = self.values[:: 1 + len(self.values) // 200].tolist()
        if 2 * sum(_day(cell) is not None for cell in sample) > len(sample):
            return "date"
        words = sum(isinstance(cell, str) and _number(cell) is None for cell in sample)
        return "label" if 2 * words > len(sample) else "number"

    def numbers(self, *, dates: bool) -> Array:
        """With `dates`, it may hold those or day numbers."""
        kind = self.values.dtype.kind
        if kind == "M" and not dates:
            raise ValueError(f"{self.subject} holds dates, but the model was fitted to numbers there.")
        if kind in "Mm":
            return to_days(self.values)
        if kind == "c":
            raise ValueError(f"Complex data not supported: {self.subject} holds complex numbers.")
        with suppress(ValueError, TypeError):
            return self.values.astype(np.float64)
        cells = self.values.tolist()
        numbers = [_day(cell) if dates and _number(cell) is None else _number(cell) for cell in cells]
        if None not in numbers:
            return np.array(numbers, float)
        cell = cells[row := numbers.index(None)]
        if not isinstance(cell, str | date):
            raise TypeError(
                f"{self.subject} has a {type(cell).__name__}; each argument must be a string, date or number."
            )
        wanted = "a date such as 2024-01-31" if dates else "numeric"
        advice = "" if dates else " If it holds categories, name it in categorical."
        raise RowError(f"{self.subject} is not {wanted} in row {{rows}}: it has {cell!r}.{advice}", [row])

    def labels(self) -> tuple[list[str], Indices]:
        """The distinct labels in order of appearance, and each row's place among them."""
        cells, places = self.values.tolist(), {}
        for cell in dict.fromkeys(cells):
            if cell is None or cell != cell or cell == "":
                raise RowError(f"{self.subject} has no value in row {{rows}}.", [cells.index(cell)])
            places[cell] = _label(cell)
        levels = {label: index for index, label in enumerate(dict.fromkeys(places.values()))}
        index = {cell: levels[label] for cell, label in places.items()}
        return list(levels), np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))


def split(X: Any) -> list[Cells] | None:
    """None if X is no table at all."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return [_from_series(series) for series in frame.iter_columns()]
    if issparse(X):
        return None
    array = np.array(X, object) if isinstance(X, list | tuple) else np.asarray(X)
    return (
        [Cells(f"Column {index} of X", column) for index, column in enumerate(array.T)]
        if array.ndim == 2
        else None
    )


def _from_series(series: nw.Series[Any]) -> Cells:
    subject, values = f"Column {series.name!r} of X", series.to_numpy()
    if values.dtype.kind == "O" and series.null_count():
        raise RowError(f"{subject} has no value (NaN) in row {{rows}}.", series.is_null().arg_true()[:1])
    return Cells(
        subject, values, series.dtype in (nw.Categorical, nw.Enum), getattr(series.dtype, "time_zone", None)
    )


def _label(cell: Any) -> str:
    """A number has one spelling, whatever its type."""
    return f"{float(cell):.15g}" if isinstance(cell, Real) and not isinstance(cell, int) else str(cell)


def _number(cell: Any) -> float | None:
    if isinstance(cell, timedelta):
        return span_in_days(cell)
    with suppress(ValueError, TypeError):
        return np.nan if cell is None else float(cell)
    return None


def _day(cell: Any) -> float | None:
    if isinstance(cell, np.datetime64):
        return float(to_days(np.array([cell]))[0])
    cell = getattr(cell, "start_time", cell)  # Of a pandas period.
    if isinstance(cell, date) or (isinstance(cell, str) and _ISO_DATE.match(cell)):
        with suppress(ValueError):
            time = datetime.fromisoformat(re.sub(r"^(\d{4}-\d\d)$", r"\1-01", str(cell).strip()))
            since = time.replace(tzinfo=time.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
            return since.days + (since.seconds + since.microseconds / 1e6) / 86_400
    return None
