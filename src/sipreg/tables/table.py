"""A table's cells as the file has them, and their reading as numbers or dates."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import polars as pl

from sipreg.tables import dates, numbers
from sipreg.tables.options import ReadOptions

MISSING = ("", "-", "–", "—", ".", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none")
"""What people and programs write for no value, in lower case."""

_MISSING_IN_ANY_CASE = [
    "".join(letters)
    for word in MISSING
    for letters in product(*({letter, letter.upper()} for letter in word))
]
_INDEX_HEADER = re.compile(r"Unnamed: \d+|__index_level_\d+__")  # pandas's stand-ins for no name.
_MOST_NAMES_LISTED = 20


class NotNumberError(ValueError):
    """A cell that is no number, in a column that is read as numbers."""


def name_key(name: str) -> str:
    """A name without the differences that people overlook: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listed_keys(names: Iterable[str]) -> set[str]:
    """The keys of the parts between commas, since "a,b" may be one name or a list of two."""
    return {name_key(part) for name in names for part in name.split(",")} - {""}


@dataclass(frozen=True, eq=False)
class Column:
    """Cells, untouched, under the file's header. `name` is the header, or the position if that is empty."""

    header: str
    name: str
    cells: pl.Series

    @classmethod
    def headed(cls, header: str, index: int, cells: pl.Series) -> Self:
        header = header.strip()
        return cls(header, header or f"column {index + 1}", cells)

    def is_named(self) -> bool:
        return bool(self.header) and not _INDEX_HEADER.fullmatch(self.header)

    def is_used(self) -> bool:
        """Whether any cell has a value."""
        if self.cells.dtype.is_numeric():
            return self.cells.cast(pl.Float64).is_not_nan().any()
        return self.text().count() > 0

    def writable_cells(self) -> pl.Series:
        """The cells in a type that CSV can hold."""
        dtype = self.cells.dtype
        if dtype.is_nested() or dtype == pl.Binary:
            raise ValueError(f"column '{self.name}' holds {dtype}, which has no place in a plain table")
        if dtype == pl.Duration:
            return self.cells.dt.to_string("iso")
        return self.cells.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else self.cells

    def stripped(self) -> pl.Series:
        """The cells as text without surrounding spaces, and null where that leaves nothing."""
        return self._stripped

    def text(self) -> pl.Series:
        """As `stripped`, and null too where a cell stands for no value."""
        return self._text

    @cached_property
    def plain_numbers(self) -> pl.Series | None:
        """The floats of a text column that has nothing to tidy, as the bulk of a large file has not."""
        return numbers.parse_if_all_plain(self.cells) if self.cells.dtype == pl.String else None

    @cached_property
    def _stripped(self) -> pl.Series:
        cells = self.writable_cells().cast(pl.String).str.strip_chars()
        return cells.set(cells == "", None)

    @cached_property
    def _text(self) -> pl.Series:
        if self.plain_numbers is not None:
            return self.cells
        return self._stripped.set(self._stripped.is_in(_MISSING_IN_ANY_CASE), None)


