"""Read from a table the columns and rows to fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from sipreg.cli.columns import as_comments, choose_features, listed_columns
from sipreg.cli.terminal import count, listing
from sipreg.tables import Column, Table
from sipreg.tables.categories import literal_levels, tidy_levels
from sipreg.tables.dates import look_like_serials
from sipreg.tables.table import NotNumberError

_MOST_ROWS_LISTED = 3
_MOST_DISTINCT = 0.8  # The share of a text column's cells that can differ before it is taken for names.
_READERS: dict[str, Callable[[Table, Column], pl.Series]] = {
    "weight": Table.amounts,
    "noise_std": Table.amounts,
    "group": lambda _, column: column.text().alias(column.name),
}


@dataclass(frozen=True)
class TrainingSet:
    """Complete rows only."""

    features: pl.DataFrame
    targets: pl.DataFrame
    roles: dict[str, pl.Series]  # Any weight, noise_std and group.
    declared: list[str]  # The features that are categories by request.
    table: Table
    notes: list[str]  # Sentences on the columns left out, and on how cells were read.
    row_notes: list[str]


def choose_training_set(
    table: Table,
    targets: Sequence[str],
    roles: dict[str, str],
    features: Sequence[str],
    exclude: Sequence[str],
    categorical: Sequence[str],
) -> TrainingSet:
    """`roles` names the column for each role. With no `features`, all other columns are features."""
    if not (target_columns := listed_columns(table, targets)):
        raise ValueError("--target names no column")
    role_columns = {role: table.column(name) for role, name in roles.items()}
    taken, declared = [*target_columns, *role_columns.values()], listed_columns(table, categorical)
    for name in table.options.serial_dates:
        table.column(name)  # Refuses a misspelt name.
    _refuse_double_use([*taken, *listed_columns(table, features)])
    feature_columns, notes = choose_features(
        table, taken, features, exclude, lambda column: None if column in declared else _unfit(table, column)
    )
    frame = pl.DataFrame(
        [
            _declared_category(table, column) if column in declared else _feature(table, column, notes)
            for column in feature_columns
        ]
    )
    results = pl.DataFrame([table.numbers(column) for column in target_columns])
    role_values = {role: _READERS[role](table, column) for role, column in role_columns.items()}
    kept, row_notes = _complete_rows(table, [*results, *role_values.values(), *frame])
    if _lacks_only_some(results):
        row_notes.append(
            "A row that lacks one target is left out for all. To keep it, fit each target by itself."
        )
    return TrainingSet(
        frame.filter(kept),
        results.filter(kept),
        {role: values.filter(kept) for role, values in role_values.items()},
        [column.name for column in declared],
        table.rows(kept),
        [*table.notes, *notes],
        row_notes,
    )


def _lacks_only_some(targets: pl.DataFrame) -> bool:
    """Whether any row has a value for one target and none for another."""
    empty = pl.all().is_null()
    return targets.select(pl.any_horizontal(empty) & ~pl.all_horizontal(empty)).to_series().any()


def _refuse_double_use(columns: list[Column]) -> None:
    for column in columns:
        if columns.count(column) > 1:
            raise ValueError(f"column '{column.name}' is asked for twice; a column can have only one use")


def _unfit(table: Table, column: Column) -> str | None:
    if not table.holds_text(column) or table.holds_quantities(column):
        return None
    cells = tidy_levels(column).drop_nulls()
    if reason := as_comments(table, column, cells):
        return reason
    if cells.n_unique() == 1:
        return "its text is always the same"
    if cells.n_unique() > _MOST_DISTINCT * len(cells):
        return "its text differs in nearly every row, as names do"
    return None


def _declared_category(table: Table, column: Column) -> pl.Series:
    """Numbers if all cells are, so that 1 and 1.0 are one code."""
    if table.holds_text(column) or table.holds_percentages(column):
        return literal_levels(table, column)
    try:
        return table.numbers(column)
    except NotNumberError:
        return literal_levels(table, column)


def _feature(table: Table, column: Column, notes: list[str]) -> pl.Series:
    """The column as dates, numbers or levels. Adds to `notes` what was assumed."""
    if table.holds_dates(column):
        return table.times(column)
    declare = f"--categorical '{column.name}'"
    if not table.holds_text(column) or table.holds_quantities(column):
        try:
            values = table.numbers(column)
        except NotNumberError as error:
            raise ValueError(
                f"{error}. Correct it or, if the column holds categories, give {declare}"
            ) from error
        if look_like_serials(column.name, values):
            notes.append(
                f"'{column.name}' is used as plain numbers. If they are a spreadsheet's dates, "
                f"give --serial-dates '{column.name}'."
            )
        return values
    levels = tidy_levels(column)
    cells = column.stripped()
    respelled = pl.DataFrame({"cell": cells, "level": levels}).filter(cells.ne_missing(levels))
    changes = [
        f"'{cell}' as " + ("no value" if level is None else f"'{level}'")
        for cell, level in respelled.unique(maintain_order=True).iter_rows()
    ]
    if changes:
        notes.append(f"In '{column.name}', read {listing(changes)}. To keep each as a level, give {declare}.")
    return levels


def _complete_rows(table: Table, columns: list[pl.Series]) -> tuple[pl.Series, list[str]]:
    """Which rows have no empty cell. Each of the others is counted under its first."""
    complete = pl.repeat(True, len(table), eager=True)
    notes = []
    for values in columns:
        if len(lost := (complete & values.is_null()).arg_true()):
            complete &= values.is_not_null()
            if not complete.any():
                raise ValueError(f"{table.source} has no complete row with a value for '{values.name}'")
            places = listing(map(table.name_row, lost), _MOST_ROWS_LISTED)
            notes.append(f"Left out {count(len(lost), 'row')} with no '{values.name}' ({places}).")
    return complete, notes
