"""What a user can state about a file where its contents leave doubt."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the file when None."""

    sheet: str | None = None
    header_line: int | None = None  # Counted from 1; 0 for a file without column names.
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
