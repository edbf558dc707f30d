"""What a user can state about a file where its contents leave doubt."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """What is None is worked out from the file."""

    sheet: str | None = None
    header_line: int | None = None  # Counted from 1; 0 for a file without column names.
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    serial_dates: tuple[str, ...] = ()  # The columns whose numbers are a spreadsheet's dates.
