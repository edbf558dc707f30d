"""What each of a user's columns is, and the two steps from those columns to numeric features.

read    gives (N, D) numbers, one column for each of the user's: days for a date, an index for a level
expand  gives (N, ≥ D) features. Each column keeps its place, and what more it needs goes at the end
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from sipreg.arrays import Array, Indices
from sipreg.encoding.categories import Category
from sipreg.encoding.cells import Cells
from sipreg.encoding.globe import Globe
from sipreg.encoding.times import DAYS, span_in_days

_NUMBER_OR_DATE = re.compile(r"\s*([-+]?[\d.]+(,\d+|(,\d+)?\s?%)?|\d+[-/.]\d+[-/.]\d+( [\d:]+)?)\s*")
_FEWEST_IDENTIFIERS, _IDENTIFIER_SHARE = 20, 0.8


class Declarations(NamedTuple):
    """What the cells cannot show. Each names features by name or by index."""

    categorical: Any = None
    coordinates: Any = None
    period: Any = None


@dataclass(frozen=True)
class Columns:
    count: int
    dates: list[int] = field(default_factory=list)
    categories: list[Category] = field(default_factory=list)
    globe: Globe | None = None
    periods: dict[int, list[float]] = field(default_factory=dict)
    zoned: list[int] = field(default_factory=list)
    """The dates that had a time zone other than UTC."""

    @classmethod
    def find(
        cls, table: Array | list[Cells], names: Sequence[str], declared: Declarations
    ) -> tuple["Columns", Array]:
        """The columns of some training rows, and the rows as read. `table` may be plain numbers already."""
        columns = cls(len(names))
        if declared.categorical is not None or not isinstance(table, np.ndarray):
            table = as_cells(table)
            labelled = named_features("categorical", declared.categorical, names)
            kinds = ["label" if index in labelled else cells.kind() for index, cells in enumerate(table)]
            categories = [
                _category(index, table[index], declared=index in labelled)
                for index, kind in enumerate(kinds)
                if kind == "label"
            ]
            columns = cls(
                len(names), [index for index, kind in enumerate(kinds) if kind == "date"], categories
            )
            columns = replace(
                columns, zoned=[index for index in columns.dates if table[index].zone not in (None, "UTC")]
            )
        X = columns.read(table)
        if columns.categories:
            numeric = np.nan_to_num(X * ~np.isin(np.arange(len(names)), columns.discrete))
            columns = replace(
                columns, categories=[own.ranked(X[:, own.feature], numeric) for own in columns.categories]
            )
        if declared.coordinates is not None:
            pair = named_features("coordinates", declared.coordinates, names)
            if len(set(pair) - {*columns.dates, *columns.discrete}) != 2 or len(pair) != 2:
                raise ValueError("coordinates must be two numeric features: longitude, and then latitude.")
            columns = replace(columns, globe=Globe.around(np.nan_to_num(X), *pair))
        if declared.period is not None:
            columns = replace(columns, periods=columns._periods(declared.period, names, X))
        return columns, X

    def read(self, table: Array | list[Cells]) -> Array:
        if isinstance(table, np.ndarray) and not self.categories:
            return table
        X, categories = (
            np.empty((len(as_cells(table)[0].values), self.count)),
            {c.feature: c for c in self.categories},
        )
        for index, cells in enumerate(as_cells(table)):
            if index in categories:
                labels, places = cells.labels()
                X[:, index] = categories[index].places(labels)[places]
            elif index in self.zoned and cells.values.dtype.kind == "M" and cells.zone is None:
                raise ValueError(
                    f"{cells.subject} has no time zone, but the model was fitted to times with one."
                )
            else:
                X[:, index] = cells.numbers(dates=index in self.dates)
        return X

    def including(self, table: Array | list[Cells]) -> "Columns":
        """With the table's new levels after the others. Without any, it is this same object."""
        levels = [
            [*dict.fromkeys([*c.levels, *as_cells(table)[c.feature].labels()[0]])] for c in self.categories
        ]
        if levels == [category.levels for category in self.categories]:
            return self
        return replace(self, categories=[*map(Category.of, self.discrete, levels)])

    def expand(self, X: Array) -> Array:
        if not self._wide:
            return X
        features = np.empty((len(X), len(self.owners)))
        features[:, : self.count] = X
        for category in self.categories:
            features[:, self.owners == category.feature] = category.expand(X[:, category.feature])
        if self.globe is not None:
            features[:, self._on_globe] = self.globe.expand(X)
        return features

    @cached_property
    def owners(self) -> Indices:
        """For each feature, the column that it comes from."""
        extra = [category.feature for category in self.categories for _ in range(category.codes.shape[1] - 1)]
        if self.globe is not None:
            extra += [self.globe.longitude] * (self.globe.width - 2)
        return np.array([*range(self.count), *extra], np.intp)

    @property
    def discrete(self) -> list[int]:
        return [category.feature for category in self.categories]

    @property
    def without_slopes(self) -> list[int]:
        """The columns that are not features as they stand."""
        return [*self.discrete, *self._on_globe[:2]]

    def widths(self, spans: Array, *, isotropic: bool) -> Array:
        """The features' units, from their spans. Kilometres share one, and a category's codes keep theirs."""
        if not self._wide:
            return np.full(len(spans), spans.max()) if isotropic else spans
        coded, spans = np.isin(self.owners, self.discrete), spans.copy()
        shared = ~coded if isotropic else self._on_globe
        spans[shared], spans[coded] = spans[shared].max(initial=0), 1.0
        return spans

    @property
    def _wide(self) -> bool:
        return bool(self.categories) or self.globe is not None

    @property
    def _on_globe(self) -> list[int]:
        globe = self.globe
        return [] if globe is None else [globe.longitude, globe.latitude, len(self.owners) - 1][: globe.width]

    def _periods(self, period: Any, names: Sequence[str], X: Array) -> dict[int, list[float]]:
        if not isinstance(period, Mapping):
            likely = self.dates or [index for index in range(self.count) if index not in self.without_slopes]
            if len(likely) != 1:
                raise ValueError(
                    f"Say which feature has the period, as in period={{{names[0]!r}: {period!r}}}."
                )
            period = {likely[0]: period}
        periods = {}
        for key, given in period.items():
            [feature] = named_features("period", key, names)
            if feature in self.without_slopes:
                raise ValueError(f"{names[feature]!r} can have no period: it is a category or a coordinate.")
            listed = given if isinstance(given, list | tuple | np.ndarray) and len(given) else [given]
            periods[feature] = sorted({self._period(each, feature, names[feature], X) for each in listed})
        return periods

    def _period(self, given: Any, feature: int, name: str, X: Array) -> float:
        length, dated = span_in_days(given), feature in self.dates
        if length is not None and not dated:
            raise ValueError(
                f"{name!r} holds no dates, so its period must be a number in its own unit, not {given!r}."
            )
        if length is None and isinstance(given, Real) and not isinstance(given, bool):
            length = float(given)
        if length is None or not 0 < length < np.inf:
            raise ValueError(
                f"period must be a positive number, or for dates one of {', '.join(DAYS)}; not {given!r}."
            )
        cycles = (X[:, feature] - X[0, feature]) / length
        if cycles.any() and np.abs(cycles - cycles.round()).max() < 1e-6:
            advice = " For dates a number counts days; a period may also be 'year' or 'week'." * dated
            raise ValueError(f"Every row of {name!r} is at the same point of a period of {length:g}.{advice}")
        return length


