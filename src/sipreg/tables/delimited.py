"""Split delimited text into a grid of cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import polars as pl
from bs4.dammit import UnicodeDammit

from sipreg.tables.layout import SAMPLE_ROWS, is_word
from sipreg.tables.options import ReadOptions
from sipreg.tables.table import Column, Table

_SEPARATORS = ";\t|,"  # The comma loses ties, since it also occurs in names and numbers.
_MOST_STRAY_NULS = 3  # More, near the start, mean binary data.


def split_text(data: bytes, source: str, options: ReadOptions) -> Table:
    """Every line of the text, titles and blank lines included, as cells of text under no names."""
    stated = [options.encoding] if options.encoding else []
    # A byte-order mark, then UTF-8, then Windows-1252. Statistical detectors misread tables of few words.
    text = UnicodeDammit(data, stated, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or text.count("\0", 0, 1000) > _MOST_STRAY_NULS:
        raise ValueError(f"{source} is not a workbook, Parquet or readable text; for text, give --encoding")
    text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
    try:
        samples = {separator: _first_rows(text, separator) for separator in _SEPARATORS}
        separator = max(samples, key=lambda candidate: _rows_split_alike(samples[candidate], options))
        # A spare column catches the rows further down that have too many cells.
        grid = _split(text, separator, width=max(map(len, samples[separator]), default=1) + 1)
    except (csv.Error, pl.exceptions.ComputeError) as error:
        raise ValueError(_describe_bad_quoting(text, source)) from error
    columns = [Column.headed("", index, cells) for index, cells in enumerate(grid)]
    return Table(source, columns, _line_numbers(grid, text), "line", options, separator)


def _first_rows(text: str, separator: str) -> list[list[str]]:
    lines = (match[0] for match in re.finditer(r".+\n?", text))
    return list(islice(csv.reader(lines, delimiter=separator), SAMPLE_ROWS))


def _rows_split_alike(rows: list[list[str]], options: ReadOptions) -> int:
    """The most rows that a separator splits into one same number of cells."""
    split = [row for row in rows if len(row) > 1]
    splits_words = any(is_word(cell) for row in split for cell in row)
    if split and split[0] is not rows[0] and not splits_words and options.header_line is None:
        return 0  # These are the decimal commas of a single column, since its header is not split.
    return max(Counter(map(len, split)).values(), default=0)


def _split(text: str, separator: str, width: int) -> pl.DataFrame:
    # Polars takes the width from the first line, which may be a title, so put a full one before it.
    first_line = separator.join(map(str, range(width)))
    content = f"{first_line}\n{text}".encode()
    return pl.read_csv(content, separator=separator, infer_schema=False, truncate_ragged_lines=True)


def _line_numbers(grid: pl.DataFrame, text: str) -> pl.Series:
    """The line on which each row starts. A quoted cell can span several."""
    if '"' not in text or text.count("\n", 0, -1) + 1 == len(grid):
        return pl.int_range(1, len(grid) + 1, eager=True)
    lines_taken = 1 + pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
    return grid.select(lines_taken.cum_sum() - lines_taken + 1).to_series()


def _describe_bad_quoting(text: str, source: str) -> str:
    unpaired = (pl.Series([text]).str.split("\n")[0].str.count_matches('"') % 2 == 1).arg_true()
    place = f"{source}, line {unpaired[0] + 1}" if len(unpaired) else source
    return f"{place}: a stray quotation mark; put the whole cell in quotes and double those inside it"
