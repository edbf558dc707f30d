"""Choose from a table the columns and rows to fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from sipreg.cli.terminal import count
from sipreg.tables import Column, Table

_MOST_ROWS_LISTED = 3
_READERS: dict[str, Callable[[Table, Column], pl.Series]] = {
    "target": Table.numbers,
    "weight": Table.amounts,
    "noise_std": Table.amounts,
    "group": lambda _, column: column.text().alias(column.name),
}


@dataclass(frozen=True)
class TrainingSet:
    """Complete rows only."""

    features: pl.DataFrame
    date_features: list[str]
    roles: dict[str, pl.Series]  # The target, and any weight, noise_std and group.
    table: Table
    notes: list[str]  # Sentences on what was left out.


def choose_training_set(
    table: Table, roles: dict[str, str], features: Sequence[str], exclude: Sequence[str]
) -> TrainingSet:
    """`roles` names the column for each role. With no `features`, all other columns are features."""
    role_columns = {role: table.column(name) for role, name in roles.items()}
    _refuse_double_use([*role_columns.values(), *listed_columns(table, features)])
    feature_columns, notes = choose_features(table, [*role_columns.values()], features, exclude)
    date_features = [column.name for column in feature_columns if table.holds_dates(column)]
    frame = pl.DataFrame([_read_feature(table, column, date_features) for column in feature_columns])
    role_values = {role: _READERS[role](table, column) for role, column in role_columns.items()}
    kept, row_notes = _complete_rows(table, [*role_values.values(), *frame])
    return TrainingSet(
        frame[kept],
        date_features,
        {role: values[kept] for role, values in role_values.items()},
        table.rows(kept),
        [*table.notes, *notes, *row_notes],
    )


def listed_columns(table: Table, lists: Sequence[str]) -> list[Column]:
    """The columns in comma-separated lists. A name that itself holds a comma comes alone."""
    names = [name for item in lists for name in ([item] if table.matching(item) else item.split(","))]
    return [table.column(name) for name in names if name.strip()]


def _refuse_double_use(columns: list[Column]) -> None:
    for column in columns:
        if columns.count(column) > 1:
            raise ValueError(f"column '{column.name}' is asked for twice; a column can have only one use")


def choose_features(
    table: Table, taken: list[Column], features: Sequence[str], exclude: Sequence[str]
) -> tuple[list[Column], list[str]]:
    unwanted = [*taken, *listed_columns(table, exclude)]
    chosen, notes = [], []
    for column in listed_columns(table, features) or table.columns:
        if column in unwanted:
            continue
        if not features and not column.is_named():
            notes.append(f"Left out '{column.name}': with no name, it is taken for row numbers or labels.")
        elif not features and not column.is_used():
            notes.append(f"Left out '{column.name}', which is empty.")
        else:
            chosen.append(table.column(column.name))  # Refuses a name that two columns share.
    if not chosen:
        raise ValueError(" ".join([f"{table.source} has no column left to use as a feature.", *notes]))
    return chosen, notes


def _read_feature(table: Table, column: Column, date_features: list[str]) -> pl.Series:
    if column.name in date_features:
        return table.days(column)
    if table.holds_text(column):
        raise ValueError(
            f"{table.source}, column '{column.name}' holds text, not numbers or dates; "
            f"leave it out with --exclude '{column.name}'"
        )
    return table.numbers(column)


def _complete_rows(table: Table, columns: list[pl.Series]) -> tuple[pl.Series, list[str]]:
    """The positions of the rows with no empty cell. Each of the others is counted under its first."""
    complete = pl.repeat(True, len(table), eager=True)
    notes = []
    for values in columns:
        if len(lost := (complete & values.is_null()).arg_true()):
            complete &= values.is_not_null()
            if not complete.any():
                raise ValueError(f"{table.source} has no complete row with a value for '{values.name}'")
            places = ", ".join(map(table.name_row, lost[:_MOST_ROWS_LISTED]))
            more = ", ..." if len(lost) > _MOST_ROWS_LISTED else ""
            notes.append(f"Left out {count(len(lost), 'row')} with no '{values.name}' ({places}{more}).")
    return complete.arg_true(), notes