def as_cells(table: Array | list[Cells]) -> list[Cells]:
    if isinstance(table, np.ndarray):
        return [Cells(f"Column {index} of X", column) for index, column in enumerate(table.T)]
    return table


def _category(feature: int, cells: Cells, *, declared: bool) -> Category:
    levels = cells.labels()[0]
    if not declared and len(levels) > max(_FEWEST_IDENTIFIERS, _IDENTIFIER_SHARE * len(cells.values)):
        raise ValueError(
            f"{cells.subject} is not numeric, and has another value in nearly every row, such as {levels[0]!r}. "
            "Leave it out, or convert it to numbers or dates."
        )
    if not (declared or cells.categorical) and all(map(_NUMBER_OR_DATE.fullmatch, levels)):
        raise ValueError(
            f"{cells.subject} is text that looks like numbers or dates, such as {levels[0]!r}. "
            "Convert it, or name it in categorical."
        )
    return Category.of(feature, levels)


def named_features(parameter: str, keys: Any, names: Sequence[str]) -> list[int]:
    keys = [] if keys is None else [keys] if isinstance(keys, str | Integral) else keys
    known: dict[Any, int] = {
        **{index: index for index in range(len(names))},
        **{name: index for index, name in enumerate(names)},
    }
    for key in keys:
        if isinstance(key, bool | np.bool_) or key not in known:
            raise ValueError(f"{parameter} names {key!r}, which is no feature. They are {', '.join(names)}.")
    return [known[key] for key in keys]