@dataclass(frozen=True)
class Table:
    """Columns of equal length, with each row's place in the file for messages."""

    source: str
    columns: list[Column]
    lines: pl.Series
    row_word: str  # What the user's program calls an entry of `lines`.
    options: ReadOptions
    separator: str | None = None
    notes: tuple[str, ...] = ()  # Sentences on the parts of the file that were passed over.

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, chosen: slice | pl.Series) -> Self:
        """The table of the rows in a slice, or of those that a mask marks."""
        if not isinstance(chosen, slice) and chosen.all():
            return self

        def pick(cells: pl.Series) -> pl.Series:
            return cells[chosen] if isinstance(chosen, slice) else cells.filter(chosen)

        columns = [replace(column, cells=pick(column.cells)) for column in self.columns]
        return replace(self, columns=columns, lines=pick(self.lines))

    def name_row(self, row: int) -> str:
        return f"{self.row_word} {self.lines[row]}"

    def matching(self, name: str) -> list[Column]:
        """The columns called exactly `name` or, failing that, in another letter case or spacing."""
        exact = [column for column in self.columns if column.name == name]
        return exact or [column for column in self.columns if name_key(column.name) == name_key(name)]

    def column(self, name: str) -> Column:
        """The one column that `name` means."""
        found = self.matching(name)
        if len(found) > 1:
            raise ValueError(f"{self.source} has {len(found)} columns called '{name}'; rename all but one")
        if found:
            return found[0]
        names = {name_key(column.name): f"'{column.name}'" for column in self.columns}
        if close := difflib.get_close_matches(name_key(name), names, n=1, cutoff=0.75):
            raise ValueError(f"{self.source} has no column '{name}'; the nearest name is {names[close[0]]}")
        listed = ", ".join(list(names.values())[:_MOST_NAMES_LISTED])
        more = ", ..." if len(names) > _MOST_NAMES_LISTED else ""
        raise ValueError(f"{self.source} has no column '{name}'; its columns are {listed}{more}")

    def holds_dates(self, column: Column) -> bool:
        if self._holds_serials(column):
            return True
        if column.cells.dtype != pl.String:
            return isinstance(column.cells.dtype, pl.Date | pl.Datetime)
        return dates.look_like_dates(column.text())

    def holds_text(self, column: Column) -> bool:
        """Whether most cells have words, as opposed to numbers or dates with a few typos among them."""
        if column.cells.dtype != pl.String:
            return not (column.cells.dtype.is_numeric() or self.holds_dates(column))
        if column.plain_numbers is not None:
            return False
        return not (numbers.look_like_numbers(column.text()) or self.holds_dates(column))

    def holds_percentages(self, column: Column) -> bool:
        return column.cells.dtype == pl.String and numbers.look_like_percentages(column.text())

    def holds_quantities(self, column: Column) -> bool:
        """Whether a column of text is meant as amounts, and so is no category."""
        return column.cells.dtype == pl.Duration or numbers.look_like_quantities(column.text())

    def numbers(self, column: Column) -> pl.Series:
        """The column as finite floats, null where a cell is empty. A column of percentages has 40 for 40%."""
        plain = None if self.options.decimal == "," else column.plain_numbers
        if plain is not None and numbers.points_are_decimal(column.cells):
            return plain.alias(column.name)
        if column.cells.dtype.is_numeric():
            cells = values = column.cells.cast(pl.Float64).fill_nan(None)
        else:
            cells = column.text()
            if numbers.look_like_percentages(cells):
                bare = cells.str.contains(r"\d$") & (cells != "0")
                self.refuse_first(column, bare, "is not a percentage, as the others are", NotNumberError)
                cells = numbers.without_percent_signs(cells)
            values = numbers.parse_numbers(cells, self._decimal_mark(column, cells))
        self.refuse_first(column, cells.is_not_null() & values.is_null(), "is not a number", NotNumberError)
        self.refuse_first(column, ~values.is_finite(), "is not a finite number")
        return values.alias(column.name)

    def amounts(self, column: Column) -> pl.Series:
        """As `numbers`, for a column that cannot be negative."""
        values = self.numbers(column)
        self.refuse_first(column, values < 0, "is negative")
        return values

    def days(self, column: Column) -> pl.Series:
        """The column's dates and times as days since 1970, null where a cell is empty."""
        return dates.to_days(self.times(column))

    def times(self, column: Column) -> pl.Series:
        """The column's dates and times, null where a cell is empty."""
        if isinstance(column.cells.dtype, pl.Date | pl.Datetime):
            return column.cells.alias(column.name)
        if self._holds_serials(column):
            serials = self.numbers(column)
            self.refuse_first(column, ~serials.is_between(1, dates.LAST_SERIAL), "is not a serial date")
            return dates.from_serials(serials)
        cells = column.text()
        times = dates.parse_dates(cells, self._is_day_first(column))
        self.refuse_first(column, cells.is_not_null() & times.is_null(), "is not a date")
        return times.alias(column.name)

    def _is_day_first(self, column: Column) -> bool:
        """As the user states, or as more dates show: those like 31/01/2024, or those like 01/31/2024."""
        if self.options.day_first is not None:
            return self.options.day_first
        first, second = dates.day_and_month(column.text())
        lead = int((first > 12).sum()) - int((second > 12).sum())
        if not lead:
            problem = "could be day-first or month-first; give --day-first or --month-first"
            self.refuse_first(column, first != second, problem)
        return lead > 0

    def _holds_serials(self, column: Column) -> bool:
        """Whether it is declared to. A spreadsheet may still have given it as dates."""
        declared = any(column in self.matching(name) for name in self.options.serial_dates)
        return declared and numbers.look_like_numbers(column.text())

    def _decimal_mark(self, column: Column, cells: pl.Series) -> str:
        """The mark that the user states, the column shows, or the rest of the table shows, in that order."""
        if mark := self.options.decimal or numbers.shown_decimal_mark(cells):
            return mark
        if len(self._decimal_marks_shown) == 1:
            return next(iter(self._decimal_marks_shown))
        # Semicolons separate the cells where commas are decimal, so there even 1.234 is in doubt.
        doubtful = cells.str.contains(numbers.grouped_pattern("[.,]" if self.separator == ";" else ","))
        self.refuse_first(column, doubtful, "could be decimal or thousands; give --decimal point or comma")
        return "."

    @cached_property
    def _decimal_marks_shown(self) -> set[str]:
        text_columns = (column.text() for column in self.columns if column.cells.dtype == pl.String)
        return {mark for cells in text_columns if (mark := numbers.shown_decimal_mark(cells))}

    def refuse_first(
        self, column: Column, faulty: pl.Series, problem: str, kind: type[ValueError] = ValueError
    ) -> None:
        if len(rows := faulty.arg_true()):
            cell = str(column.cells[rows[0]]).strip()
            shown = cell if len(cell) <= 40 else f"{cell[:40]}..."
            place = f"{self.source}, {self.name_row(rows[0])}, column '{column.name}'"
            raise kind(f"{place}: '{shown}' {problem}")
