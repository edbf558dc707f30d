"""Open a file of any supported format as a table."""

import gzip
import io
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from sipreg.tables.delimited import split_text
from sipreg.tables.layout import find_table
from sipreg.tables.options import ReadOptions
from sipreg.tables.table import Column, Table
from sipreg.tables.workbook import read_sheet

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls


def read_table(
    path: str | Path,
    options: ReadOptions | None = None,
    expected: Sequence[str] = (),
    *,
    may_be_empty: bool = False,
) -> Table:
    """Read delimited text, a workbook or Parquet, gzipped or not, from `path` or, for "-", standard input.

    `expected` holds column names that the caller will ask for. They help to find the sheet and header.
    """
    options = options or ReadOptions()
    source = "standard input" if path == "-" else str(path)
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    if data.startswith(_GZIP):
        data = _gunzip(data, source)
    if data.startswith(_PARQUET):
        table = _read_parquet(data, source, options)
    elif data.startswith(_WORKBOOKS):
        table = find_table(read_sheet(data, source, options, expected), expected)
    else:
        table = find_table(split_text(data, source, options), expected)
    if not len(table) and not may_be_empty:
        raise ValueError(f"{table.source} has no rows of data")
    return table


def _gunzip(data: bytes, source: str) -> bytes:
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{source} is a damaged or incomplete gzip file") from error


def _read_parquet(data: bytes, source: str, options: ReadOptions) -> Table:
    try:
        frame = pl.read_parquet(io.BytesIO(data))
    except (OSError, pl.exceptions.PolarsError) as error:
        raise ValueError(f"{source} is a damaged or incomplete Parquet file") from error
    return typed_table(frame, source, options)


def typed_table(frame: pl.DataFrame, source: str, options: ReadOptions) -> Table:
    columns = [Column.headed(cells.name, index, cells) for index, cells in enumerate(frame)]
    return Table(source, columns, pl.int_range(1, len(frame) + 1, eager=True), "row", options)
