"""Kinds of option that several commands share."""

import codecs
import math
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

TIME_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
RASTERS = (".tif", ".tiff")


class WordOrNumber(click.ParamType):  # type: ignore[type-arg]
    """A finite number, or one of some words."""

    name = "number"

    def __init__(self, *words: str) -> None:
        self.words = words

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "|".join([*self.words, "NUMBER"])

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str | float:
        if value in self.words:
            return value
        number = finite_number(value)
        if number is None:
            self.fail(f"'{value}' is not {' or '.join([*map(repr, self.words), 'a number'])}.", param, ctx)
        return number


class NamedPeriod(click.ParamType):  # type: ignore[type-arg]
    """[NAME=]LENGTH, as a name or None, and a unit of time or a positive number."""

    name = "[NAME=]LENGTH"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str | None, str | float]:
        name, _, text = value.rpartition("=")
        length = WordOrNumber(*TIME_UNITS).convert(text.strip().lower(), param, ctx)
        if not isinstance(length, str) and length <= 0:
            self.fail(f"a period is longer than 0, and '{text}' is not.", param, ctx)
        return name or None, length


class Bounds(click.ParamType):  # type: ignore[type-arg]
    """LOW:HIGH, with None for an end that is left out."""

    name = "LOW:HIGH"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[float | None, float | None]:
        ends = [end.strip() for end in value.split(":")]
        if len(ends) != 2 or not any(ends) or any(end and finite_number(end) is None for end in ends):
            self.fail(f"'{value}' is not LOW:HIGH, LOW: or :HIGH, with numbers.", param, ctx)
        low, high = map(finite_number, ends)
        if low is not None and high is not None and low >= high:
            self.fail(f"in '{value}', LOW is not below HIGH.", param, ctx)
        return low, high


def is_raster(path: Path) -> bool:
    return path.suffix.lower() in RASTERS


def names_folder(output: str) -> bool:
    """Whether an output is meant as a folder of Parquet files."""
    return output.lower().endswith((".parquet", "/", os.sep)) or (output != "-" and Path(output).is_dir())


def finite_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _encoding_name(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    try:
        return name and codecs.lookup(name).name.removesuffix("-sig")
    except LookupError:
        raise click.BadParameter(f"'{name}' is not a text encoding.") from None


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options on how to read a table. The command receives them together as `reading`."""

    @click.option("--sheet", metavar="NAME", help="A workbook's sheet.")
    @click.option(
        "--header-line",
        type=click.IntRange(min=0),
        metavar="N",
        help="The line with the column names, or 0 if there is none.",
    )
    @click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark.")
    @click.option("--day-first/--month-first", default=None, help="How to read a date like 01/02/2024.")
    @click.option(
        "--serial-dates",
        metavar="COLUMN",
        multiple=True,
        help="Read its numbers as a spreadsheet's dates: 45292 is 2024-01-01.",
    )
    @click.option(
        "--encoding",
        metavar="NAME",
        callback=_encoding_name,
        help="Of text that is not Unicode or Windows-1252.",
    )
    @wraps(command)
    def with_reading(
        sheet: str | None,
        header_line: int | None,
        decimal: str | None,
        day_first: bool | None,
        serial_dates: tuple[str, ...],
        encoding: str | None,
        **others: Any,
    ) -> None:
        from sipreg.tables import ReadOptions

        mark = decimal and {"point": ".", "comma": ","}[decimal]
        command(reading=ReadOptions(sheet, header_line, encoding, mark, day_first, serial_dates), **others)

    return with_reading
