"""Errors that callers tell apart."""

from collections.abc import Iterable, Sequence
from typing import Any

_MOST_ROWS_NAMED = 8


class RowError(ValueError):
    """A fault in particular rows. `template` has `{rows}` where they are named."""

    def __init__(self, template: str, rows: Iterable[int]) -> None:
        self.template = template
        self.rows = [int(row) for row in rows]
        super().__init__(template, self.rows)

    def __str__(self) -> str:
        return self.describe(self.rows)

    def describe(self, labels: Sequence[Any]) -> str:
        """The message, with one label in place of each of `rows`."""
        names = ", ".join(str(label) for label in labels[:_MOST_ROWS_NAMED])
        return self.template.replace("{rows}", names + (", ..." if len(labels) > _MOST_ROWS_NAMED else ""))


class BreakdownError(ValueError):
    """An approximate solver cannot give sound variances for these data."""
