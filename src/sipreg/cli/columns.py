"""Choose the columns of a table that are features."""

from collections.abc import Callable, Sequence

import polars as pl

from sipreg.tables import Column, Table


def listed_columns(table: Table, lists: Sequence[str]) -> list[Column]:
    """The columns in comma-separated lists. A name that itself holds a comma comes alone."""
    names = [name for item in lists for name in ([item] if table.matching(item) else item.split(","))]
    return [table.column(name) for name in names if name.strip()]


def as_comments(table: Table, column: Column, levels: pl.Series) -> str | None:
    """The reason to leave out a column of text that, read as these levels, fills too few rows."""
    sparse = table.holds_text(column) and 2 * levels.count() < len(table)
    return "it is text in a few rows only, as comments are" if sparse else None


def choose_features(
    table: Table,
    taken: list[Column],
    features: Sequence[str],
    exclude: Sequence[str],
    unfit: Callable[[Column], str | None] = lambda _: None,
) -> tuple[list[Column], list[str]]:
    """The columns, and notes on those left out. `unfit` gives any further reason not to use one unasked."""
    unwanted = [*taken, *listed_columns(table, exclude)]
    chosen, notes = [], []
    for column in listed_columns(table, features) or table.columns:
        if column in unwanted:
            continue
        if not features and not column.is_named():
            notes.append(f"Left out '{column.name}': with no name, it is taken for row numbers or labels.")
        elif not features and not column.is_used():
            notes.append(f"Left out '{column.name}', which is empty.")
        elif not features and (reason := unfit(column)):
            notes.append(f"Left out '{column.name}': {reason}. To use it, list it in --features.")
        else:
            chosen.append(table.column(column.name))  # Refuses a name that two columns share.
    if not chosen:
        raise ValueError(" ".join([f"{table.source} has no column left to use as a feature.", *notes]))
    return chosen, notes
