"""Write tables as CSV that is safe to open in a spreadsheet."""

import io
from collections.abc import Callable, Iterable, Sequence

import polars as pl

_FORMULA = r"^(\s*[-+=@]\s*\S|[\t\r])"
_SIGNED_NUMBER = r"^\s*[-+][\d.,'’\s]+([eE][-+]?\d+)?%?\s*$"


def write_csv(write: Callable[[bytes], object], names: Sequence[str], blocks: Iterable[pl.DataFrame]) -> None:
    """Write a header of `names`, which need not be distinct, and then each block of rows as it comes."""
    header = pl.DataFrame([[name or None for name in names]], orient="row").cast(pl.String)
    pending = _as_csv(header)  # Held back so that a failure in the first block leaves no output.
    for block in blocks:
        write(pending + _as_csv(block))
        pending = b""


def _as_csv(block: pl.DataFrame) -> bytes:
    # A leading apostrophe makes a spreadsheet take the cell as text.
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    guarded = block.with_columns(pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text))
    buffer = io.BytesIO()
    guarded.write_csv(buffer, include_header=False)
    return buffer.getvalue()
